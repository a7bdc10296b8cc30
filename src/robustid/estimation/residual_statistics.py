"""The statistics of residuals from which a kernel width is chosen.

The width that minimizes the estimate's variance is right for white noise. But it also rejects model error, which lies
in the transients that carry the information. A sensor fault differs in that it begins or ends abruptly, at a time when
the prediction does not.
"""

from functools import cached_property

import numpy as np

from robustid.numerics.arrays import Flags, Floats, Indices
from robustid.numerics.gram import compute_whitening
from robustid.numerics.statistics import compute_quantile, compute_running_median, subsample_evenly
from robustid.optimization.losses import CORRENTROPY
from robustid.residuals.base import Residuals
from robustid.thresholds import KERNEL_WIDTH

_SAMPLE_COUNT = 2048
_WIDTH_GRID = 1.5 * 1.25 ** np.arange(9)  # in median absolute residuals: 1 to 6 Gaussian standard deviations


class ResidualStatistics:
    """`jacobian` is at evenly spaced samples of `errors`."""

    def __init__(self, residuals: Residuals, errors: Floats, jacobian: Floats) -> None:
        self._errors, self._sample = errors, subsample_evenly(errors, jacobian.shape[1])
        self._measured = subsample_evenly(residuals.measured, jacobian.shape[1])
        self._whitened = compute_whitening(jacobian @ jacobian.T)[0].T @ jacobian
        self._rows = -(-errors.size // jacobian.shape[1]) * _sample_by_leverage(self._whitened)
        predicted, sizes = residuals.measured[self._rows] - errors[self._rows], np.abs(errors[self._rows])
        self._response_range = float(np.ptp(predicted[sizes.argsort()[: _SAMPLE_COUNT * 2 // 3]]))
        rounding = max(residuals.precision * self._response_range, 1e-13 * abs(compute_quantile(predicted, 0.5)))
        self.resolution = max(residuals.quantization_step, rounding, 1e-150)
        """The smallest meaningful residual."""
        self.median_error = compute_quantile(sizes, 0.5) * (1 + 2 * len(jacobian) / errors.size)
        """Among the informative samples, corrected for the degrees of freedom that the fit has taken."""
        self.min_width = max(float(_WIDTH_GRID[0]) * self.median_error, self.resolution)

    @cached_property
    def efficient_width(self) -> float:
        """The largest width whose asymptotic variance, E[ψ²]/E[ψ′]², is within 3% of the least."""
        x = self._errors[self._rows] / max(self.median_error, 0.1 * self.resolution) / _WIDTH_GRID[:, None]
        _, weight, curvature = CORRENTROPY.compute_terms(x)
        variance = np.square(weight * x).mean(axis=1) * (_WIDTH_GRID / np.maximum(curvature.mean(axis=1), 1e-9)) ** 2
        best = variance.argmin()
        width = np.interp(1.03 * variance[best], np.maximum.accumulate(variance[best:]), _WIDTH_GRID[best:])
        return max(float(width) * self.median_error, self.resolution)

    @cached_property
    def conservative_width(self) -> float:
        """Large enough to keep the samples that have only model error."""
        return max(compute_systematic_width(self._errors, self._rows[::4]), self.efficient_width)

    def compute_information_loss(self, width: float) -> float:
        """The fraction of the Fisher information that `width` discards in the worst direction, sensor faults aside."""
        sizes = np.abs(self._sample)
        is_fault = (sizes > width) & (self._find_bursts(width) | (sizes > self._response_range))
        discarded = (1 - CORRENTROPY.compute_terms(self._sample / width).weight) * ~is_fault
        return float(np.linalg.eigvalsh((self._whitened * discarded) @ self._whitened.T).max(initial=0.0))

    def compute_burst_fraction(self, width: float) -> float:
        """The fraction of the total weight that `width` removes from bursts."""
        weights = CORRENTROPY.compute_terms(self._despiked[self._find_bursts(width)] / width).weight
        return float((1 - weights).sum() / self._sample.size)

    def _find_bursts(self, width: float) -> Flags:
        """Runs of residuals above `width` that have a jump outside a transient."""
        sizes = np.abs(self._despiked)
        starts = np.flatnonzero(np.diff(is_large := sizes > width, prepend=~is_large[0]))
        min_jump = np.maximum(max(width, self._min_jump), 0.3 * np.maximum.reduceat(sizes, starts))
        is_abrupt = np.maximum.reduceat(self._unexplained_jumps, starts) > min_jump
        return is_large & np.repeat(is_abrupt, np.diff(starts, append=sizes.size))

    @cached_property
    def _despiked(self) -> Floats:
        return compute_running_median(self._sample, np.arange(self._sample.size), 5)

    @cached_property
    def _min_jump(self) -> float:
        median_change = compute_quantile(_compute_changes(self._sample), 0.5)
        return max(KERNEL_WIDTH.jump_factor * median_change, 3 * self.resolution)

    @cached_property
    def _unexplained_jumps(self) -> Floats:
        """The change of the residual on either side of each sample, or 0 where the prediction's change explains it."""
        jumps, moves = _compute_changes(self._despiked), _compute_changes(self._measured - self._sample)
        moves = np.maximum(moves, np.maximum(np.roll(moves, 1), np.roll(moves, -1)))
        if np.count_nonzero(is_large := moves > compute_quantile(moves, 0.9)) >= 50:
            error_per_move = compute_quantile(_compute_changes(self._sample)[is_large] / moves[is_large], 0.75)
            jumps *= jumps > KERNEL_WIDTH.jump_factor * error_per_move * moves
        jumps *= ~self._is_transient
        return np.asarray(np.maximum(jumps, np.append(jumps[1:], 0.0)))

    @cached_property
    def _is_transient(self) -> Flags:
        """The samples just after a jump of the Jacobian, as at a step of the input."""
        change = np.square(np.diff(self._whitened, prepend=self._whitened[:, :1])).sum(axis=0)
        is_step = (change > 10 * change.mean()) & (change > np.roll(change, 1))
        return np.convolve(is_step, np.ones(KERNEL_WIDTH.transient_length))[: is_step.size] > 0


def _compute_changes(x: Floats) -> Floats:
    return np.abs(np.diff(x, prepend=x[0]))


def _sample_by_leverage(whitened_jacobian: Floats) -> Indices:
    """Rows drawn in proportion to their leverage, so that a long rest does not set the scale."""
    leverage = np.einsum("ij,ij->j", whitened_jacobian, whitened_jacobian) + 1e-9
    cumulative = np.cumsum(np.minimum(leverage, max(KERNEL_WIDTH.max_leverage, 1 / leverage.size) * leverage.sum()))
    return np.searchsorted(cumulative, (np.arange(_SAMPLE_COUNT) + 0.5) * float(cumulative[-1] / _SAMPLE_COUNT))


def compute_systematic_width(errors: Floats, rows: Indices) -> float:
    """A multiple of the running median of `errors` around `rows`."""
    systematic = compute_running_median(errors, rows, min(KERNEL_WIDTH.median_length, errors.size // 8 * 2 + 3))
    return KERNEL_WIDTH.systematic_factor * compute_quantile(np.abs(systematic), 0.5)


def compute_error_scale(errors: Floats) -> float:
    """The 60% quantile of |errors|, which tolerates 40% outliers. Infinite if the simulation overflowed."""
    sizes = np.abs(subsample_evenly(errors, 4096))
    return compute_quantile(sizes, 0.6) if np.isfinite(sizes).all() else np.inf


def count_transient_outliers(predicted: Floats, is_outlier: Flags) -> int:
    """The number of outliers where `predicted` changes fastest, or 0 if chance explains that many.

    Sensor faults fall anywhere, so an excess there is model error. Only the first 65,536 samples are examined.
    """
    changes, is_outlier = _compute_changes(predicted[: 1 << 16]), is_outlier[: 1 << 16]
    changes = np.maximum(changes, np.append(changes[1:], 0.0))  # the output may change a sample before the model does
    is_fast = (changes > compute_quantile(changes, 0.9)) & (changes > 0.05 * changes.max())
    is_onset = is_outlier & ~np.append(False, is_outlier[:-1])  # a burst is one event
    background_rate = (np.count_nonzero(is_onset & ~is_fast) + 0.5) / np.count_nonzero(~is_fast)
    event_count, expected_count = np.count_nonzero(is_onset & is_fast), background_rate * np.count_nonzero(is_fast)
    is_excess = event_count >= 4 and event_count > 3 * expected_count + 5 * np.sqrt(expected_count)
    return int(np.count_nonzero(is_outlier & is_fast)) if is_excess else 0
