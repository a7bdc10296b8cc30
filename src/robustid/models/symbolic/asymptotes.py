"""The limits of an expression as real s tends to zero or infinity, estimated from two extreme values of s.

`far_values` has the value and its derivatives along the first axis, and the two points along the last.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from robustid.models.symbolic import expression as ex
from robustid.numerics.arrays import Floats

_LOG_RANGE = 550.0  # exp of this leaves room below overflow for coefficients in any units
_NEGLIGIBLE_POWER = 5e-3


def get_asymptotic_points(node: ex.Expression, values: Mapping[str, ex.Value]) -> Floats:
    """Return two increasing s, so large that the leading power dominates. Their inverses serve near zero."""
    log_s = _LOG_RANGE / max(float(np.max(ex.compute_degree_bound(node, values))), 1.0)
    return np.exp([0.8 * log_s, log_s])


def _estimate_leading_power(far_values: Floats, s: Floats) -> Floats:
    return np.asarray(np.log(np.abs(far_values[0, ..., 1] / far_values[0, ..., 0])) / np.log(s[1] / s[0]))


def compute_feedthrough(far_values: Floats, s: Floats) -> Floats:
    """Return the limit as s grows: infinite if it diverges, and NaN if it is not real."""
    growth = _estimate_leading_power(far_values, s)
    limit = np.where(growth < -_NEGLIGIBLE_POWER, 0.0, far_values[..., 1])
    return np.where(growth > _NEGLIGIBLE_POWER, np.inf, limit)


def compute_leading_integrator(far_values: Floats, s: Floats) -> tuple[Floats, Floats]:
    """Return gain and order such that the expression tends to gain/s^order as s falls to zero.

    The order is 0 where there is a finite steady-state gain, even a zero one.
    """
    order = -_estimate_leading_power(far_values, s)
    relative = far_values[1:] / far_values[0]
    order_derivatives = (relative[..., 0] - relative[..., 1]) / np.log(s[1] / s[0])
    orders = np.where(order > _NEGLIGIBLE_POWER, np.concatenate([order[None], order_derivatives]), 0.0)
    gains = far_values[..., 1] * s[1] ** orders[0]
    gains[1:] += gains[0] * orders[1:] * np.log(s[1])
    return gains, orders


def compute_low_frequency_limit(
    node: ex.Expression, values: Mapping[str, ex.Value], wrt: Sequence[str] = ()
) -> tuple[Floats, Floats]:
    """Return the gain and order of `compute_leading_integrator` for an expression at one set of values."""
    small_points = 1 / get_asymptotic_points(node, values)
    return compute_leading_integrator(ex.evaluate_with_gradient(node, values, small_points, wrt), small_points)
