"""Alignment of signals with different timestamps on one time grid."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from robustid.data.conditions import Hold
from robustid.data.origin import format_count
from robustid.errors import InputError
from robustid.io.assembly.series import Series
from robustid.io.timing.text_times import describe_ambiguous_date
from robustid.io.timing.timestamps import Timestamps
from robustid.numerics.arrays import Floats, Indices

_DATE_DECIMALS = 6  # a float resolves a POSIX time to 0.2 µs
_ELAPSED_DIGITS = 13
_MIN_PERIODIC_ROWS = 10
_STEP_TOLERANCE = 0.1
_MAX_HELD_STEPS = 2


def align_series(all_series: Sequence[Series], hold: Hold | None, notes: list[str]) -> tuple[Series, Hold | None]:
    """Return one series with a row for each output sample and each change of an input, and the hold that it implies.

    No output is interpolated: it is missing in the rows that only an input has.
    """
    all_stamps = [series.stamps for series in all_series if series.stamps is not None]
    _check_comparable(all_stamps)
    times = _shift_to_common_origin(all_stamps)
    if all(np.array_equal(times[0], other) for other in times[1:]):
        values = {role: signal for series in all_series for role, signal in series.values.items()}
        masks = [series.is_selected for series in all_series if series.is_selected is not None]
        return Series(all_stamps[0], values, np.logical_and.reduce(masks) if masks else None), hold
    pairs = list(zip(all_series, times, strict=True))
    inputs = [(signal, t) for series, t in pairs for role, signal in series.values.items() if role.startswith("input")]
    output_times = [t for series, t in pairs if any(role.startswith("output") for role in series.values)]
    sample_times = _merge_times(output_times or times)
    start = max((t[0] for _, t in inputs), default=sample_times[0])
    end = min([sample_times[-1], *(_find_last_known_time(signal, t) for signal, t in inputs)])
    if start > sample_times[-1] or end < sample_times[0]:
        raise InputError(
            f"The input and the output do not overlap in time: the output runs from {sample_times[0]:.9g} to "
            f"{sample_times[-1]:.9g}, and on that clock the input from {start:.9g} to "
            f"{max(t[-1] for _, t in inputs):.9g}. Check the time columns, their units (--unit) and zone (--timezone)."
        )
    is_known = (sample_times >= start) & (sample_times <= end)
    if not is_known.all():
        notes.append(f"{format_count(int((~is_known).sum()), 'output sample')} outside the span of the input skipped")
    if late_count := sum(int((t > sample_times[-1]).sum()) for _, t in inputs):
        notes.append(f"{format_count(late_count, 'input sample')} after the last output skipped")
    change_times = [t if hold not in (None, "zoh") else t[_find_changes(signal)] for signal, t in inputs]
    grid = _merge_times([sample_times, *change_times])
    grid = grid[(grid >= start) & (grid <= end)]
    if any(len(_merge_times([grid, t])) > len(t) for _, t in inputs):  # some rows have no input sample of their own
        hold = hold or "zoh"
    notes.append("inputs and outputs aligned by time")
    values, masks = {}, []
    for series, t in pairs:
        latest = np.maximum(np.searchsorted(t, grid, side="right") - 1, 0)
        for role, signal in series.values.items():
            if role.startswith("input"):
                values[role] = _resample_input(signal, t, grid, latest, hold)
            else:
                values[role] = np.where(t[latest] == grid, signal[latest], np.nan)
                if repeat_count := int((t[1:] == t[:-1]).sum()):
                    notes.append(
                        f"{format_count(repeat_count, 'output sample')} replaced by a later one at the same time"
                    )
        if series.is_selected is not None:
            masks.append(series.is_selected[latest])
    return Series(replace(all_stamps[0], seconds=grid), values, np.logical_and.reduce(masks) if masks else None), hold


def _check_comparable(all_stamps: Sequence[Timestamps]) -> None:
    if len({stamps.kind == "date" for stamps in all_stamps}) > 1:
        raise InputError(
            "One signal is logged by date and another by elapsed time, so they cannot be aligned. Choose time columns "
            "of one kind, with time= (--time) and input_time= (--input-time)."
        )
    if len({stamps.is_local for stamps in all_stamps}) > 1 or any(
        stamps.has_inferred_clock_change for stamps in all_stamps
    ):
        raise InputError(
            "The signals can be aligned only if the zone of their local times is known. Name it with timezone= "
            "(--timezone Europe/Berlin, for example)."
        )
    if len(ambiguous_dates := {stamps.ambiguous_date for stamps in all_stamps}) > 1:
        raise InputError(describe_ambiguous_date("time", max(ambiguous_dates)))


def _shift_to_common_origin(all_stamps: Sequence[Timestamps]) -> list[Floats]:
    """Round away the differences that unit conversion leaves between stamps of one instant."""
    if len({stamps.offset for stamps in all_stamps}) == 1 and all_stamps[0].kind == "date":
        return [stamps.seconds for stamps in all_stamps]
    times = [stamps.seconds + (stamps.offset - all_stamps[0].offset) for stamps in all_stamps]
    largest = max(np.abs(t[[0, -1]]).max() for t in times) or 1.0
    decimals = _DATE_DECIMALS if all_stamps[0].kind == "date" else _ELAPSED_DIGITS - int(np.ceil(np.log10(largest)))
    return [np.round(t, decimals, out=t) for t in times]


def _merge_times(times: Sequence[Floats]) -> Floats:
    merged = np.sort(np.concatenate(times), kind="stable")  # linear for sorted runs
    return np.asarray(merged[np.append(True, merged[1:] > merged[:-1])])


def _find_changes(signal: Floats) -> Indices:
    return np.flatnonzero(np.append(True, signal[1:] != signal[:-1]))


def _find_last_known_time(signal: Floats, t: Floats) -> float:
    """An input that is logged on change keeps its last value. One that is logged periodically ends with its log."""
    if len(t) < _MIN_PERIODIC_ROWS:
        return np.inf
    steps = np.diff(t[-100 * _MIN_PERIODIC_ROWS :])
    step, recent = np.median(steps), signal[-len(steps) :]
    is_regular = np.mean(np.abs(steps - step) <= _STEP_TOLERANCE * step) > 0.8
    is_on_change = len(_find_changes(recent)) == len(recent) and len(np.unique(recent)) < _MIN_PERIODIC_ROWS
    return float(t[-1] + _MAX_HELD_STEPS * step) if is_regular and not is_on_change else np.inf


def _resample_input(signal: Floats, t: Floats, grid: Floats, latest: Indices, hold: Hold | None) -> Floats:
    if hold == "linear":
        return np.interp(grid, t, signal)
    if hold == "backward":
        return signal[np.minimum(np.searchsorted(t, grid), len(t) - 1)]
    return signal[latest]
