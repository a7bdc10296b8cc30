"""The numbers in a measured column: switch states, and a sign that is logged separately."""

import re

import numpy as np

from robustid.data.origin import format_count
from robustid.errors import InputError
from robustid.io.tables.cells import Kind, match_cells
from robustid.io.tables.table import Column, Table
from robustid.numerics.arrays import Floats

_ON, _OFF = (
    r"on|true|yes|open(?:ed)?|high|run(?:ning)?|active|enabled|heat(?:ing)?|ein|an|wahr",
    r"off|false|no|closed?|low|stop(?:ped)?|inactive|disabled|idle|aus|falsch",
)
_NUMBER_WITH_TEXT = r"[-+−(<>≈~$€£]? ?[$€£]?[.,]?\d.*"
_CURRENT_NAME = re.compile(r"(?:.*[. ])?(?:i|<i>|cur(?:rent|r)?|amps?|strom|ток|电流|電流)", re.IGNORECASE)
_CURRENT_UNIT = re.compile(r"[kmuµμn]?A|(?i:amps?|amperes?)")
_STATE_PREFIX = r"(?:(?:c[cvpr]|pulse)+[ _-]*)?"
_CHARGING = rf"c|{_STATE_PREFIX}(?:ch[ag]?|chrg|charg(?:e|ing))(?:[ _-]*(?:c[cvp])+)?|.*充[电電]"
_DISCHARGING = rf"d|{_STATE_PREFIX}(?:dchg?|dis|dsg|dischg?|discharg(?:e|ing))(?:[ _-]*(?:c[cvp])+)?|.*放[电電]"
_STATE_NAME = re.compile(r"md|mode|state|status|type|command|状态", re.IGNORECASE)
_MIN_POSITIVE_SHARE = 0.95


def parse_signal(column: Column, notes: list[str]) -> Floats:
    """Return the column's numbers. A word such as OVERLOAD is a missing value, and is noted.

    Raises:
        InputError: A cell looks like a number but is not a plain one, or no cell is a number.
    """
    numbers = column.cells.numbers
    if np.isnan(numbers.max(initial=0)):
        numbers = _parse_words(column, notes)
    return numbers if column.scale is None else numbers * column.scale


def _parse_words(column: Column, notes: list[str]) -> Floats:
    numbers, kinds = column.cells.numbers.copy(), column.cells.kinds
    indices = np.flatnonzero(np.isnan(numbers) & (kinds >= Kind.FAULT))
    if not indices.size:
        return numbers
    words = column.cells.take(indices).get_text()
    if is_switch(column):
        is_on, is_off = match_cells(words, _ON), match_cells(words, _OFF)
        numbers[indices[is_on]], numbers[indices[is_off]] = 1.0, 0.0
        examples = [
            f"{words[int(flags.argmax())].as_py()!r} as {value}"
            for flags, value in ((is_on, 1), (is_off, 0))
            if flags.any()
        ]
        notes.append(f"in {column.label!r}, took {' and '.join(examples)}")
        if (is_unknown := ~is_on & ~is_off & (kinds[indices] != Kind.FAULT)).any():
            raise InputError(
                f"Column {column.label!r} holds on and off states, and also "
                f"{column.describe_cell(indices[is_unknown.argmax()])}. Replace the states with numbers."
            )
        indices, words = indices[~is_on & ~is_off], words.filter(~is_on & ~is_off)
    is_malformed = match_cells(words, _NUMBER_WITH_TEXT) | (kinds[indices] > Kind.TEXT)
    if is_malformed.any() or np.isnan(numbers).all():
        index = indices[is_malformed.argmax()]
        remedy = (
            "Its comma or point could be a decimal mark or a thousands separator. State the decimal mark with decimal= "
            "(--decimal)."
            if kinds[index] == Kind.NUMBER
            else "Remove units and other text from its cells, or choose another column."
        )
        raise InputError(
            f"Column {column.label!r} holds {column.describe_cell(index)}, which is not a number. {remedy}"
        )
    if indices.size:
        example = column.describe_cell(indices[0])
        notes.append(f"{format_count(indices.size, 'cell')} of {column.label!r} taken as missing, such as {example}")
    return numbers


def is_switch(column: Column) -> bool:
    """Return whether the column holds words such as ON and OFF, and no number but 0 and 1."""
    cells = column.cells
    if not np.isin(cells.numbers[cells.kinds == Kind.NUMBER], (0, 1)).all():
        return False
    words = cells.take(np.flatnonzero(cells.kinds == Kind.TEXT)).find_categories().values
    return bool(match_cells(words, f"{_ON}|{_OFF}").any())


def apply_current_sign(table: Table, column: Column, current: Floats, notes: list[str]) -> Floats:
    """Negate a current where a state column says that it discharges, if the file logs only its magnitude."""
    is_current = _CURRENT_NAME.fullmatch(column.name[:80]) or _CURRENT_UNIT.fullmatch(column.unit)
    if not is_current or column.scale is not None:
        return current
    for state in table.columns:
        if len(state) != len(column) or state.kind != Kind.TEXT:
            continue
        states, indices = state.cells.find_categories()
        is_charging, is_discharging = match_cells(states, _CHARGING), match_cells(states, _DISCHARGING)
        if not is_discharging.any() or not (is_charging.any() or _STATE_NAME.search(state.label)):
            continue
        is_charging, is_discharging = is_charging.take(indices), is_discharging.take(indices)
        moving = current[(is_charging | is_discharging) & (np.abs(current) > 0)]
        if np.nansum(current[is_discharging]) > 0 and np.mean(moving > 0) > _MIN_POSITIVE_SHARE:
            notes.append(f"{column.label!r} negated where {state.label!r} says discharge, as it has no sign")
            return np.where(is_discharging, 0.0 - current, current)
    return current
