"""The samples of a record that a search uses, and their weights before any model is known."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from robustid.numerics import statistics
from robustid.numerics.arrays import Floats, Indices
from robustid.optimization.losses import CAUCHY
from robustid.optimization.regression import compute_robust_weights, solve_weighted
from robustid.residuals.samples import Samples
from robustid.thresholds import SEARCH


def compute_search_weights(measured: Floats, errors: Floats) -> tuple[Floats, float]:
    """Weights and their scale, which is no smaller than the error of a search's approximations."""
    is_explained = np.abs(errors) < 0.3 * np.abs(measured - statistics.compute_quantile(measured, 0.5))
    explained = (measured - errors)[is_explained]
    return compute_robust_weights(errors, SEARCH.surrogate_error * float(np.ptp(explained)) if explained.size else 0.0)


@dataclass(frozen=True, eq=False)
class Subsample:
    indices: Indices
    """Among the scored samples."""
    rows: Indices
    """The same samples, among the record's rows."""
    measured: Floats
    y: Floats
    scaling: Floats
    """From an error in `y` to a residual."""
    weights: Floats
    """Small for spikes, and for values far from all the others."""

    @cached_property
    def target(self) -> Floats:
        return (self.y - statistics.compute_quantile(self.y, 0.5)) * self.scaling

    def update_weights(self, errors: Floats) -> tuple[Floats, float]:
        """For a flexible regression, which could otherwise follow a spike just after a step."""
        weights, scale = compute_search_weights(self.measured, errors)
        return np.minimum(weights, 25 * self.weights), scale

    def compute_regression_weights(self, states: Floats) -> Floats:
        """From a robust regression on `states`, which can follow any system that they can represent."""
        regressors = np.vstack([states, np.ones(self.y.size)]) * self.scaling
        weights, scale = self.weights, np.inf
        for _ in range(12):
            errors = self.target - solve_weighted(regressors, self.target, weights, 1e-9) @ regressors
            previous_scale = scale
            weights, scale = self.update_weights(errors)
            if scale > 0.9 * previous_scale:
                break
        return weights


def draw_subsample(samples: Samples, distrusts_rare_levels: bool) -> Subsample:
    scored_rows = np.flatnonzero(samples.scored)
    indices = _select_indices(samples.inputs, scored_rows)
    y = samples.measured[indices]
    scale = samples.output_scale if distrusts_rare_levels else max(samples.output_scale, samples.output_range / 8)
    spikes = y - statistics.compute_running_median(samples.measured, indices, 5)
    spike_scale = max(3 * statistics.compute_abs_quantile(spikes), 0.5 * scale)
    deviations = y - statistics.compute_quantile(y, 0.5)
    weights = CAUCHY.compute_weights(np.hypot(spikes / spike_scale, deviations / (4 * scale)))
    scaling = np.ones(y.size) if samples.divisors is None else 1 / samples.divisors[indices]
    return Subsample(indices, scored_rows[indices], y, samples.outputs[indices], scaling, weights)


def _select_indices(inputs: Floats, scored_rows: Indices) -> Indices:
    """Quasirandom indices into `scored_rows`, and some just after steps of an input, where fast dynamics show."""
    size = scored_rows.size
    if size <= SEARCH.max_samples:
        return np.arange(size)
    count = int(SEARCH.max_samples * max(1.0, (size / 32768) ** 0.4))
    changes = np.abs(np.diff(inputs, prepend=0.0))
    steps = np.concatenate([[0], *(np.flatnonzero(change > 0.2 * change[1:].max())[:8] for change in changes)])[:48]
    after = np.searchsorted(scored_rows, steps)[:, None] + np.geomspace(1, size / 50, 24).astype(int) - 2
    return np.unique(np.append(statistics.select_quasirandom(size, count - after.size), after).clip(0, size - 1))
