"""The initializer for a plant whose every parameter has an initial value or is fixed."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from robustid.estimation.estimate import InitialGuess, Solve, initialize_offsets
from robustid.estimation.problem import Problem
from robustid.initialization.base import list_circuit_indices, list_initial_states, reverse_polarity
from robustid.models.protocols import InfeasibleValuesError
from robustid.optimization.losses import CAUCHY


def supports_problem(problem: Problem) -> bool:
    return problem.has_complete_start and len(problem.residuals.members) == 1


def generate_guesses(problem: Problem, solve: Solve) -> Iterator[InitialGuess]:
    """For a record, under the initial state and the polarities that explain it best at those values."""
    if (residuals := problem.output_error) is None:
        yield InitialGuess(problem, problem.start)
        return
    states = list_initial_states(problem, residuals)
    states = [(initial, levels) for initial, levels in states if initial is not None] or states
    for allow_unstable in (False, True):
        variants = ((replace(residuals, initial=i, allow_unstable=allow_unstable), levels) for i, levels in states)
        guesses = [InitialGuess(problem.with_residuals(other), problem.start | levels) for other, levels in variants]
        with suppress(InfeasibleValuesError):
            best = _choose_guess(guesses)
            for index in list_circuit_indices(problem):
                others = [replace(guess, problem=reverse_polarity(guess.problem, index)) for guess in guesses]
                best = _choose_guess([best, *others])
                guesses = others if best in others else guesses
            yield best
            return


def _choose_guess(guesses: list[InitialGuess]) -> InitialGuess:
    """By an unbounded loss, because a wrong initial state may spoil too few samples to change a median."""
    completed = {guess: initialize_offsets(guess.problem, guess.values) for guess in guesses}
    width = 3 * min(error_scale for _, error_scale in completed.values()) + 1e-150

    def compute_cost(guess: InitialGuess) -> float:
        residuals = guess.problem.residuals
        errors, _ = guess.problem.linearize_at(completed[guess][0], 1e-2 * residuals.output_scale)
        return float(CAUCHY.compute_terms(errors[: 1 << 15] / width).loss.sum()) + residuals.compute_penalty({}) / 10

    return min(guesses, key=compute_cost) if len(guesses) > 1 else guesses[0]
