"""`robustid example`."""

from importlib.resources import as_file, files
from pathlib import Path
from typing import Annotated

from typer import Option

from robustid.cli import options as opt
from robustid.cli.fit import run_fit
from robustid.cli.option_groups import expand_option_groups
from robustid.outputs import output_kinds
from robustid.outputs.output_file import OutputFile

_MODEL = "R0 + R1/(1 + (tau*s)^alpha)"


def run_example(
    out: Annotated[Path | None, Option(metavar="FILE.csv", help="Write the record here instead of fitting it.")] = None,
    second: Annotated[bool, Option("--second", help="Use a second test of the same cell.")] = False,
    force: opt.Force = False,
) -> None:
    """Fit the bundled example record.

    It is a simulated battery pulse test with spikes and a dropout.
    """
    file_name = "simulated_pulse_2.csv" if second else "simulated_pulse.csv"
    with as_file(files("robustid") / "samples" / file_name) as path:
        if out is not None:
            OutputFile(out, output_kinds.EXAMPLE, inputs=[path], force=force).write(path.read_bytes())
            return
        print("This record is simulated, with R0 = 0.012, R1 = 0.02, tau = 15, alpha = 0.65 and offset = 3.7.\n")
        print(f'robustid fit "{path}" --time time --input current --output voltage --model "{_MODEL}"\n')
        expand_option_groups(run_fit)(files=[path], time="time", input=["current"], output=["voltage"], model=[_MODEL])
