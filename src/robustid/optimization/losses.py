"""Losses, as functions of x, the residual divided by the kernel width. Each is x²/2 near zero."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from robustid.numerics.arrays import Floats

LossName = Literal["correntropy", "squared", "huber", "cauchy"]

OUTLIER_WEIGHT = 0.1
"""A sample with a smaller weight is reported as an outlier."""


class LossTerms(NamedTuple):
    loss: Floats
    weight: Floats
    """The first derivative, divided by x."""
    curvature: Floats
    """The second derivative."""


@dataclass(frozen=True)
class Loss:
    name: LossName
    compute_terms: Callable[[Floats], LossTerms]
    width_in_sigmas: float | None
    """The kernel width in robust standard deviations of the residuals, or None if it adapts to their distribution."""

    def compute_weights(self, x: Floats) -> Floats:
        """In blocks, so that a long record needs no temporary arrays of its own length."""
        blocks = [self.compute_terms(x[start : start + (1 << 15)]).weight for start in range(0, x.size, 1 << 15)]
        return blocks[0] if len(blocks) == 1 else np.concatenate(blocks)


def _compute_correntropy(x: Floats) -> LossTerms:
    square = np.square(x.clip(-30.0, 30.0))  # exp is slow where its result is denormal
    loss = -np.expm1(-0.5 * square)
    weight = 1 - loss
    return LossTerms(loss, weight, weight * (1 - square))


def _compute_squared(x: Floats) -> LossTerms:
    ones = np.ones_like(x)
    return LossTerms(0.5 * x * x, ones, ones)


def _compute_huber(x: Floats) -> LossTerms:
    size = np.abs(x)
    clipped = np.minimum(size, 1.0)
    return LossTerms(clipped * (size - 0.5 * clipped), 1 / np.maximum(size, 1.0), (size <= 1).astype(float))


def _compute_cauchy(x: Floats) -> LossTerms:
    square = np.square(x.clip(-1e150, 1e150))
    weight = 1 / (1 + square)
    return LossTerms(0.5 * np.log1p(square), weight, weight * (2 * weight - 1))


# The fixed widths give 95% efficiency under Gaussian noise.
CORRENTROPY, SQUARED = Loss("correntropy", _compute_correntropy, None), Loss("squared", _compute_squared, 1.0)
CAUCHY, HUBER = Loss("cauchy", _compute_cauchy, 2.385), Loss("huber", _compute_huber, 1.345)
LOSSES: dict[str, Loss] = {loss.name: loss for loss in (CORRENTROPY, SQUARED, HUBER, CAUCHY)}


def compute_curvature_ratio(curvature_sum: float, weight_sum: float) -> float:
    """The Hessian over the weighted Gram matrix. With weights alone, convergence would be linear."""
    return min(max(curvature_sum / weight_sum, 0.4), 1.0)


def compute_chi_squared_cost(influence_power: float, curvature_sum: float, weight_sum: float) -> float:
    """The change in cost that equals one unit of χ². `influence_power` is Σ(weight·x)².

    It has a floor, because residuals far below the kernel width are simulation error.
    """
    return max(influence_power / (compute_curvature_ratio(curvature_sum, weight_sum) * weight_sum), 1e-4) / 2
