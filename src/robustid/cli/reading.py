"""The options that describe a data file, and the reading of files with them."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import robustid as rid
from robustid.cli import options as opt
from robustid.cli.arguments import (
    broadcast_values,
    parse_assignments,
    parse_number_list,
    parse_numeric_assignments,
    parse_range,
)
from robustid.errors import InputError

if TYPE_CHECKING:
    from robustid import Record, Spectrum

_MAX_JOINT_RECORDS = 20  # a longer struct array is a test series, to be fitted with `batch`


@dataclass(frozen=True)
class FormatOptions:
    """How to parse a file. Except for `unit`, the fields are named after the arguments of `read`."""

    dataset: opt.Dataset = None
    sheet: opt.Sheet = None
    encoding: opt.Encoding = None
    delimiter: opt.Delimiter = None
    decimal: opt.Decimal = None
    day_first: opt.DayFirst = None
    timezone: opt.Timezone = None
    unit: opt.Unit = None
    scale: opt.Scale = None

    def build_read_options(self) -> dict[str, Any]:
        """Return the keyword arguments of `read`."""
        options = asdict(self)
        units = parse_assignments(options.pop("unit"), "--unit")
        scale = parse_numeric_assignments(self.scale, "--scale")
        return options | {"units": units or None, "scale": scale or None}


@dataclass(frozen=True)
class RecordOptions:
    """The columns, sampling and initial state of a time-domain record, named after the arguments of `read`."""

    time: opt.Time = None
    input: opt.Input = None
    output: opt.Output = None
    input_file: opt.InputFile = None
    input_time: opt.InputTime = None
    dt: opt.Dt = None
    step: opt.Step = None
    step_time: opt.StepTime = None
    hold: opt.Hold = None
    initial: opt.Initial = None

    def build_read_options(self) -> dict[str, Any]:
        """Return the keyword arguments of `read`, for a command that reads all its files alike."""
        if self.step and len(self.step) > 1:
            raise InputError(f"Give --step once, not {len(self.step)} times.")
        return self.build_options_by_file(1)[0]

    def build_options_by_file(self, file_count: int) -> list[dict[str, Any]]:
        """Return the keyword arguments of `read` for each file. They differ only in `step`."""
        initial = parse_number_list(self.initial, "--initial") if self.initial and "," in self.initial else self.initial
        shared_options = asdict(self) | {"input": self.input or None, "output": self.output or None, "initial": initial}
        levels = broadcast_values(self.step, file_count, "--step", "files, the validation file last")
        return [shared_options | {"step": level} for level in levels]


@dataclass(frozen=True)
class SpectrumOptions:
    """The columns and conventions of a spectrum, named after the arguments of `read`."""

    frequency: opt.Frequency = None
    real: opt.Real = None
    imag: opt.Imag = None
    modulus: opt.Modulus = None
    phase: opt.Phase = None
    angular: opt.Angular = None
    negated_imag: opt.NegatedImag = None


@dataclass(frozen=True)
class SampleSelection:
    """Which samples are scored, and whether input spikes are replaced."""

    window: opt.Window = None
    skip: opt.Skip = None
    only: opt.Only = None
    repair_input: opt.RepairInput = False

    def __post_init__(self) -> None:
        """Reject a malformed range before any file is read."""
        for option, texts in (("--window", [self.window]), ("--skip", self.skip or [])):
            for text in filter(None, texts):
                parse_range(text, option)

    def repair_spikes(self, data: Record | Spectrum) -> Record | Spectrum:
        return require_record(data, "--repair-input").repaired() if self.repair_input else data

    def select_samples(self, data: Record | Spectrum) -> Record | Spectrum:
        """Apply every option except `only`, which refers to other columns and is therefore passed to `read`."""
        data = self.repair_spikes(data)
        for skip in self.skip or ():
            data = require_record(data, "--skip").without(*parse_range(skip, "--skip"))
        return data if self.window is None else data.window(*parse_range(self.window, "--window"))


def require_record(data: Record | Spectrum, option: str) -> Record:
    if not isinstance(data, rid.Record):
        raise InputError(f"{option} needs a time-domain record, but this file holds a spectrum.")
    return data


class FileReader:
    """Reads the files of one command. A stated unit or scale must apply to a column of at least one of them."""

    def __init__(self, format_options: FormatOptions) -> None:
        from robustid.io.overrides import ColumnOverrides

        self._options = format_options.build_read_options()
        self.overrides = ColumnOverrides(self._options["units"], self._options["scale"])

    def read_datasets(self, path: Path, options: dict[str, Any], *, allow_several: bool) -> list[Record | Spectrum]:
        """Return the file's one dataset or, if `allow_several`, all the records of its struct array."""
        from robustid.io.datasets import get_single_dataset, read_datasets
        from robustid.io.options import ReadOptions

        datasets = read_datasets(path, ReadOptions(**self._options, **options), self.overrides)
        if (
            allow_several
            and len(datasets) <= _MAX_JOINT_RECORDS
            and all(dataset.kind == "struct" for dataset in datasets)
        ):
            return [dataset.get_data() for dataset in datasets]
        return [get_single_dataset(datasets)]


def open_with_fitted_columns(
    loaded: object, path: Path, format_options: FormatOptions, record_options: RecordOptions
) -> tuple[Any, dict[str, Any]]:
    """Return the opened file and the keyword arguments of `read`. A `loaded` fit supplies the default columns."""
    from robustid.io.fitted_columns import default_to_fitted_columns
    from robustid.io.options import ReadOptions
    from robustid.io.source import load_document

    options = format_options.build_read_options() | record_options.build_read_options()
    document = load_document(path, ReadOptions(**options))
    if not isinstance(loaded, rid.Fit):
        return document, options
    summary = loaded.summaries[0]
    fitted_dt = summary.timing.dt if summary.timing else None
    return default_to_fitted_columns(document, options, summary.source.columns, fitted_dt)
