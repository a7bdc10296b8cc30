"""Conditions on a column, such as "Voltage > 0.3"."""

import operator
import re
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from robustid.data.checks import require_finite
from robustid.errors import InputError
from robustid.io.tables.table import Column
from robustid.numerics.arrays import Flags

_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_COMPARISONS |= {"=": operator.eq, "==": operator.eq, "!=": operator.ne}
_CONDITION = re.compile(r"(.*[^<>=!\s]|<\w+>)\s*(<=|>=|==|!=|<|>|=)\s*([^<>=]+)")


class Condition(NamedTuple):
    text: str
    column_key: str
    symbol: str
    value: str

    def match_rows(self, column: Column) -> Flags:
        """Compare the values as the file has them, in its own units."""
        compare, numbers = _COMPARISONS[self.symbol], column.cells.numbers
        if np.isnan(numbers).all() and compare in (operator.eq, operator.ne):
            words = pc.utf8_lower(column.cells.get_text()).to_numpy(zero_copy_only=False)
            return np.asarray(compare(words, self.value.lower()))
        return np.asarray(compare(numbers, require_finite(self.value, f"The value in {self.text!r}")))


def parse_condition(text: str) -> Condition:
    match = _CONDITION.fullmatch(str(text).strip()[:500])
    if match is None:
        raise InputError(
            f"A condition is a column, one of {' '.join(_COMPARISONS)} and a value, as in 'Voltage > 0.3', "
            f"not {text!r}."
        )
    return Condition(text, match[1], match[2], match[3].strip().strip("'\""))
