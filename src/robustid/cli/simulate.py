"""`robustid simulate`."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

import robustid as rid
from robustid.cli import options as opt
from robustid.cli.notices import print_conversions
from robustid.cli.reading import FormatOptions, RecordOptions, open_with_fitted_columns
from robustid.outputs import output_kinds
from robustid.outputs.output_file import OutputFile

if TYPE_CHECKING:
    from robustid import Record
    from robustid.data.conditions import Initial
    from robustid.numerics.arrays import Floats

SimulationPath = Annotated[
    Path | None, Option(metavar="FILE.csv", help="Write the result here. [default: standard output]")
]
Charge = Annotated[
    float,
    Option(metavar="VALUE", help="The input's integral at the first row, in the model's units, for a charge baseline."),
]


def run_simulate(
    saved: opt.SavedFile,
    file: opt.File,
    *,
    out: SimulationPath = None,
    record_options: RecordOptions,
    charge: Charge = 0.0,
    format_options: FormatOptions,
    force: opt.Force = False,
) -> None:
    """Simulate a saved model with a file's input.

    The result is CSV with the time, the input and the simulated output.
    Unless --initial is given, the model starts at rest, or in steady state if its fitted record did not start at rest.
    The input is converted to the model's unit, and the output is in the model's unit.
    """
    from robustid.io.conversion import resolve_record_units
    from robustid.io.reader import read_inputs
    from robustid.results.summary import get_first_record
    from robustid.results.validation import convert_for_model, get_driving_record

    input_paths = [saved, file, record_options.input_file]
    output = None if out is None else OutputFile(out, output_kinds.SIMULATION, inputs=input_paths, force=force)
    loaded = rid.load(saved)
    model = loaded.model if isinstance(loaded, rid.Fit | rid.Tracker) else loaded
    fitted_record = get_first_record(loaded.summaries) if isinstance(loaded, rid.Fit) else None
    timing = fitted_record.timing if fitted_record else None

    document, read_options = open_with_fitted_columns(loaded, file, format_options, record_options)
    record = read_inputs(document, **read_options)
    units = resolve_record_units(model.units, record)
    input_units = {role: unit for role, unit in units.items() if role != "output"}  # the file has no output to convert
    converted = convert_for_model(model.with_units(input_units), record, timing)
    driving_record = get_driving_record(model, converted.data, timing)
    default_initial: Initial = "rest" if timing is None or timing.initial == "rest" else "steady"
    y = model.simulate(
        driving_record.filled_inputs.T,
        dt=driving_record.dt,
        t=driving_record.t if driving_record.dt is None else None,
        hold=record.hold or (timing.hold if timing else "zoh"),
        initial=default_initial if driving_record.initial is None else driving_record.initial,
        charge=charge,
    )
    print_conversions(converted)
    text = _format_simulation(record, y[-len(record) :], units)  # --step-time may have prepended a row
    if output is None:
        print(text, end="")
    else:
        output.write(text.encode())


def _format_simulation(record: Record, y: Floats, model_units: Mapping[str, str]) -> str:
    """Return CSV with the time and the inputs as they were read, and the simulated output `y`."""
    import pandas as pd

    from robustid.outputs.tables import format_csv

    input_labels = [label for role, label in record.origin.columns.items() if role.startswith("input")] or ["input"]
    time_label = _format_label("time", record.origin.units.get("time") or model_units.get("time"))
    frame = pd.DataFrame(record.filled_inputs.T, columns=input_labels)
    frame.insert(0, time_label, record.t, allow_duplicates=True)
    frame.insert(len(frame.columns), _format_label("simulated", model_units.get("output")), y, allow_duplicates=True)
    return format_csv(frame)


def _format_label(name: str, unit: str | None) -> str:
    return f"{name} [{unit}]" if unit else name
