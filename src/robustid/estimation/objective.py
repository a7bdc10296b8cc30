"""The cost that a fit minimizes: a loss summed over the residuals."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from robustid.models.protocols import InfeasibleValuesError
from robustid.numerics.arrays import Floats
from robustid.numerics.gram import compute_weighted_gram
from robustid.optimization.losses import Loss, compute_chi_squared_cost, compute_curvature_ratio
from robustid.optimization.solver import Quadratic
from robustid.residuals.base import Residuals, Values

type _Expansion = tuple[Floats, float, Floats, Floats, float]
"""The fields of `Quadratic` for one point."""


@dataclass
class RobustCost:
    """An objective over the parameters `names`. `values` has all the others."""

    residuals: Residuals
    width: float
    loss: Loss
    names: Sequence[str]
    values: Values
    on_evaluation: Callable[[], None] = lambda: None
    offset_index: int | None = None
    """The index in `names` of an unbounded offset."""
    _min_cost: float = np.inf

    def __call__(self, points: Floats) -> Quadratic:
        return Quadratic._make(np.array(field) for field in zip(*map(self._expand_centered, points), strict=True))

    def _expand_centered(self, point: Floats) -> _Expansion:
        """A step along a curved valley leaves a mean in the residuals. Removing it needs no simulation."""
        self.on_evaluation()
        previous_cost = self._min_cost
        _, cost, gradient, hessian, chi_squared_cost = expansion = self._expand_cost(point)
        if (k := self.offset_index) is not None and np.isfinite(previous_cost - cost) and hessian[k, k] > 0:
            shift = -gradient[k] / hessian[k, k]
            if -0.5 * shift * gradient[k] > max(0.2 * (previous_cost - cost), 1e-3 * chi_squared_cost):
                centered = self._expand_cost(point + shift * (np.arange(point.size) == k))
                return centered if centered[1] < cost else expansion
        return expansion

    def _expand_cost(self, point: Floats) -> _Expansion:
        values = {**self.values, **dict(zip(self.names, point.tolist(), strict=True))}
        cost = weight_sum = curvature_sum = influence_power = 0.0
        gradient, gram = np.zeros(point.size), np.zeros((point.size, point.size))
        try:
            for errors, jacobian in self.residuals.generate_chunks(values, self.names, self.width):
                loss, weight, curvature = self.loss.compute_terms(x := errors / self.width)
                influence = weight * x
                gradient -= jacobian @ influence / self.width
                gram += compute_weighted_gram(jacobian, weight) / self.width / self.width
                cost, influence_power = cost + loss.sum(), influence_power + float(influence @ influence)
                weight_sum, curvature_sum = weight_sum + weight.sum(), curvature_sum + curvature.sum()
        except InfeasibleValuesError:
            cost = np.inf
        if not np.isfinite(cost + gradient.sum() + gram.sum()) or weight_sum == 0:
            return point, np.inf, np.zeros_like(gradient), np.zeros_like(gram), 1.0
        if cost < self._min_cost:
            self._min_cost = cost
            self.residuals.cache.keep_latest()
        hessian = compute_curvature_ratio(curvature_sum, weight_sum) * gram
        return point, cost, gradient, hessian, compute_chi_squared_cost(influence_power, curvature_sum, weight_sum)
