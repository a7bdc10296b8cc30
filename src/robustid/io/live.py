"""Reading a log that is still being written: a pipe, or a file whose last line may be incomplete."""

import io
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from queue import Empty, Queue
from threading import Thread
from typing import NamedTuple

from robustid.data.record import Record
from robustid.errors import InputError

_OPENING_ROWS, _MAX_OPENING_LINES = 8, 500
_BLOCK_BYTES, _IDLE_SECONDS = 1 << 20, 0.2
_TERMINATORS = (b"\n", b"\r")

type Reader = Callable[[Path | io.BytesIO], Record]


class Batch(NamedTuple):
    record: Record | None = None
    """None if no row has arrived."""
    start: int = 0
    """The index in `record` of the first row that no earlier batch had."""
    is_last: bool = False
    ends_mid_line: bool = False
    """Whether the last row may come from a line that the writer has not finished."""


def read_growing_file(path: Path, read: Reader, notify: Callable[[str], None]) -> Batch:
    """Read all of `path`. An unterminated last line that cannot be read is skipped, with a call to `notify`."""
    state = _read_file_end(path)
    try:
        record = read(path)
    except InputError:
        if state is None or state[1].endswith(_TERMINATORS) or b"\0" in state[1]:
            raise
        with suppress(InputError, OSError):
            content = path.expanduser().read_bytes()
            record = read(io.BytesIO(content[: max(map(content.rfind, _TERMINATORS)) + 1]))
            notify("the last line has no terminator and cannot be read, so it is skipped")
            return Batch(record, is_last=True)
        raise
    ends_mid_line = state is not None and (not state[1].endswith(_TERMINATORS) or state != _read_file_end(path))
    return Batch(record, is_last=True, ends_mid_line=ends_mid_line)


def _read_file_end(path: Path) -> tuple[int, bytes] | None:
    """Return the size and the last bytes of a regular file."""
    with suppress(OSError, RuntimeError):
        if (path := path.expanduser()).is_file():
            with path.open("rb") as file:
                file.seek(max((size := path.stat().st_size) - 256, 0))
                return size, file.read(256)
    return None


def read_pipe(descriptor: int, read: Reader, notify: Callable[[str], None]) -> Iterator[Batch]:
    """Yield the rows of delimited text as they arrive, and an empty batch whenever the pipe is idle.

    New lines are appended to the pipe's opening lines and read as one file. A line that cannot be read is skipped,
    with a call to `notify`.
    """
    opening_lines: list[bytes] = []
    opening, error = None, InputError(f"The stream ended before {_OPENING_ROWS} rows had come.")

    def read_lines(lines: list[bytes], start: int) -> Iterator[Batch]:
        try:
            record = read(io.BytesIO(b"".join(opening_lines + lines)))
        except InputError as line_error:
            if len(lines) == 1:
                notify(f"skipped the line {lines[0].strip()[:60].decode(errors='replace')!r}: {line_error}")
                return
            yield from read_lines(lines[: len(lines) // 2], start)
            yield from read_lines(lines[len(lines) // 2 :], start)
        else:
            yield Batch(record, start, ends_mid_line=len(record) > start and not lines[-1].endswith(_TERMINATORS))

    for lines in _receive_lines(descriptor):
        while opening is None and lines and len(opening_lines) < _MAX_OPENING_LINES:
            opening_lines.append(lines.pop(0))
            if len(opening_lines) < _OPENING_ROWS:
                continue
            try:
                record = read(io.BytesIO(b"".join(opening_lines)))
            except InputError as opening_error:
                error = opening_error
                if sum(line.lstrip()[:1].isdigit() for line in opening_lines) > 4 * _OPENING_ROWS:  # not a preamble
                    raise
                continue
            if len(record) >= _OPENING_ROWS:
                opening = record
                yield Batch(opening, ends_mid_line=not opening_lines[-1].endswith(_TERMINATORS))
        if opening is None and len(opening_lines) >= _MAX_OPENING_LINES:
            raise error
        yield from read_lines(lines, len(opening)) if opening is not None and lines else ()
        yield Batch()
    if opening is None:
        raise error
    yield Batch(is_last=True)


def _receive_lines(descriptor: int) -> Iterator[list[bytes]]:
    """Yield the complete lines that have arrived, or none after `_IDLE_SECONDS`. The last may be unterminated."""
    blocks: Queue[bytes] = Queue(64)

    def receive_blocks() -> None:
        while block := os.read(descriptor, _BLOCK_BYTES):
            blocks.put(block)
        blocks.put(b"")

    Thread(target=receive_blocks, daemon=True).start()
    remainder = b""
    while True:
        try:
            received = [blocks.get(timeout=_IDLE_SECONDS), *(blocks.get() for _ in range(blocks.qsize()))]
        except Empty:
            yield []
            continue
        lines = b"".join([remainder, *received]).splitlines(keepends=True)
        remainder = lines.pop() if lines and not lines[-1].endswith(_TERMINATORS) else b""
        yield lines
        if not received[-1]:
            if remainder:
                yield [remainder]
            return
