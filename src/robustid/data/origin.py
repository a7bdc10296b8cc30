"""The provenance of measurements: file, columns, units and conversions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal


@dataclass(frozen=True)
class Origin:
    """The source of a record or spectrum.

    `columns` and `units` are keyed by role: "time", "input" and "output", or "frequency", "real" and "imag". Several
    inputs or outputs have the roles "input 1", "input 2" and so on. `names` has the column names without their units.
    """

    name: str = ""
    columns: Mapping[str, str] = field(default_factory=dict)
    units: Mapping[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    """What the reader selected, converted or skipped."""
    names: Mapping[str, str] = field(default_factory=dict)
    path: Path | None = None
    input_path: Path | None = None
    """A second file, which held the inputs."""
    time_kind: Literal["elapsed", "time_of_day", "date"] = "elapsed"
    """What the time column held. Epoch stamps and serial dates count as dates."""
    time_offset: float = 0.0
    """Seconds subtracted from the stamps: `t + time_offset` is the POSIX time of a date (as UTC if it has no zone),
    the time since the first midnight for a time of day, and the file's own value for an elapsed time."""

    @property
    def paths(self) -> list[Path]:
        return [path for path in (self.path, self.input_path) if path is not None]

    def with_note(self, note: str) -> Origin:
        return replace(self, notes=(*self.notes, note))

    def select_channels(self, kind: str, count: int, indices: Sequence[int]) -> Origin:
        """Keep only the channels at `indices` among the `count` channels of this `kind`, and renumber their roles."""
        old_roles = list_roles(kind, count)
        new_roles = dict(zip((old_roles[k] for k in indices), list_roles(kind, len(indices)), strict=True))

        def select_roles(by_role: Mapping[str, str]) -> dict[str, str]:
            return {
                new_roles.get(role, role): text
                for role, text in by_role.items()
                if role in new_roles or role not in old_roles
            }

        return replace(
            self, columns=select_roles(self.columns), units=select_roles(self.units), names=select_roles(self.names)
        )


def list_roles(kind: str, count: int) -> list[str]:
    return [kind] if count == 1 else [f"{kind} {k}" for k in range(1, count + 1)]


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
