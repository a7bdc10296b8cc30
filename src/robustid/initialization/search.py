"""The initializer that needs no initial values: a search on one record or spectrum."""

from dataclasses import dataclass, replace

import numpy as np

from robustid.estimation.estimate import Estimate, InitialGuess, Solve
from robustid.estimation.problem import Problem
from robustid.initialization.base import SearchStrategy, list_circuit_indices, reverse_polarity
from robustid.initialization.block_oriented import BlockSearch
from robustid.initialization.modal import search_formula
from robustid.initialization.spectral import search_spectrum
from robustid.residuals.frequency_error import FrequencyError
from robustid.residuals.output_error import OutputError

DEFAULT = SearchStrategy()
BURST_RESISTANT = SearchStrategy(seed=1, distrusts_rare_levels=True)
RESONANT = SearchStrategy(seed=2, breadth=2, uses_residuals=True, allows_resonance=True)
SIGN_FLIPPING = SearchStrategy(seed=3, breadth=2, uses_residuals=True, flips_signs=True)
UNSTABLE = SearchStrategy(seed=4, breadth=2, flips_signs=True, growth=8.0)


def search_guesses(problem: Problem, strategy: SearchStrategy, best: Estimate | None = None) -> list[InitialGuess]:
    """Best first. The user's initial values are kept, unless there already is a `best` estimate."""
    problem.options.progress.report_stage("Searching more widely" if best else "Searching for initial values")
    start, errors = ({}, best.errors) if best else (problem.start, None)
    if isinstance(problem.residuals, FrequencyError):
        return search_spectrum(replace(problem, is_searched=True), problem.residuals, strategy, start, errors)
    assert isinstance(problem.residuals, OutputError)
    residuals = replace(problem.residuals, presample_times=())
    problem = replace(problem, residuals=residuals, is_searched=problem.is_searched or not best)
    if len(problem.transfers) == len(residuals.inputs) == 1 and not problem.plant.curves:
        return search_formula(problem, residuals, strategy, start, errors)
    return BlockSearch(problem, residuals, strategy, start, best).generate_guesses()


@dataclass(frozen=True)
class SearchInitializer:
    strategy: SearchStrategy

    def supports_problem(self, problem: Problem) -> bool:
        return len(problem.residuals.members) == 1

    def generate_guesses(self, problem: Problem, solve: Solve) -> list[InitialGuess]:
        guesses = search_guesses(problem, self.strategy)
        for index in list_circuit_indices(problem):
            other = reverse_polarity(problem, index)
            other_guesses = search_guesses(other, self.strategy)
            if _get_best_score(other_guesses) < _get_best_score(guesses):
                guesses, problem = other_guesses, other
        return guesses


def _get_best_score(guesses: list[InitialGuess]) -> float:
    return (guesses[0].score or 0.0) if guesses else np.inf
