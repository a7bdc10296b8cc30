"""Guesses for a formula on one spectrum, which is small enough to search directly."""

from collections.abc import Mapping, Sequence

import numpy as np

from robustid.estimation.estimate import InitialGuess
from robustid.estimation.problem import Problem
from robustid.initialization.base import SearchStrategy
from robustid.initialization.subsample import compute_search_weights
from robustid.initialization.surrogate import SearchSpace, Surrogate
from robustid.models.symbolic import expression as ex
from robustid.numerics.arrays import Floats
from robustid.residuals.base import Values
from robustid.residuals.frequency_error import FrequencyError
from robustid.thresholds import SEARCH


def search_spectrum(
    problem: Problem, residuals: FrequencyError, strategy: SearchStrategy, start: Values, errors: Floats | None
) -> list[InitialGuess]:
    """Best first. `errors` are the residuals of the best estimate, if there is one."""
    search = SearchSpace(problem, strategy, start)
    # In a nested circuit a point's own cost says little of where it leads, so none are screened out.
    points = search.get_points({}, SEARCH.spectrum_points * strategy.breadth * min(max(search.dimension - 3, 1), 4))
    low, high = np.log(residuals.scales.band)
    for p in problem.free_delays:
        if p.transform == "identity" and p.name not in start:
            corners = np.random.default_rng(strategy.seed).uniform(low, high, len(points))
            points[:, search.space.names.index(p.name)] = np.clip(np.exp(-corners), p.lower, p.upper)
    weights = _weight_by_smoothness(residuals)
    if errors is not None and strategy.uses_residuals:
        weights = compute_search_weights(residuals.measured, errors)[0]
    optima = Surrogate(search, _WeightedSpectrum(residuals, np.sqrt(weights))).optimize_points(points)
    return [InitialGuess(problem, *optima[k]) for k in search.rank_distinct(optima)]


class _WeightedSpectrum:
    def __init__(self, residuals: FrequencyError, scaling: Floats) -> None:
        self._residuals, self._scaling = residuals, scaling
        self.target, self.unexplained, self.count = residuals.measured * scaling, 0.0, scaling.size

    def compute_response(self, term: int, values: Mapping[str, ex.Value], wrt: Sequence[str], batch: int) -> Floats:
        expression = self._residuals.formula.delayed_terms[term]
        stack = ex.evaluate_with_gradient(expression, values, self._residuals.s, wrt, batch)
        return self._residuals.stack_parts(stack) * self._scaling


def _weight_by_smoothness(residuals: FrequencyError) -> Floats:
    """Small for a point that is far from both its neighbours, relative to their distance from each other."""
    if (z := residuals.response).size < 5:
        return np.ones(2 * z.size)
    first, second = np.append(z[2], z[:-1]), np.concatenate([z[1:], z[-3:-2]])
    spacing = np.abs(first - second) + np.median(np.abs(np.diff(z)) / residuals.divisors[1:]) * residuals.divisors
    weights = 1 / (1 + (np.minimum(np.abs(z - first), np.abs(z - second)) / (3 * spacing + 1e-300)) ** 4)
    return np.concatenate([weights[::-1], weights])
