"""All the warnings of a fit, the most serious first."""

from collections.abc import Iterator, Sequence

import numpy as np

from robustid.estimation.user_form import UserEstimate
from robustid.models.linear.circuit import Circuit
from robustid.results.covariance import Covariance
from robustid.results.dataset_result import DatasetResult
from robustid.results.diagnostics.identifiability import check_identifiability
from robustid.results.diagnostics.input_dependence import check_input_dependence
from robustid.results.diagnostics.samples import check_samples, check_scores


def run_diagnostics(user: UserEstimate, covariance: Covariance, parts: Sequence[DatasetResult]) -> Iterator[str]:
    estimate, problem = user.estimate, user.estimate.problem
    if not estimate.converged:
        yield (
            f"The fit did not converge in {problem.options.max_iterations} iterations, so these values are not an "
            "optimum. Simplify the model, fix or bound some parameters, or raise max_iterations."
        )
    for part in parts:
        warnings = [*check_scores(part, estimate.variance_inflation > 1)] if np.isfinite(part.scores.rmse) else []
        if part.output_error is not None and part.fitted_rows is not None:
            warnings += check_samples(part, part.output_error.record, part.fitted_rows)
            warnings += check_input_dependence(part, part.output_error, part.fitted_rows, problem.options.loss)
        yield from (f"{part.label}: {warning}" if part.label else warning for warning in warnings)
    yield from check_identifiability(user, covariance)
    blocks = (block for block in problem.plant.linear_blocks if not isinstance(block, Circuit))
    if any(block.is_unstable(user.solver_values) for block in blocks):
        yield "The fitted model is unstable. If the system is not, bound its coefficients or simplify the model."
