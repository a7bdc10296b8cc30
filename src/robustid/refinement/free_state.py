"""A free initial state, as a few unknown presample inputs, for a record that begins in a transient."""

from collections.abc import Iterator

import numpy as np

from robustid.estimation.estimate import REQUIRED, Estimate, InitialGuess, Solve
from robustid.estimation.options import SearchBudget
from robustid.initialization.base import list_initial_states
from robustid.residuals.output_error import OutputError
from robustid.thresholds import REFINEMENT


def propose_alternatives(estimate: Estimate, solve: Solve) -> Iterator[InitialGuess]:
    residuals = estimate.problem.output_error
    if residuals is None or residuals.presample_times:
        return
    is_stated = residuals.record.initial == "estimate"
    if not (is_stated or _may_begin_in_transient(estimate, residuals)):
        return
    free = residuals.with_free_state(estimate.values)
    state = {p.name: estimate.values.get(p.name, 0.0) for p in free.nuisance_parameters} | (
        residuals.known_levels or {}
    )
    if is_stated:
        yield estimate.build_guess(free.permit_instability(), state, margin=REQUIRED, adapts_width=True)
    else:
        yield estimate.build_guess(free, state, adapts_width=True)


def _may_begin_in_transient(estimate: Estimate, residuals: OutputError) -> bool:
    """Whether the presample level is free, or a CUSUM test finds the first residuals large or of one sign."""
    if len(list_initial_states(estimate.problem, residuals)) == 1 or estimate.errors.size < 20:
        return False
    if residuals.initial is None or estimate.problem.options.budget < SearchBudget.FULL:
        return residuals.initial is None
    x = estimate.errors[: 1 << 14] / estimate.width
    loss, weight, _ = estimate.problem.options.loss.compute_terms(x)
    counts, series = np.unique(np.geomspace(2, x.size / 4, 12).astype(int)), np.array([loss, weight * x])
    series -= series.mean(axis=1, keepdims=True)
    variance = np.square(series[:, x.size // 4 :]).mean(axis=1, keepdims=True)
    sigmas = np.sqrt(variance * counts * np.minimum(estimate.variance_inflation, counts))
    return bool((np.abs(np.cumsum(series, axis=1)[:, counts - 1]) > REFINEMENT.transient_sigmas * sigmas).any())
