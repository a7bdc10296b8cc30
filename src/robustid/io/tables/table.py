"""A table of measurements, and its columns by name or number."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from robustid.errors import build_name_error
from robustid.io.failures import Failure, MissingColumn, require_success
from robustid.io.options import ColumnKey
from robustid.io.tables.cells import Cells, Kind
from robustid.io.tables.labels import split_label
from robustid.numerics.arrays import Indices

_MAX_LISTED_COLUMNS = 80


@dataclass(frozen=True, eq=False)
class Column:
    """Cells are assembled on first use, so that the unused columns of a wide file cost little."""

    number: int
    label: str
    unit: str
    row_numbers: Indices
    """Of each cell in its file, from 1."""
    load_cells: Callable[[], Cells]
    scale: float | None = None
    """The factor that the user stated."""
    is_unit_stated: bool = False

    def __len__(self) -> int:
        return len(self.row_numbers)

    @cached_property
    def cells(self) -> Cells:
        return self.load_cells()

    @cached_property
    def kind(self) -> Kind:
        """The most frequent of NUMBER, TIME and TEXT, or BLANK if no cell is one of them."""
        if len(self) and (lowest := self.cells.kinds.min()) == self.cells.kinds.max() >= Kind.TEXT:
            return Kind(int(lowest))
        kinds = (Kind.NUMBER, Kind.TIME, Kind.TEXT)
        counts = [np.count_nonzero(self.cells.kinds == kind.value) for kind in kinds]
        return kinds[counts.index(max(counts))] if any(counts) else Kind.BLANK

    @property
    def name(self) -> str:
        """The label without its unit."""
        return split_label(self.label)[0]

    def describe_cell(self, index: int | np.intp) -> str:
        text = self.cells.take(np.array([index])).get_text()[0].as_py()
        return f"{text[:60]!r} in row {self.row_numbers[index]}"

    def select_rows(self, indices: Indices, row_numbers: Indices | None = None) -> Column:
        row_numbers = self.row_numbers[indices] if row_numbers is None else row_numbers
        return replace(self, row_numbers=row_numbers, load_cells=lambda: self.cells.take(indices))

    def replace_metadata(self, **changes: object) -> Column:
        """Return a column with other metadata that shares these cells."""
        return replace(self, load_cells=lambda: self.cells, **changes)  # type: ignore[arg-type]

    def rank_match(self, key: ColumnKey) -> int | None:
        """Return how closely `key` names this column, from 0 for its exact label to 3 for its number."""
        text = " ".join(str(key).split())
        if isinstance(key, str):
            short_names = (self.name, self.label.rpartition(".")[2], self.name.rpartition(".")[2])
            if text == self.label:
                return 0
            if text.casefold() == self.label.casefold():
                return 1
            if text and text.casefold() in map(str.casefold, short_names):
                return 2
        return 3 if text == str(self.number) else None


@dataclass(frozen=True, eq=False)
class Table:
    source_name: str
    """The file's quoted name, for messages."""
    columns: Sequence[Column]
    title: str = ""
    """Where it is in the file, such as "rows 5 to 50" or "data(2)"."""
    notes: tuple[str, ...] = ()
    list_settings: Callable[[], Sequence[str]] = tuple
    """Lines of metadata, each with tab-separated names and values."""
    has_header: bool = True
    subtables: Sequence[Table] = ()
    """The structs or groups of a binary file. `columns` includes theirs."""
    is_subtable: bool = False
    shares_memory: bool = False
    """Whether the cells may belong to the caller, so that a record must copy them."""
    defect: str = ""
    """Why the table cannot be read. It is an error only if this table is chosen."""
    ambiguous_row: str = ""
    """A skipped row that may be a sample or another header, which matters if there is no time column."""
    hint: str = ""
    """Appended to the error for a missing column."""

    @property
    def row_count(self) -> int:
        return max(map(len, self.columns), default=0)

    def list_columns(self) -> str:
        return ", ".join(f"{column.number} {column.label!r}" for column in self.columns[:_MAX_LISTED_COLUMNS])

    def select_rows(self, indices: Indices, length: int) -> Table:
        """Return these rows of the columns that have `length` rows."""
        columns = [column for column in self.columns if len(column) == length]
        row_numbers = columns[0].row_numbers[indices]
        return replace(self, columns=[column.select_rows(indices, row_numbers) for column in columns], subtables=())

    def match_columns(self, key: ColumnKey) -> list[Column]:
        """Return the columns that `key` names most closely."""
        ranks = {column: rank for column in self.columns if (rank := column.rank_match(key)) is not None}
        best_rank = min(ranks.values(), default=0)
        return [column for column, rank in ranks.items() if rank == best_rank]

    def get_column(self, key: ColumnKey) -> Column:
        """Return the result of `find_column`, or raise `InputError` if `key` names no single column."""
        return require_success(self.find_column(key))

    def find_column(self, key: ColumnKey) -> Column | Failure:
        """Return the column with this label, label without its unit, or number. Case is ignored.

        Returns:
            `MissingColumn` if there is none, and another `Failure` if several different columns match.
        """
        matches = self.match_columns(key)
        if not matches:
            labels = [column.label for column in self.columns[:_MAX_LISTED_COLUMNS]]
            error = build_name_error(f"column in {self.source_name} called", key, labels)
            return MissingColumn(f"{error} Or give a number from 1 to {len(self.columns)}.{self.hint}")
        if not are_columns_equal(matches):
            numbers = " or ".join(str(column.number) for column in matches[:_MAX_LISTED_COLUMNS])
            return Failure(f"Several columns of {self.source_name} are called {key!r}. Give the number: {numbers}.")
        return matches[0]


def are_columns_equal(columns: Sequence[Column]) -> bool:
    def are_equal(first: Column, second: Column) -> bool:
        if first.kind == second.kind == Kind.NUMBER:
            return np.array_equal(first.cells.numbers, second.cells.numbers, equal_nan=True)
        return first.kind == second.kind and bool(first.cells.get_text().equals(second.cells.get_text()))

    return all(are_equal(columns[0], other) for other in columns[1:])
