"""A local optimum at one kernel width, and the guesses from which one is sought."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from robustid.estimation.criterion import Assessment, DatasetErrors
from robustid.estimation.objective import RobustCost
from robustid.estimation.options import SearchBudget
from robustid.estimation.problem import Problem
from robustid.estimation.residual_statistics import ResidualStatistics, compute_error_scale
from robustid.models.presample import OFFSET
from robustid.numerics.arrays import Flags, Floats
from robustid.numerics.gram import compute_whitening
from robustid.numerics.statistics import compute_quantile, compute_variance_inflation, subsample_evenly
from robustid.optimization.losses import CAUCHY, OUTLIER_WEIGHT
from robustid.optimization.regression import solve_weighted
from robustid.optimization.solver import ParameterSpace, Quadratic, minimize_batch
from robustid.parametrization.constraints import is_offset
from robustid.residuals.base import Residuals, Values
from robustid.thresholds import CRITERION, SEARCH, SOLVER

REQUIRED = -np.inf
"""The margin of a change that the user or a detected fault requires, whatever the criterion says."""

type Solve = Callable[[Problem], Estimate | None]
"""Runs the search and the refinement on a subproblem. Returns None if no feasible values are found."""


@dataclass(frozen=True, eq=False)
class InitialGuess:
    """Values for `problem`. Offsets and baseline coefficients may be missing."""

    problem: Problem
    values: Values
    score: float | None = None
    """From a search: lower is better, and differences are in χ². A guess with None is always optimized."""
    margin: float = CRITERION.min_improvement
    """In χ², by how much it must beat the best estimate."""
    adapts_width: bool = False
    """Whether it must find its own kernel width, since the best estimate's may reject what it would explain."""
    optimum: Estimate | None = None
    """The final estimate from this guess, if that is already known."""


@dataclass(frozen=True, eq=False)
class Estimate:
    problem: Problem
    values: dict[str, float]
    width: float
    space: ParameterSpace
    quadratic: Quadratic
    converged: bool
    tolerance: float
    errors: Floats
    jacobian: Floats
    """At evenly spaced samples of `errors`."""
    is_final: bool = False
    """Whether it needs no further local refinement."""
    model_deviation: Floats | None = None
    """A further standard deviation, in one direction of the parameters, from an assumption that remains uncertain."""

    def build_guess(self, residuals: Residuals, changes: Values | None = None, **settings: Any) -> InitialGuess:
        """These values with `changes`, under other assumptions about the data. `settings` are `InitialGuess` fields."""
        return InitialGuess(self.problem.with_residuals(residuals), {**self.values, **(changes or {})}, **settings)

    def to_final_guess(self, margin: float = CRITERION.min_improvement) -> InitialGuess:
        return InitialGuess(self.problem, self.values, margin=margin, optimum=replace(self, is_final=True))

    @property
    def cost(self) -> float:
        return float(self.quadratic.cost[0])

    @property
    def point(self) -> Floats:
        return np.asarray(self.quadratic.points[0])

    @property
    def chi_squared_cost(self) -> float:
        """The change in cost that equals one unit of χ² if the residuals are white."""
        return float(self.quadratic.chi_squared_cost[0])

    @property
    def significant_cost(self) -> float:
        """The same, allowing for their correlation."""
        return self.chi_squared_cost * self.variance_inflation

    @cached_property
    def statistics(self) -> ResidualStatistics:
        return ResidualStatistics(self.problem.residuals, self.errors, self.jacobian)

    @cached_property
    def assessment(self) -> Assessment:
        residuals, loss = self.problem.residuals, self.problem.options.loss
        datasets = [
            DatasetErrors(errors, loss, self.width * m.noise_scale, m.residuals, m.residuals.scored_rows)
            for m, errors in zip(residuals.members, residuals.split_errors(self.errors), strict=True)
        ]
        penalty = sum(m.residuals.compute_penalty(m.to_local(self.values)) for m in residuals.members)
        return Assessment(datasets, penalty, len(self.problem.constraints.free))

    @cached_property
    def variance_inflation(self) -> float:
        """The number of samples that are worth one independent sample: exactly 1 for white residuals."""
        x = self.errors / self.width
        if np.abs(subsample_evenly(x, 4096)).mean() < SOLVER.min_mean_residual:
            return 1.0
        weights = self.problem.options.loss.compute_weights(x)
        return compute_variance_inflation(x * weights * (weights > OUTLIER_WEIGHT))

    @property
    def has_correlated_errors(self) -> bool:
        """In any dataset, by the criterion's test, which also finds an oscillation."""
        return any(dataset.is_correlated for dataset in self.assessment.datasets)

    @property
    def is_outlier(self) -> Flags:
        return self.problem.options.loss.compute_weights(self.errors / self.width) < OUTLIER_WEIGHT

    @cached_property
    def has_outlier_run(self) -> bool:
        """Whether it rejects a long run of one sign: a burst, or a part of the response that it has missed."""
        signs = (self.errors > 2 * self.width).view(np.int8) - (self.errors < -2 * self.width).view(np.int8)
        starts = np.flatnonzero(np.diff(signs, prepend=0, append=0))
        chance_length = np.log(100.0 * signs.size) / -np.log(max((signs > 0).mean(), (signs < 0).mean(), 1e-3))
        return bool(np.diff(starts)[signs[starts[:-1]] != 0].max(initial=0) > chance_length)

    @property
    def has_structure(self) -> bool:
        """Whether the residuals suggest that a better optimum exists."""
        return self.variance_inflation > 1 or not self.converged or self.has_outlier_run

    @cached_property
    def _whitening(self) -> tuple[Floats, Floats]:
        return compute_whitening(self.quadratic.hessian[0])

    @property
    def is_well_determined(self) -> bool:
        basis, null_space = self._whitening
        scaled = basis / self.space.get_step_units(self.point)[:, None]
        variance = 2 * self.significant_cost * np.sum(self.space.metric * (scaled @ scaled.T))
        return bool(variance < SEARCH.max_relative_error**2) and not null_space.size

    @property
    def newton_step(self) -> Floats:
        return np.asarray(-self._whitening[0] @ (self._whitening[0].T @ self.quadratic.gradient[0]))

    @property
    def is_precise(self) -> bool:
        """Whether it has converged to the finest tolerance."""
        is_near = (
            self.tolerance <= SOLVER.tolerance or self.predicted_reduction < SOLVER.tolerance * self.chi_squared_cost
        )
        return self.converged and is_near

    @property
    def predicted_reduction(self) -> float:
        """Of the cost, by `newton_step`."""
        return -0.5 * float(self.newton_step @ self.quadratic.gradient[0])

    def reoptimize_at(self, width: float, tolerance: float = SOLVER.tolerance) -> Estimate:
        if estimate := minimize_cost(self.problem, self.values, width, tolerance=tolerance):
            return estimate
        # At the limit of stability, a more accurate simulation of the same values can be infeasible.
        problem = self.problem.with_residuals(self.problem.residuals.permit_instability())
        return minimize_cost(problem, self.values, width, tolerance=tolerance) or self


def minimize_cost(
    problem: Problem, values: Values, width: float, *, held: Collection[str] = (), max_iterations: int = 1 << 30,
    tolerance: float = SOLVER.tolerance,
) -> Estimate | None:  # fmt: skip
    """Descend from `values` at a fixed kernel width. Returns None if they are infeasible."""
    space, residuals, options = problem.get_space(values), problem.residuals, problem.options
    offset_index = space.names.index(OFFSET) if OFFSET in problem.constraints.unconstrained else None
    cost = RobustCost(residuals, width, options.loss, space.names, values, options.progress.report_stage, offset_index)
    scaled = replace(space, hessian_scaling=(width / (residuals.output_scale or 1.0)) ** 2 / residuals.measured.size)
    max_iterations = min(max_iterations, options.max_iterations)
    if options.budget < SearchBudget.FULL:
        max_iterations = min(max_iterations, SOLVER.local_iterations)
    start = np.array([[values[name] for name in space.names]])
    end, converged = minimize_batch(cost, scaled, start, tolerance, max_iterations, space.get_mask(held))
    if not np.isfinite(end.cost[0]):
        return None
    values = {**values, **space.to_values(end.points[0])}
    errors, jacobian = residuals.linearize_at(values, space.names, width)  # from the cache
    if not np.isfinite(np.vdot(jacobian, jacobian)):  # the cost is blind to an overflow at samples with no weight
        return None
    return Estimate(problem, values, width, space, end, bool(converged[0]), tolerance, errors, jacobian)


def initialize_offsets(problem: Problem, values: Values) -> tuple[dict[str, float], float]:
    """Complete `values` with offsets and baseline coefficients, and return the scale of the residuals too.

    Raises InfeasibleValuesError if the plant cannot be simulated at `values`.
    """
    constraints, noise_scale = problem.constraints, 1e-2 * problem.residuals.output_scale
    values = {**{p.name: 0.0 for p in constraints.free}, **constraints.fixed, **values}
    if problem.plant.baseline is not None:
        values |= _regress_baseline(problem, problem.plant.baseline.coefficients, values, noise_scale)
    shifts = problem.residuals.compute_offset_shifts(problem.linearize_at(values, noise_scale)[0])
    values |= constraints.clip_values({name: values[name] + shift for name, shift in shifts.items()})
    return values, compute_error_scale(problem.linearize_at(values, noise_scale)[0])


def _regress_baseline(problem: Problem, coefficients: Collection[str], values: Values, noise_scale: float) -> Values:
    """The unbounded `coefficients` and offsets, by reweighted least squares."""
    space, (errors, jacobian) = problem.get_space(values), problem.linearize_at(values, noise_scale)
    names = [n for n in space.names if (n in coefficients or is_offset(n)) and n not in problem.constraints.bounded]
    regressors, target = jacobian[space.get_mask(names)], subsample_evenly(errors, jacobian.shape[1])
    if not names or not np.isfinite(target.sum() + regressors.sum()):
        return {}
    remainder = target - compute_quantile(target, 0.5)
    for _ in range(6):
        weights = CAUCHY.compute_weights(remainder / (3 * compute_error_scale(remainder) + 1e-150))
        shifts = solve_weighted(regressors, target, weights, 1e-12)
        remainder = target - shifts @ regressors
    return {name: values[name] + shift for name, shift in zip(names, shifts.tolist(), strict=True)}
