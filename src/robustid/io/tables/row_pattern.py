"""How closely a row resembles the typical row of a table."""

import re
from enum import IntEnum

from robustid.io.tables.cells import Kind
from robustid.io.tables.grid import Signature

VALUE_KINDS = (Kind.NUMBER, Kind.TIME)

_MAX_SETTING_CELLS = 3  # a name, a value and a unit


class Likeness(IntEnum):
    UNLIKE = 0
    SAMPLE = 1
    TRUNCATED = 2
    """Ends before most of the values: a sample if it is between samples."""
    OUTDENTED = 3
    """Has cells left of the table: a sample beside settings or beside a sparse column, or else a summary row."""


def count_values(signature: Signature) -> int:
    return signature.count(Kind.NUMBER) + signature.count(Kind.TIME)


def find_first_filled(signature: Signature) -> int:
    """Return the index of the first cell that is not blank, or the row's length."""
    return len(signature) - len(signature.lstrip(b"\0"))


def measure_width(signature: Signature) -> int:
    """Return the number of cells up to the last one that is not blank."""
    return len(signature.rstrip(b"\0"))


class RowPattern:
    """The signature of a table's most frequent row, which has at least one value."""

    def __init__(self, signature: Signature) -> None:
        self.signature = signature
        self.first_index, self.width = find_first_filled(signature), measure_width(signature)
        self.value_indices = [index for index, kind in enumerate(signature) if kind in VALUE_KINDS]
        self.filled_indices = [match.start() for match in re.finditer(b"[^\0]", signature)]
        self.is_setting = signature[self.first_index] == Kind.TEXT and self.width <= _MAX_SETTING_CELLS

    def compare_row(self, signature: Signature) -> Likeness:
        if signature == self.signature:
            return Likeness.SAMPLE
        present = [index for index in self.value_indices if index < len(signature)]
        match_count = sum(signature[index] == self.signature[index] for index in present)
        missing_count = sum(signature[index] in (Kind.MISSING, Kind.FAULT) for index in present)
        conflicts = [i for i in present if signature[i] >= Kind.TEXT and signature[i] != self.signature[i]]
        if (first_index := find_first_filled(signature)) < self.first_index:
            if count_values(signature[first_index : first_index + 1]):  # a sparse column, or else a summary
                return Likeness.UNLIKE if conflicts else Likeness.OUTDENTED
            table_part = bytes(self.first_index) + signature[self.first_index :]
            has_same_length = len(signature) == len(self.signature)
            is_complete = match_count + missing_count == len(self.value_indices)
            is_like = is_complete or (
                has_same_length and match_count and self.compare_row(table_part) == Likeness.SAMPLE
            )
            return Likeness.OUTDENTED if is_like else Likeness.UNLIKE
        if not match_count and (conflicts or not missing_count or Kind.TEXT in signature):
            return Likeness.UNLIKE
        if signature[first_index] in VALUE_KINDS and self.signature[first_index : first_index + 1] == bytes(
            [Kind.TEXT]
        ):
            return Likeness.UNLIKE  # samples next to a longer list of names and values, or of summaries
        if count_values(signature[len(self.signature) :]) and (self.is_setting or first_index > self.first_index):
            return Likeness.UNLIKE  # samples of a wider table, to the right of this one
        if conflicts:
            # A word in place of one reading leaves a sample. One in place of the row's key makes it a remark.
            is_key_lost = first_index > self.first_index or any(
                index == self.first_index or self.signature[index] == Kind.TIME for index in conflicts
            )
            is_same_shape = len(present) == len(self.value_indices) and Kind.TEXT not in signature[self.width :]
            return Likeness.SAMPLE if is_same_shape and not is_key_lost else Likeness.UNLIKE
        return Likeness.SAMPLE if 2 * len(present) > len(self.value_indices) else Likeness.TRUNCATED
