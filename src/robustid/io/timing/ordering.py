"""Repair of decreasing timestamps: midnight, clock changes, repeated rows, small corrections and restarts."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from robustid.data.origin import format_count
from robustid.errors import InputError
from robustid.io.tables.table import Column
from robustid.io.timing.clock_changes import correct_clock_changes, localize_timestamps
from robustid.io.timing.text_times import describe_ambiguous_date
from robustid.io.timing.timestamps import DAY, Timestamps
from robustid.numerics.arrays import Floats, Indices

type Run = tuple[Indices | slice, Timestamps]
"""Rows in the order of time, and their stamps."""

_MAX_CORRECTION_STEPS = 10
_MAX_CORRECTION_SECONDS = 2.0  # a synchronised wall clock is corrected by less, however fast the log is
_ROUNDING_STEPS = 0.1
_MIN_ROWS_PER_REVERSAL = 5
_NEIGHBOURHOOD_ROWS = 20


def order_timestamps(
    stamps: Timestamps, column: Column, signals: Sequence[Floats], timezone: str | None, notes: list[str]
) -> list[Run]:
    """Split the rows into runs at each restart of the time column. `stamps` has no NaN.

    Args:
        signals: The values in each row, by which a repeated row is recognised.
    """
    rows: Indices | slice = slice(None)
    is_increasing = not (stamps.seconds[1:] < stamps.seconds[:-1]).any()
    if not is_increasing and stamps.kind == "date" and not (stamps.seconds[1:] > stamps.seconds[:-1]).any():
        rows = np.arange(len(stamps.seconds))[::-1]
        stamps, column, is_increasing = stamps.take(rows), column.select_rows(rows), True
        notes.append("rows reversed, as the newest came first")
    if not is_increasing and stamps.kind == "time_of_day":
        stamps = _unwrap_midnights(stamps, notes)
    if stamps.is_local and timezone is not None:
        if stamps.ambiguous_date and timezone != "UTC":
            raise InputError(describe_ambiguous_date(column.label, stamps.ambiguous_date))
        stamps = localize_timestamps(stamps, timezone, column, notes)
    elif stamps.is_local:
        stamps = correct_clock_changes(stamps, column, notes)
    if is_increasing:
        return [(rows, stamps)]
    rows = _drop_repeated_rows(stamps.seconds, signals, column, notes)
    return _repair_reversals(rows, stamps.take(rows), column, notes)


def _unwrap_midnights(stamps: Timestamps, notes: list[str]) -> Timestamps:
    is_midnight = np.diff(stamps.seconds, prepend=0.0) < -DAY / 2
    if not is_midnight.any():
        return stamps
    notes.append("the clock passes midnight")
    return replace(stamps, seconds=stamps.seconds + DAY * np.cumsum(is_midnight))


def _drop_repeated_rows(seconds: Floats, signals: Sequence[Floats], column: Column, notes: list[str]) -> Indices:
    """Overlapping exports repeat a stretch of rows exactly."""
    latest = np.maximum.accumulate(seconds)
    is_repeat = seconds <= np.append(-np.inf, latest[:-1])
    matrix = np.nan_to_num(np.column_stack([seconds, *signals]), nan=np.inf)
    is_new = np.zeros(len(seconds), bool)
    is_new[np.unique(matrix, axis=0, return_index=True)[1]] = True
    is_kept = np.ones(len(seconds), bool)
    for start, stop in np.flatnonzero(np.diff(is_repeat, prepend=False, append=False)).reshape(-1, 2):
        is_kept[start:stop] = is_new[start:stop].any() or seconds[start] == latest[start]
    if not is_kept.all():
        first_row = column.row_numbers[is_kept.argmin()]
        notes.append(f"{format_count(int((~is_kept).sum()), 'repeated row')} skipped, the first being row {first_row}")
    return np.flatnonzero(is_kept)


def _repair_reversals(rows: Indices, stamps: Timestamps, column: Column, notes: list[str]) -> list[Run]:
    seconds, steps = stamps.seconds, np.diff(stamps.seconds)
    reversals = np.flatnonzero(steps < 0)
    if reversals.size and len(seconds) < _MIN_ROWS_PER_REVERSAL * reversals.size:
        raise InputError(
            f"Time runs backwards {format_count(reversals.size, 'time')} in column {column.label!r}, first at "
            f"{column.describe_cell(rows[reversals[0] + 1])}. Sort the rows by time, or choose another time column."
        )
    shifts, starts, unordered_rows = np.zeros(len(seconds)), [0], list[int]()
    for index in reversals.tolist():
        nearby = steps[max(index - _NEIGHBOURHOOD_ROWS, 0) : index + _NEIGHBOURHOOD_ROWS]
        step = float(np.median(nearby[nearby > 0])) if (nearby > 0).any() else 0.0
        setback, row_number = step - steps[index], column.row_numbers[rows[index + 1]]
        max_setback = max(_MAX_CORRECTION_STEPS * step, _MAX_CORRECTION_SECONDS * (stamps.kind != "elapsed"))
        if -steps[index] < _ROUNDING_STEPS * step:
            shifts[index + 1] -= steps[index]
            shifts[index + 2 : index + 3] += steps[index]
            unordered_rows.append(row_number)
        elif not step or setback > max_setback:
            starts.append(index + 1)
        elif _is_transient(steps, index, step):
            unordered_rows.append(row_number)
        elif seconds[index + 1] <= seconds[starts[-1]]:
            starts.append(index + 1)
        else:
            shifts[index + 1] += setback
            notes.append(f"the clock was set back by {setback:.4g} at row {row_number}, so later rows were shifted")
    if unordered_rows:
        notes.append(
            f"{format_count(len(unordered_rows), 'stamp')} put in order, the first being in row {unordered_rows[0]}"
        )
    runs: list[Run] = []
    for start, stop in pairwise([*starts, len(seconds)]):
        shifted = seconds[start:stop] + np.cumsum(shifts[start:stop])
        order = np.argsort(np.round(shifted, 12), kind="stable")
        runs.append((rows[start:stop][order], replace(stamps, seconds=np.maximum.accumulate(shifted[order]))))
    return runs


def _is_transient(steps: Floats, index: int, step: float) -> bool:
    """Return whether a longer step nearby makes up for the reversal, as it does where rows are out of order."""
    setback = step - steps[index]
    reach = int(np.ceil(setback / step)) + 1
    nearby = steps[max(index - reach, 0) : index + reach + 1]
    return bool(abs(nearby.sum() - nearby.size * step) < setback / 2)
