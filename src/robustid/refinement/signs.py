"""A coefficient with multiplicative steps cannot pass through zero or infinity, so its other sign is proposed."""

from collections.abc import Iterator

import numpy as np

from robustid.estimation.estimate import Estimate, InitialGuess, Solve
from robustid.thresholds import CRITERION, SOLVER


def propose_alternatives(estimate: Estimate, solve: Solve) -> Iterator[InitialGuess]:
    """Follow the Newton step, with one diverging coefficient, or its inverse, moved linearly."""
    problem, space, point = estimate.problem, estimate.space, estimate.point
    if estimate.predicted_reduction < SOLVER.negligible_reduction * estimate.significant_cost:
        return
    step = estimate.newton_step / space.get_step_units(point)
    diverges = space.is_log & (np.abs(step) > 1)
    others = space.apply_step(point, np.where(diverges, 0.0, np.clip(step, -1, 1) if diverges.sum() > 1 else step))
    for k in sorted(np.flatnonzero(diverges), key=lambda k: -abs(step[k]))[:3]:
        for factor in (1 + step[k], 1 / (1 - step[k])):
            if 0 < factor < 1 or not space.lower[k] <= point[k] * factor <= space.upper[k]:
                continue
            values = estimate.values | space.to_values(others) | {space.names[k]: point[k] * factor}
            if problem.plant.is_unstable(values) and not problem.plant.is_unstable(estimate.values):
                yield estimate.build_guess(problem.residuals.permit_instability(), values, margin=CRITERION.unstable)
            else:
                yield InitialGuess(problem, values)
