"""Levenberg–Marquardt in trust-region form, with bounds, from a batch of initial points at once."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from robustid.models.parameter import Parameter
from robustid.numerics.arrays import Flags, Floats
from robustid.numerics.trust_region import compute_trust_steps
from robustid.thresholds import SOLVER


class Quadratic(NamedTuple):
    """The second-order model of a cost at each of a batch of points. An infeasible point has an infinite cost."""

    points: Floats
    cost: Floats
    gradient: Floats
    hessian: Floats
    chi_squared_cost: Floats
    """The change in cost that equals one unit of χ²."""


type Objective = Callable[[Floats], Quadratic]
"""Takes points of shape (batch, parameter). It may solve for linear parameters, and returns the points that it used."""


@dataclass(frozen=True, eq=False)
class ParameterSpace:
    """The free parameters, their bounds, and the metric of the trust region."""

    names: tuple[str, ...]
    lower: Floats
    upper: Floats
    is_log: Flags
    """Whether a step multiplies the parameter by exp(step), rather than adding to it."""
    metric: Floats
    hessian_scaling: float = 0.0
    """Where the metric's diagonal is zero, this multiple of the Hessian's replaces it, as in Marquardt's scaling."""

    @classmethod
    def from_parameters(cls, parameters: Sequence[Parameter], scalings: Sequence[Mapping[str, float]]) -> Self:
        """The squared length of a step is the sum of its squared products with the `scalings`."""
        names = tuple(parameter.name for parameter in parameters)
        rows = np.array([[row.get(name, 0.0) for name in names] for row in scalings]).reshape(len(scalings), len(names))
        lower, upper = np.array([p.lower for p in parameters]), np.array([p.upper for p in parameters])
        is_log = np.array([p.transform == "log" for p in parameters], dtype=bool)
        metric = rows.T @ rows
        return cls(names, lower, upper, is_log, metric + np.diag(1e-9 * np.diagonal(metric)))

    def restrict_to(self, names: Collection[str]) -> ParameterSpace:
        kept, mask = tuple(name for name in self.names if name in names), self.get_mask(names)
        return ParameterSpace(kept, self.lower[mask], self.upper[mask], self.is_log[mask], self.metric[mask][:, mask])

    def get_mask(self, names: Collection[str]) -> Flags:
        return np.array([name in names for name in self.names], dtype=bool)

    def to_values(self, point: Floats) -> dict[str, float]:
        return dict(zip(self.names, point.tolist(), strict=True))

    def get_step_units(self, points: Floats) -> Floats:
        """The derivative of each parameter by its step."""
        return np.where(self.is_log, points, 1.0)

    def apply_step(self, points: Floats, step: Floats) -> Floats:
        moved = np.where(self.is_log, points * np.exp(step.clip(-200, 200)), points + step)
        return np.minimum(np.maximum(moved, self.lower), self.upper)


def minimize_batch(
    objective: Objective, space: ParameterSpace, points: Floats, tolerance: float, max_iterations: int,
    is_held: Flags | bool = False,
) -> tuple[Quadratic, Flags]:  # fmt: skip
    """Return the end of the descent from each of `points`, and whether it converged.

    A descent has converged when its step predicts a reduction below `tolerance`, in χ². `is_held` entries do not move.
    """
    current, is_held = objective(points), np.zeros(points.shape, dtype=bool) | is_held
    radius, converged = np.ones(len(points)), np.zeros(len(points), dtype=bool)
    active = np.flatnonzero(np.isfinite(current.cost))
    for remaining in range(max_iterations, -1, -1):
        if not active.size:
            break
        points = current.points[active]
        active_bounds = np.subtract(points >= space.upper, points <= space.lower, dtype=float)  # 1 upper, -1 lower
        step, outputs = np.empty(points.shape), np.empty((2, active.size))
        compute_trust_steps(
            current.gradient[active], current.hessian[active], space.get_step_units(points), space.metric,
            space.hessian_scaling, active_bounds, is_held[active], radius[active], step, outputs,
        )  # fmt: skip
        length, reduction = outputs
        continues = (reduction > tolerance * current.chi_squared_cost[active]) & (radius[active] >= SOLVER.min_radius)
        converged[active[~continues]] = True
        active, step, length, reduction = active[continues], step[continues], length[continues], reduction[continues]
        if not active.size or not remaining:
            break
        trial = objective(space.apply_step(current.points[active], step))
        gain_ratio = (current.cost[active] - trial.cost) / reduction
        expanded = np.minimum(np.maximum(radius[active], 2.5 * length), SOLVER.max_radius)
        radius[active] = np.where(gain_ratio > 0.6, expanded, np.where(gain_ratio > 0.2, 1.0, 0.3) * length)
        is_accepted = gain_ratio > 0
        for current_field, trial_field in zip(current, trial, strict=True):
            current_field[active[is_accepted]] = trial_field[is_accepted]
    return current, converged
