"""Further searches of one record or spectrum, while the residuals suggest that a better optimum exists."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from robustid.estimation.estimate import Estimate, InitialGuess, Solve, minimize_cost
from robustid.estimation.multistart import run_multistart
from robustid.initialization import search
from robustid.initialization.base import SearchStrategy
from robustid.initialization.data_subset import has_many_parameters
from robustid.models.linear.circuit import Circuit
from robustid.residuals.frequency_error import FrequencyError


@dataclass(frozen=True)
class WiderSearch:
    strategy: SearchStrategy
    is_needed: Callable[[Estimate], bool]

    def propose_alternatives(self, estimate: Estimate, solve: Solve) -> Iterator[InitialGuess]:
        if not self.is_needed(estimate):
            return
        if (short := _fit_prefix(estimate)) is None:
            yield from search.search_guesses(estimate.problem, self.strategy, estimate)
        elif (better := run_multistart(search.search_guesses(short.problem, self.strategy, short), short)) is not short:
            assert better and better.problem.output_error and estimate.problem.output_error
            whole = replace(better.problem.output_error, samples=estimate.problem.output_error.samples)
            yield InitialGuess(estimate.problem.with_residuals(whole), better.values)


def _fit_prefix(estimate: Estimate) -> Estimate | None:
    """The optimum on a long record's prefix, if that is well determined and within 5% of the cost at `estimate`."""
    if (prefix := estimate.problem.residuals.prefix) is None:
        return None
    problem = estimate.problem.with_residuals(prefix)
    start, end = (minimize_cost(problem, estimate.values, estimate.width, max_iterations=count) for count in (0, 20))
    return end if start and end and end.converged and end.is_well_determined and end.cost > 0.95 * start.cost else None


def _may_be_local_optimum(estimate: Estimate) -> bool:
    problem, constraints = estimate.problem, estimate.problem.constraints
    is_nonlinear = bool(constraints.redundant_groups) or not all(parameter.linear for parameter in constraints.free)
    is_doubtful = estimate.has_structure or (problem.is_searched and has_many_parameters(problem))
    return problem.output_error is not None and is_nonlinear and is_doubtful


def _has_free_signs(estimate: Estimate) -> bool:
    return not all(isinstance(block, Circuit) for block in estimate.problem.plant.linear_blocks)


def _is_unexplained_spectrum(estimate: Estimate) -> bool:
    problem = estimate.problem
    return isinstance(problem.residuals, FrequencyError) and bool(problem.constraints.free) and estimate.has_structure


def _may_have_wrong_sign(estimate: Estimate) -> bool:
    is_open = _has_free_signs(estimate) or not estimate.converged
    return _may_be_local_optimum(estimate) or (is_open and _is_unexplained_spectrum(estimate))


SEARCHES = (
    WiderSearch(search.DEFAULT, lambda e: not e.problem.is_searched and _is_unexplained_spectrum(e)),
    WiderSearch(search.BURST_RESISTANT, lambda e: e.problem.output_error is not None and e.has_outlier_run),
    WiderSearch(search.RESONANT, _may_be_local_optimum),
    WiderSearch(search.SIGN_FLIPPING, _may_have_wrong_sign),
    WiderSearch(search.UNSTABLE, lambda e: _may_be_local_optimum(e) and e.has_structure and _has_free_signs(e)),
)
