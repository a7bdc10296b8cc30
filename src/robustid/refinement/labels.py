"""Interchangeable terms of a formula are sorted by corner frequency, so that every fit labels them alike."""

from collections.abc import Iterator

from robustid.estimation.estimate import REQUIRED, Estimate, InitialGuess, Solve, minimize_cost
from robustid.models.symbolic.symmetry import sort_by_corner_frequency


def propose_alternatives(estimate: Estimate, solve: Solve) -> Iterator[InitialGuess]:
    values, problem = estimate.values, estimate.problem
    for transfer in problem.transfers:
        values = sort_by_corner_frequency(transfer.formula, problem.constraints.unconstrained, values)
    if values != estimate.values and (relabelled := minimize_cost(problem, values, estimate.width)):
        yield relabelled.to_final_guess(REQUIRED)
