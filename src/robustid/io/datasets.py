"""The datasets of a source: a record or a spectrum from each table that has the required columns."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

from robustid.data.record import Record
from robustid.data.spectrum import Spectrum
from robustid.errors import InputError
from robustid.io.assembly.records import RecordColumns, build_records, choose_record_columns
from robustid.io.assembly.signals import is_switch
from robustid.io.assembly.spectra import SpectrumColumns, build_spectra, choose_spectrum_columns, holds_spectrum
from robustid.io.failures import Failure, MissingColumn, require_success
from robustid.io.options import ColumnKey, ReadOptions, RoleKeys
from robustid.io.overrides import ColumnOverrides
from robustid.io.source import Document, load_document
from robustid.io.tables.cells import Kind
from robustid.io.tables.table import Table

type DatasetKind = Literal["struct", "table", "sweep", "run"]
type ColumnChoice = RecordColumns | SpectrumColumns
type _Chooser[C] = Callable[[Table, Sequence[Table], bool], C | Failure]
"""Takes a table, all tables of its sheet, and whether a column may be chosen by elimination."""

_MAX_LISTED_DATASETS = 8
_MINOR_TABLE_SHARE = 0.1
_CAUSES_AND_REMEDIES: dict[DatasetKind, tuple[str, str]] = {
    "struct": ("Several structs or groups of {} have the columns", ""),
    "table": ("Several tables of {} have the columns", ""),
    "sweep": ("The frequency sweeps more than once in {}", ""),
    "run": (
        "Time runs backwards in {}",
        " If this is the time within each step, name the total time with time= (--time).",
    ),
}


class Dataset(NamedTuple):
    source_name: str
    title: str
    """Empty if the source holds no other."""
    content: Record | Spectrum | InputError
    kind: DatasetKind

    def get_data(self) -> Record | Spectrum:
        if isinstance(self.content, InputError):
            raise self.content
        return self.content


def read_datasets(
    source: Any, options: ReadOptions, overrides: ColumnOverrides | None = None, *, with_outputs: bool = True
) -> list[Dataset]:
    """Return the dataset that `options.dataset` names, or all of them.

    Args:
        overrides: Shared by several sources whose stated units are checked together.
        with_outputs: If False, no output column is needed, and each record's output is zero.
    """
    document = load_document(source, options)
    active_overrides = overrides or ColumnOverrides(options.units, options.scale)
    choices = require_success(choose_columns(document, options, with_outputs=with_outputs))
    input_parts = [] if options.input_file is None else [_choose_input_file_columns(options)]
    input_path = None if options.input_file is None else Path(options.input_file).expanduser().absolute()
    datasets = []
    for choice in choices:
        table_title = choice.table.title if len(choices) > 1 else ""
        try:
            contents = _build_contents(choice, input_parts, options, active_overrides)
        except InputError as error:  # reported with this dataset, so that a batch can still fit the others
            contents = [("", error)]
        kind: DatasetKind = "struct" if choice.table.is_subtable else "table"
        if len(contents) > 1:
            kind = "run" if isinstance(choice, RecordColumns) else "sweep"
        for title, content in contents:
            title = ", ".join(filter(None, [table_title, title]))
            if not isinstance(content, InputError):
                name = f"{document.name}, {title}" if title else document.name
                content.origin = replace(content.origin, name=name, path=document.path, input_path=input_path)
            datasets.append(Dataset(document.name, title, content, kind))
    if overrides is None and not all(isinstance(dataset.content, InputError) for dataset in datasets):
        active_overrides.check_all_used()
    if options.dataset is None:
        return datasets
    if options.dataset not in range(1, len(datasets) + 1):
        raise InputError(
            f"dataset must be a number from 1 to {len(datasets)} for {document.name}, not {options.dataset!r}."
        )
    return [datasets[options.dataset - 1]]


def get_single_dataset(datasets: Sequence[Dataset]) -> Record | Spectrum:
    if len(datasets) == 1:
        return datasets[0].get_data()
    if all(isinstance(dataset.content, InputError) for dataset in datasets):
        return datasets[0].get_data()
    listing = "; ".join(
        f"{number}: {dataset.title}" for number, dataset in enumerate(datasets[:_MAX_LISTED_DATASETS], 1)
    )
    listing += "; …" if len(datasets) > _MAX_LISTED_DATASETS else ""
    cause, remedy = _CAUSES_AND_REMEDIES[datasets[0].kind]
    raise InputError(
        f"{cause.format(datasets[0].source_name)}, so it holds {len(datasets)} datasets ({listing}). Choose one with "
        f"dataset= (--dataset 1), or fit each with read_all or robustid batch.{remedy}"
    )


def _build_contents(
    choice: ColumnChoice, input_parts: Sequence[RecordColumns], options: ReadOptions, overrides: ColumnOverrides
) -> Sequence[tuple[str, Record | Spectrum | InputError]]:
    for part in (choice, *input_parts):
        if part.table.defect:
            raise InputError(part.table.defect)
    if isinstance(choice, SpectrumColumns):
        return build_spectra(choice, options, overrides)
    return build_records([choice, *input_parts], options, overrides)


def choose_columns(
    document: Document, options: ReadOptions, *, with_outputs: bool = True
) -> list[ColumnChoice] | Failure:
    """Return the columns of each table that has those that are needed, in the first sheet that has any."""
    keys = (options.input_keys if options.input_file is None else {}) | (options.output_keys if with_outputs else {})
    if not keys and options.dt is not None:
        return Failure("A constant input needs the file's time column, in place of dt.")

    def choose_in_table(table: Table, tables: Sequence[Table], by_elimination: bool) -> ColumnChoice | Failure:
        may_be_spectrum = with_outputs and not options.requests_record
        if options.requests_spectrum or (may_be_spectrum and any(map(holds_spectrum, tables))):
            return choose_spectrum_columns(table, options, by_elimination=by_elimination)
        return choose_record_columns(
            table, options.time, keys, needs_time=options.dt is None, by_elimination=by_elimination
        )

    return _search_sheets(document, choose_in_table)


def _choose_input_file_columns(options: ReadOptions) -> RecordColumns:
    """The input file's time column is `input_time`, or else has the name of the main file's, or else is chosen."""
    document = load_document(options.input_file, replace(options, sheet=None))
    keys: RoleKeys = options.input_keys

    def choose_in_table(table: Table, tables: Sequence[Table], by_elimination: bool) -> RecordColumns | Failure:
        time_key: ColumnKey | None = options.input_time
        if time_key is None and options.time is not None and table.match_columns(options.time):
            time_key = options.time
        return choose_record_columns(table, time_key, keys, needs_time=True, by_elimination=by_elimination)

    choices = require_success(_search_sheets(document, choose_in_table))
    if len(choices) > 1:
        raise InputError(f"The input file {document.name} holds {len(choices)} tables with these columns. Keep one.")
    return choices[0]


def _search_sheets[C: ColumnChoice](sheets: Iterable[list[Table]], choose: _Chooser[C]) -> list[C] | Failure:
    """Return the choices in the first sheet that has any, or else the result for the main table.

    Only in the main table may a column be chosen by elimination, since any list of settings has an unused column.
    """
    main_result: list[C] | Failure | None = None
    for tables in sheets:
        choices: list[C] = []
        for table in tables:
            result = _search_table(table, tables, choose, by_elimination=main_result is None)
            main_result = main_result or result
            if isinstance(result, list):
                choices += filter(_holds_values, result)
            elif table is tables[0] and not isinstance(result, MissingColumn):
                return result
        if choices:
            return _drop_minor_tables(choices)
    return main_result or []  # if these are non-numeric columns, reading them reports the offending cell


def _search_table[C: ColumnChoice](
    table: Table, tables: Sequence[Table], choose: _Chooser[C], *, by_elimination: bool
) -> list[C] | Failure:
    """Return the table's columns or, if it lacks them or has them several times, those of its subtables."""
    result = choose(table, tables, by_elimination)
    if not isinstance(result, Failure):
        return [result]
    subresults = (_search_table(subtable, table.subtables, choose, by_elimination=True) for subtable in table.subtables)
    choices = [choice for subresult in subresults if isinstance(subresult, list) for choice in subresult]
    return choices or (MissingColumn(table.defect) if table.defect else result)


def _holds_values(choice: ColumnChoice) -> bool:
    clocks = choice.clocks.values() if isinstance(choice, RecordColumns) else ()
    has_signals = all(column.kind == Kind.NUMBER or is_switch(column) for column in choice.signals.values())
    return has_signals and all(column.kind >= Kind.NUMBER for column in clocks)


def _drop_minor_tables[C: ColumnChoice](choices: list[C]) -> list[C]:
    """Keep a table with other columns only if it has a header and a comparable size. Return the file's order."""
    main = choices[0].table
    labels = [column.label for column in main.columns]

    def is_alternative(table: Table) -> bool:
        is_comparable = table.has_header and table.row_count >= _MINOR_TABLE_SHARE * main.row_count
        return is_comparable or table.is_subtable or [column.label for column in table.columns] == labels

    alternatives = [choice for choice in choices if is_alternative(choice.table)]
    return sorted(alternatives, key=lambda choice: choice.table.columns[0].row_numbers[0])
