"""A column's cells: their stored values, their kinds and their numbers."""

import re
from collections.abc import Callable, Sequence
from enum import IntEnum
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from robustid.numerics.arrays import Flags, Floats, Indices

type ArrowArray = Any
type Kinds = NDArray[np.uint8]

_FEW_CELLS = 200  # up to this many, Python is faster than setting up an Arrow kernel
_MAX_CELL_LENGTH = 500


class Kind(IntEnum):
    BLANK = 0
    MISSING = 1
    """A marker such as NaN or n/a."""
    FAULT = 2
    """A word that a logger writes in place of a reading, such as Bad or #DIV/0!."""
    TEXT = 3
    NUMBER = 4
    TIME = 5


class Categories(NamedTuple):
    """A text column as its distinct values."""

    values: ArrowArray
    indices: Indices
    """Into `values`, for each cell."""


class Cells:
    """Each field is computed on first use, since a fit uses few of a log's columns and rarely needs their text."""

    def __init__(
        self,
        load_chunks: Callable[[], list[ArrowArray]],
        load_kinds: Callable[[], Kinds],
        load_numbers: Callable[[], Floats],
    ) -> None:
        self._load_chunks, self._load_kinds, self._load_numbers = load_chunks, load_kinds, load_numbers

    @classmethod
    def from_arrays(cls, values: ArrowArray, kinds: Kinds, numbers: Floats) -> Cells:
        return cls(lambda: [values], lambda: kinds, lambda: numbers)

    @cached_property
    def chunks(self) -> list[ArrowArray]:
        """The stored values. Their types can differ: a block with a word in it is text, and its neighbour numbers."""
        return self._load_chunks()

    @cached_property
    def kinds(self) -> Kinds:
        return self._load_kinds()

    @cached_property
    def numbers(self) -> Floats:
        """NaN where a cell is not a number, or has a decimal mark that does not match the file's."""
        return self._load_numbers()

    def take(self, indices: Indices | slice) -> Cells:
        if isinstance(indices, slice) and indices == slice(None):
            return self
        return Cells(
            lambda: _take_chunks(self.chunks, indices), lambda: self.kinds[indices], lambda: self.numbers[indices]
        )

    def get_text(self) -> ArrowArray:
        """Return the trimmed cells as one Arrow string array, with "" for a blank cell."""
        return trim_cells(pa.concat_arrays([chunk.cast(pa.string()) for chunk in self.chunks]))

    def find_categories(self) -> Categories:
        return categorize_text(*self.chunks)


def _take_chunks(chunks: list[ArrowArray], indices: Indices | slice) -> list[ArrowArray]:
    starts = np.cumsum([0, *map(len, chunks)])
    if isinstance(indices, slice):
        if len(chunks) == 1:
            return [chunks[0][indices]]
        indices = np.arange(starts[-1])[indices]
    if (indices[1:] < indices[:-1]).any():
        is_uniform = len({chunk.type for chunk in chunks}) == 1
        return list(
            pa.chunked_array([chunk if is_uniform else chunk.cast(pa.string()) for chunk in chunks])
            .take(indices)
            .chunks
        )
    parts = zip(chunks, starts, np.split(indices, np.searchsorted(indices, starts[1:-1])), strict=False)
    return [chunk.take(chunk_indices - start) for chunk, start, chunk_indices in parts if chunk_indices.size] or [
        chunks[0][:0]
    ]


def build_blank_cells(count: int, kind: Kind = Kind.BLANK) -> Cells:
    return Cells.from_arrays(pa.nulls(count, pa.string()), np.full(count, kind, np.uint8), np.full(count, np.nan))


def concatenate_cells(parts: Sequence[Cells]) -> Cells:
    def concatenate_numbers() -> Floats:
        # Arrow's pool reuses its pages, while each large NumPy array is mapped afresh.
        numbers = np.frombuffer(pa.allocate_buffer(8 * sum(len(part.kinds) for part in parts)))
        return np.concatenate([part.numbers for part in parts], out=numbers)

    return Cells(
        lambda: [chunk for part in parts for chunk in part.chunks],
        lambda: np.concatenate([part.kinds for part in parts]),
        concatenate_numbers,
    )


def trim_cells(text: ArrowArray) -> ArrowArray:
    return pc.utf8_trim(text.fill_null(""), ' \t\r\n\xa0"')


def categorize_text(*chunks: ArrowArray) -> Categories:
    """Return the distinct trimmed cells of Arrow arrays of any type."""
    encoded = [
        chunk
        if pa.types.is_dictionary(chunk.type) and not chunk.null_count
        else pc.dictionary_encode(chunk.cast(pa.string()), null_encoding="encode")
        for chunk in chunks
    ]
    merged = pc.dictionary_encode(trim_cells(pa.concat_arrays([chunk.dictionary for chunk in encoded])))
    merged_indices = merged.indices.to_numpy().astype(np.min_scalar_type(len(merged.dictionary)))
    index_maps = np.split(merged_indices, np.cumsum([len(chunk.dictionary) for chunk in encoded[:-1]], dtype=int))
    indices = [index_map.take(chunk.indices.to_numpy()) for index_map, chunk in zip(index_maps, encoded, strict=True)]
    return Categories(merged.dictionary, np.concatenate(indices))


def match_cells(text: ArrowArray, pattern: str) -> Flags:
    """Return which cells match `pattern` in full, ignoring case. It must suit both `re` and RE2."""
    if len(text) <= _FEW_CELLS:
        compiled = re.compile(pattern, re.IGNORECASE | re.ASCII)
        return np.array([compiled.fullmatch(cell[:_MAX_CELL_LENGTH]) is not None for cell in text.to_pylist()], bool)
    return np.asarray(pc.match_substring_regex(text, f"(?i)^(?:{pattern})$").to_numpy(zero_copy_only=False), dtype=bool)
