"""Time columns of plain numbers: elapsed times in any unit, epoch stamps and serial dates."""

import re
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from robustid.io.failures import Failure
from robustid.io.tables.table import Column
from robustid.io.timing.timestamps import DAY, HOUR, MINUTE, Timestamps
from robustid.io.units import find_conversion
from robustid.numerics.arrays import Floats

SECONDS_BY_SYMBOL = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0, "min": MINUTE, "h": HOUR, "d": DAY}

# Time is converted in almost every file, so its usual spellings do not wait for the units library to load.
_SPELLINGS = {
    "ns": r"ns|n(ano)?sec(ond)?s?|nanos",
    "us": r"[uµμ]s|([uµμ]|micro)sec(ond)?s?|micros",
    "ms": r"ms|m(illi)?sec(ond)?s?|millis|мс",
    "s": r"s|sec(ond)?s?|sek(unden)?|с|сек|秒",
    "min": r"min(ute)?s?|minuten|мин|分|分钟",
    "h": r"h|hrs?|hours?|std|ч|小时",
    "d": r"d|days?",
}
_QUALIFIER = re.compile(
    r"(utc|gmt)([-+][\d:]+)?|unix|posix|epoch|local|rel(ative)?|abs(olute)?|elapsed|total|datenum|serial|time|in"
)
SAMPLE_INDEX_UNIT = re.compile(r"samples?|sequence|index|points?|steps?|#|1|-|a\.?u\.?", re.IGNORECASE)
_DATE_NAME = re.compile(r"\bdat(e|um)|julian|\bjd\b", re.IGNORECASE)
_USUAL_STEPS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.25, 0.5, 1, 2, 4, 5, 10, 15, 20, 30, 60, 120, 300, 600, 900, 1800, 3600)
_EPOCH_RANGE = (7.9e8, 4.1e9)  # 1995 to 2100
_SERIAL_DATE_RANGE = (6.3e8, 2.6e9)  # 1990 to 2052: shorter, since other quantities are often of this size
_STEP_SAMPLE_ROWS = 10_000
_FINEST_COUNTER_STEP = 1e-8  # of the value: a logger that counts seconds so finely uses a round step


class _Epoch(NamedTuple):
    name: str
    seconds_per_tick: float
    posix_zero_tick: float = 0
    is_local: bool = False


_EPOCHS = (
    _Epoch("epoch seconds", 1.0),
    _Epoch("epoch milliseconds", 1e-3),
    _Epoch("epoch microseconds", 1e-6),
    _Epoch("epoch nanoseconds", 1e-9),
    _Epoch("Windows file times", 1e-7, 116444736 * 10**9),
    _Epoch(".NET ticks", 1e-7, 621355968 * 10**9, is_local=True),
    _Epoch("a spreadsheet's serial dates", DAY, 25569, is_local=True),
    _Epoch("MATLAB serial dates", DAY, 719529, is_local=True),
    _Epoch("Julian dates", DAY, 2440587.5),
)


def look_up_time_unit(text: str) -> float | None:
    """Return the seconds in the time unit that `text` spells, or None."""
    word = text.strip(" .").casefold()
    return next((SECONDS_BY_SYMBOL[key] for key, pattern in _SPELLINGS.items() if re.fullmatch(pattern, word)), None)


def find_time_unit(column: Column) -> float | Failure | None:
    """Return the seconds in the column's unit, None if it states none, or a failure if it is not a unit of time."""
    if not column.unit or SAMPLE_INDEX_UNIT.fullmatch(column.unit):
        # A name may end in its unit, as TimeMs and millis do. One letter does not count.
        last_word = "".join(re.findall(r"[A-Z]?[a-zµ]+|[A-Z]+", column.label[:80])[-1:])
        return look_up_time_unit(last_word) if len(last_word) > 1 else None
    words = [word for word in re.split(r"[\s,_]+", column.unit.casefold()) if not _QUALIFIER.fullmatch(word)]
    if not words:
        return None
    if (seconds := look_up_time_unit(words[0])) and (len(words) == 1 or words[1] in ("since", "from", "after")):
        return seconds
    if isinstance(conversion := find_conversion(column.unit, "s"), Failure):
        return Failure(
            f"The time column {column.label!r} is in {column.unit!r}, which is not a known unit of time. State one "
            f"with units= (--unit '{column.name}=s'), and any factor with scale= (--scale)."
        )
    return conversion.scale


def parse_numeric_times(column: Column, notes: list[str]) -> Timestamps | Failure:
    numbers, unit_seconds = column.cells.numbers, find_time_unit(column)
    if isinstance(unit_seconds, Failure):
        return unit_seconds
    if column.scale is not None:
        return Timestamps(numbers * (column.scale * (unit_seconds or 1.0)), has_unit=unit_seconds is not None)
    first_index = 0 if np.isfinite(numbers[0]) else int(np.isfinite(numbers).argmax())
    epoch = _detect_epoch(column, numbers[first_index : first_index + _STEP_SAMPLE_ROWS], unit_seconds)
    if isinstance(epoch, Failure):
        return epoch
    # A float resolves epoch seconds to 0.2 µs, so these can stay as the file has them.
    if epoch is None or (epoch.posix_zero_tick == 0 and (unit_seconds or epoch.seconds_per_tick // 1) >= 1e-3):
        if unit_seconds not in (None, 1.0):
            notes.append(f"time converted from {column.unit or column.label} to s")
            numbers = numbers * unit_seconds
        return Timestamps(numbers, "date" if epoch else "elapsed", has_unit=bool(unit_seconds or epoch))
    notes.append(f"time taken as {epoch.name}")
    seconds = _subtract_first(column, first_index) * epoch.seconds_per_tick
    seconds = np.round(seconds, 3 if epoch.seconds_per_tick == DAY else 9)  # a serial date resolves milliseconds
    offset = round((numbers[first_index] - epoch.posix_zero_tick) * epoch.seconds_per_tick, 6)
    return Timestamps(seconds, "date", offset, is_local=epoch.is_local, is_relative=True)


def _detect_epoch(column: Column, numbers: Floats, unit_seconds: float | None) -> _Epoch | Failure | None:
    for epoch in _EPOCHS:
        low, high = _SERIAL_DATE_RANGE if epoch.seconds_per_tick == DAY else _EPOCH_RANGE
        if not low < (numbers[0] - epoch.posix_zero_tick) * epoch.seconds_per_tick < high:
            continue
        if unit_seconds is None:
            return epoch if epoch.seconds_per_tick != DAY or _are_serial_dates(column.label, numbers) else None
        if unit_seconds == epoch.seconds_per_tick != DAY:
            return epoch
        if unit_seconds >= 1 > epoch.seconds_per_tick and not column.is_unit_stated:
            return Failure(
                f"The time column {column.label!r} is labelled {column.unit!r}, but {numbers[0]:.0f} looks like "
                f"{epoch.name}. State its unit with units= (--unit '{column.name}=ms', for example)."
            )
    return None


def _are_serial_dates(label: str, days: Floats) -> bool:
    """Return whether day numbers have a date's name, or a step that makes sense only in days."""
    steps = np.diff(np.unique(days[np.isfinite(days)]))
    if not steps.size:
        return False
    typical_steps = np.array([np.median(steps), steps.mean()])
    is_round = np.isclose(typical_steps[0], float(f"{typical_steps[0]:.2g}"), rtol=1e-4, atol=0)
    is_too_fine = days[0] > 1e5 and typical_steps[0] < _FINEST_COUNTER_STEP * days[0] and not is_round
    is_usual = np.isclose(DAY * typical_steps[:, None], _USUAL_STEPS, rtol=2e-3).any()
    return bool(_DATE_NAME.search(label) or is_usual or is_too_fine)


def _subtract_first(column: Column, first_index: int) -> Floats:
    """Subtract as integers where the cells are, since a float cannot hold a stamp in nanoseconds."""
    numbers = column.cells.numbers
    is_known, differences = np.isfinite(numbers), numbers - numbers[first_index]
    with suppress(pa.ArrowInvalid):
        ticks = column.cells.get_text().filter(is_known).cast(pa.int64()).to_numpy()
        differences[is_known] = ticks - ticks[0]
    return np.asarray(differences)
