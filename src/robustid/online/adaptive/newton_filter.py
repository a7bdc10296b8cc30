"""Recursive Newton steps on the correntropy loss, for a linearized model. docs/methods.md derives them.

P is the inverse Hessian, φ the gradient of the prediction, w the kernel weight of the error e, and ψ = w·e the
influence. The leverage is φᵀPφ. Ages are in memories: the time in which a sample's weight falls to 1/e.
"""

import math
from dataclasses import dataclass

import numpy as np

from robustid.numerics.arrays import Floats
from robustid.numerics.gram import solve_normal
from robustid.numerics.jit import compile_inline, compile_kernel

# Indices into `FilterState.statistics`. Saved files hold that array, so the order is part of the file format.
_ERROR_SCALE = 0  # running median of the absolute errors
_WIDTH_RATIO = 1  # kernel width over that scale
_MIN_WIDTH = 2
_MEAN_WEIGHT = 3  # E[w]
_MEAN_CURVATURE = 4  # E[ψ′]
_INFLUENCE_POWER = 5  # E[ψ²]
_INFLUENCE_AUTOCOVARIANCE = 6  # E[ψ(k)·ψ(k − 1)]
_LAST_INFLUENCE = 7
_UPDATE_COUNT = 8  # of samples with a finite error
_EFFECTIVE_COUNT = 9  # the Hessian's entry for a gradient that is always 1
_RECENT_EFFECTIVE_COUNT = 10  # the same for `recent_hessian`
_FIRST_SAMPLE_WEIGHT = 11  # after forgetting
_PENDING_AGE = 12  # since forgetting was last applied
_SAMPLE_COUNT = 13
STATISTIC_COUNT = 14

# Numba compiles these in.
_FORGETTING_STRIDE = 16  # samples between forgetting steps, which cost a matrix inversion each
_MIN_RATE = 1 / 16384  # per sample: the noise statistics keep adapting even without forgetting
_MAX_RATE = 0.1  # per sample: no single sample may dominate them
_SCALE_RATE = 10.0  # e-folds per memory: the error scale follows a lasting change within a memory
_MAX_SCALE_STEP = 0.1  # relative, per sample: a short burst of outliers barely widens the kernel
_RECENT_RATE = 4.0  # per memory: `recent_hessian` covers the last quarter of a memory
_EXCITATION_GAIN = 10.0  # a direction is forgotten at half the rate once its excitation has fallen by this factor
_MAX_FORGETTING_AGE = 3.0  # memories per forgetting step: a long gap must not erase the estimate
MIN_CURVATURE_RATIO = 0.4  # of E[ψ′]/E[w], which a run of large errors would drive to zero or below


@dataclass(eq=False)
class FilterState:
    """The estimate and its uncertainty, in the order of `Linearization.free_names`."""

    shift: Floats
    """The estimate minus the linearization point."""
    inverse_hessian: Floats
    recent_hessian: Floats
    """The lower triangle of what recent samples added to the Hessian. It measures the current excitation."""
    statistics: Floats

    @classmethod
    def from_inverse_hessian(
        cls, inverse_hessian: Floats, *, effective_count: float, error_scale: float, width_ratio: float,
        min_width: float, mean_weight: float, mean_curvature: float, influence_power: float,
    ) -> FilterState:  # fmt: skip
        statistics = np.zeros(STATISTIC_COUNT)
        statistics[[_EFFECTIVE_COUNT, _UPDATE_COUNT, _FIRST_SAMPLE_WEIGHT]] = effective_count, effective_count, 1.0
        statistics[[_ERROR_SCALE, _WIDTH_RATIO, _MIN_WIDTH]] = error_scale, width_ratio, min_width
        statistics[[_MEAN_WEIGHT, _MEAN_CURVATURE, _INFLUENCE_POWER]] = mean_weight, mean_curvature, influence_power
        size = len(inverse_hessian)
        return cls(np.zeros(size), np.ascontiguousarray(inverse_hessian), np.zeros((size, size)), statistics)

    @property
    def stderr(self) -> Floats:
        variances = _compute_variance_factor(self.statistics) * np.diagonal(self.inverse_hessian)
        return np.asarray(np.sqrt(np.abs(variances)))

    @property
    def rms_sensitivities(self) -> Floats:
        """Of the prediction to each parameter, over the recent samples."""
        return np.sqrt(np.diagonal(self.recent_hessian) / (self.statistics[_RECENT_EFFECTIVE_COUNT] or 1.0))

    def change_basis(self, new_to_old: Floats, offset: Floats, prior_stderr: Floats) -> FilterState:
        """Return the state for new parameters, whose shift s equals the shift `new_to_old @ s - offset` of the old.

        The old shift must be zero. `prior_stderr` regularizes the new parameters, and is infinite for no prior.
        """
        projected = solve_normal(self.inverse_hessian, new_to_old.T, 1e-14)
        hessian = projected @ new_to_old + np.diag(_compute_variance_factor(self.statistics) / np.square(prior_stderr))
        inverse = solve_normal(hessian, np.eye(offset.size), 1e-14)
        recent = new_to_old.T @ (np.tril(self.recent_hessian) + np.tril(self.recent_hessian, -1).T) @ new_to_old
        return FilterState(inverse @ projected @ offset, (inverse + inverse.T) / 2, np.tril(recent), self.statistics)

    def process_samples(
        self, predictions: Floats, y: Floats, age_steps: Floats, trust_radius: Floats, min_count: int
    ) -> tuple[Floats, bool]:
        """Update the state with each sample, and stop early once the shift leaves the trust region.

        Args:
            predictions: A `Predictor`'s result, of shape (1 + parameter, sample).
            y: The measured outputs. One that is not finite only ages the state.
            age_steps: The time from the previous sample to each, in memories.
            trust_radius: The largest shift of each parameter for which the linearization holds.
            min_count: The samples to process before an early stop.

        Returns:
            A column for each processed sample, with the shifts, their variances, the prediction and the weight; and
            whether the shift left the trust region.
        """
        # The padding keeps rows from lying a power of two apart, where they would compete for cache lines.
        results = np.empty((2 * self.shift.size + 2, y.size + 8))
        signed_count = _process_samples(
            self.shift, self.inverse_hessian, self.recent_hessian, self.statistics, predictions, y, age_steps,
            trust_radius, min_count, results,
        )  # fmt: skip
        return results[:, : abs(signed_count)], signed_count < 0


@compile_kernel
def _compute_variance_factor(statistics: Floats) -> float:
    """Return covariance/P by the sandwich formula, corrected for AR(1) errors and for exponential forgetting."""
    power, curvature = statistics[_INFLUENCE_POWER], max(statistics[_MEAN_CURVATURE], 0.1)
    correlation = min(max(statistics[_INFLUENCE_AUTOCOVARIANCE] / max(power, 1e-300), 0.0), 0.999)
    return float(power / curvature * (1 + correlation) / (1 - correlation) * (1 + statistics[_FIRST_SAMPLE_WEIGHT]) / 2)


@compile_kernel
def _process_samples(
    shift: Floats, inverse: Floats, recent: Floats, statistics: Floats, predictions: Floats, y: Floats,
    age_steps: Floats, trust_radius: Floats, min_count: int, results: Floats,
) -> int:  # fmt: skip
    """Return the count of samples processed, negated if the shift left the trust region."""
    size = shift.size
    gradient, gain, workspace = np.empty(size), np.empty(size), np.empty((size, 2 * size))
    for k in range(y.size):
        prediction, leverage = predictions[0, k], 0.0
        for i in range(size):
            gradient[i] = predictions[1 + i, k]
        for i in range(size):
            total = 0.0
            for j in range(size):
                total += inverse[i, j] * gradient[j]
            gain[i] = total
            leverage += total * gradient[i]
            prediction += gradient[i] * shift[i]
        error, weight = y[k] - prediction, np.nan
        if abs(error) < np.inf and leverage < np.inf:
            leverage = max(leverage, 0.0)
            weight = _weight_error(statistics, error, leverage, age_steps[k], size)
            # w overestimates the curvature ψ′, which can be negative. Scale it by the ratio of their means.
            curvature_ratio = statistics[_MEAN_CURVATURE] / statistics[_MEAN_WEIGHT]
            curvature = weight * min(max(curvature_ratio, MIN_CURVATURE_RATIO), 1.0)
            step, downdate = weight * error / (1 + weight * leverage), curvature / (1 + curvature * leverage)
            # An outlier still counts as excitation, and so drives forgetting: it may be the start of a change.
            excitation = max(curvature, 0.7 / (1 + leverage))
            for i in range(size):
                shift[i] += step * gain[i]
                for j in range(i + 1):
                    inverse[i, j] = inverse[j, i] = inverse[i, j] - downdate * gain[i] * gain[j]
                    recent[i, j] += excitation * gradient[i] * gradient[j]
            statistics[_EFFECTIVE_COUNT] += curvature
            statistics[_RECENT_EFFECTIVE_COUNT] += excitation
        variance_factor = _compute_variance_factor(statistics)
        for i in range(size):
            results[i, k], results[size + i, k] = shift[i], variance_factor * inverse[i, i]
        results[2 * size, k], results[2 * size + 1, k] = prediction, weight
        statistics[_PENDING_AGE] += age_steps[k]
        statistics[_SAMPLE_COUNT] += 1
        is_stride_end = int(statistics[_SAMPLE_COUNT]) % _FORGETTING_STRIDE == 0
        if is_stride_end or statistics[_PENDING_AGE] > 1 / _FORGETTING_STRIDE:
            _apply_forgetting(inverse, recent, statistics, workspace)
            for i in range(size if k >= min_count else 0):
                if not abs(shift[i]) <= trust_radius[i]:
                    return -(k + 1)
    return y.size


@compile_inline
def _weight_error(statistics: Floats, error: float, leverage: float, age_step: float, size: int) -> float:
    """Return the kernel weight of `error`, and update the noise statistics."""
    # Parameter uncertainty multiplies the variance of the error by 1 + leverage.
    standardized = error / math.sqrt(1 + leverage)
    square = (standardized / max(statistics[_WIDTH_RATIO] * statistics[_ERROR_SCALE], statistics[_MIN_WIDTH])) ** 2
    weight = math.exp(-0.5 * square) if square < 60 else 0.0
    influence, curvature = weight * standardized, weight * (1 - min(square, 60.0))
    statistics[_UPDATE_COUNT] += 1
    rate = min(max(1 / statistics[_UPDATE_COUNT], age_step, _MIN_RATE), _MAX_RATE)
    statistics[_MEAN_WEIGHT] = max(statistics[_MEAN_WEIGHT] + rate * (weight - statistics[_MEAN_WEIGHT]), 1e-3)
    statistics[_MEAN_CURVATURE] += rate * (curvature - statistics[_MEAN_CURVATURE])
    statistics[_INFLUENCE_POWER] += rate * (influence * influence - statistics[_INFLUENCE_POWER])
    lagged_product = influence * statistics[_LAST_INFLUENCE]
    statistics[_INFLUENCE_AUTOCOVARIANCE] += rate * (lagged_product - statistics[_INFLUENCE_AUTOCOVARIANCE])
    statistics[_LAST_INFLUENCE] = influence
    # Track the median by multiplicative steps, which ignore an outlier's size. Weight the step by the leverage beyond
    # the offset's, so that the small errors under a constant input do not narrow the kernel.
    importance = 0.05 + min(max(leverage * statistics[_EFFECTIVE_COUNT] - 1, 0.0) / max(size - 1, 1), 20.0)
    scale_rate = max(_SCALE_RATE * max(age_step, _MIN_RATE), 2 / statistics[_UPDATE_COUNT])
    factor, scale = 1 + min(scale_rate * importance, _MAX_SCALE_STEP), statistics[_ERROR_SCALE]
    if abs(standardized) > scale:
        statistics[_ERROR_SCALE] = scale * factor
    else:
        statistics[_ERROR_SCALE] = max(scale / factor, statistics[_MIN_WIDTH] / statistics[_WIDTH_RATIO])
    return weight


@compile_inline
def _apply_forgetting(inverse: Floats, recent: Floats, statistics: Floats, workspace: Floats) -> None:
    """Directional forgetting: P += κ·(P − (P⁻¹ + c·recent)⁻¹). P does not wind up in directions without excitation."""
    size, age = len(inverse), min(statistics[_PENDING_AGE], _MAX_FORGETTING_AGE)
    if age > 0:
        # Solve (I + c·P·recent)·X = P, for X = (P⁻¹ + c·recent)⁻¹.
        for i in range(size):
            for j in range(size):
                total = 0.0
                for m in range(size):
                    total += inverse[i, m] * recent[max(m, j), min(m, j)]
                workspace[i, j] = (i == j) + _EXCITATION_GAIN * _RECENT_RATE * total
                workspace[i, size + j] = inverse[i, j]
        _solve_augmented(workspace, inverse)
        kappa = math.expm1(age * (1 + 1 / _EXCITATION_GAIN))
        for i in range(size):
            for j in range(i + 1):
                solution = 0.5 * (workspace[i, size + j] + workspace[j, size + i])
                inverse[i, j] = inverse[j, i] = inverse[i, j] + kappa * (inverse[i, j] - solution)
    decay = math.exp(-_RECENT_RATE * (age if age > 0 else _FORGETTING_STRIDE * _MIN_RATE))
    for i in range(size):
        for j in range(i + 1):
            recent[i, j] = recent[i, j] * decay if abs(recent[i, j]) > 1e-200 else 0.0  # subnormals are slow
    statistics[_RECENT_EFFECTIVE_COUNT] *= decay
    statistics[_EFFECTIVE_COUNT] *= math.exp(-age)
    statistics[_FIRST_SAMPLE_WEIGHT] = max(statistics[_FIRST_SAMPLE_WEIGHT] * math.exp(-age), 1e-100)
    statistics[_PENDING_AGE] = 0.0


@compile_inline
def _solve_augmented(augmented: Floats, inverse: Floats) -> None:
    """Reduce [A | B] to [I | A⁻¹B] by Gauss–Jordan elimination. At this size, calling LAPACK costs more.

    Pivots are scaled by the diagonal of `inverse`, so that their choice does not depend on the parameters' units.
    """
    size = len(augmented)
    for column in range(size):
        pivot = column
        for i in range(column + 1, size):
            if augmented[i, column] ** 2 * inverse[pivot, pivot] > augmented[pivot, column] ** 2 * inverse[i, i]:
                pivot = i
        reciprocal = 1 / augmented[pivot, column]
        for j in range(2 * size):
            augmented[pivot, j], augmented[column, j] = augmented[column, j], augmented[pivot, j] * reciprocal
        for i in range(size):
            factor = augmented[i, column] * (i != column)
            for j in range(2 * size):
                augmented[i, j] -= factor * augmented[column, j]
