"""From a table to records: choosing the columns, and then building each record."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from robustid.data.origin import Origin, format_count
from robustid.data.record import Record
from robustid.errors import InputError
from robustid.io.assembly.alignment import align_series
from robustid.io.assembly.conditions import Condition, parse_condition
from robustid.io.assembly.long_format import TagTable, pivot_tags
from robustid.io.assembly.roles import (
    assign_signal_roles,
    build_role_failure,
    find_time_columns,
    is_increasing_column,
    is_sample_index,
)
from robustid.io.assembly.series import Series, SeriesSource, read_series
from robustid.io.failures import Failure, MissingColumn, require_success
from robustid.io.options import ColumnKey, ReadOptions, RoleKeys
from robustid.io.overrides import ColumnOverrides
from robustid.io.tables.table import Column, Table
from robustid.io.timing.stated_step import StatedStep, find_stated_step
from robustid.io.timing.time_column import parse_time_column
from robustid.io.timing.timestamps import DAY, Timestamps


@dataclass(frozen=True, eq=False)
class RecordColumns:
    """The columns of one table that a record is read from."""

    table: Table
    signals: Mapping[str, Column]
    clocks: Mapping[str, Column] = field(default_factory=dict)
    """The time column of each signal, by the signal's role. Empty if there is only a step."""
    stated_step: StatedStep | None = None
    tags: TagTable | None = None
    chosen_roles: Sequence[str] = ()
    """The roles for which the user named no column."""


def choose_record_columns(
    table: Table, time_key: ColumnKey | None, keys: RoleKeys, *, needs_time: bool, by_elimination: bool
) -> RecordColumns | Failure:
    """Return the columns, `MissingColumn` if the table lacks one, or another `Failure` if the choice is ambiguous."""
    named = [column for key in keys.values() if key is not None for column in table.match_columns(key)]
    time_column = None if time_key is None else table.find_column(time_key)
    if isinstance(time_column, Failure):
        return time_column
    time_columns = [] if time_column is None else [time_column]
    stated_step, reserved = None, list(time_columns)
    if needs_time:
        reserved = time_columns = time_columns or find_time_columns(table, named)
        first_column = table.columns[0]
        step_result = find_stated_step(table) if all(map(is_sample_index, time_columns)) else None
        if isinstance(step_result, Failure):
            return step_result
        if stated_step := step_result:
            time_columns, reserved = [], reserved or list(filter(is_sample_index, [first_column]))
        elif not time_columns and first_column.label == "1" and first_column not in named:
            reserved = time_columns = list(filter(is_increasing_column, [first_column]))
    tags = pivot_tags(table, keys, time_columns) if len(time_columns) == 1 else None
    lacks_time = needs_time and not time_columns and not stated_step
    signals = assign_signal_roles(tags.table if tags else table, keys, reserved, by_elimination=by_elimination)
    if isinstance(signals, MissingColumn) and lacks_time and None in keys.values():
        return build_role_failure(table, ["time", *(role for role in keys if keys[role] is None)])
    if isinstance(signals, Failure):
        return signals
    clocks = _pair_with_clocks(signals, time_columns) if time_columns else {}
    if lacks_time or clocks is None:
        return build_role_failure(table, ["time"], is_ambiguous=not lacks_time)
    chosen_roles = [role for role, key in {"time": time_key, **keys}.items() if key is None]
    return RecordColumns(table, signals, clocks, stated_step, tags, chosen_roles)


def _pair_with_clocks(signals: Mapping[str, Column], time_columns: Sequence[Column]) -> dict[str, Column] | None:
    """Several time columns with one name each belong to the signals in their struct, or to their right."""
    if len(time_columns) == 1 or not signals:
        return dict.fromkeys(signals or ["input"], time_columns[0]) if len(time_columns) == 1 else None
    if len({column.name.rpartition(".")[2] for column in time_columns}) > 1:
        return None
    clocks = {}
    for role, signal in signals.items():
        parent = signal.label.rpartition(".")[0]
        candidates = [column for column in time_columns if parent and column.label.rpartition(".")[0] == parent]
        candidates = candidates or [column for column in time_columns if column.number < signal.number]
        if not candidates:
            return None
        clocks[role] = candidates[-1]
    return clocks


def build_records(
    parts: Sequence[RecordColumns], options: ReadOptions, overrides: ColumnOverrides
) -> list[tuple[str, Record | InputError]]:
    """Return a title and a record for each run. A restart of the time column begins a new run.

    Args:
        parts: The columns of the main file, and of the input file if there is one.
    """
    notes: list[str] = []
    columns: dict[str, Column] = {}
    sources = [source for part in parts for source in _list_sources(part, options, overrides, columns, notes)]
    conditions = _distribute_conditions([parse_condition(text) for text in options.conditions], sources)
    runs = [
        read_series(source, source_conditions, options, notes)
        for source, source_conditions in zip(sources, conditions, strict=True)
    ]
    notes += [f"only where {text}" for text in options.conditions]
    if len(runs) > 1:
        for source, source_runs in zip(sources, runs, strict=True):
            if len(source_runs) > 1 or source.time_column is None:
                problem = (
                    f"time runs backwards after {source_runs[0].title}" if source_runs[1:] else "it has no time column"
                )
                raise InputError(f"The signals of {source.table.source_name} cannot be aligned, as {problem}.")
        series, hold = align_series([source_runs[0] for source_runs in runs], options.hold, notes)
        runs, options = [[series]], replace(options, hold=hold)
    records: list[tuple[str, Record | InputError]] = []
    for series in runs[0]:
        try:
            records.append((series.title, _build_record(series, parts[0], columns, options, list(notes))))
        except InputError as error:
            records.append((series.title, error))
    return records


def _list_sources(
    part: RecordColumns, options: ReadOptions, overrides: ColumnOverrides, columns: dict[str, Column], notes: list[str]
) -> list[SeriesSource]:
    """Return a source for each clock, and add the part's columns to `columns`."""
    table, tags = part.table, part.tags
    notes += [f"in {table.source_name}, {note}" if columns else note for note in table.notes]
    signals = {role: tags.attach_unit(column) if tags else column for role, column in part.signals.items()}
    signals = {role: overrides.apply_to_column(role, column, notes) for role, column in signals.items()}
    clocks = {
        column: overrides.apply_to_column("time", column, notes) for column in dict.fromkeys(part.clocks.values())
    }
    part_columns = dict(zip(["time"], clocks.values(), strict=False)) | signals
    if chosen := [f"{part_columns[role].label!r} as {role}" for role in part.chosen_roles if role in part_columns]:
        notes.append(f"chose {', '.join(chosen)}")
    columns.update(part_columns | columns)
    if not clocks:
        return [SeriesSource(table, None, signals)]
    if tags is None:
        return [
            SeriesSource(table, clock, {role: column for role, column in signals.items() if part.clocks[role] is key})
            for key, clock in clocks.items()
        ]
    [clock] = clocks.values()
    stamps, sources = require_success(parse_time_column(table, clock, options.day_first, notes)), []
    for role, column in signals.items():
        indices = tags.get_indices(column)
        tag_clock, *others = (
            long_column.select_rows(indices, column.row_numbers) for long_column in (clock, *table.columns)
        )
        tag_table = replace(table, columns=[column, *others])
        sources.append(SeriesSource(tag_table, tag_clock, {role: column}, stamps.take(indices)))
    if other_count := len(clock) - sum(map(len, signals.values())):
        notes.append(f"{format_count(other_count, 'row')} of other tags skipped")
    return sources


def _distribute_conditions(conditions: Sequence[Condition], sources: Sequence[SeriesSource]) -> list[list[Condition]]:
    """Return for each source the conditions on its columns."""
    for condition in conditions:
        if not any(source.table.match_columns(condition.column_key) for source in sources):
            sources[0].table.get_column(condition.column_key)  # raises, and lists the columns
    return [
        [condition for condition in conditions if source.table.match_columns(condition.column_key)]
        for source in sources
    ]


def _build_record(
    series: Series, main: RecordColumns, columns: Mapping[str, Column], options: ReadOptions, notes: list[str]
) -> Record:
    u, y = (_stack_signals(series, kind) for kind in ("input", "output"))
    length = len(series.stamps.seconds if series.stamps else next(iter(series.values.values())))
    timing: dict[str, Any] = {"dt": options.dt}
    origin = build_origin(main.table, columns, {"time": "s"})
    if series.stamps is not None:
        timing["t"], origin = _resolve_stamps(series.stamps, origin, notes)
    elif main.stated_step is not None:
        name, step, start = main.stated_step
        timing = {"t": start + step * np.arange(length)} if start else {"dt": step}
        notes.append(f"step of {step:g} s taken from {name!r}")
    record = Record(
        u=u,
        y=np.zeros(length) if y is None else y,  # only the inputs were requested
        step=options.step,
        step_time=options.step_time,
        hold=options.hold,
        initial=options.initial,
        origin=replace(origin, notes=tuple(dict.fromkeys(notes))),
        copy=main.table.shares_memory,
        **timing,
    )
    return record if series.is_selected is None else record.where(series.is_selected)


def _stack_signals(series: Series, kind: str) -> Any:
    roles = sorted((role for role in series.values if role.startswith(kind)), key=lambda role: (len(role), role))
    signals = [series.values[role] for role in roles]
    return np.column_stack(signals) if len(signals) > 1 else next(iter(signals), None)


def _resolve_stamps(stamps: Timestamps, origin: Origin, notes: list[str]) -> tuple[Any, Origin]:
    seconds, offset, kind = stamps.seconds, stamps.offset, stamps.kind
    if stamps.is_relative:
        seconds, offset = np.round(seconds - seconds[0], 9) if seconds[0] else seconds, offset + float(seconds[0])
        if offset:
            notes.append("time counted from the first row")
    if stamps.ambiguous_date:
        kind, offset = "time_of_day", offset % DAY
    units = {role: unit for role, unit in origin.units.items() if role != "time" or stamps.has_unit}
    return seconds, replace(origin, units=units, time_kind=kind, time_offset=offset)


def build_origin(table: Table, columns: Mapping[str, Column], converted_units: Mapping[str, str]) -> Origin:
    roles = sorted(columns, key=lambda role: (role != "time", role.startswith("output")))
    units = {role: columns[role].unit for role in roles} | dict(converted_units)
    return Origin(
        table.source_name,
        {role: columns[role].label for role in roles},
        {role: unit for role, unit in units.items() if unit},
        names={role: columns[role].name for role in roles},
    )
