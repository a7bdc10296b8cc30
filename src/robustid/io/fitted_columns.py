"""Reading a new file with the columns that a saved fit was read with."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import chain
from typing import Any

from robustid.io.assembly.records import RecordColumns
from robustid.io.assembly.roles import find_time_columns
from robustid.io.datasets import choose_columns
from robustid.io.options import ReadOptions
from robustid.io.source import Document, load_document
from robustid.io.tables.labels import split_label
from robustid.io.timing.stated_step import find_stated_step

_ALTERNATIVE_OPTIONS = {"time": "dt", "input": "step", "output": "output"}


def default_to_fitted_columns(
    document: Document, options: dict[str, Any], fitted_labels: Mapping[str, str], fitted_dt: float | None
) -> tuple[Document, dict[str, Any]]:
    """Return the document and the options of `read`, with each fitted column that the file has as a default.

    An option that the user gave is kept.

    Args:
        fitted_labels: The fitted columns by role.
        fitted_dt: Used if neither the fitted file nor this one states its timing.
    """
    read_options, defaults = ReadOptions(**options), dict[str, Any]()
    input_document = document
    if read_options.input_file is not None:
        input_document = load_document(read_options.input_file, replace(read_options, sheet=None))
    for kind, alternative in _ALTERNATIVE_OPTIONS.items():
        labels = [label for role, label in fitted_labels.items() if role.startswith(kind)]
        needs_default = labels and options[kind] is None and options[alternative] is None
        # The same column may now be in another unit, as heat (W) for heat (kW).
        for keys in (labels, [split_label(label)[0] for label in labels]) if needs_default else ():
            if _has_columns(input_document if kind == "input" else document, keys, is_signal=kind != "time"):
                defaults[kind] = keys if len(keys) > 1 else keys[0]
                break
    table = document.main_table
    has_timing = options["time"] is not None or options["dt"] is not None or "time" in fitted_labels
    if not fitted_dt or not fitted_labels or has_timing or not _has_columns(document, [*fitted_labels.values()]):
        return document, options | defaults
    if find_time_columns(table, ()) or find_stated_step(table) is not None:
        return document, options | defaults
    noted_table = replace(table, notes=(*table.notes, f"the step taken to be the fitted record's, {fitted_dt:g}"))
    return Document(document.name, iter([[noted_table]]), document.path), options | defaults | {"dt": fitted_dt}


def _has_columns(document: Document, labels: list[str], *, is_signal: bool = False) -> bool:
    """Return whether a table has columns with these labels or names, or a long table has these tags."""
    for table in chain.from_iterable(document):
        if {text for column in table.columns for text in (column.label, column.name)}.issuperset(labels):
            return True
    if not is_signal or len(set(labels)) < len(labels):
        return False
    choices = choose_columns(document, ReadOptions(input=labels), with_outputs=False)
    return isinstance(choices, list) and isinstance(choices[0], RecordColumns) and choices[0].tags is not None
