"""`robustid export`."""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import robustid as rid
from robustid.cli import options as opt
from robustid.cli.arguments import parse_number_list, parse_range
from robustid.errors import InputError, build_name_error
from robustid.outputs import output_kinds
from robustid.outputs.output_file import OutputFile

_SUFFIXES_BY_FORMAT = {
    "c": (".c", ".h"),
    "spice": (".cir", ".lib", ".sp", ".sub"),
    "matlab": (".m",),
    "python": (".py",),
}

ExportPath = Annotated[
    Path | None,
    Option(metavar="FILE", help="A file ending in .h, .c, .cir, .lib, .m or .py. [default: standard output]"),
]
Format = Annotated[str | None, Option(metavar="FORMAT", help="c, spice, matlab or python. [default: from --out]")]
Band = Annotated[
    str | None, Option(metavar="LOW:HIGH", help="The band of the approximation, in Hz. [default: the fitted data's]")
]
Tolerance = Annotated[float, Option(metavar="FRACTION", help="The largest relative error in the band.")]
SamplingStep = Annotated[
    float | None, Option(metavar="SECONDS", help="The sampling step. [default: the record's for C, else continuous]")
]
OperatingPoint = Annotated[str | None, Option(metavar="LEVEL,...", help="Linearize at this steady input.")]
Name = Annotated[str | None, Option(metavar="NAME", help="The name of the function, subcircuit or variable.")]


def run_export(
    saved: opt.SavedFile,
    out: ExportPath = None,
    to: Format = None,
    band: Band = None,
    tolerance: Tolerance = 0.01,
    dt: SamplingStep = None,
    at: OperatingPoint = None,
    name: Name = None,
    force: opt.Force = False,
) -> None:
    """Export a saved model as C, SPICE, MATLAB or Python.

    The model is approximated at the lowest order that meets --tolerance within --band.
    """
    export_format = _resolve_format(to, out)
    output = None if out is None else OutputFile(out, output_kinds.EXPORTS[export_format], inputs=[saved], force=force)
    band_edges = None if band is None else _parse_band(band)
    operating_point = None if at is None else parse_number_list(at, "--at")
    approximation = rid.approximate(rid.load(saved), band_edges, tolerance=tolerance, at=operating_point)
    name_option: dict[str, Any] = {} if name is None else {"name": name}
    match export_format:
        case "c":
            text = approximation.to_c(dt, **name_option)
        case "spice":
            text = approximation.to_spice(**name_option)
        case "matlab":
            text = approximation.to_matlab(dt, **name_option)
        case _:
            text = approximation.to_python(dt)
    if output is None:
        print(text, end="")
        return
    output.write(text.encode())
    # A SPICE ladder may be refitted with positive elements, so its order and error are taken from its header.
    print(text.splitlines()[1].removeprefix("* ") if export_format == "spice" else approximation, file=sys.stderr)


def _resolve_format(stated_format: str | None, out: Path | None) -> str:
    if stated_format:
        if stated_format not in _SUFFIXES_BY_FORMAT:
            raise build_name_error("export format", stated_format, _SUFFIXES_BY_FORMAT)
        return stated_format
    for export_format, suffixes in _SUFFIXES_BY_FORMAT.items():
        if out is not None and out.suffix.lower() in suffixes:
            return export_format
    raise InputError("Specify the format: --to c, spice, matlab or python, or --out with a matching file extension.")


def _parse_band(text: str) -> tuple[float, float]:
    low, high = parse_range(text, "--band")
    if low is None or high is None:
        raise InputError(f"--band needs both limits, in Hz, as in 0.001:10, not {text!r}.")
    return low, high
