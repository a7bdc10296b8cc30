"""The rows of a text file or a sheet, split into classified cells."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from robustid.io.tables.cells import (
    ArrowArray,
    Cells,
    Kind,
    build_blank_cells,
    concatenate_cells,
)
from robustid.io.tables.classification import DecimalMark, classify_array, classify_text
from robustid.numerics.arrays import Indices, Numbers

type Signature = bytes
"""The `Kind` of each cell of a row. Rows with one signature are alike."""

_MAX_JOINTLY_CLASSIFIED_ROWS = 400  # below this, the cost per call exceeds the cost per cell


class RowGroup(NamedTuple):
    """Rows with the same number of cells, which need not be adjacent."""

    row_indices: Indices
    columns: Sequence[Cells]


def build_row_group(row_indices: Indices, columns: Sequence[ArrowArray], decimal: DecimalMark) -> RowGroup:
    """Classify `columns`, which are Arrow arrays with one cell for each of `row_indices`."""
    length = len(row_indices)
    if length > _MAX_JOINTLY_CLASSIFIED_ROWS or any(column.type != pa.string() for column in columns):
        return RowGroup(row_indices, [classify_array(column, decimal) for column in columns])
    joint = classify_text(pa.concat_arrays(columns), decimal)
    spans = [slice(index * length, (index + 1) * length) for index in range(len(columns))]
    return RowGroup(row_indices, [joint.take(span) for span in spans])


class Grid:
    """Every row belongs to one of `groups`. `get_line` is given for text that is aligned with spaces."""

    def __init__(
        self, groups: Sequence[RowGroup], decimal: DecimalMark, get_line: Callable[[int], str] | None = None
    ) -> None:
        self.groups, self.decimal, self.get_line = groups, decimal, get_line
        self.row_count = sum(len(group.row_indices) for group in groups)
        self.group_indices = np.empty(self.row_count, np.min_scalar_type(len(groups)))
        index_by_signature: dict[Signature, int] = {}
        run_starts, run_signatures = [], []
        for group_index, group in enumerate(groups):
            rows = compact_indices(group.row_indices)
            self.group_indices[rows] = group_index
            kinds = np.array([column.kinds for column in group.columns])
            is_change = (kinds[:, 1:] != kinds[:, :-1]).any(axis=0)
            if not isinstance(rows, slice):
                is_change |= np.diff(group.row_indices) > 1
            positions = np.append(0, np.flatnonzero(is_change) + 1)
            signatures = np.ascontiguousarray(kinds[:, positions].T).view(f"V{len(kinds)}").ravel().tolist()
            run_signatures += [
                index_by_signature.setdefault(signature, len(index_by_signature)) for signature in signatures
            ]
            run_starts.append(group.row_indices[positions])
        self.signatures = list(index_by_signature)
        order = np.argsort(all_starts := np.concatenate(run_starts, dtype=np.intp))
        self._run_starts, self._run_signatures = all_starts[order], np.array(run_signatures)[order]
        self._run_lengths = np.diff(self._run_starts, append=self.row_count)
        signature_range = np.arange(len(self.signatures), dtype=np.min_scalar_type(len(self.signatures)))
        self.signature_indices = self.spread_over_rows(signature_range)
        """For each row, an index into `signatures`."""
        self.signature_counts = np.bincount(self._run_signatures, self._run_lengths).astype(np.intp)

    def spread_over_rows(self, by_signature: Numbers) -> Numbers:
        """Return for each row the entry of its signature."""
        return np.repeat(by_signature[self._run_signatures], self._run_lengths)

    def count_by_signature(self, rows: Indices) -> Indices:
        """Return how many of `rows`, which increase, have each signature."""
        counts = np.diff(np.searchsorted(rows, self._run_starts.astype(rows.dtype)), append=len(rows))
        return np.bincount(self._run_signatures, counts, len(self.signatures)).astype(np.intp)

    def get_signature(self, row_index: int) -> Signature:
        return self.signatures[int(self.signature_indices[row_index])]

    def get_raw_cell(self, row_index: int, column_index: int) -> str:
        group = self.groups[self.group_indices[row_index]]
        value = group.columns[column_index].chunks[0][int(group.row_indices.searchsorted(row_index))].as_py()
        return "" if value is None else str(value)

    def get_row(self, row_index: int) -> list[str]:
        """Return the row's cells, with white space trimmed and collapsed."""
        width = len(self.get_signature(row_index))
        cells = (" ".join(self.get_raw_cell(row_index, index).split()) for index in range(width))
        return [cell[1:-1].strip() if len(cell) > 1 and cell[0] == cell[-1] == '"' else cell for cell in cells]


class RowSelection:
    """Some rows of a grid, in increasing order, from which columns are extracted."""

    def __init__(self, grid: Grid, row_indices: Indices) -> None:
        self._grid, self._row_indices = grid, row_indices

    @cached_property
    def _plan(self) -> tuple[list[tuple[RowGroup, int, Indices | slice]], Indices | None]:
        """Each group with the number and the positions of its selected rows, and the order that restores the file's."""
        rows = self._row_indices
        group_indices, order = self._grid.group_indices[compact_indices(rows)], None
        if (group_indices[1:] < group_indices[:-1]).any():
            by_group = np.argsort(group_indices, kind="stable")
            rows, group_indices, order = rows[by_group], group_indices[by_group], np.argsort(by_group, kind="stable")
        starts = np.flatnonzero(group_indices[1:] != group_indices[:-1]) + 1
        parts = []
        for group_index, group_rows in zip(group_indices[np.append(0, starts)], np.split(rows, starts), strict=True):
            group = self._grid.groups[group_index]
            is_whole = len(group_rows) == len(group.row_indices)
            positions = slice(None) if is_whole else compact_indices(np.searchsorted(group.row_indices, group_rows))
            parts.append((group, len(group_rows), positions))
        return parts, order

    def extract_column(self, column_index: int, min_width: int = 0) -> Cells:
        """Return a column's cells. Those of a row with fewer than `min_width` cells are missing values."""
        parts, order = self._plan
        pieces = []
        for group, count, positions in parts:
            if len(group.columns) < min_width:
                pieces.append(build_blank_cells(count, Kind.MISSING))
            elif len(group.columns) <= column_index:
                pieces.append(build_blank_cells(count))
            else:
                pieces.append(group.columns[column_index].take(positions))
        cells = concatenate_cells(pieces)
        return cells if order is None else cells.take(order)


def compact_indices(indices: Indices) -> Indices | slice:
    """Return a slice for consecutive increasing indices, since it is much faster to index with."""
    return slice(indices[0], indices[-1] + 1) if indices[-1] - indices[0] + 1 == len(indices) else indices
