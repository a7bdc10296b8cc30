"""Dates, times of day and durations that are written as text."""

import datetime
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from robustid.io.failures import Failure
from robustid.io.tables.cells import ArrowArray, Kind, categorize_text
from robustid.io.tables.classification import MONTH_PATTERN, MONTH_PREFIXES, cast_iso_dates
from robustid.io.tables.table import Column
from robustid.io.timing.timestamps import DAY, HOUR, MINUTE, Timestamps
from robustid.numerics.arrays import Floats

ELAPSED_NAME = re.compile(r"elapsed|test|total|step|prog|run|duration|rel", re.IGNORECASE)

_CLOCK = (
    r"^(?P<before>.*?)(?P<first>\d+):(?P<second>\d\d?)(?::(?P<third>\d\d?))?(?:(?P<mark>[.,:])(?P<fraction>\d+))?"
    r"\s*(?:(?P<half>[AaPp])\.? ?[Mm]\b\.?)?(?P<after>.*)$"
)
_COMPACT_DATE_TIME = r"^(\d{4})(\d\d)(\d\d)[T_ -]?(\d\d)(\d\d)(\d\d)"
_DAY_COUNT = re.compile(r"\[?\s*(-)?(?:(\d+)(?: ?(?:d|days?)[, ]*|[.:-]))?\s*", re.IGNORECASE)
_UNIT_DURATION = re.compile(r"P[\dT].*|-?[\d.]+ ?[a-zµ]{1,7}")
_ZONE = re.compile(r"\s*(?:(?:UTC|GMT)? ?([-+])(\d\d?)(?::?(\d\d))?(?: [A-Z]+)?|(Z|[A-Z]{3,4}))?\s*(\d{4})?\]?")
_SUMMER_ZONE = re.compile(r"[A-Z]{1,2}DT|[CEWM]ES[TZ]|BST")
_DATE_FILLER = re.compile(r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|t|at|st|nd|rd|th|[年月日]")
_EPOCH_ORDINAL = datetime.date(1970, 1, 1).toordinal()
_CENTURY_PIVOT = 69  # as in POSIX strptime
_YEAR_JUMP = 300 * DAY


class _Clock(NamedTuple):
    """Cells that are split around a clock time."""

    seconds: Floats
    """With 12:30 read as hours and minutes. NaN if there is no clock time."""
    is_two_part: bool
    has_fraction: bool
    has_meridiem: bool
    before: ArrowArray
    """The whole cell if there is no clock time."""
    after: ArrowArray


def parse_text_times(column: Column, date_column: Column | None, day_first: bool | None) -> Timestamps | Failure:
    """Parse `column`. With `date_column`, it holds the time of day."""
    if date_column is None and (dates := cast_iso_dates(column.cells.chunks)) is not None:
        return convert_arrow_times(dates)  # ten times as fast as the general parser
    text = column.cells.get_text()
    example_index = int((column.cells.kinds == column.kind).argmax())
    example = text[example_index].as_py()
    if _UNIT_DURATION.fullmatch(example):
        import pandas as pd

        durations = pd.to_timedelta(text.to_pandas(), errors="coerce")
        return Timestamps(np.asarray(durations / pd.Timedelta(seconds=1), dtype=float))
    if re.match(_COMPACT_DATE_TIME, example):
        text = pc.replace_substring_regex(text, _COMPACT_DATE_TIME, r"\1-\2-\3 \4:\5:\6")
    clock = _split_clock(text)
    if date_column is not None:
        dates = pc.replace_substring_regex(date_column.cells.get_text(), r"[ T]00:00:00(\.0+)?$", "")
        dates = pc.fill_null_forward(pc.if_else(pc.equal(dates, ""), None, dates)).fill_null("")
        dates = pc.if_else(np.isnan(clock.seconds), "", dates)
        return _parse_dates(date_column.label, clock._replace(before=dates), day_first)
    example_prefix = clock.before[example_index].as_py()
    if column.kind == Kind.TIME and _DAY_COUNT.fullmatch(example_prefix):
        return _parse_durations(column, clock, example)
    return _parse_dates(column.label, clock, day_first)


def convert_arrow_times(values: ArrowArray) -> Timestamps:
    """Convert an Arrow array of timestamps or durations, subtracting the first as an integer."""
    ticks = values.cast(pa.int64())
    ticks_per_second = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}[values.type.unit]
    is_duration = pa.types.is_duration(values.type)
    first_tick = 0 if is_duration else pc.first(ticks).as_py() or 0
    differences = pc.subtract(ticks, first_tick).combine_chunks().cast(pa.float64(), safe=False)
    seconds = np.asarray(pc.divide(differences, float(ticks_per_second)).to_numpy(zero_copy_only=False))
    if is_duration:
        return Timestamps(seconds)
    return Timestamps(seconds, "date", first_tick / ticks_per_second, is_local=values.type.tz is None, is_relative=True)


def _split_clock(text: ArrowArray) -> _Clock:
    parts = pc.extract_regex(text, _CLOCK)

    def get_numbers(digits: ArrowArray) -> Floats:
        numbers = pc.if_else(pc.equal(digits, ""), None, digits).cast(pa.float64())
        return np.asarray(numbers.to_numpy(zero_copy_only=False))

    fields = {field.name: values for field, values in zip(parts.type, parts.flatten(), strict=True)}
    first, second, third, tail = (get_numbers(fields[name]) for name in ("first", "second", "third", "fraction"))
    tail_length = pc.binary_length(fields["fraction"]).fill_null(0).to_numpy()
    is_after_colon = pc.equal(fields["mark"], ":").fill_null(False).to_numpy(zero_copy_only=False)
    half = pc.index_in(pc.ascii_lower(fields["half"]), pa.array(["a", "p"])).fill_null(-1).to_numpy()
    hours = np.where(half < 0, first, first % 12 + 12 * half)
    fraction = np.nan_to_num(tail) / 10.0 ** np.where(is_after_colon, 3, np.minimum(tail_length, 300))
    is_two_part, before = bool(np.isnan(third).all()), pc.coalesce(fields["before"], text)
    seconds = HOUR * hours + MINUTE * second + np.nan_to_num(third) + fraction
    if is_after_colon.any() and (tail_length[is_after_colon] == 2).all() and len(before[0].as_py()) == 0:
        seconds = np.where(is_after_colon, DAY * first + HOUR * second + MINUTE * third + tail, seconds)  # d:hh:mm:ss
    elif is_two_part and fraction.any():
        seconds = HOUR * hours + MINUTE * (second + fraction)
    return _Clock(
        seconds, is_two_part, bool(fraction.any()), bool((half >= 0).any()), before, fields["after"].fill_null("")
    )


def _parse_durations(column: Column, clock: _Clock, example: str) -> Timestamps | Failure:
    prefixes = categorize_text(pc.binary_join_element_wise(clock.before, pc.utf8_trim(clock.after, " ]Z"), ""))
    matches = [_DAY_COUNT.fullmatch(prefix) for prefix in prefixes.values.to_pylist()]
    days = np.array([float(match[2] or 0) if match else np.nan for match in matches])[prefixes.indices]
    signs = np.array([-1.0 if match and match[1] else 1.0 for match in matches])[prefixes.indices]
    label = f"{column.label} {column.unit}".lower()
    seconds = clock.seconds
    if clock.is_two_part and not clock.has_meridiem and not re.search(r"h+:m", label):
        if not clock.has_fraction and not re.search(r"m+(in)?:s", label):
            return Failure(
                f"In column {column.label!r}, {example!r} could be minutes and seconds, or hours and minutes. State "
                f"which with units= (--unit '{column.label}=mm:ss' or '{column.label}=hh:mm')."
            )
        seconds = seconds / MINUTE
    seconds = signs * (DAY * days + seconds)
    is_time_of_day = not (np.abs(seconds) >= DAY).any() and not ELAPSED_NAME.search(column.name)
    return Timestamps(seconds, "time_of_day" if is_time_of_day else "elapsed", is_relative=True)


def _parse_dates(label: str, clock: _Clock, day_first: bool | None) -> Timestamps | Failure:
    suffixes = categorize_text(clock.after)
    zones = [_ZONE.fullmatch(suffix) for suffix in suffixes.values.to_pylist()]
    zone_offsets = np.array([_get_zone_offset(zone) for zone in zones])[suffixes.indices]
    years = pa.array([(zone and zone[5]) or "" for zone in zones], pa.string())  # as in "Mon Jan 5 10:00:00 2026"
    dates = categorize_text(pc.binary_join_element_wise(clock.before, years.take(suffixes.indices), " "))
    since_midnight = np.nan_to_num(clock.seconds) - zone_offsets
    readings = {
        order: DAY * np.array([_count_days(date, order) for date in dates.values.to_pylist()])[dates.indices]
        for order in _list_date_orders(day_first)
    }
    plausible = _keep_plausible_readings(readings, since_midnight)
    midnights = plausible[0]
    first_index = int(np.isfinite(midnights + since_midnight).argmax())
    example = dates.values[int(dates.indices[first_index])].as_py()
    if any(
        not np.array_equal(other - other[first_index], midnights - midnights[first_index], True) for other in plausible
    ):
        return Failure(describe_ambiguous_date(label, example))
    is_ambiguous = any(other[first_index] != midnights[first_index] for other in plausible[1:])
    has_zone = any(zone and (zone[1] or zone[4]) for zone in zones)
    return Timestamps(
        midnights - midnights[first_index] + since_midnight,
        "date",
        float(np.nan_to_num(midnights[first_index])),
        is_local=not has_zone,
        is_relative=True,
        ambiguous_date=example if is_ambiguous else "",
    )


def describe_ambiguous_date(label: str, example: str) -> str:
    return (
        f"The dates in column {label!r}, such as {example!r}, could be day first or month first. "
        "State which, with day_first=True or False (--day-first or --month-first)."
    )


def _get_zone_offset(zone: re.Match[str] | None) -> float:
    """An abbreviation does not identify a zone, but does tell summer time from standard time."""
    if zone is None:
        return np.nan
    if zone[1]:
        return (HOUR * int(zone[2]) + MINUTE * int(zone[3] or 0)) * (-1 if zone[1] == "-" else 1)
    return HOUR if _SUMMER_ZONE.fullmatch(zone[4] or "") else 0.0


def _list_date_orders(day_first: bool | None) -> Sequence[str]:
    return {None: ("dmy", "mdy", "ymd"), True: ("dmy",), False: ("mdy", "ymd")}[day_first]


def _count_days(text: str, order: str) -> float:
    """Return the days from 1970-01-01 to the date, or NaN. A four-digit year or a month's name overrides `order`."""
    tokens = [token for token in re.findall(r"\d+|[^\W\d_]+", text.lower()[:80]) if not _DATE_FILLER.fullmatch(token)]
    if len(tokens) == 1 and len(tokens[0]) == 8:
        tokens = [tokens[0][:4], tokens[0][4:6], tokens[0][6:]]
    if len(tokens) != 3:
        return np.nan
    if len(tokens[0]) == 4 and tokens[0].isdecimal():
        order = "ymd"
    elif re.fullmatch(MONTH_PATTERN, tokens[0]):
        order = "mdy"
    elif re.fullmatch(MONTH_PATTERN, tokens[1]) and order == "mdy":
        order = "dmy"
    fields = dict(zip(order, tokens, strict=True))
    month = next(
        (str(number) for number, name in enumerate(MONTH_PREFIXES, 1) if re.match(name, fields["m"])), fields["m"]
    )
    with suppress(ValueError, OverflowError):
        year = int(fields["y"])
        year += (1900 if year >= _CENTURY_PIVOT else 2000) if len(fields["y"]) == 2 else 0
        if len(fields["y"]) in (2, 4):
            return datetime.date(year, int(month), int(fields["d"])).toordinal() - _EPOCH_ORDINAL
    return np.nan


def _keep_plausible_readings(readings: dict[str, Floats], since_midnight: Floats) -> list[Floats]:
    """Prefer readings that parse the most rows, then those that advance, then those that do not skip whole years."""
    candidates = list(readings.values())

    def count_reversals(midnights: Floats) -> int:
        steps = np.diff((times := midnights + since_midnight)[np.isfinite(times)])
        return int(min((steps < -DAY).sum(), (steps > 0).sum()))

    def has_year_jump(midnights: Floats) -> bool:
        return bool((np.abs(np.diff(midnights[np.isfinite(midnights)])) > _YEAR_JUMP).any())

    for measure in (lambda midnights: np.isnan(midnights).sum(), count_reversals, has_year_jump):
        scores = [measure(midnights) for midnights in candidates]
        candidates = [midnights for midnights, score in zip(candidates, scores, strict=True) if score == min(scores)]
    return candidates
