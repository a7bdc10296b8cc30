"""The overwrite policy of every output file.

| The path holds | Result |
|---|---|
| A file that is being read | Refused, even with `force` |
| Nothing, an empty file, a pipe or a device | Written |
| A writable robustid output of the same kind | Replaced |
| Anything else | Replaced only with `force` |

Create the `OutputFile` before the work starts, so that a refusal is immediate, and write when it ends:

    output = OutputFile(path, output_kinds.SIMULATION, inputs=[saved_path, data_path], force=force)
    ...
    output.write(content)
"""

import errno
import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from robustid.errors import InputError
from robustid.outputs.atomic import is_stream, write_atomically
from robustid.outputs.output_kinds import OutputKind

type AnyPath = str | os.PathLike[str]

_STDIN_DESCRIPTOR = 0
NO_SPACE_ERRORS = {
    errno.ENOSPC: "Free disk space, or write to another disk.",
    errno.EDQUOT: "Free disk space, or write to another disk.",
    errno.EFBIG: "Raise the file-size limit (ulimit -f), or write to another disk.",
}
"""The remedy for each error number."""


class OutputFile:
    """A path that has been checked against the overwrite policy. Creating one changes nothing on disk.

    Args:
        path: The file to write. `~` is expanded, and missing directories are created on `write`.
        kind: The content to be written, from `output_kinds`.
        inputs: The files that the operation reads. None is ignored, and "-" is standard input.
        force: Whether to replace a file that is not a robustid output of this `kind`.

    Raises:
        InputError: If the policy refuses `path`, or `path` cannot be written.
    """

    def __init__(
        self, path: AnyPath, kind: OutputKind, *, inputs: Iterable[AnyPath | None] = (), force: bool = False
    ) -> None:
        self.path, self._kind, self._force = expand_user(path), kind, force
        self._inputs = [input_path for input_path in inputs if input_path is not None]
        with translate_write_errors(self.path):
            self._check_replaceable()
            if not is_stream(self.path):
                directory = next(parent for parent in self.path.resolve().parents if parent.exists())
                tempfile.TemporaryFile(dir=directory).close()

    def has_previous_result(self) -> bool:
        """Whether the path holds a robustid output of this kind."""
        return self._kind.matches_file(self.path)

    def write(self, content: bytes) -> None:
        """Write `content` atomically. The policy is checked again, because the file may have changed meanwhile.

        Raises:
            InputError: If the policy refuses the path or the write fails. The existing file is then unchanged.
        """
        with translate_write_errors(self.path):
            self._check_replaceable()
            write_atomically(self.path, content)

    def _check_replaceable(self) -> None:
        name = repr(str(self.path))
        try:
            status = self.path.stat()
        except FileNotFoundError:
            return
        if self.path.is_dir():
            raise InputError(f"{name} is a directory. Specify a file.")
        if is_stream(self.path):
            return
        if any(is_same_file(self.path, input_path) for input_path in self._inputs):
            raise InputError(f"{name} is one of the files being read, and would be overwritten. Choose another name.")
        if self._force:
            return
        remedy = "Choose another name, or replace it with --force (force=True in Python)."
        if (status.st_size or not self.path.is_file()) and not self.has_previous_result():
            raise InputError(
                f"{name} exists and is not {self._kind.description} written by robustid, so it is not overwritten. "
                + remedy
            )
        if not os.access(self.path, os.W_OK):
            raise InputError(f"{name} is read-only, so it is not overwritten. {remedy}")


def expand_user(path: AnyPath) -> Path:
    """Expand a leading ~. Unlike `Path.expanduser`, this does not raise on a name such as Excel's ~$book.xlsx."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def find_named_files(option: object) -> Iterator[Path]:
    """Yield the existing files that an option's value names, at any depth of lists and mappings."""
    if isinstance(option, Mapping | list | tuple):
        for value in option.values() if isinstance(option, Mapping) else option:
            yield from find_named_files(value)
    elif isinstance(option, str | os.PathLike) and (path := expand_user(option)).is_file():
        yield path


def is_same_file(path: Path, input_path: AnyPath) -> bool:
    """Whether both exist and are one file, through any link. The `input_path` "-" is standard input."""
    with suppress(OSError, ValueError):
        if os.fspath(input_path) == "-":
            return os.path.samestat(path.stat(), os.fstat(_STDIN_DESCRIPTOR))
        return path.samefile(expand_user(input_path))
    return False


def describe_write_error(target: str, error: OSError) -> str:
    """Return one line with the cause and the remedy of a failed write to `target`."""
    remedy = NO_SPACE_ERRORS.get(error.errno or 0, "Choose another location.")
    return f"Cannot write {target}: {error.strerror or error}. {remedy}"


@contextmanager
def translate_write_errors(path: Path) -> Iterator[None]:
    """Raise an `OSError` as an `InputError` that names `path`. A closed pipe remains a `BrokenPipeError`."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(describe_write_error(repr(str(path)), error)) from None
