"""The initializer for equation error: a fit of the record's first rows, if it leaves white residuals."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from robustid.estimation.estimate import Estimate, InitialGuess, Solve, initialize_offsets, minimize_cost
from robustid.estimation.multistart import run_multistart
from robustid.estimation.problem import Problem
from robustid.estimation.residual_statistics import compute_error_scale
from robustid.initialization.base import SearchStrategy
from robustid.initialization.block_oriented import BlockSearch
from robustid.initialization.breakpoints import guess_breakpoints
from robustid.models.protocols import InfeasibleValuesError
from robustid.numerics.statistics import is_white
from robustid.optimization.losses import CORRENTROPY
from robustid.residuals.base import Values
from robustid.residuals.noise_models import EQUATION_NOISE
from robustid.thresholds import SEARCH


def supports_problem(problem: Problem) -> bool:
    return problem.output_error is not None and EQUATION_NOISE in problem.noise_models


def generate_guesses(problem: Problem, solve: Solve) -> Iterator[InitialGuess]:
    output_error = problem.output_error
    assert output_error is not None
    residuals = EQUATION_NOISE.build_residuals(output_error)
    rows, is_stated = np.flatnonzero(residuals.scored_rows), problem.options.noise_in == "equation"
    if not is_stated and rows.size < max(4 * (len(problem.constraints.free) + 2), 0.1 * output_error.measured.size):
        return  # gaps leave too few complete equations
    problem.options.progress.report_stage("Fitting the equation")
    values = problem.start
    if not problem.has_complete_start:
        if not (guesses := BlockSearch(problem, output_error, SearchStrategy(), values, None).generate_guesses()):
            return
        values = dict(guesses[0].values)
    if not (problem.has_complete_start and is_stated):
        is_leading = residuals.scored_rows & (np.arange(len(residuals.record)) <= rows[: SEARCH.max_samples][-1])
        trial = _fit_coarsely(problem.derive_subproblem(residuals.with_rows(is_leading)), values)
        if trial is None or not (is_stated or has_white_residuals(trial)):
            return
        values = trial.values
    yield InitialGuess(problem.derive_subproblem(residuals), values)


def has_white_residuals(estimate: Estimate) -> bool:
    residuals, error_scale = estimate.problem.residuals, compute_error_scale(estimate.errors)
    if error_scale < 1e-12 * residuals.output_scale:
        # Noise-free data, unless the output is so coarsely quantized that repeating it is exact on most rows.
        return compute_error_scale(np.diff(residuals.measured)) > 0
    x = estimate.errors[: 1 << 17] / (4 * error_scale)
    return is_white(x * CORRENTROPY.compute_weights(x))


def _fit_coarsely(problem: Problem, values: Values) -> Estimate | None:
    """Narrow the kernel only while the residuals shrink fast."""
    estimate = None
    with suppress(InfeasibleValuesError):
        values, error_scale = initialize_offsets(problem, values)
        for _ in range(8):
            estimate = minimize_cost(problem, values, 4 * error_scale + 1e-150, max_iterations=15, tolerance=1.0)
            if estimate is None:
                break
            estimate = run_multistart(guess_breakpoints(estimate), estimate) or estimate
            values = estimate.values
            previous_scale, error_scale = error_scale, compute_error_scale(estimate.errors)
            if not error_scale < 0.7 * previous_scale:
                break
    return estimate
