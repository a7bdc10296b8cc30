"""Tables with one row for each tag and time, as historians and time-series databases export them."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from robustid.errors import InputError
from robustid.io.options import RoleKeys
from robustid.io.tables.cells import Kind
from robustid.io.tables.labels import split_label
from robustid.io.tables.table import Column, Table
from robustid.numerics.arrays import Indices

_TAG_NAME = re.compile(
    r"_?(?:(?:entity|tag|signal|channel|sensor|variable|parameter|point|metric)[ _]?(?:id|name)?|field|name|id)",
    re.IGNORECASE,
)
_VALUE_NAME = re.compile(r"_?(?:value|val|state|reading|wert)", re.IGNORECASE)
_UNIT_NAME = re.compile(r"(?:eng(?:ineering)?[ _]?)?units?(?:_of_measurement)?|uom", re.IGNORECASE)
_MAX_TAGS = 65_535
_MAX_SCANNED_TAGS = 16  # above this, one sort is faster than a scan for each tag


class TagTable(NamedTuple):
    table: Table
    """A column for each tag."""
    indices_by_number: list[Indices]
    """For each of those columns, its rows in the long table."""
    unit_column: Column | None

    def get_indices(self, tag: Column) -> Indices:
        return self.indices_by_number[tag.number - 1]

    def attach_unit(self, tag: Column) -> Column:
        if self.unit_column is None:
            return tag
        all_units, indices = self.unit_column.cells.find_categories()
        units = set(all_units.take(np.unique(indices[self.get_indices(tag)])).to_pylist()) - {""}
        if len(units) > 1:
            raise InputError(f"The tag {tag.label!r} has several units: {sorted(units)}. Convert its rows to one unit.")
        return tag.replace_metadata(unit=units.pop()) if units else tag


def pivot_tags(table: Table, keys: RoleKeys, time_columns: list[Column]) -> TagTable | None:
    """Return the table by tag if `keys` name tags rather than columns, or name nothing in a table that has tags."""
    names = [key for key in keys.values() if key is not None]
    if table.subtables or any(table.match_columns(name) for name in names):
        return None
    others = [column for column in table.columns if column not in time_columns and len(column) == table.row_count]
    named_values = [column for column in others if _VALUE_NAME.fullmatch(column.name)]
    named_values = [column for column in named_values if column.kind == Kind.NUMBER] or named_values
    if not names and not named_values:
        return None
    fallback = None
    for tag_column in _generate_tag_columns(others, by_name_only=not names):
        values = named_values or [column for column in others if column.kind == Kind.NUMBER]
        values = [column for column in values if column is not tag_column]
        if len(values) == 1 and (tags := _split_by_tag(table, tag_column, values[0])):
            if any(tag.rank_match(str(name)) in (0, 1, 2) for name in names for tag in tags.table.columns):
                return tags
            if named_values and _TAG_NAME.fullmatch(tag_column.name) and len(tags.table.columns) > 1:
                fallback = fallback or tags  # so that the message for a mistyped tag lists the tags
    return fallback


def _generate_tag_columns(columns: list[Column], *, by_name_only: bool) -> Iterator[Column]:
    named = [column for column in columns if _TAG_NAME.fullmatch(column.name)]
    yield from (column for column in named if column.kind == Kind.TEXT or not by_name_only)
    if not by_name_only:
        yield from (column for column in columns if column not in named and column.kind == Kind.TEXT)


def _split_by_tag(table: Table, tag_column: Column, value_column: Column) -> TagTable | None:
    tags, tag_indices = tag_column.cells.find_categories()
    if len(tags) > _MAX_TAGS:
        return None
    if len(tags) <= _MAX_SCANNED_TAGS:
        indices_by_number = [np.flatnonzero(tag_indices == index) for index in range(len(tags))]
    else:
        counts = np.bincount(tag_indices, minlength=len(tags))
        indices_by_number = np.split(np.argsort(tag_indices, kind="stable"), np.cumsum(counts)[:-1])
    columns = [
        replace(value_column.select_rows(indices), number=number, label=tag, unit=_find_tag_unit(tag, value_column))
        for number, (tag, indices) in enumerate(zip(tags.to_pylist(), indices_by_number, strict=True), 1)
    ]
    unit_column = next((column for column in table.columns if _UNIT_NAME.fullmatch(column.label)), None)
    hint = f" These are the tags in column {tag_column.label!r}."
    return TagTable(replace(table, columns=columns, hint=hint), indices_by_number, unit_column)


def _find_tag_unit(tag: str, value_column: Column) -> str:
    """Only a bracket marks a unit, since a tag such as pump_A or line/m ends in a name."""
    return (split_label(tag)[1] if tag.endswith((")", "]")) else "") or value_column.unit
