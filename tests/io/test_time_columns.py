"""Time columns of every kind, in seconds."""

import numpy as np
import pandas as pd
import pytest

import robustid as rid
from tests.support.tables import T, U, Y, assert_equals_frame, join_lines, join_notes, read_content

EPOCH = 1_741_910_400


def write_times(times, label="Time", **other_columns):
    count = len(times)
    return pd.DataFrame(
        {**other_columns, label: times, "u": np.resize(U, count), "y": np.arange(count) if count != 40 else Y}
    ).to_csv(index=False)


def format_dates(start, pattern, seconds=T):
    return (pd.Timestamp(start) + pd.to_timedelta(seconds, "s")).strftime(pattern)


@pytest.mark.parametrize(
    ("times", "label"),
    [
        (1000 * T, "Time (ms)"),
        (1000 * T, "Time(mSec)"),
        (1000 * T, "TimeMs"),
        (1000 * T, "millis"),
        (1e6 * T, "time [µs since start]"),
        (T / 60, "time/min"),
        (T / 60, "time (min.)"),
        (T / 3600, "time_h"),
        (T / 604800, "Time (week)"),
        ((1000 * (EPOCH + T)).astype(int), "time"),
        (10**6 * EPOCH + (1e6 * T).astype(int), "timestamp"),
        (10**9 * EPOCH + 1 + (1e9 * T).astype(int), "Time (UTC)"),
        (10**9 * EPOCH + 1 + (1e9 * T).astype(int), "time_ns"),
        (638775072 * 10**9 + (1e7 * T).astype(int), "time"),
        (739690.5 + T / 86400, "time"),
        (2460748.5 + T / 86400, "time"),
        (format_dates("2026-01-01 23:59:50", "%H:%M:%S.%f"), "Time"),
        (format_dates("2026-01-01 11:59:50", "%I:%M:%S.%f %p"), "Time"),
        (format_dates("2026-01-01 00:09:50", "%M:%S.%f"), "Time"),
        (format_dates("2026-01-01 10:00:00", "%H:%M:%S:%f").str[:-3], "Time"),
        (pd.to_timedelta(T + 86390, "s").astype(str), "Elapsed"),
        ([f"PT{t}S" for t in T], "Time"),
        ([f"{t} s" for t in T], "Time"),
        (format_dates("2026-01-31 23:59:50+02:00", "%Y-%m-%dT%H:%M:%S.%f%z"), "Timestamp"),
        (format_dates("2026-01-31 23:59:50", "%d/%m/%Y %H:%M:%S.%f"), "Date"),
        (format_dates("2026-01-31 23:59:50", "%m/%d/%Y %H:%M:%S.%f"), "Date"),
        (format_dates("2026-01-02 10:00:00", "%d.%m.%Y %H:%M:%S.%f"), "Date"),  # one day, so the order cannot matter
        (format_dates("2026-01-02 23:59:50", "%d-%b-%Y %H:%M:%S.%f"), "Date"),
        (format_dates("2026-01-02 23:59:50", "%b %d, %Y %I:%M:%S.%f %p"), "Date"),
        (format_dates("2026-01-02 23:59:50", "%a %b %d %H:%M:%S.%f %Y"), "Date"),
        (format_dates("2026-03-12 23:59:50", "%y-%m-%d %H:%M:%S.%f"), "Date"),
        (format_dates("2025-03-15 23:59:50", "%d.%m.%y %H:%M:%S.%f"), "Date"),
        (format_dates("2026-01-25 23:59:50", "%Y-%m-%d %I:%M:%S.%f %p"), "Date"),
        (format_dates("2026-01-25 23:59:50", "%Y-%m-%d %H:%M:%S.%f UTC"), "Date"),
        (format_dates("2026-01-25 23:59:50", "%Y-%m-%d %H:%M:%S,%f"), "Date"),
        (format_dates("2026-01-25 23:59:50", "%Y%m%d%H%M%S.%f"), "Date"),
        (format_dates("2026-01-25 23:59:50", "%Y%m%d_%H%M%S.%f"), "logged"),
    ],
)
def test_time_becomes_seconds(times, label):
    record = read_content(write_times(times, label))
    assert_equals_frame(record)
    assert record.origin.units["time"] == "s"


def test_epoch_seconds_stay_as_the_file_has_them():
    record = read_content(write_times(EPOCH + T))
    assert (record.t[0], record.dt, record.origin.time_kind, record.origin.time_offset) == (EPOCH, 0.5, "date", 0)


def test_epoch_nanoseconds_are_subtracted_as_integers():
    record = read_content(write_times(10**9 * EPOCH + 123 + 50 * np.arange(40)))
    assert record.dt == pytest.approx(50e-9, rel=1e-9)
    assert record.origin.time_offset == pytest.approx(EPOCH, abs=1e-6)


@pytest.mark.parametrize(
    ("name", "start", "step", "expected"),
    [
        ("time", 46083.99, 5 / 86400, 5),
        ("Date", 46083.99, 7 / 86400, 7),
        ("time", 46083.99, 0.001, 0.001),
        ("time", 46083.99, 0.1003, 0.1003),
        ("time (s)", 46083.99, 1 / 96, 1 / 96),
        ("t", 739690.5, 7 / 86400, 7),
        ("t", 739690.5, 0.001, 0.001),
    ],
)
def test_serial_dates_are_distinguished_from_seconds(name, start, step, expected):
    rows = np.arange(20.0)
    record = rid.read(pd.DataFrame({name: start + step * rows, "u": rows, "y": rows}))
    assert np.diff(record.t) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("text", "message", "remedy"),
    [
        (write_times(format_dates("2026-01-02 23:59:50", "%d/%m/%Y %H:%M:%S.%f")), "--day-first", {"day_first": True}),
        (
            write_times(T * 10, "Time (ticks)"),
            "not a known unit of time",
            {"units": {"Time": "s"}, "scale": {"time": 0.1}},
        ),
        (write_times(T, "Time (V)"), "not a known unit of time", {"units": {1: "s"}}),
        (
            write_times(T * 1000, "Time (s)", Date=format_dates("2026-01-25", "%F %T.%f")),
            "--unit 'Time=ms'",
            {"units": {"Time": "ms"}},
        ),
        (write_times(np.arange(40), Date=format_dates("2026-01-25", "%F %T.%f")), "--time 'Date'", {"time": "Date"}),
        (
            write_times(10**6 * EPOCH + (1e6 * T).astype(int), "Time (s)"),
            "epoch microseconds",
            {"units": {"Time": "us"}},
        ),
    ],
    ids=range(6),
)
def test_ambiguous_time_is_rejected_with_an_option_that_resolves_it(text, message, remedy):
    with pytest.raises(rid.InputError, match=message):
        read_content(text)
    assert_equals_frame(read_content(text, **remedy))


@pytest.mark.parametrize(("unit", "step"), [("mm:ss", 1), ("hh:mm", 60)])
def test_two_part_clock_needs_its_unit(unit, step):
    text = write_times([f"10:{minute + 10}" for minute in range(40)])
    with pytest.raises(rid.InputError, match="minutes and seconds"):
        read_content(text)
    assert read_content(text, units={"Time": unit}).dt == step


@pytest.mark.parametrize("date_pattern", ["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%y", "%Y%m%d"])
@pytest.mark.parametrize("time_key", [None, "Date", "Time"])
def test_date_and_time_columns_are_combined(date_pattern, time_key):
    seconds = 10.0 * np.arange(40) + 87_000 * (np.arange(40) > 19)
    dates, times = (format_dates("2026-01-25 10:00", pattern, seconds) for pattern in (date_pattern, "%H:%M:%S"))
    assert read_content(write_times(times, Date=dates), time=time_key).t == pytest.approx(seconds)


def test_constant_date_and_elapsed_time_are_not_combined():
    dates = format_dates("2026-01-25 23:59:50", "%F")
    assert_equals_frame(read_content(write_times(format_dates("2026-01-25 23:59:50", "%T.%f"), Date=dates[0])))
    assert_equals_frame(read_content(write_times(format_dates("2026-01-25", "%T.%f"), "Test Time", Date=dates)))


def test_aligned_date_and_time_may_share_a_name():
    stamps = format_dates("2026-01-25 23:59:50", "%F %T.%f")
    assert_equals_frame(read_content(join_lines("time u y", *map("{} {} {}".format, stamps, U, Y, strict=True))))


def test_milliseconds_column_completes_the_timestamps():
    assert_equals_frame(read_content(write_times(format_dates("2026-01-25", "%F %T"), ms=(T % 1 * 1000).astype(int))))


@pytest.mark.parametrize(("seconds_per_unit", "pause"), [(1e-3, 0), (1, 0), (1, 90_000), (60, 5000), (3600, 0)])
def test_second_clock_gives_the_unit_despite_a_pause(seconds_per_unit, pause):
    seconds = 30.0 * np.arange(60)
    dates = format_dates("2026-01-25", "%m/%d/%Y %I:%M:%S %p", seconds + pause * (seconds > 900))
    record = read_content(write_times(seconds / seconds_per_unit, "TestTime", Wall=dates))
    assert record.t == pytest.approx(seconds)


@pytest.mark.parametrize("zone", ["Europe/Berlin", "Europe/London", "America/Chicago", "Australia/Sydney"])
@pytest.mark.parametrize("step", [600, 3600])
def test_clock_changes_leave_even_steps(zone, step):
    year = pd.date_range("2025-01-01", "2025-12-01", freq=f"{step}s", tz="UTC").tz_convert(zone)
    for change in np.flatnonzero(np.diff(year.tz_localize(None)) != np.diff(year.tz_convert(None))):
        dates = year[change - 20 : change + 20]
        text = write_times(dates.strftime("%Y-%m-%d %H:%M"))
        record = read_content(text, timezone=zone)
        assert (record.dt, record.origin.time_offset) == (step, dates[0].timestamp())
        for pattern in ("%d %b %Y %H:%M %z", "%Y-%m-%d %H:%M:%S %Z"):
            assert read_content(write_times(dates.strftime(pattern))).dt == step
        if dates[0].dst():
            assert read_content(text).dt == step
        else:
            with pytest.raises(rid.InputError, match="--timezone"):
                read_content(text)
            assert np.diff(read_content(text, timezone="UTC").t).max() == step + 3600


def test_gap_of_an_hour_on_an_ordinary_night_is_a_gap():
    seconds = 600.0 * np.arange(40) + 3600 * (np.arange(40) > 11)
    assert read_content(write_times(format_dates("2025-06-11", "%F %T", seconds))).t == pytest.approx(seconds)


def test_time_that_the_zone_skips_is_rejected():
    with pytest.raises(rid.InputError, match="does not exist in Europe/Berlin"):
        read_content(write_times(format_dates("2025-03-30", "%F %T", 1200 * T)), timezone="Europe/Berlin")


@pytest.mark.parametrize("row", [12, 25, 38])
@pytest.mark.parametrize("setback", [0.7, 1.25, 4])
def test_small_setback_is_removed_and_noted(row, setback):
    record = read_content(write_times(T - setback * (np.arange(40) >= row)))
    assert_equals_frame(record)
    assert f"set back by {setback} at row {row + 2}" in join_notes(record)


@pytest.mark.parametrize(
    "order",
    [[*range(9), 10, 9, *range(11, 40)], [*range(9), 12, 9, 10, 11, *range(13, 40)], [*range(30), *range(5, 40)]],
    ids=["swapped", "early", "overlapping exports"],
)
def test_misplaced_and_repeated_rows_are_put_in_order(order):
    assert_equals_frame(rid.read(pd.DataFrame({"t": T, "u": U, "y": Y}).iloc[order]))


def test_timestamp_that_rounding_moved_back_keeps_its_row():
    record = rid.read({"t": [0, 1, 2, 3, 2.999, 4, 5, 6], "u": [0] * 8, "y": range(8)})
    assert (record.t.tolist(), record.y.tolist()) == (pytest.approx([0, 1, 2, 3, 3, 4, 5, 6]), list(range(8)))


def test_dates_with_the_newest_first_are_reversed():
    assert_equals_frame(rid.read(pd.DataFrame({"t": format_dates("2026-01-25", "%F %T.%f"), "u": U, "y": Y})[::-1]))


def test_shuffled_rows_are_rejected():
    with pytest.raises(rid.InputError, match=r"runs backwards.*Sort the rows"):
        read_content(write_times(np.random.default_rng(0).permutation(T)))


@pytest.mark.parametrize(
    "setting",
    ["Sample Interval,0.5", "# dt = 500 ms", "Sampling rate (Hz),2", "Sample rate: 0.002 kS/s", "Delta_X,0.5,0.5"],
)
@pytest.mark.parametrize("has_index", [False, True])
def test_step_stated_in_the_header_is_used(setting, has_index):
    assert_equals_frame(
        read_content(setting + "\n" + pd.DataFrame({"u": U, "y": Y}).rename_axis("Index").to_csv(index=has_index))
    )


def test_stated_step_yields_to_a_time_column_and_to_dt():
    assert_equals_frame(read_content("dt,7\n" + write_times(T)))
    assert_equals_frame(read_content("dt,7\n" + write_times(T, "other"), dt=0.5))
    with pytest.raises(rid.InputError, match=r"different sampling steps.*--dt"):
        read_content("dt,7\nfs,2\n" + write_times(T, "other"))
