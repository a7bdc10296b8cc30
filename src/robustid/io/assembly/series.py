"""Signals that share one clock, read from the columns of a table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from robustid.data.origin import format_count
from robustid.errors import InputError
from robustid.io.assembly.conditions import Condition
from robustid.io.assembly.signals import apply_current_sign, parse_signal
from robustid.io.failures import require_success
from robustid.io.options import ReadOptions
from robustid.io.tables.cells import Kind, match_cells
from robustid.io.tables.table import Column, Table
from robustid.io.timing.ordering import order_timestamps
from robustid.io.timing.time_column import parse_time_column, reconcile_clocks
from robustid.io.timing.timestamps import Timestamps
from robustid.numerics.arrays import Flags, Floats, Indices

_MAX_UNSTAMPED_EDGE_ROWS = 5


@dataclass(frozen=True, eq=False)
class Series:
    stamps: Timestamps | None
    """None without a time column."""
    values: Mapping[str, Floats]
    """By role."""
    is_selected: Flags | None = None
    """Which rows meet the user's conditions, if there are any."""
    title: str = ""

    def take(self, indices: Indices | slice, stamps: Timestamps | None) -> Series:
        values = {role: signal[indices] for role, signal in self.values.items()}
        return Series(stamps, values, None if self.is_selected is None else self.is_selected[indices], self.title)


@dataclass(frozen=True, eq=False)
class SeriesSource:
    table: Table
    time_column: Column | None
    signal_columns: Mapping[str, Column]
    stamps: Timestamps | None = None
    """Given for a tag of a long table, whose time column is parsed once for all tags."""


def read_series(
    source: SeriesSource, conditions: Sequence[Condition], options: ReadOptions, notes: list[str]
) -> list[Series]:
    """Return one series for each run. A restart of the time column begins a new run."""
    table, time_column = source.table, source.time_column
    condition_columns = [table.get_column(condition.column_key) for condition in conditions]
    check_equal_lengths([*filter(None, [time_column]), *source.signal_columns.values(), *condition_columns])
    is_selected = evaluate_conditions(conditions, condition_columns)
    if time_column is None:
        if table.ambiguous_row:
            raise InputError(
                f"{table.ambiguous_row} could be a remark, a missing sample or a new header, and {table.source_name} "
                "has no time column to tell which. Delete that row, write NaN in it, or split the file there."
            )
        return [Series(None, _parse_signals(table, source.signal_columns, notes), is_selected)]
    stamps = source.stamps
    if stamps is None:
        stamps = require_success(parse_time_column(table, time_column, options.day_first, notes))
        stamps = reconcile_clocks(table, time_column, stamps, notes)
    signal_columns = source.signal_columns
    if (rows := _find_stamped_rows(time_column, stamps, list(signal_columns.values()), notes)) is not None:
        table, time_column = table.select_rows(rows, len(time_column)), time_column.select_rows(rows)
        signal_columns = {role: column.select_rows(rows) for role, column in signal_columns.items()}
        stamps, is_selected = stamps.take(rows), None if is_selected is None else is_selected[rows]
    state_table = table if source.stamps is None else replace(table, columns=())  # a tag's row holds no other signal
    series = Series(stamps, _parse_signals(state_table, signal_columns, notes), is_selected)
    if source.stamps is not None and _needs_sorting(stamps):
        rows = np.argsort(stamps.seconds, kind="stable")
        stamps, time_column = stamps.take(rows), time_column.select_rows(rows)
        series = series.take(rows, stamps)
    runs = order_timestamps(stamps, time_column, list(series.values.values()), options.timezone, notes)
    return [
        replace(
            series.take(rows, run_stamps), title=describe_rows(time_column.row_numbers[rows]) if len(runs) > 1 else ""
        )
        for rows, run_stamps in runs
    ]


def describe_rows(row_numbers: Indices) -> str:
    return f"rows {row_numbers.min()} to {row_numbers.max()}"


def check_equal_lengths(columns: Sequence[Column]) -> None:
    if len(set(map(len, columns))) > 1:
        lengths = ", ".join(f"{column.label!r} has {len(column)}" for column in columns)
        raise InputError(f"The columns must be equally long, but {lengths}.")


def evaluate_conditions(conditions: Sequence[Condition], columns: Sequence[Column]) -> Flags | None:
    results = [condition.match_rows(column) for condition, column in zip(conditions, columns, strict=True)]
    return np.logical_and.reduce(results) if results else None


def _parse_signals(table: Table, columns: Mapping[str, Column], notes: list[str]) -> dict[str, Floats]:
    return {
        role: apply_current_sign(table, column, parse_signal(column, notes), notes) for role, column in columns.items()
    }


def _needs_sorting(stamps: Timestamps) -> bool:
    """A database returns rows in any order. Only midnight or a clock change needs the order of the file."""
    reversal_count = int((stamps.seconds[1:] < stamps.seconds[:-1]).sum())
    is_wall_clock = stamps.is_local or stamps.kind == "time_of_day"
    return reversal_count > (len(stamps.seconds) // 20 + 1 if is_wall_clock else 0)


def _find_stamped_rows(column: Column, stamps: Timestamps, signals: list[Column], notes: list[str]) -> Indices | None:
    """Return the rows that have a time, or None for all. One without is skipped unless it holds a sample."""
    is_unstamped = ~np.isfinite(stamps.seconds)
    if not is_unstamped.any():
        return None
    rows, stamped = np.flatnonzero(is_unstamped), np.flatnonzero(~is_unstamped)
    cells = column.cells.take(rows)
    has_value = np.any([signal.cells.kinds[rows] == Kind.NUMBER for signal in signals], axis=0)
    is_remark = (cells.kinds == Kind.TEXT) & ~match_cells(cells.get_text(), r"[-+.,]?\d.*")
    is_error = has_value & ~is_remark if stamped.size else np.ones(len(rows), bool)
    if stamped.size:  # such as a row of totals
        for is_outside in (rows < stamped[0], rows > stamped[-1]):
            if np.count_nonzero(is_outside & is_error) <= _MAX_UNSTAMPED_EDGE_ROWS:
                is_error &= ~is_outside | (cells.kinds >= Kind.NUMBER) & (rows < len(column) - 1)
    if is_error.any():
        index = rows[is_error.argmax()]
        is_number = column.cells.kinds[index] == Kind.NUMBER
        decimal_remedy = ", state the decimal mark with decimal= (--decimal)" if is_number else ""
        raise InputError(
            f"Row {column.row_numbers[index]} has no readable time: column {column.label!r} holds "
            f"{column.describe_cell(index)}. Correct it{decimal_remedy}, choose another column with time= (--time), "
            "or give the sampling step with dt= (--dt)."
        )
    notes.append(
        f"{format_count(len(rows), 'row')} without a time skipped, the first being row {column.row_numbers[rows[0]]}"
    )
    return stamped
