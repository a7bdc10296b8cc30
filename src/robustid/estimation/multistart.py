"""From initial guesses to the best estimate that they lead to."""

from collections.abc import Iterable

from robustid.estimation.criterion import compute_score_difference
from robustid.estimation.estimate import REQUIRED, Estimate, InitialGuess, initialize_offsets, minimize_cost
from robustid.estimation.kernel_width import adapt_kernel_width, minimize_adaptively
from robustid.estimation.options import SearchBudget
from robustid.estimation.residual_statistics import compute_error_scale
from robustid.models.protocols import InfeasibleValuesError
from robustid.thresholds import SEARCH, SOLVER


def run_multistart(guesses: Iterable[InitialGuess], best: Estimate | None = None) -> Estimate | None:
    """The best of `best` and the optima from `guesses`. Of guesses with a score, only the first few are optimized."""
    ranked_count, best_score = 0, None
    for guess in guesses:
        if best is not None and guess.score is not None:
            best_score, budget = guess.score if best_score is None else best_score, guess.problem.options.budget
            # A record's scores are approximate, and are not trusted where the best fit leaves correlated residuals.
            is_trusted = budget < SearchBudget.FULL or not guess.problem.output_error or best.variance_inflation == 1
            if ranked_count == budget or (is_trusted and guess.score > best_score + SEARCH.max_score_gap):
                break
            ranked_count += 1
        candidate = guess.optimum or optimize_guess(guess, best)
        if best is None:
            best, best_score = candidate, guess.score
        elif candidate and (guess.margin == REQUIRED or compute_gain(candidate, best) > guess.margin):
            best = candidate if candidate.is_final else adapt_kernel_width(candidate)
    return best


def compute_gain(candidate: Estimate, best: Estimate) -> float:
    return compute_score_difference(best.assessment, candidate.assessment)


def optimize_guess(guess: InitialGuess, best: Estimate | None = None) -> Estimate | None:
    """Descend at the kernel width of `best`, where that suits the guess. Returns None if the guess is infeasible."""
    problem, values, constraints = guess.problem, guess.values, guess.problem.constraints
    try:
        if best and values.keys() >= {*constraints.fixed, *(p.name for p in constraints.free)}:
            error_scale = compute_error_scale(problem.linearize_at(values, best.width)[0])
        else:
            values, error_scale = initialize_offsets(problem, values)
        # A width that suits much larger residuals would let outliers pull a good guess away.
        if best is None or guess.adapts_width or error_scale < 0.7 * compute_error_scale(best.errors):
            return minimize_adaptively(problem, values, error_scale)
    except InfeasibleValuesError:
        return None
    if not error_scale < 1e6 * problem.residuals.output_scale:  # the response diverges
        return None
    if error_scale > best.width:  # the kernel would reject most samples, and give no gradient
        coarse = minimize_cost(problem, values, 3 * error_scale, max_iterations=10, tolerance=1.0)
        values = coarse.values if coarse else values
    max_iterations, tolerance = SOLVER.candidate_iterations, SOLVER.candidate_tolerance
    return minimize_cost(problem, values, best.width, max_iterations=max_iterations, tolerance=tolerance)
