"""Extends the knots of a `ChargeCurve` as the charge leaves the range that the batch fits covered."""

from dataclasses import replace

import numpy as np

from robustid.models.static.baselines import ChargeCurve
from robustid.numerics.arrays import Floats
from robustid.numerics.gram import solve_normal
from robustid.online.adaptive.linearization import Linearization
from robustid.online.adaptive.newton_filter import FilterState
from robustid.online.adaptive.options import OPTIONS

_PROJECTION_POINTS = 400


def get_extendable_curve(linearization: Linearization) -> ChargeCurve | None:
    """Return the baseline, if it is a charge curve whose knots and values the user did not set."""
    curve = linearization.model.plant.baseline
    if isinstance(curve, ChargeCurve) and curve.is_rescalable and set(curve.names) <= set(linearization.free_names):
        return curve
    return None


def extend_knots(
    linearization: Linearization, filter_state: FilterState, samples: Floats
) -> tuple[Linearization, FilterState]:
    """Spread the knots over a wider range if the charge approaches an end. Otherwise return the same objects.

    `samples` start at the end of the input history, and `filter_state.shift` must be zero.
    """
    if (old_curve := get_extendable_curve(linearization)) is None:
        return linearization, filter_state
    charges, (low, high) = linearization.compute_baseline_argument(samples), old_curve.knots[[0, -1]]
    charge, is_rising = charges[-1], charges[-1] > charges[charges.size * 3 // 4]
    margin, extension = OPTIONS.knot_margin * (high - low), OPTIONS.knot_extension * (high - low)
    if charge < high - margin if is_rising else charge > low + margin:
        return linearization, filter_state
    new_range = (low, max(high, charge) + extension) if is_rising else (min(low, charge) - extension, high)
    new_curve = old_curve.with_knots(np.linspace(*new_range, old_curve.knots.size))

    # The new coefficients fit the extrapolated old curve. The filter's information covers only the old range.
    old_grid, new_grid = np.linspace(low, high, _PROJECTION_POINTS), np.linspace(*new_range, _PROJECTION_POINTS)
    indices = [linearization.free_names.index(name) for name in old_curve.names]
    point = linearization.point.copy()
    new_to_old, prior_stderr = np.eye(point.size), np.full(point.size, np.inf)
    old_basis = old_curve.evaluate_basis(old_grid)
    new_to_old[np.ix_(indices, indices)] = _project_onto(old_basis, new_curve.evaluate_basis(old_grid)).T
    extrapolated = old_curve.evaluate_at(new_grid, linearization.values)
    point[indices] = _project_onto(new_curve.evaluate_basis(new_grid), extrapolated)
    prior_stderr[indices] = np.abs(point[indices]).max() or np.inf
    filter_state = filter_state.change_basis(new_to_old, linearization.point - new_to_old @ point, prior_stderr)

    # The prediction is linear in the curve's coefficients, so their shift can move into the point exactly.
    point[indices] += filter_state.shift[indices]
    filter_state.shift[indices] = 0.0
    model = linearization.model.with_plant(replace(linearization.model.plant, baseline=new_curve))
    return replace(linearization, model=model).with_point(point), filter_state


def _project_onto(basis: Floats, targets: Floats) -> Floats:
    """Return the least-squares coefficients of each row of `targets` in the rows of `basis`."""
    return solve_normal(basis @ basis.T, targets @ basis.T, 1e-12)
