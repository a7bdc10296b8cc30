"""Finds the rows of a file or pipe that a checkpoint has not yet consumed.

The evidence is tried from strongest to weakest: digests of earlier sources, overlap with the tail, and time.
"""

import hashlib
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from robustid.data.origin import format_count
from robustid.errors import InputError
from robustid.numerics.arrays import Floats
from robustid.online.overlap import TimeComparison, find_alignments, get_overlap, is_distinctive
from robustid.online.position import PIPE_NAME, SourceSummary, StreamPosition, TimeKind, compute_digest

_LEGACY_PREFIX_ROWS = 8  # fixed by format version 1
_EDIT_CHECK_ROWS = 32  # few, so that an edit is unlikely to fall among them
_RESTART_STEPS = 2.0  # a restarted clock gives its first stamp within this many steps of zero, or of its last start
_TIME_TOLERANCE = 0.01  # steps: two exports of one log may round their stamps differently


@dataclass(eq=False)
class Source:
    """The rows of a file, or those that a pipe has delivered so far, with absolute times."""

    name: str
    time_kind: TimeKind
    time_offset: float
    step: float
    day_length: float
    rows: Floats
    is_complete: bool = False
    ends_mid_line: bool = False
    _digests: dict[int, str] = field(default_factory=dict)

    def get_digest(self, row_count: int) -> str:
        if row_count not in self._digests:
            self._digests[row_count] = compute_digest(self.rows[:row_count])
        return self._digests[row_count]

    @property
    def time_tolerance(self) -> float:
        return max(_TIME_TOLERANCE * self.step, 4 * float(np.spacing(abs(self.rows[0, 0]))))


class ResumePoint(NamedTuple):
    skip_count: int
    """How many leading rows of the source are not to be used."""
    continues_tail: bool = False
    """Whether the last of those is the last row that the tracker consumed."""
    time_shift: float | None = None
    """Added to the source's absolute times, it gives the tracker's. None puts the new rows one step after the last."""
    prefix: SourceSummary | None = None
    """An earlier source with which this one begins."""


class _NeedMoreRowsError(Exception):
    """A pipe has not yet delivered enough rows to determine the resume point."""


def find_resume_point(position: StreamPosition, source: Source, seen_rows: int | None = None) -> ResumePoint | None:
    """Return where the new rows of `source` begin, or None if more of an incomplete source is needed to tell.

    Args:
        position: What the tracker has consumed.
        source: The file or pipe.
        seen_rows: The user's count of its leading rows that are not new. It is ignored for a file that the checkpoint
            has already read under this name, so that an interrupted command can be repeated as it is.

    Raises:
        InputError: The evidence is ambiguous, or the new rows are older than those consumed.
    """
    try:
        if seen_rows is not None and not _was_read_before(position, source):
            return _apply_seen_rows(position, source, seen_rows)
        return _infer_resume_point(position, source) if position.sources else ResumePoint(0, False, -source.time_offset)
    except _NeedMoreRowsError:
        return None


def _require_rows(source: Source, row_count: int) -> None:
    if len(source.rows) < row_count and not source.is_complete:
        raise _NeedMoreRowsError


def _was_read_before(position: StreamPosition, source: Source) -> bool:
    same_name_summaries = (summary for summary in position.sources if summary.name == source.name != PIPE_NAME)
    return any(_begins_with(source, summary) for summary in same_name_summaries)


def _apply_seen_rows(position: StreamPosition, source: Source, seen_rows: int) -> ResumePoint:
    _require_rows(source, seen_rows)
    if seen_rows > len(source.rows):
        raise InputError(
            f"--seen-rows is {seen_rows:,}, but {_format_source_name(source)} has only {len(source.rows):,} rows."
        )
    if not position.sources:
        return ResumePoint(seen_rows, False, -source.time_offset)
    return ResumePoint(seen_rows, False, position.time_shift if _shares_clock(position, source) else None)


def _infer_resume_point(position: StreamPosition, source: Source) -> ResumePoint:
    latest = position.sources[-1]
    matches = [(summary, _begins_with(source, summary)) for summary in reversed(position.sources)]
    longer_sources = [summary for summary, is_match in matches if is_match is None]
    if longer_sources:
        _require_rows(source, len(source.rows) + 1)
    prefixes = (summary for summary, is_match in matches if is_match)
    prefix = max(prefixes, key=lambda summary: summary.row_count, default=None)
    skip_count = prefix.row_count if prefix else 0
    if prefix is not None:
        _require_rows(source, skip_count + (prefix is not latest))
        _check_prefix_is_unambiguous(source, prefix)
        if prefix is latest or len(source.rows) <= skip_count:
            return ResumePoint(skip_count, prefix is latest, None, prefix)
        if source.time_kind == "none":
            return _resume_untimed_extension(position, source, prefix)
    # If the logger's clock has not restarted since `prefix`, this source continues into the rows consumed after it.
    is_same_clock = prefix is not None and prefix.time_shift == position.time_shift
    may_be_restart = _may_be_restart(position, source) and not is_same_clock
    if (end := _find_tail_end(position, source, may_be_restart)) is not None:
        return ResumePoint(end, True)
    if source.time_kind != "date":
        # The digests cover only some row counts, but the tail has every row of a short latest source.
        for summary in longer_sources:
            if summary is not latest or summary.row_count > len(position.tail):
                cause = "begins like a longer source that the checkpoint has read, and may be an earlier copy of it"
                raise _build_ambiguity_error(source, cause, len(source.rows))
        _check_not_edited(position, source)
    return _locate_by_time(position, source, skip_count, is_same_clock)._replace(prefix=prefix)


def _resume_untimed_extension(position: StreamPosition, source: Source, prefix: SourceSummary) -> ResumePoint:
    """After `prefix`, `source` has either the rows that were consumed since, or rows that `prefix` has gained."""
    later_count = sum(summary.row_count for summary in position.sources[position.sources.index(prefix) + 1 :])
    is_verifiable = later_count <= len(position.tail)
    if not is_verifiable:
        _require_rows(source, prefix.row_count + later_count)
    if (end := _find_tail_end(position, replace(source, rows=source.rows[prefix.row_count :]), True)) is not None:
        return ResumePoint(prefix.row_count + end, True)
    if is_verifiable:
        return ResumePoint(prefix.row_count, prefix=prefix)
    cause = "extends an older source with rows that the checkpoint may have read from a later one"
    raise _build_ambiguity_error(source, cause, prefix.row_count)


def _begins_with(source: Source, summary: SourceSummary) -> bool | None:
    """Return whether `source` begins with the rows of `summary`, or None if it agrees so far but is shorter."""
    if summary.legacy is not None:
        return _begins_with_legacy_source(source, summary)
    if summary.time_kind != source.time_kind or abs(summary.start_time - source.rows[0, 0]) > source.time_tolerance:
        return False
    for row_count, digest in sorted(summary.digests.items()):
        if row_count > len(source.rows):
            return None
        if source.get_digest(row_count) != digest:
            return False
    return True


def _begins_with_legacy_source(source: Source, summary: SourceSummary) -> bool | None:
    assert summary.legacy is not None
    # Version 1 hashed the times too: dates counted from the first row, and numbers as the file had them.
    prefix = source.rows[:_LEGACY_PREFIX_ROWS]
    times = prefix[:, 0] - source.time_offset
    variants = (np.column_stack([t, prefix[:, 1:]]) for t in (prefix[:, 0], times, times.round(6)))
    if all(hashlib.sha256(rows.tobytes()).hexdigest()[:16] != summary.legacy.prefix_digest for rows in variants):
        return False
    if len(source.rows) < (end := summary.row_count - 1):
        return None
    expected = np.array(summary.legacy.last_outputs, dtype=float)
    actual = source.rows[end - expected.size : end, -1]
    return bool((np.isclose(actual, expected, rtol=1e-12, atol=0) | np.isnan(expected)).all())


def _check_prefix_is_unambiguous(source: Source, prefix: SourceSummary) -> None:
    """Two idle logs without dates have equal rows, so only the file's name can identify one."""
    rows = source.rows[: prefix.row_count]
    is_idle = np.array_equal(rows[:, 1:], np.broadcast_to(rows[0, 1:], rows[:, 1:].shape), equal_nan=True)
    if is_idle and source.time_kind != "date" and prefix.name not in ("", source.name):
        cause = f"begins with the same constant values as {prefix.name!r}, and may or may not be the same log"
        raise _build_ambiguity_error(source, cause, len(rows))


def _shares_clock(position: StreamPosition, source: Source) -> bool:
    return position.sources[-1].time_kind == source.time_kind != "none"


def _may_be_restart(position: StreamPosition, source: Source) -> bool:
    """Return whether a new log would have these times too."""
    if source.time_kind != "elapsed":
        return source.time_kind == "time_of_day"
    first_time, margin = source.rows[0, 0], _RESTART_STEPS * source.step
    return bool(first_time <= max(position.clock_start_time, 0.0) + margin)


def _get_time_comparison(position: StreamPosition, source: Source) -> TimeComparison | None:
    if not _shares_clock(position, source):
        return None
    return TimeComparison(source.time_tolerance, source.day_length if source.time_kind == "time_of_day" else np.inf)


def _find_tail_end(position: StreamPosition, source: Source, may_be_restart: bool) -> int | None:
    """Return the index in `source` just after the last consumed row, if they overlap. It may lie beyond its end."""
    tail, times = position.tail, _get_time_comparison(position, source)
    rows = source.rows[: len(source.rows) - source.ends_mid_line]
    needs_distinctive_rows = times is None or may_be_restart
    if not len(tail) or not len(rows) or (needs_distinctive_rows and not is_distinctive(tail)):
        return None
    reaches_tail_soon = not needs_distinctive_rows or tail[0, 0] <= position.clock_start_time
    is_before_tail = rows[-1, 0] < tail[0, 0] - source.time_tolerance
    if times and (times.period == np.inf or not may_be_restart) and reaches_tail_soon and is_before_tail:
        _require_rows(source, len(source.rows) + 1)
    offsets = find_alignments(rows, tail, times).tolist()
    if offsets:
        _require_rows(source, offsets[-1] + len(tail))
    ends: list[int] = []
    for offset in offsets:
        overlap = get_overlap(rows, tail, offset)[1]
        if is_distinctive(overlap) if needs_distinctive_rows else np.isfinite(overlap[:, 0]).any():
            ends.append(offset + len(tail))
        if len(ends) > 1 and ends[0] < len(rows) and times is None:
            raise _build_ambiguity_error(source, "overlaps the checkpoint's last rows in several ways", ends[-1])
    return max(ends, default=None)


def _check_not_edited(position: StreamPosition, source: Source) -> None:
    last_rows = position.tail[-_EDIT_CHECK_ROWS:]
    if is_distinctive(last_rows):
        for offset in find_alignments(source.rows, last_rows, _get_time_comparison(position, source)).tolist():
            if 0 < offset <= len(source.rows) - len(last_rows):
                cause = "contains the checkpoint's last rows, but differs in earlier ones, as an edited copy would"
                raise _build_ambiguity_error(source, cause, offset + len(last_rows))


def _locate_by_time(position: StreamPosition, source: Source, skip_count: int, is_same_clock: bool) -> ResumePoint:
    """Decide by their times on the rows from `skip_count` on, whose values do not match the tail."""
    if not _shares_clock(position, source):
        return ResumePoint(skip_count)
    times, last_time = source.rows[skip_count:, 0], position.sources[-1].end_time
    if source.time_kind == "time_of_day" and not is_same_clock:
        days = np.ceil((last_time - times[0] - source.time_tolerance) / source.day_length)
        return ResumePoint(skip_count, False, position.time_shift + float(days) * source.day_length)
    if not (old_count := int(np.count_nonzero(times < last_time - source.time_tolerance))):
        return ResumePoint(skip_count, False, position.time_shift)
    if source.time_kind == "elapsed" and not is_same_clock and (skip_count or _may_be_restart(position, source)):
        return ResumePoint(skip_count)
    old_times = times[:old_count]
    if source.time_kind == "date" and (unread_count := count_unread_rows(position, source, old_times)):
        raise InputError(
            f"{_format_source_name(source)} has {format_count(unread_count, 'row')} that the checkpoint has not read, "
            "dated before its last row. Start a new checkpoint with the files in time order. Or pass "
            f"--seen-rows {skip_count + old_count} to skip the older rows, or --seen-rows {skip_count} to append them."
        )
    if source.time_kind == "date" and len(position.tail) and old_times[-1] < position.tail[0, 0]:
        return ResumePoint(skip_count + old_count, False, position.time_shift)
    cause = "overlaps the checkpoint in time, but does not match its last rows"
    raise _build_ambiguity_error(source, cause, skip_count + int(np.count_nonzero(times <= last_time)))


def count_unread_rows(position: StreamPosition, source: Source, times: Floats) -> int:
    """Return how many of the sorted `times` lie outside every source that the checkpoint has read."""
    is_read = np.zeros(times.size, dtype=bool)
    for summary in position.sources:
        bounds = summary.start_time - source.time_tolerance, summary.end_time + source.time_tolerance
        is_read[slice(*np.searchsorted(times, bounds))] = True
    return int(np.count_nonzero(~is_read))


def _format_source_name(source: Source) -> str:
    return "Standard input" if source.name == PIPE_NAME else repr(source.name)


def _build_ambiguity_error(source: Source, cause: str, seen_rows: int) -> InputError:
    return InputError(
        f"{_format_source_name(source)} {cause}. If all its rows are new, pass --seen-rows 0. If the checkpoint "
        f"already has the first {seen_rows:,}, pass --seen-rows {seen_rows}."
    )
