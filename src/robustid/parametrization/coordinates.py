"""The coordinates in which the solver works, and the map back to the user's parameters."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from robustid.data.record import Record
from robustid.models.linear.discrete import Discrete
from robustid.models.plant import Path, Plant
from robustid.models.protocols import Block
from robustid.models.static.curves import Curve, Polynomial
from robustid.numerics.arrays import Floats
from robustid.numerics.statistics import select_quasirandom
from robustid.parametrization.conditioning import BasisChange, ConditionedCurve, condition_curve, condition_discrete
from robustid.parametrization.constraints import Constraints
from robustid.parametrization.gain_normalization import GainNormalization, scale_values
from robustid.residuals.output_error import OutputError
from robustid.residuals.samples import Samples

_MAX_SAMPLES = 1024


class LatentSignal(NamedTuple):
    """The expected argument of the output curve."""

    samples: Floats
    reference: tuple[float, ...] = ()
    """The input levels from whose steady response it is measured, if any."""


class UserForm(NamedTuple):
    plant: Plant
    values: dict[str, float]
    latent_map: tuple[float, float]
    """The factor and shift from the solver's argument of the output curve to the user's."""


class Coordinates:
    """Places knots, orthogonalizes each curve's basis, and leaves shared gains free.

    Without `latent`, an output curve stays as it is.
    """

    def __init__(
        self, plant: Plant, given: Constraints, records: Sequence[Record], latent: LatentSignal | None
    ) -> None:
        self.normalization, self.latent = GainNormalization(plant, given), latent
        self.curves, self.basis_changes = list[ConditionedCurve](), list[BasisChange]()
        self._unbounded = {parameter.name for parameter in self.normalization.constraints.free} - given.bounded
        paths = [self._add_path(path, records, index) for index, path in enumerate(plant.paths)]
        user_paths, solver_paths = zip(*paths, strict=True)
        user_output = solver_output = plant.output
        if plant.output and latent:
            user_output, solver_output = self._add_curve(plant.output, _sample_levels(latent.samples))
        user_baseline = solver_baseline = None
        if plant.baseline:
            arguments = np.concatenate([_sample_signal(plant, plant.baseline.source, record) for record in records])
            user_baseline, solver_baseline = self._add_curve(plant.baseline, arguments)
        self.user_plant = Plant(user_paths, user_output, user_baseline)
        self.solver_plant = Plant(solver_paths, solver_output, solver_baseline, latent.reference if latent else ())
        self.constraints = self._convert_constraints(self.normalization.constraints)

    def _add_path(self, path: Path, records: Sequence[Record], index: int) -> tuple[Path, Path]:
        """Return the user's form and the solver's."""
        user_curve, solver_curve, linear = path.curve, path.curve, path.linear
        if path.curve:
            fixed = self.normalization.constraints.fixed
            dc_gain = linear.with_params(**{name: fixed.get(name, 0.7) for name in linear.names}).compute_dc_gain()
            arguments = _sample_input(records, index)
            user_curve, solver_curve = self._add_curve(path.curve, arguments, center=not math.isinf(dc_gain))
        if isinstance(linear, Discrete):
            linear, changes = condition_discrete(linear, self._unbounded)
            self.basis_changes += changes
        return replace(path, curve=user_curve), Path(path.label, solver_curve, linear)

    def _add_curve(self, curve: Curve, arguments: Floats, *, center: bool = True) -> tuple[Curve, Curve]:
        """Return the user's form and the solver's."""
        conditioned = condition_curve(curve.distribute_knots(arguments), arguments, self._unbounded, center=center)
        self.curves.append(conditioned)
        if conditioned.basis_change:
            self.basis_changes.append(conditioned.basis_change)
        return conditioned.curve, conditioned.solver_curve

    def _convert_constraints(self, given: Constraints) -> Constraints:
        start, dependent = given.start, {name: 0.0 for curve in self.curves for name in curve.dependent}
        for change in self.basis_changes:
            start = {n: value for n, value in change.map_values(change.to_solver, start).items() if n not in dependent}
        free = tuple(parameter for parameter in given.free if parameter.name not in dependent)
        groups = (tuple(p.name for p in free if p.name in gain.coefficients) for gain in self.normalization.scales)
        ranges = {curve.curve.names: float(np.ptp(curve.arguments)) or 1.0 for curve in self.curves}
        redundant_groups = tuple(group for group in groups if group)
        return Constraints(free, {**given.fixed, **dependent}, start, given.bounded, redundant_groups, ranges)

    def _undo_basis_changes(self, values: Mapping[str, float]) -> dict[str, float]:
        for change in self.basis_changes:
            values = change.map_values(change.to_user, values)
        return dict(values)

    def choose_key_terms(self, values: Mapping[str, float], origin: float) -> list[str]:
        """The parameter that normalizes each shared gain. `origin` is that of the output curve's argument."""
        values, keys = self._undo_basis_changes(values), []
        for gain in self.normalization.scales:
            conditioned = next(c for c in self.curves if c.curve.coefficients == gain.coefficients)
            curve, arguments = conditioned.curve, conditioned.arguments
            if gain is self.normalization.output:
                values, arguments = curve.transform_argument(values, 1.0, origin)[1], arguments + origin
            keys.append(gain.key[0] if gain.key else _choose_key_coefficient(curve, values, arguments))
        return keys

    def to_user_form(
        self, values: Mapping[str, float], keys: Sequence[str], origin: float, offset_names: Collection[str]
    ) -> UserForm:
        plant, values, latent_map = self.user_plant, self._undo_basis_changes(values), (1.0, 0.0)
        for gain, key in zip(self.normalization.scales, keys, strict=True):
            if plant.output is not None and gain is self.normalization.output:
                size = plant.output.transform_argument(values, 1.0, origin)[1][key]
                factor = abs(size) ** (1 / plant.output.get_degree(key)) or 1.0
                latent_map = factor, factor * origin
                curve, changed, constant = plant.output.transform_argument(values, *latent_map)
                changed |= {name: values[name] + constant for name in offset_names}
                plant = replace(plant, output=curve)
            else:
                ratio = values[key] / (gain.key[1] if gain.key else 1.0) or 1.0
                factor = 1 / ratio if gain.key else (ratio if gain.allows_negative else abs(ratio))
                changed = {name: values[name] / factor for name in gain.coefficients}
            values |= scale_values(values, gain.exponents, factor) | changed
            if values[key]:  # remove the rounding error
                values[key] = gain.key[1] if gain.key else math.copysign(1.0, values[key])
        return UserForm(plant, values, latent_map)

    def list_undetermined(self, offset_names: Collection[str]) -> list[str]:
        """The parameters that depend on a curve's values between or beyond the levels that its argument takes."""
        names: list[str] = []
        for curve in (curve for curve in self.curves if curve.undetermined):
            gains = (g for g in self.normalization.scales if g.coefficients == curve.curve.coefficients and not g.key)
            names += [*curve.undetermined, *(name for gain in gains for name in gain.exponents)]
            if not (curve.arguments == 0).any():
                names += offset_names
        return names


def _choose_key_coefficient(curve: Curve, values: Mapping[str, float], arguments: Floats) -> str:
    """The first coefficient, such as a polynomial's slope at zero, unless its term is small; otherwise the largest."""
    sizes = np.abs(curve.get_coefficients(values))
    if not curve.has_slopes:
        sizes *= np.std(curve.evaluate_basis(arguments), axis=1)
    min_size = (0.1 if isinstance(curve, Polynomial) else 0.5) * sizes.max()
    return curve.coefficients[0 if sizes[0] >= min_size else int(sizes.argmax())]


def _sample_levels(x: Floats) -> Floats:
    """A subsample of `x` with its extremes, and with every level if it has few."""
    if x.size <= _MAX_SAMPLES:
        return x
    sample = x[select_quasirandom(x.size, _MAX_SAMPLES)]
    has_few_levels = np.unique(sample).size < _MAX_SAMPLES // 8
    levels = np.unique(x[np.append(True, x[1:] != x[:-1])]) if has_few_levels else np.array([x.min(), x.max()])
    return np.append(sample, levels[np.linspace(0, levels.size - 1, min(levels.size, _MAX_SAMPLES)).astype(int)])


def _sample_signal(plant: Plant, source: Block, record: Record) -> Floats:
    x = OutputError.from_record(plant, record).simulate_block(source, {})
    return _sample_levels(x[record.scored[: x.size]])


def _sample_input(records: Sequence[Record], index: int) -> Floats:
    """With each record's presample level, if that is stated, or if the input is constant and so must have left rest."""
    parts: list[ArrayLike] = []
    for record in records:
        u = Samples(record, record.scored).inputs[index]
        level = record.initial[index] if isinstance(record.initial, tuple) else record.initial
        parts.append(_sample_levels(u))
        if level == "rest" or (level is None and u.min() == u.max()):
            parts.append([0.0])
        elif isinstance(level, float):
            parts.append([level])
    return np.concatenate(parts)
