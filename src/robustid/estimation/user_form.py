"""An estimate in the user's parameters, and the derivatives of that map."""

import numpy as np

from robustid.estimation.estimate import Estimate
from robustid.models.plant import Plant
from robustid.numerics.arrays import Floats
from robustid.numerics.gram import compute_column_norms
from robustid.parametrization.coordinates import UserForm
from robustid.residuals.base import Values
from robustid.residuals.output_error import OutputError


class UserEstimate:
    """`estimate`, converted from the solver's coordinates.

    Attributes:
        constraints: In the user's coordinates.
        solver_values: In the solver's coordinates, but with each offset as the output at zero input.
        offset_names: Those of the records. Empty if only spectra were fitted.
        key_terms: The parameters that normalize shared gains.
        user_form: The plant and the values to report.
    """

    def __init__(self, estimate: Estimate) -> None:
        self.estimate, self.coordinates = estimate, estimate.problem.coordinates
        self.constraints = self.coordinates.normalization.constraints
        self.solver_values, self.offset_names, self._offset_jacobian = _uncenter_offsets(estimate)
        plant, first = estimate.problem.plant, estimate.problem.residuals.members[0].residuals
        self._origin = None
        if plant.reference and isinstance(first, OutputError):
            context = first.create_context(estimate.values, estimate.space.names)
            self._origin = plant.compute_steady_state(context, plant.reference)
        self.key_terms = self.coordinates.choose_key_terms(self.solver_values, self._compute_origin(self.solver_values))
        user_form = self._convert_values(self.solver_values)
        self.user_form = user_form._replace(plant=_copy_polarities(plant, user_form.plant))

    def _compute_origin(self, values: Values) -> float:
        """Of the output curve's argument, to first order around the estimate."""
        if self._origin is None:
            return 0.0
        changes = (values[name] - self.estimate.values[name] for name in self._origin.parameter_names)
        return float(self._origin.presample @ [1.0, *changes])

    def _convert_values(self, values: Values) -> UserForm:
        return self.coordinates.to_user_form(values, self.key_terms, self._compute_origin(values), self.offset_names)

    def compute_jacobian(self) -> Floats:
        """Of the user's values by the solver's free parameters, by forward differences."""
        names, values, user_values = self.estimate.space.names, self.solver_values, self.user_form.values
        jacobian = np.array([[row == column for column in names] for row in user_values], dtype=float)
        if self.coordinates.curves or self.coordinates.basis_changes:
            sizes = np.abs([values[name] for name in names])
            errors = 1 / compute_column_norms(self.estimate.quadratic.hessian[0])
            steps = np.maximum(1e-8 * sizes, np.minimum(1e-4 * errors, np.where(sizes > 0, 1e-5 * sizes, np.inf)))
            differences = []
            for name, step in zip(names, steps.tolist(), strict=True):
                moved = self._convert_values(values | {name: values[name] + step}).values
                differences.append([moved[row] - value for row, value in user_values.items()])
            jacobian = np.transpose(differences) / steps
        return np.asarray(jacobian @ self._offset_jacobian)


def _uncenter_offsets(estimate: Estimate) -> tuple[dict[str, float], list[str], Floats]:
    """The values with each offset as the output at zero input, the offsets' names, and the Jacobian of that map."""
    values, names = dict(estimate.values), estimate.space.names
    offset_names, jacobian = list[str](), np.eye(len(names))
    for member in estimate.problem.residuals.members:
        steady = member.residuals.compute_steady_output(member.to_local(estimate.values), member.to_local_names(names))
        if steady and member.offset_name not in offset_names:
            offset_names.append(member.offset_name)
        if steady and steady.is_in_offset:
            gradient = member.to_global(steady.gradient)
            values[member.offset_name] -= steady.level
            jacobian[names.index(member.offset_name)] -= [gradient.get(name, 0.0) for name in names]
    return values, offset_names, jacobian


def _copy_polarities(source: Plant, target: Plant) -> Plant:
    """`target` with the continuous blocks of `source`, whose circuits have the fitted polarity."""
    for index, block in enumerate(source.linear_blocks):
        if block.is_continuous:
            target = target.with_linear(index, block)
    return target
