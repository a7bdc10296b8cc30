"""From wall-clock dates to UTC, across the changes to and from summer time."""

import datetime
from dataclasses import replace
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

import numpy as np

from robustid.data.origin import format_count
from robustid.errors import InputError
from robustid.io.tables.table import Column
from robustid.io.timing.timestamps import DAY, HOUR, Timestamps
from robustid.numerics.arrays import Flags, Floats

_EPOCH = datetime.datetime(1970, 1, 1)
_QUARTER_HOUR = 900.0  # every zone changes its clocks on a multiple of this
_MAX_STEP_RATIO = 1.5
_NIGHT_HOURS = (22, 23, 0, 1, 2, 3, 4)


def localize_timestamps(stamps: Timestamps, timezone: str, column: Column, notes: list[str]) -> Timestamps:
    """Convert from the wall clock of `timezone`. A repeated hour is told apart by the order of the rows."""
    zone, wall_times = ZoneInfo(timezone), stamps.seconds + stamps.offset
    quarters, indices = np.unique(wall_times // _QUARTER_HOUR, return_inverse=True)
    early, late = np.array([_get_utc_offsets(zone, quarter * _QUARTER_HOUR) for quarter in quarters]).T[:, indices]
    if (skipped := np.flatnonzero(early < late)).size:
        raise InputError(
            f"The time {column.describe_cell(skipped[0])} does not exist in {timezone}, whose clocks skip that hour. "
            "Check timezone= (--timezone), and give 'UTC' for a clock that never changes."
        )
    repeated = np.flatnonzero(early > late)
    for rows in np.split(repeated, np.flatnonzero(np.diff(wall_times[repeated]) > DAY) + 1) if repeated.size else ():
        steps = np.diff(stamps.seconds[rows])
        if steps.size and steps.min() <= 0 and (steps.min() < 0 or len(rows) == 2):
            early[rows[steps.argmin() + 1 :]] = late[rows[0]]
        elif rows[0] == 0 and rows[-1] < len(wall_times) - 1:  # the log begins during the second pass
            early[rows] = late[rows[0]]
    notes.append(f"dates taken in the time zone {timezone}")
    return replace(stamps, seconds=stamps.seconds - (early - early[0]), offset=stamps.offset - early[0], is_local=False)


def correct_clock_changes(stamps: Timestamps, column: Column, notes: list[str]) -> Timestamps:
    """Handle jumps of one hour on the night of a clock change, in a log whose zone is not stated.

    A backward jump can only be such a change, and is removed. A forward jump may instead be a gap in the log, so it is
    rejected unless a backward one has shown that this clock changes.
    """
    steps = np.diff(stamps.seconds)
    if not (is_positive := steps > 0).any() or not ((steps > HOUR) | ~is_positive).any():
        return stamps
    typical_step = np.quantile(steps[is_positive], 0.9, method="lower")

    def is_usual(candidates: Floats) -> Flags:
        return np.asarray((candidates >= 0) & (candidates <= _MAX_STEP_RATIO * typical_step))

    is_backward = is_usual(steps + HOUR) & ((steps < 0) | (steps == 0) & (typical_step == HOUR))
    is_forward = is_usual(steps - HOUR) & ~is_usual(steps)
    wall_times = stamps.seconds + stamps.offset
    backward = [index for index in np.flatnonzero(is_backward).tolist() if _find_zone(wall_times[index], 1)]
    forward = [index for index in np.flatnonzero(is_forward).tolist() if _find_zone(_get_middle(wall_times, index), -1)]
    if forward and not backward:
        raise InputError(
            f"Column {column.label!r} jumps by an hour at {column.describe_cell(forward[0] + 1)}, when clocks go "
            "forward to summer time. Name the log's zone with timezone= (--timezone "
            f"{_find_zone(_get_middle(wall_times, forward[0]), -1)}, for example), or 'UTC' if it is a real gap."
        )
    if not backward:
        return stamps
    shifts = np.zeros(len(wall_times))
    shifts[np.add(backward, 1)], shifts[np.array(forward, int) + 1] = HOUR, -HOUR
    first_row = column.row_numbers[min(backward + forward) + 1]
    notes.append(
        f"{format_count(len(backward + forward), 'change')} of summer time removed, the first at row {first_row}"
    )
    return replace(stamps, seconds=stamps.seconds + np.cumsum(shifts), has_inferred_clock_change=True)


def _get_middle(wall_times: Floats, index: int) -> float:
    return float(wall_times[index : index + 2].mean())


def _get_utc_offsets(zone: ZoneInfo, wall_time: float) -> tuple[float, float]:
    """Return the offset before and after a clock change that repeats or skips `wall_time`. Otherwise they are equal."""
    moment = _EPOCH + datetime.timedelta(seconds=wall_time)
    early, late = (zone.utcoffset(moment.replace(fold=fold)) or datetime.timedelta() for fold in (0, 1))
    return early.total_seconds(), late.total_seconds()


def _find_zone(wall_time: float, sign: int) -> str | None:
    """Return a zone whose clocks repeat (`sign` 1) or skip (-1) the hour around `wall_time`."""
    if wall_time % DAY // HOUR not in _NIGHT_HOURS:
        return None
    for zone in _load_zones():
        early, late = _get_utc_offsets(zone, wall_time)
        if early - late == sign * HOUR:
            return zone.key
    return None


@cache
def _load_zones() -> list[ZoneInfo]:
    """The common zones come first, since a message names the first that matches."""
    familiar = ["Europe/Berlin", "Europe/London", "Europe/Athens", "America/New_York", "Australia/Sydney"]
    return [ZoneInfo(name) for name in (*familiar, *sorted(available_timezones()))]
