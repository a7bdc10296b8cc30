"""A table's time column in seconds, checked against the table's other clocks."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa

from robustid.errors import InputError
from robustid.io.failures import Failure, require_success
from robustid.io.tables.cells import Kind, match_cells
from robustid.io.tables.table import Column, Table
from robustid.io.timing.numeric_times import SECONDS_BY_SYMBOL, look_up_time_unit, parse_numeric_times
from robustid.io.timing.text_times import ELAPSED_NAME, convert_arrow_times, parse_text_times
from robustid.io.timing.timestamps import DAY, Timestamps
from robustid.numerics.arrays import Floats, Indices

_TIME_OF_DAY = r"\d\d?:\d\d(?::\d\d?)?(?:[.,:]\d+)?\s*(?:[ap]\.?m\.?)?"
_MIDNIGHT_OR_NO_CLOCK = r"[^:]*(?:[ T]00:00:00(?:\.0+)?)?"
_COMPACT_DATE = r"(?:19|20)\d\d(?:0[1-9]|1[0-2])[0-3]\d"
_SAMPLED_ROWS = 21
_MIN_CLOCK_TICKS = 8  # a second clock that advances less often is too coarse to compare with
_MAX_RATE_ERROR = 1.25


def parse_time_column(table: Table, column: Column, day_first: bool | None, notes: list[str]) -> Timestamps | Failure:
    """Parse `column`, together with a neighbouring column of dates, times of day or milliseconds if it needs one."""
    others = [other for other in table.columns if other.number != column.number and len(other) == len(column)]
    others.sort(key=lambda other: abs(other.number - column.number))
    date_column = None
    if holds_dates_only(column):
        if time_of_day := next(filter(_holds_time_of_day, others), None):
            column, date_column = time_of_day, column
    elif _holds_time_of_day(column):
        date_column = next(
            (other for other in others if holds_dates_only(other) and _is_date_of_each_row(other, column)), None
        )
    if date_column is not None:
        notes.append(f"time combined from {date_column.label!r} and {column.label!r}")
    stamps = _parse_column(column, date_column, day_first, notes)
    return stamps if isinstance(stamps, Failure) else _add_milliseconds(stamps, others[:2], notes)


def _parse_column(
    column: Column, date_column: Column | None, day_first: bool | None, notes: list[str]
) -> Timestamps | Failure:
    chunks = column.cells.chunks
    is_temporal = pa.types.is_timestamp(chunks[0].type) or pa.types.is_duration(chunks[0].type)
    if date_column is None and is_temporal and len({chunk.type for chunk in chunks}) == 1:
        return convert_arrow_times(pa.chunked_array(chunks))
    if column.kind in (Kind.NUMBER, Kind.BLANK) and not _matches_sample(
        column, _COMPACT_DATE + r"[0-2]\d{5}(?:\.\d+)?"
    ):
        return parse_numeric_times(column, notes)
    return parse_text_times(column, date_column, day_first)


def _sample_indices(column: Column) -> Indices:
    return np.unique(np.linspace(0, len(column) - 1, _SAMPLED_ROWS).astype(int))


def _matches_sample(column: Column, pattern: str) -> bool:
    """Return whether `pattern` matches every value in a sample of the column's rows."""
    sample = column.cells.take(_sample_indices(column))
    is_value = sample.kinds >= Kind.NUMBER
    return bool(is_value.any() and match_cells(sample.get_text(), pattern)[is_value].all())


def holds_dates_only(column: Column) -> bool:
    if column.kind == Kind.NUMBER:
        return re.match("dat[eu]", column.label, re.IGNORECASE) is not None and _matches_sample(column, _COMPACT_DATE)
    if column.kind != Kind.TIME or pa.types.is_duration(column.cells.chunks[0].type):
        return False
    return _matches_sample(column, _MIDNIGHT_OR_NO_CLOCK) and not _matches_sample(column, r"P.*|\d{8}.\d{6}.*")


def _holds_time_of_day(column: Column) -> bool:
    return column.kind == Kind.TIME and not ELAPSED_NAME.search(column.name) and _matches_sample(column, _TIME_OF_DAY)


def _is_date_of_each_row(date_column: Column, time_column: Column) -> bool:
    """A constant date beside a clock that passes midnight is the date on which the log began."""
    if len(set(date_column.cells.find_categories().values.to_pylist()) - {""}) > 1:
        return True
    clock = require_success(parse_text_times(time_column.replace_metadata(unit="hh:mm"), None, None)).seconds
    return not (np.diff(clock[np.isfinite(clock)]) < -DAY / 2).any()


def _add_milliseconds(stamps: Timestamps, neighbours: list[Column], notes: list[str]) -> Timestamps:
    """Some loggers write whole seconds, and the milliseconds in the next column."""
    for column in neighbours:
        if stamps.is_relative and look_up_time_unit(column.label) == SECONDS_BY_SYMBOL["ms"]:
            milliseconds = column.cells.numbers
            if not ((milliseconds < 0) | (milliseconds >= 1000) | (stamps.seconds % 1 > 0)).any():
                notes.append(f"milliseconds added from {column.label!r}")
                return replace(stamps, seconds=stamps.seconds + np.nan_to_num(milliseconds) / 1000)
    return stamps


def reconcile_clocks(table: Table, column: Column, stamps: Timestamps, notes: list[str]) -> Timestamps:
    """Compare a numeric time column with a column of dates. That gives its unit, or shows that its unit is wrong."""
    if stamps.is_relative or column.is_unit_stated or column.scale is not None or stamps.kind != "elapsed":
        return stamps
    indices = _sample_indices(column)
    sample = table.select_rows(indices, len(column))
    for other in sample.columns:
        rates = _measure_rates(sample, other, stamps.seconds[indices]) if other.number != column.number else None
        if rates is None:
            continue
        # A pause biases only the overall rate, and timestamps written in bursts bias only the median rate.
        if any(_is_near(rate, 1.0) for rate in rates):
            return replace(stamps, has_unit=True)
        symbol = next((symbol for symbol, seconds in SECONDS_BY_SYMBOL.items() if _is_near(rates[0], seconds)), None)
        if symbol is not None and not stamps.has_unit:
            notes.append(f"time converted from {symbol} to s, as {other.label!r} shows")
            return replace(stamps, seconds=stamps.seconds * SECONDS_BY_SYMBOL[symbol], has_unit=True)
        raise InputError(
            f"The clocks of {table.source_name} disagree: {other.label!r} advances by {rates[0]:.4g} s for each "
            f"{'second' if stamps.has_unit else 'unit'} of {column.label!r}. Use the dates with time= (--time "
            f"'{other.label}'), or state the true unit with units= (--unit '{column.name}={symbol or 'UNIT'}')."
        )
    return stamps


def _is_near(rate: float, expected: float) -> bool:
    return expected / _MAX_RATE_ERROR < rate < expected * _MAX_RATE_ERROR


def _measure_rates(sample: Table, clock_column: Column, seconds: Floats) -> tuple[float, float] | None:
    """Return the median and the overall seconds on `clock_column` per unit of `seconds`, or None if it is no clock."""
    is_epoch = clock_column.kind == Kind.NUMBER and re.search("stamp|epoch|unix", clock_column.label, re.IGNORECASE)
    if clock_column.kind != Kind.TIME and not is_epoch:
        return None
    for day_first in (None, True, False):
        clock = parse_time_column(sample, clock_column, day_first, [])
        if isinstance(clock, Failure):
            continue
        if clock.kind == "elapsed":
            return None
        is_known = np.isfinite(clock.seconds + seconds)
        clock_steps, steps = np.diff(clock.seconds[is_known]), np.diff(seconds[is_known])
        is_advancing = (clock_steps > 0) & (steps > 0)
        if is_advancing.sum() < max(_MIN_CLOCK_TICKS, 0.75 * steps.size):
            return None
        is_forward = (clock_steps >= 0) & (steps > 0)
        overall = clock_steps[is_forward].sum() / steps[is_forward].sum()
        return float(np.median(clock_steps[is_advancing] / steps[is_advancing])), float(overall)
    return None
