"""`robustid batch`."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

import robustid as rid
from robustid.cli import options as opt
from robustid.cli.estimator_options import EstimatorOptions
from robustid.cli.model_options import ModelOptions
from robustid.cli.reading import FormatOptions, RecordOptions, SampleSelection, SpectrumOptions
from robustid.outputs import output_kinds
from robustid.outputs.output_file import OutputFile

_EXIT_ERROR_ROWS = 1

TablePath = Annotated[
    Path | None,
    Option(
        metavar="FILE.csv", help="Write the table here; an interrupted run then resumes. [default: standard output]"
    ),
]
Group = Annotated[
    str | None,
    Option(
        metavar="COL|pulses", help="Fit each block of consecutive rows with one value in this column, or each pulse."
    ),
]


def run_batch(
    files: opt.Files,
    *,
    model_options: ModelOptions,
    group: Group = None,
    out: TablePath = None,
    workers: opt.Workers = None,
    scheduler: opt.Scheduler = None,
    record_options: RecordOptions,
    spectrum_options: SpectrumOptions,
    format_options: FormatOptions,
    selection: SampleSelection,
    estimator_options: EstimatorOptions,
    force: opt.Force = False,
) -> None:
    """Fit many files, or groups of rows, into one table.

    A FILE may be a pattern such as "cells/*.csv". The exit status is 1 if any row has an error.
    """
    from robustid.data.origin import format_count
    from robustid.outputs.tables import format_csv

    model_options.check_notation(record_options.input)
    if out is not None:  # `batch` checks `out` against the data files, but cannot see the model's files
        OutputFile(out, output_kinds.BATCH_TABLE, inputs=model_options.files, force=force)
    read_options = format_options.build_read_options() | asdict(spectrum_options) | record_options.build_read_options()
    table = rid.batch(
        files,
        model_options.build_model,
        read=read_options | {"only": selection.only or ()},
        group=group,
        prepare=selection.select_samples,
        out=out,
        force=force,
        workers=workers,
        scheduler=scheduler,
        **estimator_options.build_fit_options(),
        **model_options.build_fit_options(),
    )
    if out is None:
        print(format_csv(table), end="")
    failed_rows, warned_count = table[table.error != ""], int((table.findings != "").sum())
    print(
        f"{format_count(len(table), 'row')}: {warned_count:,} with findings, {len(failed_rows):,} with an error.",
        file=sys.stderr,
    )
    if len(failed_rows):
        print(f"The first error, in {failed_rows.file.iloc[0]}: {failed_rows.error.iloc[0]}", file=sys.stderr)
        raise typer.Exit(_EXIT_ERROR_ROWS)
