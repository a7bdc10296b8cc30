"""The interface of a refiner, and the loop that runs them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from robustid.estimation.estimate import Estimate, InitialGuess, Solve, minimize_cost
from robustid.estimation.multistart import run_multistart
from robustid.estimation.options import SearchBudget
from robustid.numerics.statistics import subsample_evenly
from robustid.optimization.regression import solve_weighted


class Refiner(Protocol):
    """A class or a module with this function."""

    def propose_alternatives(self, estimate: Estimate, solve: Solve) -> Iterable[InitialGuess]:
        """Guesses that may beat `estimate`: none if the refiner does not apply. `solve` is for other problems."""


@dataclass(frozen=True, eq=False)
class RefinementStep:
    refiner: Refiner
    min_budget: SearchBudget = SearchBudget.FULL
    max_runs: int = 1
    """With more than one, it runs again after another step has improved the estimate."""
    repeats: bool = False
    """Whether it also runs again after it has improved the estimate itself."""


def refine_estimate(estimate: Estimate, steps: Sequence[RefinementStep], solve: Solve) -> Estimate:
    """Optimize the alternatives of each step in turn, and keep those that the criterion prefers."""
    steps = [step for step in steps if step.min_budget <= estimate.problem.options.budget]
    pending, run_counts = list(steps), Counter[RefinementStep]()
    while pending:
        step = pending.pop(0)
        run_counts[step] += 1
        best = run_multistart(step.refiner.propose_alternatives(estimate, solve), estimate) or estimate
        has_new_data = best.problem.specification is not estimate.problem.specification
        if has_new_data or (best is not estimate and not best.is_final):
            pending = [s for s in steps if run_counts[s] < s.max_runs and (s is not step or s.repeats)]
        estimate = best
    return estimate


def predict_gain(best: Estimate, guess: InitialGuess) -> float:
    """An optimistic estimate, from one simulation, of the χ² that `guess` will gain over `best`, penalties aside."""
    if (start := minimize_cost(guess.problem, guess.values, best.width, max_iterations=0)) is None:
        return -np.inf
    reduction = best.cost - start.cost + 2 * start.predicted_reduction
    if start.cost > 1.1 * best.cost:  # the kernel may reject too many samples for a quadratic model, so reweight
        errors, current = (
            subsample_evenly(e, start.jacobian.shape[1]) / best.width for e in (start.errors, best.errors)
        )
        terms = initial_terms = best.problem.options.loss.compute_terms(current)
        for _ in range(3):
            step = solve_weighted(start.jacobian, errors, terms.weight, 1e-12)
            terms = best.problem.options.loss.compute_terms(errors - step @ start.jacobian)
        reduction = max(reduction, best.cost * float(1 - terms.loss.sum() / initial_terms.loss.sum()))
    if best.variance_inflation == 1:
        return reduction / best.chi_squared_cost
    variance_ratio = max(1 - reduction / best.chi_squared_cost / best.errors.size, 1e-9)
    return -best.assessment.datasets[0].independent_count * float(np.log(variance_ratio))


def is_promising(best: Estimate, guess: InitialGuess) -> bool:
    return predict_gain(best, guess) > guess.problem.residuals.compute_penalty({}) - best.assessment.penalty
