"""From a path, a stream or a frame to its tables, whatever the format."""

import mmap
import os
import re
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any, BinaryIO

from robustid.errors import InputError
from robustid.io.formats import binary
from robustid.io.formats.arrays import build_frame_table, build_nested_table
from robustid.io.formats.compression import ZIP_SIGNATURE, decompress_content, is_npz, list_zip_members
from robustid.io.formats.text import Content, split_text
from robustid.io.limits import MAX_BYTES, check_size
from robustid.io.options import ReadOptions
from robustid.io.tables.segmentation import MIN_TABLE_ROWS, find_tables
from robustid.io.tables.table import Table

_MIN_MAPPED_BYTES = 1 << 23
_OLE_SIGNATURE = b"\xd0\xcf\x11\xe0"
_BINARY_LOADERS: dict[bytes, Callable[[bytes, str, str | None], Table]] = {
    rb"MATLAB \d\.\d MAT-file|.{124}(?:\0[\1\2]IM|[\1\2]\0MI)": binary.load_mat,
    rb"PAR1[\0\x15]": binary.load_parquet,
    rb"TDSm.\0": binary.load_tdms,
    rb"\x93NUMPY": binary.load_npz,
    re.escape(binary.HDF5_SIGNATURE): binary.load_hdf5,
}


class Document:
    """The tables of one source. A workbook's sheets are parsed only when they are reached."""

    def __init__(self, name: str, sheets: Iterator[list[Table]], path: Path | None = None) -> None:
        self.name, self.path = name, path
        self._pending_sheets, self._loaded_sheets = sheets, list[list[Table]]()

    def __iter__(self) -> Iterator[list[Table]]:
        """Yield the tables of each sheet that has any, the main one first. Other formats have one sheet."""
        for index in count():
            if index == len(self._loaded_sheets):
                with _wrap_library_errors(self.name):
                    tables = next(filter(None, self._pending_sheets), None)
                if tables is None:
                    break
                self._loaded_sheets.append(tables)
            yield self._loaded_sheets[index]
        if not self._loaded_sheets:
            raise InputError(
                f"No table of numbers was found in {self.name}. Check that it is the right file, and if need be state "
                "its delimiter= (--delimiter) or encoding= (--encoding)."
            )

    @property
    def main_table(self) -> Table:
        return next(iter(self))[0]


def load_document(source: Any, options: ReadOptions | None = None) -> Document:
    """Open anything that `read` takes. The format is detected from the content, not the file name."""
    if isinstance(source, Document):
        return source
    options = options or ReadOptions()
    if (table := _build_memory_table(source, options.decimal)) is not None:
        return Document(table.source_name, iter([[table]]))
    name, content, path = _read_bytes(source)
    return Document(name, _generate_sheets(content, name, options), path)


def _build_memory_table(source: Any, decimal: str | None) -> Table | None:
    if isinstance(source, Table):
        return source
    if hasattr(source, "reset_index") and hasattr(source, "columns"):
        return binary.build_pandas_table("the frame", source, decimal)
    if hasattr(source, "get_columns"):  # Polars
        return build_frame_table("the frame", ((item.name, item.to_arrow()) for item in source.get_columns()), decimal)
    return build_nested_table("the mapping", source, decimal) if isinstance(source, Mapping) else None


def _read_bytes(source: Any) -> tuple[str, Content, Path | None]:
    """Return the source's name for messages, its content, and its path."""
    if hasattr(source, "read") or (isinstance(source, str | Path) and str(source) == "-"):
        content = _read_stream(source if hasattr(source, "read") else sys.stdin.buffer, "The stream")
        return "the stream", content, None
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"read takes a path, '-', an open file or a DataFrame, not {type(source).__name__}.")
    try:
        with (path := Path(source).expanduser().absolute()).open("rb") as file:
            check_size(path.stat().st_size, name := repr(path.name))
            return name, _read_regular_file(file) if path.is_file() else _read_stream(file, name), path
    except InputError:
        raise
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot open {str(source)!r}: {getattr(error, 'strerror', error)}.") from None


def _read_regular_file(file: BinaryIO) -> Content:
    """Copying a large file into memory takes a fifth as long as parsing it."""
    if os.fstat(file.fileno()).st_size > _MIN_MAPPED_BYTES:
        with suppress(OSError):  # some file systems cannot map
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    return file.read()


def _read_stream(stream: Any, name: str) -> bytes:
    content = bytearray()
    while chunk := stream.read(MAX_BYTES >> 8):
        content += chunk.encode() if isinstance(chunk, str) else chunk
        check_size(len(content), name)
    return bytes(content)


def _generate_sheets(content: Content, name: str, options: ReadOptions) -> Iterator[list[Table]]:
    content = decompress_content(content, name)
    if not re.search(rb"\S", content):
        raise InputError(f"{name} is empty.")
    loaders = (loader for pattern, loader in _BINARY_LOADERS.items() if re.match(pattern, content, re.DOTALL))
    if loader := next(loaders, None):
        yield [loader(content[:], name, options.decimal)]
    elif content[:4] == ZIP_SIGNATURE and is_npz(list_zip_members(content[:], name)):
        yield [binary.load_npz(content[:], name, options.decimal)]
    elif content[:4] in (ZIP_SIGNATURE, _OLE_SIGNATURE):
        yield from _generate_workbook_sheets(content[:], name, options)
    else:
        yield find_tables(split_text(content, name, options), name)


def _generate_workbook_sheets(content: bytes, name: str, options: ReadOptions) -> Iterator[list[Table]]:
    """A cover sheet, with too few rows for a table, comes last."""
    from robustid.io.formats.workbook import split_sheets

    cover_sheets = []
    for note, grid in split_sheets(content, name, options):
        sheet_notes = (note,) if note else ()
        tables = [replace(table, notes=sheet_notes + table.notes) for table in find_tables(grid, name)]
        if tables and tables[0].row_count >= MIN_TABLE_ROWS:
            yield tables
        else:
            cover_sheets.append(tables)
    yield from cover_sheets


@contextmanager
def _wrap_library_errors(name: str) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except InputError:
        raise
    except Exception as error:  # each library has its own exceptions for a damaged file
        raise InputError(
            f"{name} is damaged or cannot be read ({error}). Save it again, or export it as CSV."
        ) from error
