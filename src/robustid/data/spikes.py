"""Detection of faulty samples in a measured input."""

from collections.abc import Callable

import numpy as np

from robustid.numerics.arrays import Floats, Indices
from robustid.numerics.statistics import compute_quantile, compute_robust_range, subsample_evenly

type SpikeDetector = Callable[[Floats], Indices]

OUT_OF_RANGE_FACTOR = 3.0
"""A sample this many ranges outside the input's usual range is a suspected fault."""
SPIKE_RESPONSE_SAMPLES = 20
"""The number of samples within which the output should respond to a real pulse."""
_MAX_SPIKE_FRACTION = 0.03


def find_isolated_spikes(u: Floats) -> Indices:
    """Return the samples that jump away from two similar neighbors, or none if such jumps are frequent."""
    if u.size < 10:
        return np.empty(0, dtype=np.intp)
    differences = np.diff(u)
    jumps = np.abs(differences)
    threshold = 8 * compute_quantile(subsample_evenly(jumps, 4096), 0.75)
    rows = np.flatnonzero((jumps[:-1] > threshold) & (jumps[1:] > threshold))
    heights = np.minimum(jumps[rows], jumps[rows + 1])
    rows = rows[np.abs(differences[rows] + differences[rows + 1]) < 0.3 * heights]
    if not 0 < rows.size <= _MAX_SPIKE_FRACTION * u.size:
        return rows[:0]
    remaining = np.delete(u, rows + 1)
    if np.ptp(remaining) == 0 and remaining[0] == 0:  # the spikes are the only excitation
        return rows[:0]
    return rows[jumps[rows] > 0.2 * compute_robust_range(remaining)] + 1


def find_out_of_range(u: Floats) -> Indices:
    """Return the samples far outside the usual range, such as a logger's -999, even if they are consecutive."""
    sample = subsample_evenly(u, 4096)
    low, high = compute_quantile(sample, 2 * _MAX_SPIKE_FRACTION), compute_quantile(sample, 1 - 2 * _MAX_SPIKE_FRACTION)
    margin = OUT_OF_RANGE_FACTOR * (high - low or abs(high) or np.inf)
    return np.flatnonzero((u < low - margin) | (u > high + margin))


SPIKE_DETECTORS = find_isolated_spikes, find_out_of_range


def is_response_onset(row: int, inputs: Floats, y: Floats) -> bool:
    """Return whether the output starts to move only at `row`, though the repaired `inputs` varied before it."""
    before, after = (
        segment[np.isfinite(segment)] for segment in (y[:row], y[row : row + min(row, SPIKE_RESPONSE_SAMPLES)])
    )
    if min(before.size, after.size) < 5 or any(
        _compute_median_deviation(u[:row], u[:row]) < 0.3 * u.std() for u in inputs
    ):
        return False
    return _compute_median_deviation(after, before) > 10 * _compute_median_deviation(before, before)


def _compute_median_deviation(x: Floats, reference: Floats) -> float:
    return compute_quantile(np.abs(x - compute_quantile(reference, 0.5)), 0.5)
