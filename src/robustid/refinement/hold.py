"""How the input behaves between samples, where the record does not state it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from robustid.data.conditions import HOLDS, Hold
from robustid.estimation.delays import shift_delay
from robustid.estimation.estimate import Estimate, InitialGuess, Solve
from robustid.estimation.options import SearchBudget
from robustid.refinement.base import is_promising
from robustid.residuals.output_error import OutputError

_LEAD_STEPS: dict[Hold, float] = {"zoh": 0.0, "linear": 0.5, "backward": 1.0}
"""How many steps earlier than under a zero-order hold each input sample acts."""


def get_open_residuals(estimate: Estimate) -> OutputError | None:
    """The residuals, if the record states no hold and the response depends on it."""
    residuals = estimate.problem.output_error
    is_open = residuals and residuals.record.hold is None and not residuals.samples.has_constant_input
    return residuals if is_open and estimate.problem.transfers else None


def guess_under_hold(estimate: Estimate, residuals: OutputError, hold: Hold) -> InitialGuess:
    """Each free dead time is shifted, so that the input acts at the same time."""
    problem, steps = estimate.problem, _LEAD_STEPS[hold] - _LEAD_STEPS[residuals.hold]
    delays = {p.name: shift_delay(problem, estimate.values, p, steps) for p in problem.free_delays}
    other = residuals.alternate_hold if hold == residuals.alternate_hold.hold else replace(residuals, hold=hold)
    return estimate.build_guess(other, delays)


def propose_alternatives(estimate: Estimate, solve: Solve) -> Iterator[InitialGuess]:
    if (residuals := get_open_residuals(estimate)) is None:
        return
    holds, has_delay = [hold for hold in HOLDS if hold != residuals.hold], bool(estimate.problem.free_delays)
    if estimate.problem.options.budget < SearchBudget.FULL:
        # A dead time nearly replaces a ramp. On even steps, a backward hold would displace a true feed-through term.
        holds = [h for h in holds if (_changes_on_uneven_steps(residuals) if h == "backward" else not has_delay)]
    for hold in holds:
        guess = guess_under_hold(estimate, residuals, hold)
        if (hold == "zoh" and has_delay) or is_promising(estimate, guess):  # a dead time can make the two a tie
            yield guess


def _changes_on_uneven_steps(residuals: OutputError) -> bool:
    """Whether the intervals in which the inputs change differ in length by over 20%, which is more than jitter."""
    weights = np.square(np.diff(residuals.inputs) / np.c_[residuals.samples.input_scales]).sum(axis=0)
    intervals = np.diff(residuals.record.time_grid.ticks[: weights.size + 1])
    mean = np.average(intervals, weights=weights)
    return bool(np.average(np.abs(intervals - mean), weights=weights) > 0.2 * mean)
