"""Units and scales that the user states for columns."""

from collections.abc import Mapping

from robustid.errors import InputError
from robustid.io.tables.table import Column


class ColumnOverrides:
    """Each key is a column's name or number, or a role such as "input". A key that no column took is an error."""

    def __init__(self, units: Mapping[str | int, str] | None, scales: Mapping[str | int, float] | None) -> None:
        self._units, self._scales = units or {}, scales or {}
        self._unused_keys = dict.fromkeys([*self._units, *self._scales])
        self._seen_labels: dict[str, None] = {}

    def apply_to_column(self, role: str, column: Column, notes: list[str]) -> Column:
        self._seen_labels[column.label] = None
        for key in self._match_keys(self._units, role, column):
            column = column.replace_metadata(unit=str(self._units[key]).strip(), is_unit_stated=True)
            notes.append(f"unit of {column.label!r} stated as {column.unit}")
        for key in self._match_keys(self._scales, role, column):
            column = column.replace_metadata(scale=float(self._scales[key]))
            notes.append(f"{column.label!r} multiplied by {column.scale:g}")
        return column

    def _match_keys(self, overrides: Mapping[str | int, object], role: str, column: Column) -> list[str | int]:
        keys = [key for key in overrides if key == role or column.rank_match(key) is not None]
        if len(keys) > 1:
            raise InputError(f"{keys[0]!r} and {keys[1]!r} both name column {column.label!r}. Give one of them.")
        for key in keys:
            self._unused_keys.pop(key, None)
        return keys

    def check_all_used(self) -> None:
        for key in self._unused_keys:
            raise InputError(
                f"A unit or scale is stated for {key!r}, which is none of the columns that are read: "
                f"{', '.join(map(repr, self._seen_labels))}."
            )
