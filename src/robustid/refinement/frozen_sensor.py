"""Runs in which the sensor repeats its last reading, which are left out of the fit.

A robust loss alone keeps the start of such a run, where the errors are still small but all of one sign.
"""

from collections.abc import Iterator

import numpy as np

from robustid.estimation.estimate import REQUIRED, Estimate, InitialGuess, Solve
from robustid.estimation.multistart import optimize_guess
from robustid.optimization.losses import SQUARED
from robustid.thresholds import REFINEMENT


def propose_alternatives(estimate: Estimate, solve: Solve) -> Iterator[InitialGuess]:
    """A frozen reading drifts away from the prediction, and then returns to it in one jump."""
    problem, residuals, errors = estimate.problem, estimate.problem.output_error, estimate.errors
    if residuals is None or problem.options.loss is SQUARED or problem.plant.output:
        return
    y, is_frozen = residuals.measured, np.zeros(errors.size, dtype=bool)
    runs = np.flatnonzero(np.diff(y[1:] == y[:-1], prepend=False, append=False)).reshape(-1, 2)
    first, last = runs[(runs[:, 1] - runs[:, 0] >= REFINEMENT.min_fault_length) & (runs[:, 1] < y.size - 1)].T
    drift = np.abs(errors[last] - errors[first])
    returns = np.abs(errors[last + 1] - errors[first]) < np.maximum(0.3 * drift, estimate.width)
    for k in np.flatnonzero((drift > 3 * estimate.width) & returns & (np.abs(y[last + 1] - y[last]) > 0.5 * drift)):
        is_frozen[first[k] + 1 : last[k] + 1] = True
    if is_frozen.any() and (other := optimize_guess(estimate.build_guess(residuals.exclude_samples(is_frozen)))):
        yield other.to_final_guess(REQUIRED)
