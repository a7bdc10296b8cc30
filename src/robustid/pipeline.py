"""The stages from a specification to a `Fit`, and the initializers and refiners that they run."""

from robustid.data.spikes import SPIKE_DETECTORS
from robustid.errors import InputError
from robustid.estimation.estimate import Estimate
from robustid.estimation.multistart import run_multistart
from robustid.estimation.options import SearchBudget
from robustid.estimation.problem import Problem, Specification, build_problem
from robustid.estimation.user_form import UserEstimate
from robustid.fit_type import Fit
from robustid.initialization import data_subset, equation, output_curve, search, separate_fits, user_values
from robustid.initialization.base import Initializer
from robustid.refinement import (
    breakpoints,
    charge_knots,
    clipping,
    delay,
    free_state,
    frozen_sensor,
    hold,
    hold_averaging,
    hold_search,
    labels,
    noise_model,
    presample_level,
    signs,
)
from robustid.refinement.base import RefinementStep, refine_estimate
from robustid.refinement.input_spikes import InputSpikeRepair
from robustid.refinement.separate_offsets import SeparateOffsets
from robustid.refinement.wider_search import SEARCHES
from robustid.results.assembly import assemble_result
from robustid.results.covariance import compute_covariance
from robustid.results.dataset_result import build_dataset_results
from robustid.results.diagnostics.runner import run_diagnostics
from robustid.thresholds import CRITERION

INITIALIZERS: tuple[Initializer, ...] = (
    output_curve,
    separate_fits,
    equation,
    user_values,
    data_subset,
    *map(search.SearchInitializer, (search.DEFAULT, search.BURST_RESISTANT, search.SIGN_FLIPPING, search.UNSTABLE)),
)
"""The first that gives a feasible guess is used."""

REFINERS = (
    RefinementStep(signs, SearchBudget.LOCAL, max_runs=10, repeats=True),
    RefinementStep(delay, SearchBudget.LOCAL, max_runs=10, repeats=True),
    RefinementStep(breakpoints, SearchBudget.LOCAL, max_runs=10, repeats=True),
    RefinementStep(hold, SearchBudget.LOCAL, max_runs=10, repeats=True),
    RefinementStep(presample_level, SearchBudget.LOCAL, max_runs=10, repeats=True),
    RefinementStep(free_state, SearchBudget.LOCAL, max_runs=10),
    *map(RefinementStep, SEARCHES),
    RefinementStep(hold_search, max_runs=2, repeats=True),
    *map(RefinementStep, (clipping, frozen_sensor, labels, hold_averaging)),
    RefinementStep(noise_model, SearchBudget.SCREENING),
)
"""For every problem and subproblem, the cheapest first."""


def list_specification_refiners(margin: float = CRITERION.data_repair) -> list[RefinementStep]:
    """Those that change the user's data or offsets, and so run only on the whole problem."""
    repairs = (RefinementStep(InputSpikeRepair(detect, margin), max_runs=2) for detect in SPIKE_DETECTORS)
    return [*repairs, RefinementStep(SeparateOffsets(margin)), RefinementStep(charge_knots)]


def solve_problem(problem: Problem) -> Estimate | None:
    """Generate guesses, run the multistart, and refine its result. Returns None if no guess is feasible."""
    for initializer in (i for i in INITIALIZERS if i.supports_problem(problem)):
        if estimate := run_multistart(initializer.generate_guesses(problem, solve_problem)):
            return estimate if estimate.is_final else refine_estimate(estimate, REFINERS, solve_problem)
        if not problem.is_parametrized:
            break
    return None


def solve_specification(specification: Specification) -> Estimate | str:
    """The estimate, or the reason why there is none."""
    problem = build_problem(specification)
    dynamics = " or ".join(dict.fromkeys(repr(str(block)) for block in problem.plant.linear_blocks))
    return (
        problem.find_fault()
        or solve_problem(problem)
        or (
            f"No values were found at which {dynamics} is causal and has a finite response. It must not grow without "
            "limit with s. Check the formula, and any fixed values and bounds."
        )
    )


def require_estimate(specification: Specification) -> Estimate:
    """Raises InputError if the data cannot determine the model, or no feasible values are found."""
    if isinstance(estimate := solve_specification(specification), str):
        raise InputError(estimate)
    return estimate


def run_pipeline(specification: Specification) -> Fit:
    return build_fit(refine_estimate(require_estimate(specification), list_specification_refiners(), solve_problem))


def build_fit(estimate: Estimate) -> Fit:
    user = UserEstimate(estimate)
    covariance, parts = compute_covariance(user), build_dataset_results(user)
    return assemble_result(Fit, user, covariance, parts, run_diagnostics(user, covariance, parts))
