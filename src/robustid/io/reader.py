"""`read` and `read_all`: from a file or a frame to records and spectra."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, Unpack, cast, overload

import numpy as np

from robustid.data.conditions import Hold, Initial
from robustid.data.record import Record
from robustid.data.spectrum import Spectrum
from robustid.errors import InputError
from robustid.io.options import ColumnKey, ColumnKeys, CommonKeywords, ReadOptions, RecordKeywords, SpectrumKeywords
from robustid.numerics.arrays import Floats


# With no option that is specific to records or to spectra, only the file determines the type.
@overload
def read(source: Any, **options: Unpack[CommonKeywords]) -> Any: ...
@overload
def read(source: Any, **options: Unpack[RecordKeywords]) -> Record: ...
@overload
def read(source: Any, **options: Unpack[SpectrumKeywords]) -> Spectrum: ...
def read(
    source: Any,
    *,
    time: ColumnKey | None = None,
    input: ColumnKeys = None,
    output: ColumnKeys = None,
    dt: float | None = None,
    step: float | None = None,
    step_time: float | None = None,
    hold: Hold | None = None,
    initial: Initial | None = None,
    input_file: str | os.PathLike[str] | None = None,
    input_time: ColumnKey | None = None,
    frequency: ColumnKey | None = None,
    real: ColumnKey | None = None,
    imag: ColumnKey | None = None,
    modulus: ColumnKey | None = None,
    phase: ColumnKey | None = None,
    angular: bool | None = None,
    negated_imag: bool | None = None,
    units: Mapping[Any, str] | None = None,
    scale: Mapping[Any, float] | None = None,
    only: str | Sequence[str] = (),
    dataset: int | None = None,
    sheet: str | int | None = None,
    encoding: str | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    day_first: bool | None = None,
    timezone: str | None = None,
) -> Record | Spectrum:
    """Read a time-domain record or a frequency response from a file or a frame.

    A column is given by its name or by its number from 1. One that is not given is detected, if that is unambiguous.

    Args:
        source: The path of a text file, a workbook, or a MAT, HDF5, TDMS, npz or Parquet file, which may be
            compressed; "-" for standard input; an open file; a pandas or Polars DataFrame; or a dict of arrays.
        time: The time column. Its unit or date format is detected, and it is converted to seconds.
        input: The input column or a list of them. In a long table, the tags.
        output: The output column or a list of them. In a long table, the tags.
        dt: The sampling step in seconds, in place of `time`.
        step: The amplitude of a step input, in place of `input`.
        step_time: The time in seconds at which that step began. By default, the time of the first row.
        hold: The input between samples, as on `Record`: "zoh", "linear" or "backward".
        initial: The initial state, as on `Record`: "rest", "steady", "estimate" or an input level.
        input_file: The path of a second file that holds the inputs.
        input_time: The time column of `input_file`.
        frequency: The frequency column of a spectrum. It is converted to Hz.
        real: The column of the real part.
        imag: The column of the imaginary part.
        modulus: The column of the magnitude, in place of `real` and `imag`. It may be in dB.
        phase: The column of the phase, in degrees or radians.
        angular: Whether frequencies are in rad/s. By default it is inferred from the column's label.
        negated_imag: Whether `imag` or `phase` has the opposite sign. By default it is inferred from the column's
            label and the data.
        units: By column or role, a unit that replaces the file's, such as {"Time": "ms"}.
        scale: By column or role, a factor for its values, such as {"CH1": 10} for a 10x probe.
        only: Conditions that a scored row must meet, such as "Voltage > 0.3".
        dataset: Which of the file's sweeps, runs, tables or structs to read, from 1.
        sheet: Of a workbook, by name or by number from 1. By default, the first visible one that has the columns.
        encoding: Of text, such as "cp1251". By default it is detected.
        delimiter: Of text: one character, "tab" or "space". By default it is detected.
        decimal: "." or ",", where the file leaves it ambiguous.
        day_first: The order of dates such as 01/02/2026, where the file leaves it ambiguous.
        timezone: The IANA zone of dates that state none, such as "Europe/Berlin".

    Returns:
        A `Record` with time in seconds, or a `Spectrum` with frequency in Hz. The signals keep the file's units,
        which are in `origin.units`. `origin.notes` lists what was detected, converted or skipped.

    Raises:
        InputError: The source cannot be read, is ambiguous or holds several datasets, or an option is invalid. The
            message names the option that resolves it.
    """
    keywords = dict(locals())
    from robustid.io.datasets import get_single_dataset, read_datasets

    return get_single_dataset(read_datasets(keywords.pop("source"), ReadOptions(**keywords)))


@overload
def read_all(source: Any, **options: Unpack[CommonKeywords]) -> list[Any]: ...
@overload
def read_all(source: Any, **options: Unpack[RecordKeywords]) -> list[Record]: ...
@overload
def read_all(source: Any, **options: Unpack[SpectrumKeywords]) -> list[Spectrum]: ...
def read_all(source: Any, **options: Any) -> list[Any]:
    """Read every sweep, run, table or struct of a source that has the columns that are needed.

    Args:
        source: A path, an open file, a frame or a dict of arrays, as for `read`.
        **options: The keyword arguments of `read`.

    Returns:
        The records (time in seconds) or spectra (frequency in Hz), in the order of the file. `fit` takes the list,
        to fit them jointly.

    Raises:
        InputError: An option is unknown or invalid, or any of the datasets cannot be read.
    """
    from robustid.io.datasets import read_datasets

    return [dataset.get_data() for dataset in read_datasets(source, ReadOptions.from_keywords(options))]


def read_inputs(source: Any, **options: Any) -> Record:
    """Return a record whose output is zero, from a source that may have none. The options are those of `read`."""
    from robustid.io.datasets import get_single_dataset, read_datasets

    return cast(
        Record, get_single_dataset(read_datasets(source, ReadOptions.from_keywords(options), with_outputs=False))
    )


def read_columns(source: Any, keys: Sequence[ColumnKey]) -> Floats:
    """Return these columns of the source's main table, with shape (len(keys), rows)."""
    from robustid.io.assembly.series import check_equal_lengths
    from robustid.io.assembly.signals import parse_signal
    from robustid.io.source import load_document

    table = load_document(source).main_table
    if table.defect:
        raise InputError(table.defect)
    check_equal_lengths(columns := [table.get_column(key) for key in keys])
    return np.array([parse_signal(column, []) for column in columns])
