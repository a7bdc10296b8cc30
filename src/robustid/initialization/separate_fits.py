"""The initializer for several datasets. A fit of each alone settles its hold, initial state, faults and noise level."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from robustid.estimation.estimate import Estimate, InitialGuess, Solve, minimize_cost
from robustid.estimation.initial_state import InitialStateEstimator
from robustid.estimation.multistart import run_multistart
from robustid.estimation.problem import Problem
from robustid.models.parameter import INITIAL_CHARGE, Parameter
from robustid.models.presample import OFFSET
from robustid.models.static.baselines import Integral
from robustid.parametrization.constraints import Constraints, is_offset, select_values
from robustid.residuals.base import Member
from robustid.residuals.output_error import OutputError
from robustid.residuals.stacked import StackedResiduals


def supports_problem(problem: Problem) -> bool:
    return len(problem.residuals.members) > 1


def generate_guesses(problem: Problem, solve: Solve) -> Iterator[InitialGuess]:
    subproblems = problem.split_datasets()
    solved = {k: estimate for k, sub in enumerate(subproblems) if not sub.find_fault() and (estimate := solve(sub))}
    # With a constant input, a record's initial state can be told only from a model that other data determine.
    determined = {k: estimate for k, estimate in solved.items() if not _has_undetermined_state(estimate)}
    estimates: Mapping[int, Estimate | None] = determined or solved
    if not estimates:
        return
    if problem.plant.baseline and isinstance(problem.plant.baseline.source, Integral):
        first_index = next(iter(estimates))
        first = solved[first_index]
        subproblems = [solved[k].problem if k in solved else sub for k, sub in enumerate(subproblems)]
        estimates = {k: first if k == first_index else _estimate_charge(p, first) for k, p in enumerate(subproblems)}
    elif len(estimates) < len(subproblems) and (joint := run_multistart(_stack_estimates(problem, estimates))):
        shared = select_values(joint.values, problem.plant.names)
        estimates = {k: estimates.get(k) or _fit_given_plant(sub, shared, solve) for k, sub in enumerate(subproblems)}
    if all(estimates.get(k) for k in range(len(subproblems))):
        yield from _stack_estimates(problem, estimates)


def _has_undetermined_state(estimate: Estimate) -> bool:
    fitted = estimate.problem.residuals
    return isinstance(fitted, OutputError) and fitted.samples.has_constant_input and fitted.record.initial is None


def _get_uncentered_offset(estimate: Estimate) -> float:
    steady = estimate.problem.residuals.compute_steady_output(estimate.values)
    return estimate.values[OFFSET] - (steady.level if steady and steady.is_in_offset else 0.0)


def _estimate_charge(problem: Problem, first: Estimate) -> Estimate | None:
    """Where a record begins on the baseline of the `first` record's fit."""
    own, reference, baseline = problem.residuals, first.problem.residuals, first.problem.plant.baseline
    assert isinstance(own, OutputError) and isinstance(reference, OutputError) and baseline
    values = first.values | {OFFSET: _get_uncentered_offset(first)}
    charges = reference.simulate_block(baseline.source, values)
    residuals = replace(OutputError.from_record(reference.plant, own.record, own.samples.weighting), hold=own.hold)
    noise_scale = 1.5 * first.statistics.median_error + first.statistics.resolution
    estimator = InitialStateEstimator(residuals, values, noise_scale, first.variance_inflation)
    residuals, values = estimator.estimate_state("rest", (charges.min(), charges.max()))
    problem = problem.derive_subproblem(replace(residuals, has_free_charge=True))
    return minimize_cost(problem, {INITIAL_CHARGE: 0.0} | values, first.width, max_iterations=0)


def _fit_given_plant(problem: Problem, shared: Mapping[str, float], solve: Solve) -> Estimate | None:
    if (residuals := problem.output_error) is None:
        return run_multistart([InitialGuess(problem, shared)])
    free, ranges = (Parameter(OFFSET, linear=True),), problem.constraints.argument_ranges
    constraints = Constraints(free, fixed=shared, start={}, bounded=frozenset(), argument_ranges=ranges)
    return solve(problem.derive_subproblem(replace(residuals, is_centered=True), constraints))


def _stack_estimates(problem: Problem, by_index: Mapping[int, Estimate | None]) -> list[InitialGuess]:
    """The joint problem of these datasets, with a guess from each one's fit."""
    pairs = [(problem.residuals.members[k], estimate) for k, estimate in by_index.items() if estimate]
    offsets = [member.offset_name for member, _ in pairs if isinstance(member.residuals, OutputError)]
    constraints, members, nuisance = problem.constraints, list[Member](), dict[str, float]()
    for member, estimate in pairs:
        residuals, offset, statistics = estimate.problem.residuals, member.offset_name, estimate.statistics
        if isinstance(residuals, OutputError):  # only an offset of its own can be a record's steady output
            is_centered = offsets.count(offset) == 1 and offset in constraints.unconstrained
            residuals = replace(residuals, is_centered=is_centered)
            if residuals.noise_in == "equation" and not is_centered and offset not in constraints.fixed:
                nuisance[offset] = _get_uncentered_offset(estimate)  # a median of equation errors cannot find it
        noise_scale = max(statistics.median_error, statistics.resolution) * float(np.sqrt(estimate.variance_inflation))
        members.append(replace(member, residuals=residuals, noise_scale=noise_scale))
        nuisance |= members[-1].to_global({p.name: estimate.values[p.name] for p in residuals.nuisance_parameters})
    free = tuple(p for p in constraints.free if not is_offset(p.name) or p.name in offsets)
    stacked = StackedResiduals(members[0].residuals.plant, tuple(members))
    joint = problem.derive_subproblem(stacked, replace(constraints, free=free))
    problem.options.progress.report_stage("Fitting all datasets together")
    return [InitialGuess(joint, select_values(e.values, problem.plant.names) | nuisance, 0.0) for _, e in pairs]
