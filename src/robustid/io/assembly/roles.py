"""Assignment of roles (time, input, output, …) to columns that the user did not name, where it is unambiguous."""

import re
from collections.abc import Collection
from contextlib import suppress

import numpy as np

from robustid.io.assembly.signals import is_switch
from robustid.io.failures import Failure, MissingColumn
from robustid.io.options import RoleKeys
from robustid.io.tables.cells import Kind
from robustid.io.tables.table import Column, Table, are_columns_equal
from robustid.io.timing.numeric_times import SAMPLE_INDEX_UNIT, look_up_time_unit
from robustid.io.timing.stated_step import is_step_label
from robustid.io.timing.time_column import holds_dates_only

_UNIT_SUFFIX = r"(?: ?(?:[mun]?s|secs?|min|h))?"
_NAME_PATTERNS = {
    "time": (
        rf"(?:test|total|elapsed|prog) ?time{_UNIT_SUFFIX}",
        rf"t|(?:date[ /&]*|unix |epoch )?time ?(?:stamp)?{_UNIT_SUFFIX}|date|elapsed|seconds|minutes|hours|"
        r"millis|micros|epoch|last (?:changed|updated)|zeit(?:stempel)?|uhrzeit|datum|temps|tiempo|"
        r"время|时间|時間|時刻|日時",
    ),
    "input": (r"u|in|input|i|current|<i>|amps|ток|电流|電流",),
    "output": (r"y|out|output|v|voltage|ewe|<ewe>|volts|напряжение|电压|電圧",),
    "frequency": (r"f|(?:act|angular )?freq(?:uency|uenz)?|omega|ω",),
    "real": (r"re ?\(?z\)?|real ?\(?z\)?|z ?re(?:al)?\d?|[zg]['′](?:\(a\))?|storage modulus", r"re|real|.* real"),
    "imag": (
        r"im(?:ag)? ?\(?z\)?|z ?im(?:a?g|aginary)?\d?|[zg](?:''|\"|″)(?:\(b\))?|loss modulus",
        r"im|imag(?:inary)?|.* imag",
    ),
    "modulus": (r"\|z\||z ?(?:mod|abs|mag)?|mod ?\(?z\)?|abs\(z\)", r"modulus|mag(?:nitude)?|gain|impedance|betrag"),
    "phase": (r"phase ?\(?z\)?|z ?(?:phz|phase)|arg\(z\)", r"phase(?: angle| shift)?|phi|theta|angle|[φθ]"),
}
"""For each role, its usual names. A later pattern is tried only if no column matches an earlier one."""
_SIGNED_ROLES = ("real", "imag", "phase")
_INDEX_NAME = re.compile(r"x|x[ _]value|index|n|no\.?|sample|point|sequence|#|\d+", re.IGNORECASE)


def find_named_columns(table: Table, role: str, excluded: Collection[Column] = ()) -> list[Column]:
    """Return the columns that have one of the role's usual names."""
    names = {column: _normalize_names(column, role) for column in table.columns if column not in excluded}
    if any("i" in aliases for aliases in names.values()) or any(column.name == "I" for column in excluded):
        # Beside a current I, U in volts is the voltage rather than the input.
        names |= {column: ("voltage", "") for column in names if column.name == "U" and column.unit in ("V", "mV")}
    for pattern in _NAME_PATTERNS.get(role, ()):
        if matches := [column for column in names if any(re.fullmatch(pattern, name) for name in names[column])]:
            return matches
    return []


def _normalize_names(column: Column, role: str) -> tuple[str, str]:
    """Return the name with and without the structs that hold it."""
    name = column.name[-200:].casefold().lstrip("-− " if role in _SIGNED_ROLES else "")
    return re.sub(r"[._]", " ", name).strip(), name.rpartition(".")[2].replace("_", " ").strip()


def assign_signal_roles(
    table: Table, keys: RoleKeys, reserved: Collection[Column] = (), *, by_elimination: bool
) -> dict[str, Column] | Failure:
    """Return a column for each role in `keys`.

    Args:
        reserved: Columns that have another role, such as time.
        by_elimination: Whether a role may take the only column that is left, whatever its name.

    Returns:
        `MissingColumn` if a role has no column, and another `Failure` if several columns could have it.
    """
    columns: dict[str, Column] = {}
    for role, key in keys.items():
        if key is not None:
            if isinstance(column := table.find_column(key), Failure):
                return column
            columns[role] = column
    is_ambiguous = {}
    for role in [role for role in keys if role not in columns]:
        named = find_named_columns(table, role, [*reserved, *columns.values()])
        is_ambiguous[role] = len(named) > 1
        if len(named) == 1:
            columns[role] = named[0]
    unassigned_roles = [role for role in keys if role not in columns]
    if len(unassigned_roles) == 1 and by_elimination:
        unused_columns = [column for column in table.columns if column not in (*reserved, *columns.values())]
        numeric = [
            column for column in unused_columns if column.kind == Kind.NUMBER and not is_step_label(column.label)
        ]
        if len(candidates := numeric or list(filter(is_switch, unused_columns))) == 1:
            columns[unassigned_roles.pop()] = candidates[0]
    if unassigned_roles:
        return build_role_failure(
            table, unassigned_roles, is_ambiguous=all(is_ambiguous[role] for role in unassigned_roles)
        )
    return {role: columns[role] for role in keys}


def build_role_failure(table: Table, roles: list[str], *, is_ambiguous: bool = False) -> Failure:
    remedy = ", or give the sampling step with dt= (--dt)" if "time" in roles else ""
    options = ", ".join(f"--{role.split()[0].replace('_', '-')}" for role in roles)
    return (Failure if is_ambiguous else MissingColumn)(
        f"Say which column of {table.source_name} is the {' and which the '.join(roles)} ({options}), by name or "
        f"number{remedy}. It has: {table.list_columns()}.{table.hint}"
    )


def find_time_columns(table: Table, excluded: Collection[Column]) -> list[Column]:
    """Return the equally good candidates for the time column: by name, or else by their cells or their unit."""
    candidates = [column for column in find_named_columns(table, "time", excluded) if _could_be_time(column)]
    if not candidates:
        others = [column for column in table.columns if column not in excluded]
        candidates = [column for column in others if column.kind == Kind.TIME]
        candidates = candidates or [column for column in others[:1] if look_up_time_unit(column.unit)]
    if len(candidates) > 1:
        # A date alone is completed by the time beside it, T is a temperature, and numbers are finer than dates.
        candidates = [column for column in candidates if not holds_dates_only(column)] or candidates
        candidates = [column for column in candidates if not re.search(r"(^|\.)T$", column.label)] or candidates
        candidates = [column for column in candidates if column.kind == Kind.NUMBER] or candidates
    return candidates[:1] if are_columns_equal(candidates) else candidates


def _could_be_time(column: Column) -> bool:
    """T in °C is a temperature."""
    is_other_quantity = column.name.rpartition(".")[2] == "T" and column.unit and not look_up_time_unit(column.unit)
    return column.kind != Kind.BLANK and not is_other_quantity


def is_increasing_column(column: Column) -> bool:
    with suppress(IndexError):
        numbers = column.cells.numbers[column.cells.kinds == Kind.NUMBER]
        return bool(numbers[-1] > numbers[0] and np.mean(numbers[1:] > numbers[:-1]) > 0.99)
    return False


def is_sample_index(column: Column) -> bool:
    """Return whether the column counts samples, or is blank because the file states its step instead."""
    if not (SAMPLE_INDEX_UNIT.fullmatch(column.unit) if column.unit else _INDEX_NAME.fullmatch(column.label)):
        return False
    return column.kind == Kind.BLANK or bool((np.diff(column.cells.numbers) == 1).all())
