"""`robustid fit`."""

import json
import shlex
import sys
from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any, NamedTuple

import typer

import robustid as rid
from robustid.cli import options as opt
from robustid.cli.arguments import parse_number_list
from robustid.cli.estimator_options import EstimatorOptions
from robustid.cli.fit_outputs import FitOutputs
from robustid.cli.model_options import ModelOptions
from robustid.cli.progress import show_progress
from robustid.cli.reading import (
    FileReader,
    FormatOptions,
    RecordOptions,
    SampleSelection,
    SpectrumOptions,
    require_record,
)
from robustid.errors import InputError
from robustid.outputs.output_file import find_named_files

if TYPE_CHECKING:
    from pathlib import Path

    from robustid import Record, Spectrum

_EXIT_NOT_CONVERGED = 1


class _Datasets(NamedTuple):
    estimation: Sequence[Record | Spectrum]
    validation: Record | Spectrum | None


def run_fit(
    files: opt.Files,
    *,
    model_options: ModelOptions,
    compare: opt.Compare = None,
    record_options: RecordOptions,
    spectrum: opt.SpectrumFiles = None,
    spectrum_options: SpectrumOptions,
    format_options: FormatOptions,
    selection: SampleSelection,
    holdout: opt.Holdout = None,
    validate: opt.ValidationFile = None,
    state_samples: opt.StateSamples = 50,
    estimator_options: EstimatorOptions,
    separate_offsets: opt.SeparateOffsets = None,
    at: opt.OperatingPoint = None,
    save: opt.Save = None,
    report: opt.Report = None,
    as_json: opt.Json = False,
    force: opt.Force = False,
) -> None:
    """Fit a model to records or spectra. Without a model, one is selected.

    The exit status is 1 if the fit did not converge, and 2 if a file or an option is invalid.
    """
    from robustid.report.json_summary import summarize_fit
    from robustid.report.text import format_fit

    # Check the options and the output paths before any file is read.
    candidates = [model_options, *map(ModelOptions.parse_options, compare or ())]
    for candidate in candidates:
        candidate.check_notation(record_options.input)
    model_files = [path for candidate in candidates for path in candidate.files]
    option_files = find_named_files([format_options.build_read_options(), asdict(record_options)])
    outputs = FitOutputs(save, report, [*files, *(spectrum or ()), validate, *model_files, *option_files], force)
    if len(record_options.output or ()) < 2:  # otherwise the paths depend on column names, known only after reading
        outputs.plan_paths([""])
    if holdout is not None and (validate is not None or len(files) > 1):
        raise InputError("--holdout splits a single record: give one file, and --holdout or --validate, not both.")
    if record_options.input_file is not None and validate is not None:
        raise InputError("--input-file holds the inputs of the fitted file only. Save the fit, then run validate.")
    fit_options = estimator_options.build_fit_options() | model_options.build_fit_options()
    operating_point = None if at is None else parse_number_list(at, "--at")

    summaries, is_converged = dict[str, Any](), True
    with show_progress("Reading") as report_stage:
        fit_options |= {"separate_offsets": separate_offsets, "progress": report_stage}
        datasets = _read_datasets(
            files, spectrum or (), validate, holdout, format_options, record_options, spectrum_options, selection
        )
        input_names = datasets.estimation[0].input_names if isinstance(datasets.estimation[0], rid.Record) else ["u"]
        models = [model for candidate in candidates if (model := candidate.build_model(input_names)) is not None]
        datasets_by_output = _split_by_output(datasets)
        paths_by_output = outputs.plan_paths(list(datasets_by_output))
        for name, (data, validation) in datasets_by_output.items():
            fit = rid.compare(data, models, **fit_options) if compare else rid.fit(data, *models, **fit_options)
            scores = None if validation is None else fit.validate(validation, state_samples=state_samples)
            summaries[name] = (summarize_fit if as_json else format_fit)(fit, scores, operating_point)
            is_converged &= fit.converged
            save_path, report_path = paths_by_output[name]
            if save_path is not None:
                rid.save(fit, save_path, force=force)
            if report_path is not None:
                command = shlex.join(["robustid", *sys.argv[1:]])
                rid.write_report(
                    fit, report_path, validation=validation, command=command, state_samples=state_samples, force=force
                )
    if as_json:
        print(json.dumps(summaries.get("") or {"outputs": summaries}, allow_nan=False))
    else:
        print("\n\n".join(f"== {name} ==\n\n{text}" if name else text for name, text in summaries.items()))
    if not is_converged:
        raise typer.Exit(_EXIT_NOT_CONVERGED)


def _read_datasets(
    paths: Sequence[Path],
    spectrum_paths: Sequence[Path],
    validation_path: Path | None,
    holdout: float | None,
    format_options: FormatOptions,
    record_options: RecordOptions,
    spectrum_options: SpectrumOptions,
    selection: SampleSelection,
) -> _Datasets:
    shared_options: dict[str, Any] = {"only": selection.only or ()}
    if not spectrum_paths:  # with --spectrum, the spectrum options describe only those files
        shared_options |= asdict(spectrum_options)
    file_count = len(paths) if validation_path is None else len(paths) + 1
    options_by_file = [shared_options | options for options in record_options.build_options_by_file(file_count)]
    reader, validation = FileReader(format_options), None
    estimation = [
        selection.select_samples(data)
        for path, options in zip(paths, options_by_file, strict=False)
        for data in reader.read_datasets(path, options, allow_several=holdout is None)
    ]
    if validation_path is not None:
        # --initial, --window and --skip describe only the fitted files.
        (data,) = reader.read_datasets(validation_path, options_by_file[-1] | {"initial": None}, allow_several=False)
        validation = selection.repair_spikes(data)
    if holdout is not None:
        estimation[0], validation = require_record(estimation[0], "--holdout").split(holdout)
    for path in spectrum_paths:
        estimation += reader.read_datasets(path, asdict(spectrum_options), allow_several=True)
    reader.overrides.check_all_used()
    return _Datasets(estimation, validation)


def _split_by_output(datasets: _Datasets) -> dict[str, _Datasets]:
    """Return the datasets of each output, by name. A single output has the name ""."""
    first = datasets.estimation[0]
    if not isinstance(first, rid.Record) or first.y.ndim == 1:
        return {"": datasets}

    def split_record(data: Record | Spectrum) -> list[Record]:
        return list(require_record(data, "--output").each_output().values())

    names = list(first.each_output())
    estimation = zip(*map(split_record, datasets.estimation), strict=True)
    validation = [None] * len(names) if datasets.validation is None else split_record(datasets.validation)
    return dict(zip(names, map(_Datasets, estimation, validation, strict=True), strict=True))
