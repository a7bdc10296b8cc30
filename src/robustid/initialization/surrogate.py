"""Random multistart of a formula on a small weighted least-squares problem, with amplitudes by variable projection."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import compress
from typing import Protocol

import numpy as np

from robustid.estimation.problem import Problem
from robustid.initialization.base import ScoredValues, SearchStrategy
from robustid.models.linear.response import to_numpy_scalars
from robustid.models.presample import PRESAMPLE_LEVEL
from robustid.models.symbolic import expression as ex
from robustid.models.symbolic.amplitudes import Amplitude, find_amplitudes
from robustid.models.symbolic.symmetry import find_order_chains
from robustid.numerics.arrays import Flags, Floats
from robustid.numerics.gram import solve_normal
from robustid.optimization.solver import Quadratic, minimize_batch
from robustid.residuals.base import Values
from robustid.thresholds import SEARCH


class CompressedData(Protocol):
    """The weighted squared error of a response r is |target − r|² + unexplained, over `count` samples."""

    target: Floats
    unexplained: float
    count: int

    def compute_response(self, term: int, values: Mapping[str, ex.Value], wrt: Sequence[str], batch: int) -> Floats:
        """The response of one term of the formula and its derivatives, of shape (1 + wrt, batch, target)."""


class SearchSpace:
    """Random points for the free parameters of a problem's one formula, and for a presample level if it has one."""

    def __init__(self, problem: Problem, strategy: SearchStrategy, start: Values) -> None:
        (transfer,), constraints = problem.transfers, problem.constraints
        self.formula = transfer.formula
        self.space = problem.get_space({}).restrict_to([*self.formula.names, PRESAMPLE_LEVEL])
        self.fixed = to_numpy_scalars(constraints.fixed)
        self.amplitudes = self._find_amplitudes(constraints.fixed)
        is_signed = (self.space.lower >= 0) | (self.space.upper <= 0)
        may_be_negative = [a.reversible and not is_signed[a.exponents % 2 == 1].any() for a in self.amplitudes]
        self.may_be_negative = np.array(may_be_negative, dtype=bool)
        typical = {**constraints.fixed, **dict.fromkeys(self.space.names, 0.7)}
        chains = find_order_chains(self.formula, constraints.unconstrained, typical)
        self.chains = [[self.space.names.index(name) for name in chain] for chain in chains]
        """Columns whose values must rise, because any other order is the same model relabelled."""
        unknown = [p for p in constraints.free if p.name in self.formula.dynamic_names and p.name not in start]
        self.dimension = max(len(unknown) - len(self.amplitudes), 0 if all(p.linear for p in unknown) else 1)
        """The number of nonlinear degrees of freedom."""

        count = min(16 << self.dimension, SEARCH.max_points) * strategy.breadth if self.dimension else 1
        draw_count = count * min(math.prod(math.factorial(len(chain)) for chain in chains), 6)
        known = {**constraints.fixed, **start}
        drawn = transfer.draw_values(problem.residuals.scales, constraints.free, known, draw_count, strategy.seed)
        self.points = np.column_stack([drawn.get(name, np.zeros(draw_count)) for name in self.space.names])
        ordered = self.points[self.is_ordered(self.points)]
        if len(ordered) >= count / 8:
            self.points = ordered
        else:  # too many orders in one sum to be drawn in order by chance
            self.chains = []
        if strategy.flips_signs:
            self._flip_signs([p.name for p in constraints.free if p.linear], strategy)

    def _find_amplitudes(self, fixed: Values) -> list[Amplitude]:
        """With an exponent for every parameter of `space`."""
        is_scalable = self.space.is_log & ~self.space.get_mask(self.formula.delays)
        amplitudes = find_amplitudes(self.formula, list(compress(self.space.names, is_scalable)), fixed)
        return [replace(a, exponents=a.exponents @ np.eye(is_scalable.size)[is_scalable]) for a in amplitudes]

    def _flip_signs(self, linear_names: Sequence[str], strategy: SearchStrategy) -> None:
        """Negate a random quarter of the coefficients in `points`, where their bounds allow it."""
        space, draws = self.space, np.random.default_rng(0).random(self.points.shape)
        is_flipped = space.is_log & (draws < 0.25)
        if strategy.growth:  # stable points have been searched, so each gets a negative nonlinear coefficient
            is_nonlinear = space.is_log & ~space.get_mask(linear_names)
            is_flipped |= is_nonlinear & (draws == np.where(is_nonlinear, draws, 1.0).min(axis=1, keepdims=True))
        self.points[is_flipped & (space.lower <= -self.points) & (-self.points <= space.upper)] *= -1

    def is_ordered(self, points: Floats) -> Flags:
        is_ordered = np.ones(len(points), dtype=bool)
        for chain in self.chains:
            is_ordered &= (np.diff(points[:, chain]) >= 0).all(axis=1)
        return is_ordered

    def to_columns(self, points: Floats) -> dict[str, ex.Value]:
        """Each parameter as a column, which broadcasts against a row of s."""
        return dict(zip(self.space.names, points.T[:, :, None], strict=True)) | self.fixed

    def get_points(self, values: Values, max_count: int | None = None) -> Floats:
        """The random points, with `values` the same in all."""
        common = [values.get(name, 0.0) for name in self.space.names]
        return np.where(self.space.get_mask(values), common, self.points[:max_count])

    def rank_distinct(self, optima: Sequence[ScoredValues]) -> list[int]:
        """The indices of the feasible `optima`, best first, without duplicates."""
        feasible = (k for k, optimum in enumerate(optima) if np.isfinite(optimum.score))
        order = sorted(feasible, key=lambda k: optima[k].score)
        points = np.array([list(optima[k].values.values()) for k in order]).reshape(len(order), len(self.space.names))
        positions = np.where(self.space.is_log, np.log(np.abs(points)), points)
        signs = np.where(self.space.is_log, np.sign(points), 0.0)

        def is_duplicate(rank: int) -> bool:
            gaps = positions[:rank] - positions[rank]
            is_near = (gaps @ self.space.metric * gaps).sum(axis=1) < SEARCH.duplicate_distance
            has_same_score = rank > 0 and optima[order[rank]].score - optima[order[rank - 1]].score < 0.01
            return has_same_score or bool((is_near & (signs[:rank] == signs[rank]).all(axis=1)).any())

        return [k for rank, k in enumerate(order) if not is_duplicate(rank)]


@dataclass(frozen=True)
class Surrogate:
    """An objective that solves for the amplitudes at every point."""

    search: SearchSpace
    data: CompressedData

    def optimize_points(self, points: Floats, is_held: Flags | bool = False) -> list[ScoredValues]:
        """An infeasible optimum has an infinite score."""
        space, dimension = self.search.space, self.search.dimension
        end = minimize_batch(self, space, points, 0.2 if dimension < 3 else 0.05, 10 + 8 * dimension, is_held)[0]
        scores = self.data.count * np.log(end.cost + 1e-9 * float(self.data.target @ self.data.target))
        return [ScoredValues(space.to_values(point), float(scores[k])) for k, point in enumerate(end.points)]

    def screen_points(self, values: Values, count: int) -> Floats:
        """The best `count` random points, with `values` the same in all and their amplitudes solved."""
        points, costs = self.solve_amplitudes(self.search.get_points(values))
        return points[np.argsort(costs)[:count]]

    def __call__(self, points: Floats) -> Quadratic:
        points, target = self.solve_amplitudes(points)[0], self.data.target
        stack = reduce(np.add, self._compute_terms(points, self.search.space.names))
        errors, jacobian = target - stack[0], stack[1:].swapaxes(0, 1)
        gradient, hessian = -(jacobian @ errors[:, :, None])[:, :, 0], jacobian @ jacobian.mT
        cost = self._compute_cost(errors, points)
        cost[~np.isfinite(gradient.sum(axis=1) + hessian.sum(axis=(1, 2)))] = np.inf
        return Quadratic(points, cost, gradient, hessian, cost / self.data.count + 1e-10 * float(target @ target))

    def solve_amplitudes(self, points: Floats) -> tuple[Floats, Floats]:
        """The points with their best amplitudes, and their costs."""
        space, amplitudes = self.search.space, self.search.amplitudes
        terms = np.stack([stack[0] for stack in self._compute_terms(points, ())], axis=1)
        errors = self.data.target - terms.sum(axis=1)
        if amplitudes:
            regressors = np.stack([terms[:, list(amplitude.terms)].sum(axis=1) for amplitude in amplitudes], axis=1)
            target = errors + regressors.sum(axis=1)
            factors = self._solve_factors(regressors, target)
            errors = target - (factors[:, None, :] @ regressors)[:, 0]
            exponents = np.array([amplitude.exponents for amplitude in amplitudes])
            points = np.clip(points * (factors[:, :, None] ** exponents).prod(axis=1), space.lower, space.upper)
        return points, self._compute_cost(errors, points)

    def _compute_terms(self, points: Floats, wrt: Sequence[str]) -> list[Floats]:
        values = self.search.to_columns(points)
        return [self.data.compute_response(k, values, wrt, len(points)) for k in range(len(self.search.formula.terms))]

    def _solve_factors(self, regressors: Floats, target: Floats) -> Floats:
        gram, moment = regressors @ regressors.mT, (regressors @ target[:, :, None])[:, :, 0]
        is_finite = np.isfinite(gram).all(axis=(1, 2)) & np.isfinite(moment).all(axis=1)
        gram[~is_finite], moment[~is_finite] = 0.0, np.nan
        factors = solve_normal(gram, moment, 1e-11)
        is_kept = ~(factors <= 0) | self.search.may_be_negative
        if not is_kept.all():
            # A term of a forbidden sign is made negligible, but not zero, which a logarithmic step could not leave.
            factors = solve_normal(gram * is_kept[:, :, None] * is_kept[:, None, :], moment * is_kept, 1e-11)
            negligible = 1e-4 * np.sqrt((target * target).sum(axis=1)[:, None] / np.diagonal(gram, axis1=1, axis2=2))
            factors = np.where((factors <= 0) & ~self.search.may_be_negative, negligible, factors)
        return np.where((factors == 0) | np.isinf(factors), 1.0, factors)

    def _compute_cost(self, errors: Floats, points: Floats) -> Floats:
        cost = 0.5 * ((errors * errors).sum(axis=1) + self.data.unexplained)
        return np.where(np.isnan(cost) | ~self.search.is_ordered(points), np.inf, cost)
