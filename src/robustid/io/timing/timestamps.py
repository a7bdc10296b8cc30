"""A parsed time column."""

from dataclasses import dataclass, replace
from typing import Literal

from robustid.numerics.arrays import Floats, Indices

MINUTE, HOUR, DAY = 60.0, 3600.0, 86400.0


@dataclass(frozen=True, eq=False)
class Timestamps:
    seconds: Floats
    """NaN where a cell cannot be read. `seconds + offset` is the value in the file."""
    kind: Literal["elapsed", "time_of_day", "date"] = "elapsed"
    offset: float = 0.0
    """For dates, a POSIX time."""
    has_unit: bool = True
    """False for plain numbers, which are taken as they are."""
    is_local: bool = False
    """Whether these are wall-clock dates with no zone, in which a clock change is a jump."""
    is_relative: bool = False
    """Whether a record counts its time from the first row."""
    has_inferred_clock_change: bool = False
    ambiguous_date: str = ""
    """A date whose day and month could be exchanged without changing any step."""

    def take(self, indices: Indices | slice) -> Timestamps:
        return replace(self, seconds=self.seconds[indices])
