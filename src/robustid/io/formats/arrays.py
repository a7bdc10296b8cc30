"""Tables from named arrays: frames, mappings, and the contents of binary files."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from numbers import Real
from typing import Any

import numpy as np
import pyarrow as pa

from robustid.errors import InputError
from robustid.io.limits import MAX_COLUMNS, MAX_NESTING_DEPTH
from robustid.io.tables.cells import Cells
from robustid.io.tables.classification import choose_decimal_mark, classify_array
from robustid.io.tables.labels import split_label
from robustid.io.tables.table import Column, Table

_DECIMAL_SAMPLE_CELLS = 300


@dataclass(frozen=True)
class Annotated:
    """An array with the metadata that its file attaches to it."""

    values: Any
    unit: str = ""
    settings: Mapping[str, Any] = field(default_factory=dict)


@dataclass
class _Node:
    """A struct or a group."""

    title: str
    vectors: list[tuple[str, Any, str]] = field(default_factory=list)
    """Label, values and unit, including those of the nodes inside."""
    settings: list[str] = field(default_factory=list)
    children: list[_Node] = field(default_factory=list)
    field_names: frozenset[str] = frozenset()


def build_frame_table(source_name: str, columns: Iterable[tuple[Any, Any]], decimal: str | None) -> Table:
    """Return the table of (label, one-dimensional values) pairs."""
    vectors = [(str(label).strip(), values, "") for label, values in columns]
    return Table(source_name, _build_columns(source_name, vectors, decimal), shares_memory=True)


def build_nested_table(source_name: str, entries: Mapping[str, Any], decimal: str | None, hint: str = "") -> Table:
    """Return a table of every vector in `entries` under a dotted name, with a subtable for each repeated struct."""
    root = _Node("")
    for key, value in entries.items():
        _add_entry(root, str(key), value, 0)
    columns = _build_columns(source_name, root.vectors, decimal, hint)
    by_label, repeated = {column.label: column for column in columns}, list(_find_repeated_nodes(root))
    nested_labels = {label for node in repeated for label, _, _ in node.vectors}
    nested_settings = {line for node in repeated for line in node.settings}
    shared_columns = [column for column in columns if column.label not in nested_labels]
    shared_settings = [line for line in root.settings if line not in nested_settings]
    subtables = [
        Table(
            source_name,
            [*(by_label[label] for label, _, _ in node.vectors), *shared_columns],
            title=node.title,
            is_subtable=True,
            shares_memory=True,
            list_settings=partial(list, [*node.settings, *shared_settings]),
        )
        for node in repeated
    ]
    return Table(
        source_name,
        columns,
        list_settings=partial(list, root.settings),
        subtables=subtables,
        shares_memory=True,
        hint=hint,
    )


def _find_repeated_nodes(parent: _Node) -> Iterator[_Node]:
    """Yield the outermost structs that have the same fields as a sibling."""
    counts = Counter(child.field_names for child in parent.children)
    for child in parent.children:
        if counts[child.field_names] > 1 and child.vectors:
            yield child
        else:
            yield from _find_repeated_nodes(child)


def _add_entry(node: _Node, label: str, value: Any, depth: int) -> None:
    if depth > MAX_NESTING_DEPTH:
        raise InputError(f"{label[:60]!r} is nested deeper than the limit of {MAX_NESTING_DEPTH} levels.")
    unit = ""
    if isinstance(value, Annotated):
        node.settings += [f"{name}\t{setting}" for name, setting in value.settings.items()]
        value, unit = value.values, value.unit
    if isinstance(value, Mapping):
        if (elements := _split_struct_array(value)) is None:
            return _add_child(node, label, {f"{label}.{key}": item for key, item in value.items()}, depth)
        for number, element in enumerate(elements, 1):
            _add_entry(node, f"{label}({number})", element, depth + 1)
    elif isinstance(value, list) and any(isinstance(item, Mapping) or np.ndim(item) > 1 for item in value[:1]):
        for number, item in enumerate(value, 1):  # a cell array of structs or matrices
            item_label = f"{label}{{{number}}}"
            if isinstance(item, Mapping):
                _add_entry(node, item_label, item, depth + 1)
            else:
                _add_child(node, item_label, {item_label: item}, depth)
    elif value is not None:
        _add_array(node, label, value, unit, depth)
    return None


def _add_child(node: _Node, title: str, entries: Mapping[str, Any], depth: int) -> None:
    child = _Node(title, field_names=frozenset(label.removeprefix(title) for label in entries))
    for label, value in entries.items():
        _add_entry(child, label, value, depth + 1)
    node.children.append(child)
    node.vectors += child.vectors
    node.settings += child.settings


def _split_struct_array(fields: Mapping[str, Any]) -> list[dict[str, Any]] | None:
    """A MAT file's struct array arrives as one list for each field. One whose fields are all scalar is a table."""
    lists = list(fields.values())
    if not all(isinstance(items, list) and len(items) == len(lists[0]) > 1 for items in lists):
        return None
    if not any(isinstance(item, Mapping | list) or np.size(item) > 1 for items in lists for item in items):
        return None
    return [dict(zip(fields, items, strict=True)) for items in zip(*lists, strict=True)]


def _add_array(node: _Node, label: str, value: Any, unit: str, depth: int) -> None:
    try:
        array = np.squeeze(np.asarray(value))
    except ValueError:  # ragged
        return
    if array.dtype.names:
        _add_entry(node, label, {name: array[name] for name in array.dtype.names}, depth + 1)
    elif array.ndim == 0 and isinstance(array.item(), Real):
        node.settings.append(f"{label.rpartition('.')[2]}\t{array.item()!r} {unit}")
    elif array.ndim == 1 and array.dtype.kind == "c":
        node.vectors += [(f"{label}.real", array.real, unit), (f"{label}.imag", array.imag, unit)]
    elif array.ndim == 1 and array.size:
        node.vectors.append((label, array, unit))
    elif array.ndim == 2 and min(array.shape) <= MAX_COLUMNS:
        for number, vector in enumerate(array.T if len(array) >= len(array.T) else array, 1):
            _add_array(node, f"{label}[:,{number}]", vector, unit, depth)


def _build_columns(
    source_name: str, vectors: Sequence[tuple[str, Any, str]], decimal: str | None, hint: str = ""
) -> list[Column]:
    if not vectors:
        raise InputError(f"There is no column of values in {source_name}.{hint}")
    get_row_numbers = cache(lambda length: np.arange(1, length + 1))
    return [
        Column(
            number,
            label,
            unit or split_label(label)[1],
            get_row_numbers(len(values)),
            partial(_classify_vector, values, decimal),
        )
        for number, (label, values, unit) in enumerate(vectors, 1)
    ]


def _classify_vector(values: Any, decimal: str | None) -> Cells:
    if isinstance(values, np.ndarray) and not values.dtype.isnative:
        values = values.astype(values.dtype.newbyteorder("="))
    try:
        array = values if isinstance(values, pa.ChunkedArray) else pa.array(values)
        array = array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
        array = array.dictionary_decode() if pa.types.is_dictionary(array.type) else array
        sample = array[:_DECIMAL_SAMPLE_CELLS].cast(pa.string()).drop_null().to_pylist()
        return classify_array(array, choose_decimal_mark(sample, decimal))
    except pa.ArrowException, OverflowError:  # cells of mixed types
        return _classify_vector([str(value) for value in values], decimal)
