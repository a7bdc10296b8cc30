"""The Cramér–Rao bound of a simulated experiment."""

from collections.abc import Callable, Sequence

import numpy as np

from robustid.models.model import Model
from robustid.numerics.arrays import Floats
from robustid.numerics.gram import compute_whitening

_RELATIVE_STEP, _STEP_AT_ZERO = 1e-4, 1e-6  # of the central differences


def compute_unit_variances(
    system: Model, names: Sequence[str], compute_residuals: Callable[[Model], Floats]
) -> dict[str, float]:
    """Return the Cramér–Rao variance of each parameter, for noise with a Fisher information of 1 per sample.

    The variances are the diagonal of the inverse of JᵀJ, where J is the Jacobian of the residuals with respect to
    the parameters and an unknown offset. A parameter that is not identifiable has an infinite variance.

    Args:
        system: The true model.
        names: The parameters that are estimated.
        compute_residuals: Returns the record's residuals under a model. They equal the noise under `system`.
    """
    derivatives = []
    for name in names:
        value = system.params[name]
        step = _RELATIVE_STEP * abs(value) or _STEP_AT_ZERO
        below, above = (compute_residuals(system.with_params(**{name: value + sign * step})) for sign in (-1, 1))
        derivatives.append((above - below) / (2 * step))
    jacobian = np.array([*derivatives, np.ones(derivatives[0].size)])
    whitening, null_space = compute_whitening(jacobian @ jacobian.T)
    variances = np.where(null_space.any(axis=1), np.inf, np.square(whitening).sum(axis=1))
    return dict(zip(names, variances[:-1].tolist(), strict=True))
