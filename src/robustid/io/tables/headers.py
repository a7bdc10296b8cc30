"""The names and units of a table, among the rows above its samples."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from robustid.io.tables.cells import Kind
from robustid.io.tables.grid import Grid, Signature
from robustid.io.tables.labels import parse_unit_cell, split_label
from robustid.io.tables.row_pattern import VALUE_KINDS, RowPattern, count_values, find_first_filled

MAX_HEADER_DISTANCE = 12
"""Rows that are searched above the samples, not counting blank ones."""

_COMMENT_MARKS = "#%~! "
_AXIS_UNIT = re.compile(r"[(\[]?(?:[mµu]?s|sec|min|k?Hz|h+:mm.*)[)\]]?")
_MAX_HEADER_LENGTH = 100_000


class Header(NamedTuple):
    labels: Sequence[str]
    units: Sequence[str]
    """From a units row, or empty."""
    row_indices: Sequence[int]

    def get_label(self, column_index: int) -> str:
        return _get_cell(self.labels, column_index)

    def get_unit(self, column_index: int) -> str:
        cell, label_unit = _get_cell(self.units, column_index), split_label(self.get_label(column_index))[1]
        return parse_unit_cell(cell) or label_unit or cell


def find_header(grid: Grid, candidates: Sequence[int], pattern: RowPattern) -> Header | None:
    """Return the nearest row that names the pattern's columns, with its units row.

    Args:
        candidates: Indices of the non-blank rows above the samples, nearest first.
    """
    rows = (_describe_row(grid, row_index, pattern) for row_index in candidates)
    names = next((row for row in rows if row.coverage), None)
    if names is None:
        return None
    units = None
    for above in rows:
        if above.coverage >= names.coverage and names.is_units:
            names, units = above, names
        elif above.coverage and (_is_subordinate(names, above) or _names_nested_rows(grid, names, above, pattern)):
            names = above
        else:
            if units is None:
                names = _fill_merged_labels(names, above, pattern)
            break
    if units is None:
        return Header(names.labels, (), [names.row_index])
    return Header(names.labels, units.labels, [names.row_index, units.row_index])


class _Candidate(NamedTuple):
    row_index: int
    labels: list[str]
    coverage: float
    """The share of the value columns that have a label, or 0 if the row cannot be a header."""
    has_numbers: bool
    has_repeats: bool
    is_units: bool


def _describe_row(grid: Grid, row_index: int, pattern: RowPattern) -> _Candidate:
    labels, signature = _split_labels(grid, row_index, pattern), grid.get_signature(row_index)
    present = [label for index in pattern.value_indices if (label := _get_cell(labels, index))]
    has_repeats, is_units = len(set(present)) < len(present), _are_units(present)
    coverage = len(present) / len(pattern.value_indices)
    # Labels that were split afresh are not where the signature has them.
    key_indices = (find_first_filled(signature), pattern.value_indices[0]) if len(labels) == len(signature) else ()
    if (
        (coverage < 0.5 and not is_units)
        or sum(map(bool, labels)) < min(len(pattern.filled_indices), 2 - is_units)
        or (not is_units and any(count_values(signature[index : index + 1]) for index in key_indices))
        or (not is_units and not _are_numbers_names(labels, signature, pattern))
        or not re.search(r"[^\W\d_]|[%°#]|^-$", present[0])
        or (len(set(present)) == 1 and has_repeats and not is_units)  # such as a fault code in every column
    ):
        coverage = 0.0
    has_numbers = any(kind in VALUE_KINDS for kind in signature[: pattern.width])
    return _Candidate(row_index, labels, coverage, has_numbers, has_repeats, is_units)


def _are_numbers_names(labels: Sequence[str], signature: Signature, pattern: RowPattern) -> bool:
    """Channel numbers and positions can name columns, but repeated numbers, exponents and times are readings."""
    if len(labels) != len(signature):
        return True
    numbers = [labels[k] for k in pattern.value_indices if k < len(labels) and signature[k] in VALUE_KINDS]
    is_rounded = all(re.fullmatch(r"\d{1,6}|-?\d{1,4}[.,]\d\d?", number) for number in numbers)
    return is_rounded and len(set(numbers)) == len(numbers)


def _are_units(cells: Sequence[str]) -> bool:
    unit_count = sum(parse_unit_cell(cell) is not None and not cell.isdigit() for cell in cells)
    has_axis_unit = bool(cells) and _AXIS_UNIT.fullmatch(cells[0]) is not None
    return has_axis_unit or 2 * unit_count > len(cells) or 2 * unit_count == len(cells) > 2


def _is_subordinate(row: _Candidate, above: _Candidate) -> bool:
    """Return whether `row` is a summary, or states each column's statistic or type, below the names in `above`."""
    if row.has_numbers:
        return not above.has_numbers and above.coverage == 1
    return row.coverage < above.coverage and (row.has_repeats or above.is_units)


def _names_nested_rows(grid: Grid, row: _Candidate, above: _Candidate, pattern: RowPattern) -> bool:
    """Return whether `row` is the header of other rows, which are indented further than the pattern's."""
    indent, above_indent = (find_first_filled(grid.get_signature(header_row.row_index)) for header_row in (row, above))
    return (
        indent > above_indent >= pattern.first_index
        and any(find_first_filled(signature) == indent and count_values(signature) for signature in grid.signatures)
        and above.coverage >= row.coverage
    )


def _fill_merged_labels(row: _Candidate, above: _Candidate, pattern: RowPattern) -> _Candidate:
    """A cell that is merged over two rows has its text in the upper one."""
    filled = set(pattern.filled_indices)
    labels = [label or _get_cell(above.labels, index) * (index in filled) for index, label in enumerate(row.labels)]
    return row._replace(labels=labels)


def _get_cell(cells: Sequence[str], index: int) -> str:
    return cells[index] if index < len(cells) else ""


def _split_labels(grid: Grid, row_index: int, pattern: RowPattern) -> list[str]:
    """Return the row's cells. If they do not line up with the samples, try the other ways to split its text."""
    signature, cells = grid.get_signature(row_index), grid.get_row(row_index)
    if Kind.TEXT not in signature and Kind.FAULT not in signature:
        return []
    if grid.get_line is not None:
        return next(_generate_splits(grid.get_line(row_index), pattern), [])
    if len(filled := [cell for cell in cells if cell]) == 1 < len(pattern.value_indices):
        line = grid.get_raw_cell(row_index, cells.index(filled[0]))
        return next(_generate_splits(line, pattern), cells)
    return [cells[0].lstrip(_COMMENT_MARKS) or cells[0], *cells[1:]]


def _generate_splits(line: str, pattern: RowPattern) -> Iterator[list[str]]:
    """Yield each split of `line` that gives one label for each column."""
    line = line[:_MAX_HEADER_LENGTH].strip().lstrip(_COMMENT_MARKS)
    # A date and a time of day that are separated by a space may share one label.
    date_index = pattern.signature.find(bytes([Kind.TIME, Kind.TIME]))
    splits = (
        re.split(r"\s*[\t,;|]\s*", line),
        re.split(r"\s{2,}", line),
        re.split(r"\s+(?![\s(\[/])(?<!/ )", line),
        [quoted or plain for quoted, plain in re.findall(r'"([^"]*)"|(\S+)', line)],
    )
    for labels in splits:
        if len(labels) == pattern.width:
            yield [" ".join(label.strip('"').split()) for label in labels]
    for labels in splits:
        if len(labels) == pattern.width - 1 > date_index >= 0:
            yield [*labels[:date_index], "date", *labels[date_index:]]
