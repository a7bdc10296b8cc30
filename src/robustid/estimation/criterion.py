"""The one criterion by which two fits are compared: a robust likelihood ratio with penalties, in χ²."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from robustid.numerics.arrays import Flags, Floats
from robustid.numerics.autoregression import Autoregression
from robustid.numerics.statistics import compute_variance_inflation, is_white, subsample_evenly
from robustid.optimization.losses import Loss, compute_chi_squared_cost
from robustid.residuals.base import Residuals
from robustid.thresholds import CRITERION, SOLVER


@dataclass(frozen=True, eq=False)
class DatasetErrors:
    """The errors of one fit on one dataset, with the loss and kernel width that suit them."""

    errors: Floats
    loss: Loss
    width: float
    source: Residuals
    rows: Flags | None = None
    """The rows that have `errors`, if another fit of the dataset may use others."""

    @cached_property
    def _noise_statistics(self) -> tuple[Floats, float]:
        """The influence ψ of a subsample of the errors, and `chi_squared_cost`."""
        x = np.clip(subsample_evenly(self.errors, 1 << 17) / self.width, -1e100, 1e100)
        _, weight, curvature = self.loss.compute_terms(x)
        influence = x * weight
        cost = compute_chi_squared_cost(float(influence @ influence), curvature.sum(), weight.sum() + 1e-9)
        return influence * (np.abs(x).mean() > SOLVER.min_mean_residual), cost

    @property
    def chi_squared_cost(self) -> float:
        return self._noise_statistics[1]

    @cached_property
    def independent_count(self) -> float:
        """The effective number of independent samples."""
        influence = self._noise_statistics[0]
        inflation, leading = compute_variance_inflation(influence), influence[:2048]
        if inflation < 30 and leading.any() and not is_white(leading):  # block sums miss a resonant peak
            noise_model = Autoregression(leading, np.empty((0, leading.size)))
            peak = noise_model.compute_spectrum(np.geomspace(20 / leading.size, np.pi, 40)).max()
            inflation = max(inflation, float(peak / leading.var()))
        count = self.errors.size if inflation == 1 else influence.size / inflation
        floor = min(self.errors.size / 2, CRITERION.min_independent_samples)
        if count >= floor:
            return count
        return max(count, min(floor, 4 + CRITERION.samples_per_traversal * self.source.traversal_count))

    @property
    def is_correlated(self) -> bool:
        return self.independent_count < self.errors.size

    def compute_log_ratio(self, first: Floats, second: Floats) -> float:
        """For Gaussian errors, the logarithm of the ratio of their variances, if one has the variance of `errors`."""
        losses = [self._own_loss if errors is self.errors else self._compute_loss(errors) for errors in (first, second)]
        gap = (losses[0] - losses[1]) / self.chi_squared_cost
        return math.copysign(math.log1p(abs(gap)), gap)

    @cached_property
    def _own_loss(self) -> float:
        return self._compute_loss(self.errors)

    def _compute_loss(self, errors: Floats) -> float:
        blocks = (errors[start : start + (1 << 15)] / self.width for start in range(0, errors.size, 1 << 15))
        return float(sum(self.loss.compute_terms(x.clip(-1e100, 1e100)).loss.sum() for x in blocks)) / errors.size


class Assessment(NamedTuple):
    """What the criterion knows of a fit."""

    datasets: Sequence[DatasetErrors]
    penalty: float
    """In χ², besides that for its parameters."""
    parameter_count: float = 0


def compute_score_difference(candidate: Assessment, incumbent: Assessment) -> float:
    """How much worse `candidate` is than `incumbent`, in χ². Exchanging the two changes only the sign.

    For Gaussian errors, it is the difference of n·log(variance) + penalty, with n the effective sample count.
    """
    difference = total_count = 0.0
    for first, second in zip(candidate.datasets, incumbent.datasets, strict=True):
        errors = first.errors, second.errors
        if first.rows is not None and second.rows is not None and first.rows is not second.rows:
            errors = first.errors[second.rows[first.rows]], second.errors[first.rows[second.rows]]
        # The smaller errors are the better estimate of the noise, so their width measures both.
        reference = min(first, second, key=lambda dataset: dataset.width * math.sqrt(dataset.chi_squared_cost))
        difference += reference.independent_count * reference.compute_log_ratio(*errors)
        total_count += reference.independent_count
    per_parameter = max(math.log(total_count), CRITERION.parameter)
    difference += (candidate.parameter_count - incumbent.parameter_count) * per_parameter
    return difference + candidate.penalty - incumbent.penalty
