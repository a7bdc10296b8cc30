"""Where a smooth input leaves the hold uncertain, the optima of "zoh" and "linear" are averaged by their probabilities.

They can lie several standard errors apart and fit equally well. The weighted mean then errs less than either.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from robustid.estimation.estimate import REQUIRED, Estimate, InitialGuess, Solve, minimize_cost
from robustid.refinement.hold import get_open_residuals, guess_under_hold
from robustid.thresholds import CRITERION, REFINEMENT


def propose_alternatives(estimate: Estimate, solve: Solve) -> Iterator[InitialGuess]:
    residuals, space, point = get_open_residuals(estimate), estimate.space, estimate.point
    if residuals is None or residuals.hold == "backward" or residuals.samples.has_stepped_input:
        return
    guess = guess_under_hold(estimate, residuals, residuals.alternate_hold.hold)
    other = minimize_cost(guess.problem, guess.values, estimate.width, max_iterations=0)
    if other is None or other.space is not space or not estimate.converged:
        return
    evidence = (other.cost - other.predicted_reduction - estimate.cost) / estimate.significant_cost
    if not evidence < REFINEMENT.max_averaging_gap:
        return
    probability = 1 / (1 + np.exp(max(evidence, -CRITERION.linear_hold) / 2))
    gap = other.point + other.newton_step - point
    max_rise = REFINEMENT.max_averaging_cost * estimate.cost
    share = min(probability, np.sqrt(max_rise / (0.5 * gap @ estimate.quadratic.hessian[0] @ gap)))
    values = estimate.values | space.to_values(space.apply_step(point, share * gap / space.get_step_units(point)))
    mean = minimize_cost(estimate.problem, values, estimate.width, max_iterations=0)
    if mean is None or mean.cost > estimate.cost + 1.5 * max_rise:
        mean, share = estimate, 0.0
    deviation = gap * np.sqrt(probability * (1 - share) ** 2 + (1 - probability) * share**2)
    yield replace(mean, converged=estimate.converged, model_deviation=deviation).to_final_guess(REQUIRED)
