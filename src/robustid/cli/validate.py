"""`robustid validate`."""

import json
from dataclasses import asdict

import robustid as rid
from robustid.cli import options as opt
from robustid.cli.reading import (
    FormatOptions,
    RecordOptions,
    SampleSelection,
    SpectrumOptions,
    open_with_fitted_columns,
)


def run_validate(
    saved: opt.SavedFile,
    file: opt.File,
    *,
    record_options: RecordOptions,
    spectrum_options: SpectrumOptions,
    format_options: FormatOptions,
    selection: SampleSelection,
    state_samples: opt.StateSamples = 50,
    as_json: opt.Json = False,
) -> None:
    """Score a saved model on a file.

    The scores are those of the free run, in the model's units. No parameter is refitted.
    """
    from robustid.report.json_summary import summarize_validation
    from robustid.report.text import format_validation
    from robustid.results.validation import validate_model

    loaded = rid.load(saved)
    document, read_options = open_with_fitted_columns(loaded, file, format_options, record_options)
    data = rid.read(document, **read_options, **asdict(spectrum_options), only=selection.only or ())
    data = selection.select_samples(data)
    if isinstance(loaded, rid.Fit):
        fit, validation = loaded, loaded.validate(data, state_samples=state_samples)
    else:
        model = loaded.model if isinstance(loaded, rid.Tracker) else loaded
        fit, validation = None, validate_model(model, data, state_samples)
    if as_json:
        print(json.dumps(summarize_validation(validation), allow_nan=False))
    else:
        print(format_validation(validation, [data.origin.name, *data.origin.notes], fit))
