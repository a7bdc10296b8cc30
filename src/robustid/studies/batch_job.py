"""The work that a batch does for one source: read it, split it into groups, and fit it into rows."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from robustid.api import fit
from robustid.data.record import Record
from robustid.errors import InputError
from robustid.fit_type import Fit
from robustid.io.conversion import convert_units, get_units
from robustid.io.groups import read_groups
from robustid.models.notation import format_options
from robustid.models.system import Dynamics
from robustid.outputs.output_file import find_named_files
from robustid.studies.batch_sources import Data
from robustid.studies.batch_table import LEADING_COLUMNS, TRAILING_COLUMNS
from robustid.studies.fingerprint import hash_file, hash_installation, hash_value
from robustid.studies.resume import Rows

UNITS_KEY = "\0units"
"""The key of a row's units and input names. The NUL keeps it distinct from every column and parameter name."""

type ModelSource = Dynamics | Callable[[tuple[str, ...]], Dynamics | None] | None


@dataclass(frozen=True)
class BatchJob:
    """The settings that all sources share. It is sent to the workers, and its methods turn exceptions into rows."""

    model: ModelSource
    read_options: Mapping[str, Any]
    group: str | int | None
    prepare: Callable[[Data], Data] | None
    fit_options: Mapping[str, Any]
    units: tuple[Mapping[str, str], Sequence[str]] | None = None
    """The units to convert each dataset to, and the input names that they refer to."""

    def compute_fingerprint(self) -> str:
        """Return a hash of everything but the source that a row depends on."""
        built_model = None
        if callable(self.model):  # it may read a file, such as a baseline table
            inputs = self.read_options.get("input")
            with suppress(Exception):  # `_fit_row` reports the same error in every row
                built_model = self.model(tuple(map(str, inputs)) if isinstance(inputs, list | tuple) else ("u",))
        options = _sort_mappings({"read": self.read_options, "fit": self.fit_options})
        option_files = sorted(map(hash_file, find_named_files(self.read_options)))
        return hash_value(
            (hash_installation(), self.model, built_model, self.group, self.prepare, options, option_files)
        )

    def split_groups(self, path: Path) -> list[tuple[dict[str, str], Data | InputError]]:
        """Return the labels of each group in the file, with its data or its error."""
        try:
            groups = list(read_groups(path, self.group, **self.read_options))
        except Exception as error:
            return [({}, InputError(_describe_error(error)))]
        if not groups:
            return [({}, InputError("The file has no groups."))]
        return [({"group": name} if name or self.group is not None else {}, data) for name, data in groups]

    def compute_rows(self, source: Path | Data) -> Rows:
        """Return one row for each dataset and output of the source. A fitted row has its units under `UNITS_KEY`."""
        groups = self.split_groups(source) if isinstance(source, Path) else [({}, source)]
        return [labels | row for labels, data in groups for row in self._compute_dataset_rows(data)]

    def _compute_dataset_rows(self, data: Data | InputError) -> Rows:
        if isinstance(data, InputError):
            return [{"error": str(data)}]
        try:
            data = self.prepare(data) if self.prepare else data
            if self.units is not None:
                converted = convert_units(data, *self.units)  # type: ignore[type-var]
                data, notes = converted.data, [*converted.warnings, *converted.notes]
        except Exception as error:
            return [{"error": _describe_error(error)}]
        if isinstance(data, Record) and data.y.ndim > 1:
            rows = [{"output": name} | self._fit_row(record) for name, record in data.each_output().items()]
        else:
            rows = [self._fit_row(data)]
        if self.units is not None:
            return [append_warnings(row, notes) for row in rows]
        return [row | {UNITS_KEY: [get_units(data), list(getattr(data, "input_names", ()))]} for row in rows]

    def _fit_row(self, data: Data) -> dict[str, Any]:
        try:
            input_names = data.input_names if isinstance(data, Record) else ("u",)
            model = self.model(input_names) if callable(self.model) else self.model
            return _build_row(fit(data, model, **self.fit_options))
        except Exception as error:
            return {"error": _describe_error(error)}


def append_warnings(row: dict[str, Any], warnings: Sequence[str]) -> dict[str, Any]:
    """Return `row` with `warnings` appended to its "findings" cell."""
    return row | {"findings": " | ".join(filter(None, [row.get("findings"), *warnings]))}


def _describe_error(error: Exception) -> str:
    return str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"


def _build_row(result: Fit) -> dict[str, Any]:
    row: dict[str, Any] = {"model": format_options(result.structure)} if result.comparison else {}
    scores = asdict(result.scores)
    for (name, value), (low, high) in zip(result.params.items(), result.interval().values(), strict=True):
        label = f"{name} (parameter)" if name in (*LEADING_COLUMNS, *TRAILING_COLUMNS, *scores) else name
        row |= {label: value, f"{name}.stderr": result.stderr[name], f"{name}.low": low, f"{name}.high": high}
    return row | scores | {"converged": result.converged, "findings": " | ".join(result.warnings)}


def _sort_mappings(option: Any) -> Any:
    """Sort mappings by key, recursively, so that the order of the options does not change the fingerprint."""
    if isinstance(option, Mapping):
        return {key: _sort_mappings(option[key]) for key in sorted(option, key=repr)}
    return option
