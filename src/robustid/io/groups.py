"""One file as several records: a group for each run of equal values in a column, or for each pulse."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from robustid.data.record import Record
from robustid.data.spectrum import Spectrum
from robustid.errors import InputError
from robustid.io.failures import require_success
from robustid.io.options import ReadOptions

if TYPE_CHECKING:
    from robustid.io.datasets import Dataset
    from robustid.io.tables.table import Column

PULSES = "pulses"

_REST_THRESHOLD = 0.02  # of the largest input
_LEAD_SAMPLES = 10  # of rest before a pulse

type Group = tuple[str, Record | Spectrum | InputError]


def read_groups(source: Any, by: str | int | None, **keywords: Any) -> Iterator[Group]:
    """Yield a label and the data of each group. A group that cannot be read gives its error.

    Args:
        by: A column; "pulses", unless a column has that name; or None for each dataset of the file. The label of a
            file's only dataset is empty.
        keywords: The options of `read`.
    """
    from robustid.io.datasets import choose_columns, read_datasets
    from robustid.io.source import load_document

    options = ReadOptions.from_keywords(keywords)
    document = load_document(source, options)
    if by is None or (by == PULSES and not document.main_table.match_columns(PULSES)):
        datasets = read_datasets(document, options)
        for prefix, content in _label_datasets("", datasets):
            if by is None or isinstance(content, InputError):
                yield prefix, content
            else:
                yield from ((f"{prefix}, {label}" if prefix else label, data) for label, data in _split_pulses(content))
        return
    choices = require_success(choose_columns(document, options))
    for choice in choices:
        column, prefix = choice.table.get_column(by), f"{choice.table.title}, " if len(choices) > 1 else ""
        for label, rows in _split_at_changes(column):
            try:
                datasets = read_datasets(choice.table.select_rows(rows, len(column)), replace(options, dataset=None))
                yield from _label_datasets(prefix + label, datasets)
            except InputError as error:
                yield prefix + label, error


def _label_datasets(prefix: str, datasets: list[Dataset]) -> Iterator[Group]:
    for dataset in datasets:
        yield ", ".join(filter(None, [prefix, dataset.title])), dataset.content


def _split_at_changes(column: Column) -> Iterator[tuple[str, Any]]:
    """Yield a label and the rows of each run of one value. A blank cell continues the run above it."""
    import pyarrow.compute as pc

    from robustid.io.tables.cells import Kind

    text = column.cells.get_text()
    if column.kind == Kind.NUMBER:  # 1, 1.0 and 1e0 are one value
        text = pc.if_else(np.isnan(column.cells.numbers), text, pc.cast(column.cells.numbers, "string"))
    values = pc.fill_null_backward(
        pc.fill_null_forward(pc.if_else(column.cells.kinds > Kind.MISSING, text, None))
    ).fill_null("")
    codes = pc.dictionary_encode(values).indices.to_numpy()
    starts = np.flatnonzero(np.diff(codes, prepend=-1))
    labels = values.take(starts).to_pylist()
    totals, counts = Counter(labels), Counter[str]()
    for label, (start, stop) in zip(labels, pairwise([*starts, len(codes)]), strict=True):
        counts[label] += 1
        yield f"{label} #{counts[label]}" if totals[label] > 1 else label, np.arange(start, stop)


def _split_pulses(record: Record | Spectrum) -> Iterator[Group]:
    """Yield a record for each pulse: from shortly before the input leaves zero until the next pulse begins."""
    if not isinstance(record, Record):
        raise InputError("A spectrum has no pulses. Group it by a column.")
    magnitude = np.abs(record.filled_inputs).max(axis=0)
    is_active = magnitude > _REST_THRESHOLD * magnitude.max()
    starts, ends = (np.flatnonzero(np.diff(is_active, prepend=False) & side) for side in (is_active, ~is_active))
    if not starts.size:
        raise InputError("The input is zero throughout, so there are no pulses. Check the input column.")
    first_rows = np.maximum(starts - _LEAD_SAMPLES, np.append(0, (ends[: starts.size - 1] + starts[1:]) // 2))
    for number, rows in enumerate(map(slice, first_rows, np.append(starts[1:], len(record)), strict=True), 1):
        try:
            pulse = Record(
                t=record.t[rows],
                u=record.u[rows],
                y=record.y[rows],
                hold=record.hold,
                initial=record.initial,
                origin=record.origin,
            )
            yield str(number), pulse.where(record.scored[rows])
        except InputError as error:
            yield str(number), error
