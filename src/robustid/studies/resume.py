"""The resume file of a batch: finished rows, stored as they arrive.

Each line is a JSON object that maps one task's key to its rows. While a batch runs, the file ends with the opening
brace of the next line. An orderly exit removes that brace, so an unterminated line means the process was killed.
"""

import json
import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from robustid.errors import InputError
from robustid.outputs import output_kinds
from robustid.outputs.output_file import AnyPath, OutputFile, translate_write_errors

type Rows = list[dict[str, Any]]


class ResumeFile:
    """A context manager that holds the file open and locked. With `path` None it stores nothing.

    Raises:
        InputError: If `path` may not be replaced, cannot be written, or is in use by another batch.
    """

    def __init__(self, path: Path | None, *, inputs: Iterable[AnyPath] = (), force: bool = False) -> None:
        self._output = None if path is None else OutputFile(path, output_kinds.RESUME_FILE, inputs=inputs, force=force)
        self.path = path
        self._complete_size = 0  # bytes in complete lines
        self.rows_by_key: dict[str, Rows] = {}
        """The rows of earlier runs."""
        self.was_killed = False
        """Whether the previous run ended without an orderly exit."""

    def __enter__(self) -> Self:
        if self._output is None:
            return self
        path = self._output.path
        with translate_write_errors(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            self._file = path.open("a+b", buffering=0)
            try:
                self._acquire_lock(path)
                if self._output.has_previous_result():
                    self._file.seek(0)
                    self._parse_lines(self._file.readall())
                if path.is_file():
                    self._file.truncate(self._complete_size)
            except BaseException:
                self._file.close()
                raise
        try:
            self._append_bytes(b"{")
        except InputError:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        if self._output is None:
            return
        with suppress(OSError), self._file:
            self._file.truncate(self._complete_size)
        if not self._complete_size and self._output.path.is_file():
            with suppress(OSError):
                self._output.path.unlink()

    def store_rows(self, key: str, rows: Rows) -> None:
        """Append `rows` and flush them to disk."""
        if self._output is not None:
            line = json.dumps({key: rows}).encode() + b"\n"
            self._append_bytes(line[1:] + b"{")  # this line's opening brace is already in the file
            self._complete_size += len(line)

    def delete_on_exit(self) -> None:
        """Discard the stored rows. `__exit__` deletes an empty file."""
        self._complete_size = 0

    def _acquire_lock(self, path: Path) -> None:
        if sys.platform == "win32":
            return
        import fcntl

        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(
                f"Another batch is writing {str(path)!r}. Wait until it ends, or choose another output file."
            ) from None
        except OSError:  # some network file systems have no locks
            return

    def _parse_lines(self, content: bytes) -> None:
        *lines, unterminated = content.split(b"\n")
        self._complete_size, self.was_killed = len(content) - len(unterminated), bool(unterminated)
        for line in lines:
            with suppress(ValueError, TypeError, AttributeError):  # the task of a corrupt line runs again
                for key, rows in json.loads(line).items():
                    if rows and all(isinstance(row, dict) for row in rows):
                        self.rows_by_key[key] = rows

    def _append_bytes(self, content: bytes) -> None:
        assert self._output is not None
        with translate_write_errors(self._output.path):
            while content:
                content = content[self._file.write(content) :]
            os.fsync(self._file.fileno())
