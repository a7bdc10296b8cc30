"""Typer annotations of the shared options. An option takes its name from the parameter that it annotates."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

# Files
Files = Annotated[
    list[Path],
    Argument(
        metavar="FILE...",
        help="Text, workbook, MAT, HDF5, TDMS, npz or Parquet, plain or compressed; - for standard input.",
        readable=False,
        show_default=False,
    ),
]
File = Annotated[Path, Argument(metavar="FILE", help="A data file, as for fit.", readable=False, show_default=False)]
SavedFile = Annotated[
    Path, Argument(metavar="SAVED.json", help="A file from --save or rid.save.", readable=False, show_default=False)
]

# The model
Formula = Annotated[
    list[str] | None,
    Option(
        metavar="FORMULA",
        help='A formula in s, such as "K/(1 + (tau*s)^alpha)". Once, or once per input.',
    ),
]
Circuit = Annotated[list[str] | None, Option(metavar="TEXT", help='Or a circuit, such as "R0-p(R1,CPE1)".')]
DiscreteOrders = Annotated[
    list[str] | None, Option(metavar="NA,NB,NK", help="Or a difference equation, such as 2,3,0.")
]
InputCurve = Annotated[
    list[str] | None,
    Option(
        metavar="CURVE",
        help="A static input nonlinearity: poly:N, pwl:N, spline:N (N segments, or knots as in pwl:0,20,100), "
        'deadzone, saturation, none, or your own as in "basis:u,sqrt(u)". Once, or once per input.',
    ),
]
OutputCurve = Annotated[str | None, Option(metavar="CURVE", help="A static output nonlinearity, as for --input-curve.")]
Baseline = Annotated[
    str | None,
    Option(metavar="KIND", help="constant, drift[:DEGREE], charge[:SEGMENTS] or table:FILE. [default: constant]"),
]
Compare = Annotated[
    list[str] | None,
    Option(
        metavar="MODEL", help='A model to compare: a formula, or quoted options such as "--discrete 2,2,1". Repeatable.'
    ),
]

# Columns and file format
Time = Annotated[str | None, Option(metavar="COL", help="The time column, by name or by number from 1.")]
Input = Annotated[
    list[str] | None, Option(metavar="COL", help="An input column, or a tag of a long table. Repeatable.")
]
Output = Annotated[
    list[str] | None, Option(metavar="COL", help="An output column. Repeatable: each is fitted in turn.")
]
InputFile = Annotated[
    Path | None,
    Option(metavar="FILE", help="A second file that holds the inputs, with its own time column.", readable=False),
]
InputTime = Annotated[str | None, Option(metavar="COL", help="The time column of --input-file.")]
Dt = Annotated[float | None, Option(metavar="SECONDS", help="The sampling step, in place of a time column.")]
Step = Annotated[
    list[float] | None, Option(metavar="LEVEL", help="A constant input, in place of a column. Once, or once per file.")
]
StepTime = Annotated[float | None, Option(metavar="SECONDS", help="When the step began. [default: at the first row]")]
Frequency = Annotated[str | None, Option(metavar="COL", help="A spectrum's frequency column.")]
Real = Annotated[str | None, Option(metavar="COL", help="The column of its real part.")]
Imag = Annotated[str | None, Option(metavar="COL", help="The column of its imaginary part.")]
Modulus = Annotated[str | None, Option(metavar="COL", help="The column of its modulus, in place of the two parts.")]
Phase = Annotated[str | None, Option(metavar="COL", help="The column of its phase.")]
SpectrumFiles = Annotated[
    list[Path] | None,
    Option(metavar="FILE", help="A spectrum to fit jointly with the records. Repeatable.", readable=False),
]
Angular = Annotated[
    bool | None,
    Option("--rad-per-s/--hertz", help="The frequency's unit. [default: from its name]", show_default=False),
]
NegatedImag = Annotated[
    bool | None,
    Option(
        "--negated-imag/--plain-imag", help="The imaginary column's sign. [default: from the data]", show_default=False
    ),
]
Dataset = Annotated[
    int | None, Option(metavar="N", min=1, help="Which of a file's sweeps, runs, tables or structs to read.")
]
Encoding = Annotated[str | None, Option(metavar="NAME", help="The text encoding, such as cp1251. [default: detected]")]
Delimiter = Annotated[str | None, Option(metavar="CHAR", help="One character, tab or space. [default: detected]")]
Timezone = Annotated[str | None, Option(metavar="ZONE", help="For dates without a time zone, such as Europe/Berlin.")]
Unit = Annotated[list[str] | None, Option(metavar="COL=UNIT", help="State a column's unit. Repeatable.")]
Scale = Annotated[list[str] | None, Option(metavar="COL=FACTOR", help="Multiply a column's values. Repeatable.")]
Sheet = Annotated[str | None, Option(metavar="NAME", help="A workbook's sheet, by name or number.")]
Decimal = Annotated[str | None, Option(metavar="MARK", help="The decimal mark, if it is ambiguous.")]
DayFirst = Annotated[
    bool | None,
    Option("--day-first/--month-first", help="The order of dates, if it is ambiguous.", show_default=False),
]

# Sample selection and validation
Window = Annotated[str | None, Option(metavar="START:END", help="Fit only these times, or frequencies in Hz.")]
Skip = Annotated[list[str] | None, Option(metavar="START:END", help="Exclude these times. Repeatable.")]
Only = Annotated[
    list[str] | None, Option(metavar="CONDITION", help='Fit only rows such as "Voltage > 0.3". Repeatable.')
]
RepairInput = Annotated[
    bool, Option("--repair-input", help="Replace isolated spikes in the input, even if the output follows them.")
]
Holdout = Annotated[float | None, Option(metavar="FRACTION", help="Validate on this final fraction of the record.")]
ValidationFile = Annotated[
    Path | None, Option(metavar="FILE", help="Validate on a file with the same columns.", readable=False)
]
StateSamples = Annotated[
    int, Option(metavar="N", help="The number of leading validation samples that may determine the initial state.")
]

# The estimator
Fix = Annotated[list[str] | None, Option(metavar="NAME=VALUE", help="Fix a parameter. Repeatable.")]
Bound = Annotated[list[str] | None, Option(metavar="NAME=LOW:HIGH", help="Bound a parameter. Repeatable.")]
Start = Annotated[list[str] | None, Option(metavar="NAME=VALUE", help="An initial guess for a parameter. Repeatable.")]
Hold = Annotated[
    str | None, Option(metavar="zoh|linear|backward", help="The input between samples. [default: from the data]")
]
Initial = Annotated[
    str | None,
    Option(
        metavar="STATE", help="rest, steady, estimate, or the input levels before the record. [default: from the data]"
    ),
]
NoiseIn = Annotated[
    str | None,
    Option(metavar="equation|output", help="Where a discrete model's noise enters. [default: from the data]"),
]
Loss = Annotated[str, Option(metavar="NAME", help="correntropy, squared, huber or cauchy.")]
Weighting = Annotated[
    str | None,
    Option(
        metavar="absolute|relative",
        help="The weighting of errors. [default: relative if the modulus of a spectrum spans a decade, else absolute]",
    ),
]
SeparateOffsets = Annotated[
    bool | None,
    Option(
        "--separate-offsets/--shared-offset", help="Whether each record has its own offset. [default: from the data]"
    ),
]
MaxIterations = Annotated[int, Option(metavar="N", help="The iteration limit of each optimizer run.")]

# Output and execution
OperatingPoint = Annotated[
    str | None, Option(metavar="LEVEL,...", help="Also print the model linearized at this steady input.")
]
Save = Annotated[Path | None, Option(metavar="FILE.json", help="Save the fit, to simulate, validate or export.")]
Workers = Annotated[int | None, Option(metavar="N", help="The number of processes. [default: one per core]")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster.")]
Report = Annotated[Path | None, Option(metavar="FILE.html", help="Write a self-contained HTML report.")]
Force = Annotated[bool, Option("--force", help="Replace an output file that this command did not write.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object and nothing else.")]
