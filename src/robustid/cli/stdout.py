"""Standard output that raises on the first failed write, even a partial one."""

import io
import sys
from collections.abc import Buffer

from robustid.errors import InputError
from robustid.outputs.output_file import describe_write_error


class ClosedPipeError(Exception):
    """The reader of standard output has exited, as `head` does."""


class _CheckedFile(io.FileIO):
    _has_failed = False

    def write(self, content: Buffer, /) -> int:
        if self._has_failed:  # discard the rest, or the flush at exit would report the failure again
            return memoryview(content).nbytes
        try:
            return super().write(content)
        except OSError as error:
            self._has_failed = True
            if isinstance(error, BrokenPipeError):
                raise ClosedPipeError from None
            raise InputError(describe_write_error("to standard output", error)) from None


def configure_stdout() -> None:
    """Make each printed line either reach standard output, or raise `InputError` or `ClosedPipeError`."""
    stream = sys.stdout
    if not isinstance(stream, io.TextIOWrapper):
        return
    if stream is sys.__stdout__ and not stream.isatty():
        # Buffered even under PYTHONUNBUFFERED, where Python ignores a partial write at a file-size limit.
        buffer = io.BufferedWriter(_CheckedFile(stream.fileno(), "w", closefd=False))
        sys.stdout = stream = io.TextIOWrapper(buffer, stream.encoding, line_buffering=True)
    # Column and parameter names may hold characters that the encoding lacks.
    stream.reconfigure(errors="backslashreplace")
