"""Alignment of a new source with the tail: the last rows that a checkpoint has consumed."""

from typing import NamedTuple

import numpy as np

from robustid.numerics.arrays import Flags, Floats, Indices

_MIN_DISTINCT_ROWS = 4  # an idle sensor that flickers between a few levels matches by chance
_ROUNDING_TOLERANCE = 1e-3  # of a column's range: two exports of one log may round differently


class TimeComparison(NamedTuple):
    """Equality of times within `tolerance`, modulo `period`."""

    tolerance: float
    period: float = np.inf
    """The length of a day for times of day."""

    def is_equal(self, first: Floats | float, second: Floats | float) -> Flags:
        """NaN equals any time."""
        difference = np.abs(np.subtract(first, second)) % self.period
        return np.asarray(~(np.minimum(difference, self.period - difference) > self.tolerance))


def is_distinctive(rows: Floats) -> bool:
    """Return whether `rows` vary enough that equal values in another source cannot be a coincidence."""
    return len(np.unique(rows[np.isfinite(rows[:, 1:]).all(axis=1), 1:], axis=0)) >= _MIN_DISTINCT_ROWS


def find_alignments(rows: Floats, tail: Floats, times: TimeComparison | None) -> Indices:
    """Return each offset d at which `rows[i + d]` equals `tail[i]` for all the rows that both have, in ascending order.

    With `times` None only values are compared, and `rows` must begin within `tail` or contain all of it.
    """
    if not len(rows) or not len(tail):
        return np.empty(0, dtype=np.intp)
    tail_values = np.where(np.isfinite(tail), tail, np.nan)[:, 1:]
    tolerances = _ROUNDING_TOLERANCE * np.nan_to_num(np.fmax.reduce(tail_values) - np.fmin.reduce(tail_values))

    def is_equal(candidates: Floats, expected: Floats) -> Flags:
        with np.errstate(invalid="ignore"):
            is_close = np.abs(candidates[..., 1:] - expected[..., 1:]) <= tolerances + 1e-12 * np.abs(expected[..., 1:])
        values_match = (is_close | ~np.isfinite(expected[..., 1:])).all(axis=-1)
        return np.asarray(values_match & (times.is_equal(candidates[..., 0], expected[..., 0]) if times else True))

    last_offset = len(rows) - (1 if times else len(tail))
    offsets = np.union1d(
        -np.flatnonzero(is_equal(rows[0], tail)), np.flatnonzero(is_equal(rows[: max(last_offset + 1, 0)], tail[0]))
    )
    # Test the rarest rows first, since they eliminate the most offsets.
    _, groups, group_sizes = np.unique(np.nan_to_num(tail_values), axis=0, return_inverse=True, return_counts=True)
    for index in np.argsort(group_sizes[groups], kind="stable"):
        if offsets.size <= 1:
            break
        indices = offsets + index
        is_outside = (indices < 0) | (indices >= len(rows))
        offsets = offsets[is_outside | is_equal(rows.take(indices, axis=0, mode="clip"), tail[index])]
    if offsets.size == 1 and not is_equal(*get_overlap(rows, tail, int(offsets[0]))).all():
        return offsets[:0]
    return np.asarray(offsets, dtype=np.intp)


def get_overlap(rows: Floats, tail: Floats, offset: int) -> tuple[Floats, Floats]:
    """Return the parts of `rows` and `tail` that coincide at this offset."""
    return rows[max(offset, 0) : offset + len(tail)], tail[max(-offset, 0) : len(rows) - offset]
