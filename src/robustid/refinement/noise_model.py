"""The noise models that come after the estimate's own."""

from collections.abc import Iterator

import numpy as np

from robustid.estimation.estimate import REQUIRED, Estimate, InitialGuess, Solve
from robustid.estimation.residual_statistics import compute_error_scale
from robustid.initialization.equation import has_white_residuals
from robustid.numerics.filters import apply_filter
from robustid.residuals.equation_error import get_discrete_blocks
from robustid.residuals.output_error import OutputError


def propose_alternatives(estimate: Estimate, solve: Solve) -> Iterator[InitialGuess]:
    problem, residuals = estimate.problem, estimate.problem.residuals
    if not isinstance(residuals, OutputError):
        return
    models = problem.noise_models
    later = models[[model.name for model in models].index(residuals.noise_in) + 1 :]
    # Equation error fits one step ahead, which it does well under any noise. Only white residuals support it.
    is_refuted = residuals.noise_in == "equation" and not has_white_residuals(estimate)
    if not later or (residuals.noise_in == "equation" and not is_refuted and _excludes_output_noise(estimate)):
        return
    for model in later:
        subproblem = problem.derive_subproblem(model.build_residuals(residuals.reset_conditions()))
        if other := solve(subproblem.with_options(noise_in=model.name)):
            yield other.to_final_guess(REQUIRED if is_refuted else 0.0)


def _excludes_output_noise(estimate: Estimate) -> bool:
    """If 1/A amplifies noise threefold, output noise could not leave white equation errors on 1,000 rows."""
    impulse_response = np.eye(1, 64)
    for block in get_discrete_blocks(estimate.problem.plant):
        denominator = block.denominator.get_coefficients(estimate.values)
        impulse_response = apply_filter(np.ones(1), denominator[1:], impulse_response)
    has_noise = compute_error_scale(estimate.errors) > 1e-11 * estimate.problem.residuals.output_scale
    return bool(has_noise and estimate.errors.size >= 1000 and np.square(impulse_response).sum() > 3.0)
