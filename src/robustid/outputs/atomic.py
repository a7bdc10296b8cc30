"""Atomic file replacement. Results are written through `OutputFile`, which decides what may be replaced."""

import os
import shutil
from pathlib import Path


def is_stream(path: Path) -> bool:
    """Whether `path` is a pipe or a character device, which is written in place and never read or replaced."""
    return path.is_fifo() or path.is_char_device()


def write_atomically(path: Path, content: bytes) -> None:
    """Write `content` completely or leave the file unchanged, and keep symbolic links and permissions.

    Raises:
        OSError: If the write fails. No temporary file remains.
    """
    if is_stream(path):
        path.write_bytes(content)
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(f".robustid-{os.urandom(8).hex()}.part")
    try:
        with temporary_path.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())  # otherwise a power failure could leave an empty file after the rename
        if path.exists():
            shutil.copymode(path, temporary_path)
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)
