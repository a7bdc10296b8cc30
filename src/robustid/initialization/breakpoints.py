"""Guesses for the breakpoints of a dead zone or a saturation, which only nearby samples can move in a descent."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from robustid.estimation.estimate import Estimate, InitialGuess
from robustid.initialization.static import build_flexible_curve, fit_curve
from robustid.models.presample import OFFSET
from robustid.models.static.breakpoints import BreakpointCurve
from robustid.models.static.curves import Curve, make_names
from robustid.numerics.arrays import Floats
from robustid.numerics.statistics import subsample_evenly
from robustid.optimization.regression import solve_weighted
from robustid.residuals.output_error import OutputError
from robustid.thresholds import REFINEMENT


def guess_breakpoints(estimate: Estimate) -> Iterator[InitialGuess]:
    """Replace each such curve by a flexible one, take a Gauss–Newton step, and fit the curve to the result."""
    problem, residuals, plant = estimate.problem, estimate.problem.residuals, estimate.problem.plant
    for index, curve in enumerate([*(path.curve for path in plant.paths), plant.output]):
        if not (isinstance(residuals, OutputError) and isinstance(curve, BreakpointCurve)):
            continue
        latent = plant.build_latent(residuals.presample_times)
        u = residuals.simulate_block(latent, estimate.values) if curve is plant.output else residuals.inputs[index]
        u = subsample_evenly(u, 4096)
        if (y := _reshape_curve(estimate, residuals, curve, index, u)) is None:
            continue
        known = {name: value for name, value in problem.constraints.fixed.items() if name in curve.shape_names}
        new = problem.constraints.clip_values(fit_curve(curve, u, y, known)[0])
        shift = max((abs(new[name] - estimate.values[name]) for name in curve.shape_names if name in new), default=0.0)
        if shift > REFINEMENT.min_breakpoint_shift * np.ptp(u) and new.get(curve.names[0]) != 0:
            values = estimate.values | new
            if OFFSET in estimate.space.names:  # it is initialized again for the new curve
                del values[OFFSET]
            yield InitialGuess(problem, values)


def _reshape_curve(estimate: Estimate, residuals: OutputError, curve: Curve, index: int, u: Floats) -> Floats | None:
    """At `u`, a flexible copy of `curve` after one Gauss–Newton step. Returns None if the Jacobian is not finite."""
    plant, flexible = residuals.plant, build_flexible_curve(u)
    flexible = flexible.with_names(make_names(len(flexible.names), "#"))
    if curve is plant.output:
        plant = replace(plant, output=flexible)
    else:
        plant = plant.with_path(index, replace(plant.paths[index], curve=flexible))
    values = estimate.values | fit_curve(flexible, u, curve.evaluate_at(u, estimate.values), {})[0]
    # If the curve's slope is held, a slope of the flexible curve must be too, or it would share the gain.
    held = None if curve.names[0] in estimate.space.names else max(flexible.names, key=lambda name: abs(values[name]))
    names = [name for name in (*flexible.names, *estimate.space.names) if name not in (held, *curve.names)]
    errors, jacobian = replace(residuals, plant=plant).linearize_at(values, names, estimate.width)
    errors = subsample_evenly(errors, jacobian.shape[1])
    errors = errors - np.median(errors)
    if not np.isfinite(errors.sum() + jacobian.sum()):
        return None
    weights = estimate.problem.options.loss.compute_weights(errors / estimate.width / 2)
    step = solve_weighted(jacobian, errors, weights, 1e-8)
    values |= {name: values[name] + change for name, change in zip(names, step.tolist(), strict=True)}
    return flexible.evaluate_at(u, values)
