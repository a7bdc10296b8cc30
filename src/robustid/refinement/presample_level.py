"""The input's level before the record, where that is not stated: zero, the first sample, or a parameter."""

from collections.abc import Iterator
from dataclasses import replace

from robustid.estimation.estimate import Estimate, InitialGuess, Solve
from robustid.initialization.base import list_initial_states
from robustid.models.presample import OFFSET
from robustid.refinement.base import is_promising, predict_gain


def propose_alternatives(estimate: Estimate, solve: Solve) -> Iterator[InitialGuess]:
    residuals, values = estimate.problem.output_error, estimate.values
    if residuals is None or len(states := list_initial_states(estimate.problem, residuals)) == 1:
        return
    if residuals.known_levels is not None:
        free = estimate.build_guess(replace(residuals, initial=None), residuals.known_levels)
        gain = predict_gain(estimate, free) + estimate.assessment.penalty
        if gain > free.problem.residuals.compute_penalty({}):
            yield free
        # Without curves the output is linear in the level, so no known level gains more than a free one.
        other_known = replace(residuals, initial="steady" if residuals.initial == "rest" else "rest")
        if not residuals.plant.curves and gain < other_known.compute_penalty({}):
            return
    for initial in (initial for initial, _ in states if initial not in (None, residuals.initial)):
        other = replace(residuals, initial=initial, presample_times=())
        shift = other.compute_steady_output(values).level - residuals.compute_steady_output(values).level
        guess = estimate.build_guess(other, {OFFSET: values[OFFSET] + shift} if residuals.is_centered else {})
        if is_promising(estimate, guess):
            yield guess
