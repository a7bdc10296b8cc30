"""Feeds a file or a pipe to a tracker, so that each row is used exactly once across runs."""

from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from robustid.data.origin import format_count
from robustid.data.record import Record
from robustid.errors import InputError
from robustid.io.units import compute_conversion
from robustid.numerics.arrays import Floats
from robustid.online.position import MAX_SOURCES, MAX_TAIL_ROWS, PIPE_NAME, PrefixHasher, SourceSummary, TimeKind
from robustid.online.resume import ResumePoint, Source, count_unread_rows, find_resume_point
from robustid.online.tracker import History, Tracker

_CHUNK_ROWS = 1 << 16
_DAY_SECONDS = 86400.0


class Update(NamedTuple):
    """Rows that the tracker has just consumed, with their own times."""

    rows: Floats
    history: History


def get_time_kind(record: Record) -> TimeKind:
    return record.origin.time_kind if "time" in record.origin.columns else "none"


def _extract_rows(record: Record) -> Floats:
    return np.column_stack([record.t, record.u, np.where(record.scored, record.y, np.nan)])


class Feed:
    """Gives `tracker` the new rows of one source, and keeps `tracker.position` current after every `Update`.

    Args:
        tracker: A new or a resumed tracker.
        first_record: The source's first rows, or all of them, in the tracker's units.
        name: The file's name, or `PIPE_NAME`.
        seen_rows: See `find_resume_point`.
        notify: Called with a note on any row that is not used, and on how the source is joined to the last.
    """

    def __init__(
        self, tracker: Tracker, first_record: Record, name: str, seen_rows: int | None, notify: Callable[[str], None]
    ) -> None:
        self._tracker, self._position, self._seen_rows, self._notify = tracker, tracker.position, seen_rows, notify
        time_unit = first_record.origin.units.get("time", "")
        time_kind = get_time_kind(first_record)
        day_length = _DAY_SECONDS * (compute_conversion("s", time_unit).scale if time_kind == "time_of_day" else 1.0)
        self._buffer = np.empty((0, len(first_record.input_names) + 2))
        self._source = Source(
            name, time_kind, first_record.origin.time_offset, first_record.time_grid.step, day_length, self._buffer
        )
        self._resume_point: ResumePoint | None = None
        self._received_count, self._hasher = 0, PrefixHasher()
        self._has_started = False
        self._superseded_row: Floats | None = None

    @property
    def buffered_count(self) -> int:
        """How many rows of a pipe are buffered, because they may yet prove to repeat consumed rows."""
        return len(self._buffer)

    def push_batch(self, record: Record | None, start: int, *, is_last: bool, ends_mid_line: bool) -> Iterator[Update]:
        """Consume the rows of `record` from index `start` on. The arguments are those of a `Batch`.

        Raises:
            InputError: It is ambiguous which rows are new, or their times do not suit the tracker.
        """
        rows = self._buffer[:0] if record is None else _extract_rows(record)[start:]
        if record is not None:
            rows[:, 0] += record.origin.time_offset - self._source.time_offset
        if self._source.time_kind == "none":
            rows[:, 0] = self._source.step * (self._received_count + np.arange(len(rows)))
        self._received_count += len(rows)
        if self._resume_point is None:
            if not len(rows) and not is_last:
                return
            ends_mid_line |= self._source.ends_mid_line
            rows = self._buffer_until_resumed(rows, is_last, ends_mid_line)
        complete_rows = rows[:-1] if ends_mid_line else rows
        for index in range(0, len(complete_rows), _CHUNK_ROWS):
            yield from self._consume_rows(complete_rows[index : index + _CHUNK_ROWS], is_provisional=False)
        if ends_mid_line and len(rows):
            yield from self._consume_rows(rows[-1:], is_provisional=True)

    def _make_times_absolute(self, rows: Floats) -> Floats:
        return np.column_stack([rows[:, 0] + self._source.time_offset, rows[:, 1:]])

    def _buffer_until_resumed(self, rows: Floats, is_last: bool, ends_mid_line: bool) -> Floats:
        """Buffer `rows`. Once the resume point is known, return the buffered rows that are new."""
        source, tracker, position = self._source, self._tracker, self._position
        self._buffer = rows = np.vstack([self._buffer, rows])
        source.rows, source.is_complete, source.ends_mid_line = self._make_times_absolute(rows), is_last, ends_mid_line
        if (point := find_resume_point(position, source, self._seen_rows)) is None:
            return rows[:0]
        skip_count = min(point.skip_count, len(rows))
        if point.continues_tail and 0 < point.skip_count <= len(rows) and tracker.provisional_row is not None:
            skip_count -= 1  # this source has that row again, perhaps completed
            self._superseded_row = np.array(tracker.provisional_row)
        self._resume_point, self._buffer = point._replace(skip_count=skip_count), rows[:0].copy()
        self._hasher.append_rows(rows[:skip_count])
        self._report_skipped_rows(min(point.skip_count, len(rows)))
        return rows[skip_count:]

    def _report_skipped_rows(self, skip_count: int) -> None:
        source, unread_count = self._source, 0
        if source.time_kind in ("elapsed", "date") and self._position.sources and not self._position.sources[-1].legacy:
            unread_count = count_unread_rows(self._position, source, source.rows[: max(skip_count - 1, 0), 0])
        if skip_count > unread_count:
            self._notify(f"{format_count(skip_count - unread_count, 'row')} skipped as already in the checkpoint")
        if unread_count:
            self._notify(f"{format_count(unread_count, 'row')} skipped as older than the checkpoint's last row")

    def _consume_rows(self, rows: Floats, *, is_provisional: bool) -> Iterator[Update]:
        tracker, source = self._tracker, self._source
        repeated_count = 0
        if not self._has_started:
            if is_provisional and not self._is_in_time_order(rows[0]):
                return
            superseded_row = self._superseded_row
            repeated_count = int(superseded_row is not None and np.array_equal(superseded_row[1:], rows[0, 1:], True))
            self._attach_source(float(rows[0, 0]) + source.time_offset)
        times = rows[:, 0] + (source.time_offset + self._position.time_shift)
        arguments = rows[:, 1:-1], rows[:, -1], None if source.time_kind == "none" else times
        if not is_provisional:
            history = tracker.run(*arguments)
        else:  # run a copy, so that the completed line can later replace this one
            try:
                history = deepcopy(tracker).run(*arguments)
            except InputError as error:
                self._notify(f"the last line has no terminator, and is skipped: {error}")
                self._advance_position(rows[:0], is_provisional=False)
                return
            tracker.provisional_row = [float(times[0]) if source.time_kind != "none" else np.nan, *rows[0, 1:].tolist()]
        self._advance_position(rows, is_provisional=is_provisional)
        if len(rows) > repeated_count:
            yield Update(rows[repeated_count:], history.slice_samples(slice(repeated_count, None)))

    def _is_in_time_order(self, row: Floats) -> bool:
        """Return False for a lone unterminated row whose time is truncated, which must not shift the clock."""
        rows, index = self._source.rows, self._hasher.row_count
        return not index or row[0] + self._source.time_offset >= rows[index - 1, 0]

    def _attach_source(self, first_time: float) -> None:
        """Join the source to the stream, given the absolute time of its first new row."""
        tracker, position, source, point = self._tracker, self._position, self._source, self._resume_point
        assert point is not None
        if self._superseded_row is not None:
            tracker.provisional_row, position.tail = None, position.tail[:-1]
        tracker.flush()
        time_shift = self._choose_time_shift(first_time, point)
        is_same_clock = bool(position.sources) and position.sources[-1].time_kind == source.time_kind
        if not is_same_clock or (source.time_kind != "none" and time_shift != position.time_shift):
            consumed_count = point.skip_count if point.continues_tail else 0
            position.tail = source.rows[:consumed_count][-MAX_TAIL_ROWS:]
            position.clock_start_time = float(source.rows[0, 0])
        position.time_shift = time_shift
        if point.prefix is not None and (point.prefix.legacy or point.prefix.name == source.name != PIPE_NAME):
            position.sources.remove(point.prefix)
        start_time = float(source.rows[0, 0])
        last_skipped_time = float(source.rows[max(point.skip_count - 1, 0), 0])
        summary = SourceSummary(
            source.name, source.time_kind, start_time, last_skipped_time, time_shift, point.skip_count, {}
        )
        position.sources = [*position.sources, summary][-MAX_SOURCES:]
        source.rows, self._has_started = source.rows[:0].copy(), True
        self._advance_position(source.rows, is_provisional=False)

    def _choose_time_shift(self, first_time: float, point: ResumePoint) -> float:
        """Return what to add to the source's absolute times, so that its new rows follow the tracker's last."""
        stream, source, time_shift = self._tracker.stream, self._source, point.time_shift
        if stream.time is None:
            return -source.time_offset
        if point.continues_tail:
            time_shift = self._position.time_shift
            if point.skip_count:
                implied_shift = stream.time - float(source.rows[point.skip_count - 1, 0])
                time_shift = time_shift if abs(implied_shift - time_shift) <= source.time_tolerance else implied_shift
        if time_shift is not None and stream.is_valid_next_time(first_time + time_shift):
            return time_shift
        self._notify("the new rows are assumed to begin one step after the checkpoint's last row")
        return stream.time + (stream.step or source.step) - first_time

    def _advance_position(self, rows: Floats, *, is_provisional: bool) -> None:
        position, rows = self._position, self._make_times_absolute(rows)
        summary = position.sources[-1]
        if is_provisional:  # any of its values may be truncated, and so may its time if the output is missing
            rows[0, 0 if np.isnan(rows[0, -1]) else 1 :] = np.nan
        else:
            self._hasher.append_rows(rows)
        end_time = float(rows[-1, 0]) if len(rows) and np.isfinite(rows[-1, 0]) else summary.end_time
        row_count, digests = summary.row_count + len(rows), self._hasher.get_digests()
        position.sources[-1] = replace(summary, end_time=end_time, row_count=row_count, digests=digests)
        position.tail = np.vstack([position.tail.reshape(-1, rows.shape[1]), rows])[-MAX_TAIL_ROWS:]
