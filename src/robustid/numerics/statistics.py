"""Outlier-resistant statistics of a sequence."""

import math
from functools import lru_cache

import numpy as np

from robustid.numerics.arrays import Floats, Indices, Numbers

MAD_TO_SIGMA = 1.4826


def subsample_evenly(x: Numbers, max_count: int) -> Numbers:
    """Return a strided view of `x` with at most `max_count` samples."""
    return x[:: -(-x.size // max_count)]


def select_quasirandom(count: int, max_count: int) -> Indices:
    """Return at most `max_count` sorted indices below `count`. A golden-ratio sequence cannot alias with a period."""
    if count <= max_count:
        return np.arange(count)
    indices = (_build_golden_sequence(max_count) * count).astype(np.intp)
    return indices.compress(np.append(True, indices[1:] > indices[:-1]))


@lru_cache(maxsize=8)
def _build_golden_sequence(count: int) -> Floats:
    return np.sort(np.arange(count) * 0.6180339887498949 % 1)


def compute_quantile(x: Floats, fraction: float) -> float:
    """Return the nearest order statistic: no interpolation, and a tenth of np.quantile's overhead."""
    rank = min(int(fraction * x.size), x.size - 1)
    return float(np.partition(x, rank)[rank])


def compute_abs_quantile(x: Floats, fraction: float = 0.75) -> float:
    """Return a quantile of |x|. If that is zero, return the complementary quantile of the nonzero values."""
    magnitudes = np.abs(x)
    return compute_quantile(magnitudes, fraction) or (
        compute_quantile(magnitudes[magnitudes > 0], 1 - fraction) if magnitudes.any() else 0.0
    )


def compute_robust_scale(x: Floats) -> float:
    """Return the upper quartile of the distance from the median. It is zero only if `x` is constant."""
    sample = subsample_evenly(x, 4096)
    center = compute_quantile(sample, 0.5)
    return compute_abs_quantile(sample - center) or compute_abs_quantile(x - center)


def compute_running_median(x: Floats, at: Indices, length: int) -> Floats:
    """Return the median over a window of odd `length` around each index in `at`."""
    length = min(length, x.size - 1 + x.size % 2)
    windows = np.lib.stride_tricks.sliding_window_view(x, length)
    return np.sort(windows[np.clip(at - length // 2, 0, x.size - length)], axis=1)[:, length // 2]


def compute_robust_range(x: Floats) -> float:
    """Return the range of `x` without short spikes. Unlike `compute_robust_scale`, it includes brief pulses."""
    sample = subsample_evenly(x, 2048)
    return float(np.ptp(compute_running_median(sample, np.arange(sample.size), 5))) or compute_robust_scale(x)


def compute_local_magnitude(x: Floats) -> Floats:
    """Return the running median of |x|, bounded away from zero."""
    magnitudes = compute_running_median(np.abs(x), np.arange(x.size), 3)
    return np.maximum(
        magnitudes,
        magnitudes.min(initial=np.inf, where=magnitudes > 1e-9 * magnitudes.max()) if magnitudes.any() else 1.0,
    )


def estimate_quantization_step(x: Floats) -> float:
    """Return the step of a quantized sensor, or 0 if the values show none."""
    levels, counts = np.unique(subsample_evenly(x, 4096), return_counts=True)
    repeated = levels[counts > 1]  # spikes lie between quantization levels, but do not repeat
    return compute_quantile(np.diff(repeated), 0.25) if repeated.size >= 8 else 0.0


def compute_chi_squared_limit(degrees_of_freedom: int, sigmas: float) -> float:
    """Return the chi-squared quantile whose upper tail equals that of a Gaussian beyond `sigmas`."""
    # The Wilson-Hilferty approximation: importing scipy.special for chdtri would add 0.05 s (3%) to a small fit.
    variance = 2 / (9 * degrees_of_freedom)
    return degrees_of_freedom * (1 - variance + sigmas * math.sqrt(variance)) ** 3


def compute_variance_inflation(x: Floats) -> float:
    """Return the variance of block sums of `x` relative to that of independent samples: 1 unless significant."""
    power, factor = float(x @ x), 1.0
    sums = x
    while power > 0 and sums.size >= 24:
        sums = sums[: sums.size - 1 : 2] + sums[1::2]
        ratio = float(sums @ sums) / power
        if ratio > compute_chi_squared_limit(sums.size, 3.6) / sums.size:
            factor = max(factor, ratio)
    return factor


def is_white(x: Floats, lags: int = 8) -> bool:
    """Apply the Box-Pierce test to the first `lags` autocorrelations, with a false alarm rate of 1 in 30,000."""
    x, lags = x - x.mean(), max(min(lags, x.size // 5), 1)
    correlations = np.array([x[lag:] @ x[:-lag] for lag in range(1, lags + 1)]) / (x @ x + 1e-300)
    return bool(x.size * (correlations @ correlations) < compute_chi_squared_limit(lags, 4.0))
