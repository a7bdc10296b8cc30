"""The initializer for a long record or a dense spectrum: the fit of a part of it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from robustid.estimation.estimate import InitialGuess, Solve
from robustid.estimation.options import SearchBudget
from robustid.estimation.problem import Problem
from robustid.residuals.frequency_error import FrequencyError
from robustid.thresholds import REFINEMENT, SEARCH


def has_many_parameters(problem: Problem) -> bool:
    """The parameters of curves are not counted, because they add no local optima."""
    curve_names = {name for curve in problem.plant.curves for name in curve.names}
    return sum(p.name not in curve_names for p in problem.constraints.free) >= REFINEMENT.many_parameters


def supports_problem(problem: Problem) -> bool:
    residuals = problem.residuals
    if isinstance(residuals, FrequencyError):
        return residuals.s.size > 2 * SEARCH.max_spectrum_points
    prefix = residuals.prefix if problem.output_error and problem.options.budget > SearchBudget.SCREENING else None
    return prefix is not None and residuals.measured.size >= SEARCH.prefix_ratio * prefix.measured.size


def generate_guesses(problem: Problem, solve: Solve) -> Iterator[InitialGuess]:
    """A record's prefix gives a guess only if it determines the model and leaves white residuals."""
    if isinstance(residuals := problem.residuals, FrequencyError):
        rows = residuals.spectrum.sorted_rows
        is_kept = np.isin(np.arange(len(residuals.spectrum)), rows[:: rows.size // SEARCH.max_spectrum_points])
        if estimate := solve(problem.derive_subproblem(replace(residuals, spectrum=residuals.spectrum.where(is_kept)))):
            yield InitialGuess(replace(problem, is_searched=estimate.has_structure), estimate.values)
        return
    assert problem.output_error and problem.output_error.prefix
    subproblem = problem.derive_subproblem(problem.output_error.prefix).with_options(noise_in="output")
    if not has_many_parameters(problem):
        subproblem = subproblem.with_options(budget=SearchBudget.LOCAL)
    estimate = None if subproblem.find_fault() else solve(subproblem)
    if estimate and estimate.problem.output_error and not estimate.has_structure and estimate.is_well_determined:
        whole = replace(estimate.problem.output_error, samples=problem.output_error.samples)
        yield InitialGuess(problem.with_residuals(whole), estimate.values)
