"""The cost has a kink or a jump wherever a delayed input sample crosses an output sample, which stops a descent."""

import math
from collections.abc import Iterator, Sequence
from functools import partial

from robustid.estimation.delays import compute_delay_steps, shift_delay
from robustid.estimation.estimate import Estimate, InitialGuess, Solve, minimize_cost
from robustid.estimation.options import SearchBudget
from robustid.models.linear.response import require_feedthrough, to_numpy_scalars
from robustid.models.parameter import Parameter
from robustid.residuals.frequency_error import FrequencyError
from robustid.thresholds import REFINEMENT


def propose_alternatives(estimate: Estimate, solve: Solve) -> Iterator[InitialGuess]:
    problem, is_full = estimate.problem, estimate.problem.options.budget == SearchBudget.FULL
    records = problem.specification.records.values()
    offsets = REFINEMENT.delay_offsets if is_full else REFINEMENT.local_delay_offsets
    for parameter in () if isinstance(problem.residuals, FrequencyError) or not records else problem.free_delays:
        to_next = _get_interval(estimate, parameter) - compute_delay_steps(problem, estimate.values, parameter)[0]
        shifts = [to_next + offset for offset in offsets]
        # With feed-through on uneven steps the cost is a staircase, whose gradient does not show its trend.
        if is_full and any(record.dt is None for record in records) and _has_feedthrough(estimate):
            shifts += (sign * 0.3 / 3**k for k in range(4) for sign in (-1, 1))
        delays = [shift_delay(problem, estimate.values, parameter, shift) for shift in shifts]
        trials = _try_delays(estimate, parameter, _screen_on_prefix(estimate, parameter, delays))
        yield from (InitialGuess(problem, trial.values) for trial in trials[: 3 if is_full else 1])


def _has_feedthrough(estimate: Estimate) -> bool:
    branches = (branch for transfer in estimate.problem.transfers for branch in transfer.formula.branches)
    return any(require_feedthrough(branch, to_numpy_scalars(estimate.values))[0] for branch in branches)


def _get_interval(estimate: Estimate, parameter: Parameter) -> int:
    return math.ceil(compute_delay_steps(estimate.problem, estimate.values, parameter)[0] - 1e-9)


def _try_delays(estimate: Estimate, parameter: Parameter, delays: Sequence[float]) -> list[Estimate]:
    """Two iterations at each, best first. The current delay is among them, because a kink stalls all parameters."""
    descend = partial(minimize_cost, estimate.problem, width=estimate.width, held=[parameter.name], max_iterations=2)
    trials = (descend(estimate.values | {parameter.name: d}) for d in {estimate.values[parameter.name], *delays})
    return sorted(filter(None, trials), key=lambda trial: trial.cost)


def _screen_on_prefix(estimate: Estimate, parameter: Parameter, delays: Sequence[float]) -> Sequence[float]:
    """Those that the prefix of a long record does not rule out, and its own optima in other intervals."""
    prefix, width = estimate.problem.residuals.prefix, estimate.width
    problem = estimate.problem.with_residuals(prefix) if prefix else None
    if not problem or not (current := minimize_cost(problem, estimate.values, width, held=[parameter.name])):
        return delays
    trials = _try_delays(current, parameter, delays)
    optima = filter(None, (minimize_cost(current.problem, trial.values, width) for trial in (current, *trials[:3])))
    trials += (optimum for optimum in optima if _get_interval(optimum, parameter) != _get_interval(estimate, parameter))
    # Slow model error hides little of a dead time, so the residuals' correlation is ignored.
    max_cost = current.cost + REFINEMENT.decisive_gap * current.chi_squared_cost
    return [trial.values[parameter.name] for trial in trials if trial.cost < max_cost]
