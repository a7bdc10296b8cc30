"""`Feed` passes each row to the tracker exactly once, for many sequences of sources."""

from contextlib import suppress

import numpy as np
import pytest

import robustid as rid
from robustid.data.origin import Origin
from robustid.online import feed as feed_module
from robustid.online.feed import Feed
from robustid.online.tracker import History

EPOCH = 1.8e9


@pytest.fixture(autouse=True, params=[64, 4096], ids=["long sources", "short sources"])
def max_tail_rows(request, monkeypatch):
    monkeypatch.setattr(feed_module, "MAX_TAIL_ROWS", request.param)


class RecordingTracker(rid.Tracker):
    """Records the outputs that it receives, and estimates nothing."""

    def __init__(self, time_kind):
        super().__init__("K/(1 + tau*s)", dt=1 if time_kind == "none" else None)
        self.time_kind, self.outputs = time_kind, []

    def run(self, u, y, t=None):
        self.stream.accept_times(t)
        self.stream.sample_count += len(y)
        self.outputs += y.tolist()
        history = History()
        history.stderr, history.prediction, history.outlier = {}, y, y
        return history

    def feed_rows(self, rows, *, name="log.csv", batch_size=None, seen_rows=None):
        """Return how many of `rows` (time, input, output) were used."""
        offset = rows[0, 0] if self.time_kind in ("date", "time_of_day") else 0.0
        origin = Origin()
        if self.time_kind != "none":
            origin = Origin(columns={"time": "time"}, time_kind=self.time_kind, time_offset=offset)

        def build_record(end):
            return rid.Record(t=rows[:end, 0] - offset, u=rows[:end, 1], y=rows[:end, 2], origin=origin)

        count, size = len(self.outputs), batch_size or len(rows)
        feed = Feed(self, build_record(size), "-" if batch_size else name, seen_rows, lambda note: None)
        for start in range(0, len(rows), size):
            list(feed.push_batch(build_record(start + size), start, is_last=not batch_size, ends_mid_line=False))
        list(feed.push_batch(None, 0, is_last=True, ends_mid_line=False))
        return len(self.outputs) - count


def make_rows(seed, row_count=400, start_time=0.0, idle_count=8):
    values = np.random.default_rng(seed).normal(size=(row_count, 2))
    values[:idle_count] = values[row_count - idle_count :] = 0
    return np.column_stack([start_time + np.arange(row_count), values])


@pytest.mark.slow
@pytest.mark.parametrize("time_kind", ["elapsed", "date", "time_of_day", "none"])
@pytest.mark.parametrize("batch_size", [None, 13])
def test_random_exports_of_one_log_use_each_row_once(time_kind, batch_size):
    """Each export repeats an earlier one, extends the last, overlaps it, or follows it."""
    for seed in range(8):
        generator, tracker = np.random.default_rng(seed), RecordingTracker(time_kind)
        rows = make_rows(seed, 1500, {"date": EPOCH, "time_of_day": 86000}.get(time_kind, 0))
        exports, start, end = [(0, 100)], 0, 100
        for _ in range(8):
            if generator.random() < 0.3:
                exports.append(exports[generator.integers(len(exports))])
                continue
            start = generator.choice([start, end, end - generator.integers(8, 60)])
            exports.append((start, end := end + generator.integers(20, 150)))
        for index, (first, last) in enumerate(exports):
            export = rows[first:last].copy()
            if time_kind == "time_of_day" and export[0, 0] >= 86400:
                export[:, 0] -= 86400
            tracker.feed_rows(export, name=f"{index}.csv", batch_size=batch_size)
        assert tracker.outputs == rows[:end, 2].tolist(), exports
        assert time_kind == "none" or tracker.stream.time == end - 1


@pytest.mark.parametrize("time_kind", ["elapsed", "time_of_day", "none"])
@pytest.mark.parametrize("batch_size", [None, 13])
@pytest.mark.parametrize("idle_count", [8, 100])
def test_logs_with_equal_idle_ends_are_all_used(time_kind, batch_size, idle_count):
    tracker = RecordingTracker(time_kind)
    logs = [make_rows(seed, row_count, 0, idle_count) for seed, row_count in enumerate([400, 400, 300, 500])]
    assert [tracker.feed_rows(log, batch_size=batch_size) for log in logs * 2] == [400, 400, 300, 500, 0, 0, 0, 0]


@pytest.mark.parametrize("time_kind", ["elapsed", "date", "time_of_day", "none"])
@pytest.mark.parametrize("batch_size", [None, 13])
@pytest.mark.parametrize("second_start", [200, 300])
def test_merged_log_repeats_no_row_of_its_parts(time_kind, batch_size, second_start):
    tracker, rows = RecordingTracker(time_kind), make_rows(0, 800, EPOCH if time_kind == "date" else 0)
    assert [tracker.feed_rows(part) for part in (rows[:300], rows[second_start:600])] == [300, 300]
    with suppress(rid.InputError):  # it ends among rows that a short tail cannot verify
        assert tracker.feed_rows(rows[:400], name="merged.csv", batch_size=batch_size) == 0
    assert tracker.feed_rows(rows, name="merged.csv", batch_size=batch_size) == 200
    assert tracker.outputs == rows[:, 2].tolist()


def test_older_log_that_has_grown_adds_only_its_new_rows():
    tracker, first = RecordingTracker("elapsed"), make_rows(0)
    assert [tracker.feed_rows(rows) for rows in (first[:300], make_rows(1), first, first)] == [300, 400, 100, 0]


def test_time_of_day_moves_to_next_day():
    tracker = RecordingTracker("time_of_day")
    for seed in (0, 1):
        tracker.feed_rows(make_rows(seed, start_time=8 * 3600))
    assert tracker.stream.time == 86400 + 399


def test_dated_rows_are_matched_by_date():
    tracker, rows = RecordingTracker("date"), make_rows(0, 1000, EPOCH)
    assert [tracker.feed_rows(part) for part in (rows[:400], rows[600:], rows[100:200])] == [400, 400, 0]
    with pytest.raises(rid.InputError, match="200 rows that the checkpoint has not read"):
        tracker.feed_rows(rows[400:600])
    with pytest.raises(rid.InputError, match=r"overlaps the checkpoint in time.*--seen-rows 0"):
        tracker.feed_rows(repeated_hour := make_rows(1, 400, EPOCH + 900))
    assert (tracker.feed_rows(repeated_hour, seen_rows=0), tracker.stream.time) == (400, 1399)
    assert (tracker.feed_rows(make_rows(2, 100, EPOCH + 1300)), tracker.stream.time) == (100, 1499)


def test_edited_log_is_not_used_twice():
    tracker, rows = RecordingTracker("elapsed"), make_rows(0, idle_count=0)
    tracker.feed_rows(rows[:300])
    rows[290 - 50, 2] += 1
    with pytest.raises(rid.InputError, match=r"edited copy.*--seen-rows 300"):
        tracker.feed_rows(rows)
    assert tracker.feed_rows(rows, seen_rows=300) == 100


def test_idle_logs_under_two_names_are_ambiguous():
    tracker, rows = RecordingTracker("elapsed"), make_rows(0, 100, idle_count=100)
    assert [tracker.feed_rows(rows, name="monday.csv") for _ in range(2)] == [100, 0]
    with pytest.raises(rid.InputError, match="same constant values as 'monday"):
        tracker.feed_rows(rows, name="tuesday.csv")
    assert tracker.feed_rows(rows, name="tuesday.csv", seen_rows=0) == 100
