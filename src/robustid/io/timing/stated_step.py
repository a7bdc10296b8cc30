"""A sampling step that a file states in its header or as a scalar."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from robustid.io.failures import Failure
from robustid.io.tables.table import Table
from robustid.io.timing.numeric_times import look_up_time_unit

_STEP_NAME = (
    r"t ?s|dt|delta ?[xt]|[xt] ?incr?|(?:wf |x |time )?increment|time ?step|"
    r"(?:sampl(?:e|ing)|scan|log(?:ging)?|time|record(?:ing)?) ?(?:interval|period)|sampl(?:e|ing) ?time"
)
_RATE_NAME = r"f ?s|sampl(?:e|ing) ?(?:rate|freq(?:uency)?)"
_START_NAME = r"start|[xt] ?0|wf start offset|x ?origin"
_SETTING = re.compile(
    rf"(?:^|\t)[#%~ ]*(?:(?P<step>{_STEP_NAME})|(?P<rate>{_RATE_NAME})|(?P<start>{_START_NAME}))"
    r" ?(?:[(\[/](?P<label_unit>[^\t)\]:=]{1,12})[)\]]?)?[\t :=]+"
    r"(?P<value>[-+]?\d*[.,]?\d+(?:e[-+]?\d+)?)[\t ]?(?P<unit>[a-zµμ][a-zµμ/.]{0,11}(?= *(?:\t|$)))?(?= *(?:\t|$))",
    re.IGNORECASE,
)
_RATE_UNIT = re.compile(r"([kKMG]?)(?i:hz|sa?/s|sps|samples/s(?:ec)?|1/s)|")
_RATE_PREFIXES = {None: 1.0, "": 1.0, "k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9}


class StatedStep(NamedTuple):
    name: str
    step: float
    start: float


def find_stated_step(table: Table) -> StatedStep | Failure | None:
    """Return the step in seconds, None if the file states none, or a failure if it states different ones."""
    steps, starts = dict[float, str](), set[float]()
    for line in (*table.list_settings(), *_list_constant_columns(table)):
        for match in _SETTING.finditer(line[:2000].replace("_", " ")):
            value, unit = float(match["value"].replace(",", ".")), match["unit"] or match["label_unit"] or ""
            if match["rate"]:
                if value > 0 and (rate_unit := _RATE_UNIT.fullmatch(unit)):
                    steps[1 / (value * _RATE_PREFIXES[rate_unit[1]])] = match["rate"]
            elif unit_seconds := look_up_time_unit(unit or "s"):
                if match["start"]:
                    starts.add(value * unit_seconds)
                elif value > 0:
                    steps[value * unit_seconds] = match["step"]
    if not steps:
        return None
    if max(steps) > 1.001 * min(steps):
        listing = ", ".join(f"{step:g} s ({name})" for step, name in steps.items())
        return Failure(f"{table.source_name} states different sampling steps: {listing}. Give dt= (--dt).")
    step, name = next(iter(steps.items()))
    return StatedStep(name, step, starts.pop() if len(starts) == 1 else 0.0)


def is_step_label(label: str) -> bool:
    return _SETTING.fullmatch(f"{label[:80].replace('_', ' ')}\t1") is not None


def _list_constant_columns(table: Table) -> Iterator[str]:
    """A scalar that was saved in a table fills one cell of its column, or all of them."""
    for column in table.columns:
        if is_step_label(column.label):
            numbers = column.cells.numbers
            if (values := np.unique(numbers[np.isfinite(numbers)])).size == 1:
                yield f"{column.name}\t{values.item()!r} {column.unit}"
