"""Output samples that are clipped at the sensor's limit, which are left out of the fit."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from robustid.estimation.estimate import REQUIRED, Estimate, InitialGuess, Solve
from robustid.estimation.multistart import optimize_guess
from robustid.numerics.arrays import Flags, Floats
from robustid.numerics.statistics import compute_quantile
from robustid.thresholds import REFINEMENT


def propose_alternatives(estimate: Estimate, solve: Solve) -> Iterator[InitialGuess]:
    """Fit again without the repeated extreme values, and leave out those that this model then passes by far."""
    problem, residuals = estimate.problem, estimate.problem.output_error
    if residuals is None or problem.plant.output or residuals.scored_rows is not residuals.record.scored:
        return
    if not (extremes := _find_repeated_extremes(residuals.samples.outputs)):
        return
    is_suspect = np.logical_or.reduce(list(extremes.values()))
    if not (estimate.has_structure or (np.abs(estimate.errors[is_suspect]) > estimate.width).any()):
        return
    subproblem = problem.derive_subproblem(residuals.reset_conditions().exclude_samples(is_suspect))
    if np.count_nonzero(~is_suspect) < 3 * len(problem.constraints.free) or subproblem.find_fault():
        return
    if (other := solve(subproblem.with_options(noise_in="output"))) is None or other.problem.output_error is None:
        return
    whole = replace(other.problem.output_error, samples=residuals.samples, allow_unstable=True)
    errors = whole.linearize_at(other.values, (), other.width)[0]
    margin = REFINEMENT.clipping_margin * (other.statistics.median_error + other.statistics.resolution)
    clipped = [mask for sign, mask in extremes.items() if compute_quantile(-sign * errors[mask], 0.75) > margin]
    if 0 < len(clipped) < len(extremes):
        other = optimize_guess(InitialGuess(problem.with_residuals(whole.exclude_samples(clipped[0])), other.values))
    if clipped and other:
        yield other.to_final_guess(REQUIRED)


def _find_repeated_extremes(y: Floats) -> dict[int, Flags]:
    """The samples at the minimum (key −1) and at the maximum (key 1), apart from a rest at the start."""
    extremes = {}
    for sign, is_extreme in ((-1, y == y.min()), (1, y == y.max())):
        is_later = is_extreme & ~(np.logical_and.accumulate(is_extreme) & is_extreme[:2].all())
        if np.count_nonzero(is_extreme) >= REFINEMENT.min_fault_length and is_later.any():
            extremes[sign] = is_later
    return extremes
