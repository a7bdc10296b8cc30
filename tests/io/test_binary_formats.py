"""Workbooks, MAT, HDF5, TDMS, npz, Parquet, frames and compressed files, and the limits on their size."""

import bz2
import datetime
import gzip
import io
import lzma
import os
import struct
import subprocess
import sys
import zipfile
from compression import zstd

import h5py
import nptdms
import numpy as np
import openpyxl
import pandas as pd
import polars
import pytest
from scipy.io import savemat

import robustid as rid
from robustid.io.limits import MAX_BYTES
from tests.support.tables import COLUMNS, CSV, FRAME, T, U, Y, assert_equals_frame, read_content

ARRAYS = {name: FRAME[name].to_numpy() for name in FRAME}


def build_zip(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def build_mat(variables, **options):
    savemat(buffer := io.BytesIO(), variables, **options)
    return buffer.getvalue()


def build_workbook(book):
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


def write_mat73(path, variables, matlab_class=b"double"):
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, values in variables.items():
            file.create_dataset(name, data=np.atleast_2d(values)).attrs["MATLAB_class"] = np.bytes_(matlab_class)
        if matlab_class != b"double":
            file.create_group("#subsystem#")
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


def test_binary_files_frames_and_standard_input_give_the_table(tmp_path, monkeypatch):
    savemat(tmp_path / "log.mat", {"meas": ARRAYS | {"gain": 2}})
    write_mat73(tmp_path / "log73.mat", ARRAYS)
    np.savez(tmp_path / "log.npz", **ARRAYS)
    FRAME.to_parquet(tmp_path / "log.bin")
    with h5py.File(tmp_path / "compound.h5", "w") as file:
        file["run/samples"] = FRAME.to_records(index=False)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CSV.encode())))
    for source in (*tmp_path.iterdir(), "-", FRAME, FRAME.set_index("Time"), polars.DataFrame(ARRAYS), ARRAYS):
        assert_equals_frame(rid.read(source, **COLUMNS))
    assert_equals_frame(read_content(build_mat({"data": FRAME.to_numpy()}), time=1, input=2, output=3))


def test_record_does_not_share_memory_with_its_source():
    frame, arrays = FRAME.copy(), {name: values.copy() for name, values in ARRAYS.items()}
    records = [rid.read(source, **COLUMNS) for source in (frame, arrays)]
    frame.loc[0, "Temp"] = arrays["Temp"][0] = 0.0
    for record in records:
        assert_equals_frame(record)


@pytest.mark.parametrize(
    "compress", [gzip.compress, bz2.compress, lzma.compress, zstd.compress, lambda data: build_zip({"log.csv": data})]
)
def test_compressed_file_gives_the_table(compress):
    assert_equals_frame(read_content(compress(CSV.encode()), **COLUMNS))


def test_first_visible_sheet_with_the_columns_is_read(tmp_path):
    with pd.ExcelWriter(tmp_path / "log.xlsx", engine="openpyxl") as writer:
        FRAME.assign(Temp=0).to_excel(writer, sheet_name="Hidden", index=False)
        pd.DataFrame(["About this test"]).to_excel(writer, sheet_name="Cover", header=False, index=False)
        FRAME.add_prefix("Step ").to_excel(writer, sheet_name="Steps", index=False)
        dated = FRAME.assign(Time=pd.Timestamp("2026-03-04 23:59:50") + pd.to_timedelta(T, "s"))
        dated.to_excel(writer, sheet_name="Run", index=False, startrow=3, startcol=2)
        FRAME.assign(Temp=-Y).to_excel(writer, sheet_name="Other", index=False)
        writer.book.active, writer.book["Hidden"].sheet_state = 1, "hidden"
    assert_equals_frame(rid.read(tmp_path / "log.xlsx", **COLUMNS))
    for sheet, expected in (("other", -20), (5, -20), ("Hidden", 0)):
        assert rid.read(tmp_path / "log.xlsx", sheet=sheet, **COLUMNS).y[0] == expected
    with pytest.raises(rid.InputError, match="'Cover', 'Steps', 'Run', 'Other'"):
        rid.read(tmp_path / "log.xlsx", sheet="Data", **COLUMNS)


@pytest.mark.parametrize(
    "header",
    [[["Time (ms)", "Heat", "Temp"], [None, "W", "K"]], [["Time (ms)", "Rig"], [None, "Heat (W)", "Temp (K)"]]],
)
def test_header_cell_merged_over_two_rows_keeps_its_name_and_unit(header):
    book = openpyxl.Workbook()
    for row in (*header, *FRAME.assign(Time=1000 * T).to_numpy().tolist()):
        book.active.append(row)
    book.active.merge_cells("A1:A2")
    record = read_content(build_workbook(book), **COLUMNS)
    assert_equals_frame(record)
    assert dict(record.origin.units) == {"time": "s", "input": "W", "output": "K"}


@pytest.mark.parametrize("number_format", ["h:mm:ss", "[h]:mm:ss"])
def test_workbook_durations_continue_past_a_day(number_format):
    book = openpyxl.Workbook()
    for row in (["t", "u", "y"], *([hour / 24, 0, hour] for hour in range(0, 120, 3))):
        book.active.append(row)
        book.active.cell(book.active.max_row, 1).number_format = number_format
    assert read_content(build_workbook(book)).dt == 3 * 3600


def test_workbook_date_and_time_columns_are_combined():
    book, start = openpyxl.Workbook(), datetime.datetime(2026, 1, 2, 12)
    moments = [start + datetime.timedelta(hours=25 * index) for index in range(9)]
    for row in (["Date", "Time", "u", "y"], *([moment.date(), moment.time(), 0, 1] for moment in moments)):
        book.active.append(row)
    assert read_content(build_workbook(book)).dt == 25 * 3600


@pytest.mark.slow
def test_mat73_column_numbers_do_not_depend_on_the_hash_seed(tmp_path):
    write_mat73(tmp_path / "log.mat", {"a": T, "b": U, "c": Y, "d": -Y, "e": 2 * Y})
    code = "import robustid, sys; print(*robustid.read(sys.argv[1], time=1, input=2, output=3).origin.columns.values())"
    for seed in "12":
        command = [sys.executable, "-c", code, tmp_path / "log.mat"]
        assert subprocess.check_output(command, env=os.environ | {"PYTHONHASHSEED": seed}, text=True) == "a b c\n"


@pytest.mark.parametrize("lengths", [(40, 25), (40, 40)])
def test_each_element_of_a_struct_array_is_a_dataset(lengths):
    runs = np.zeros(2, [(name, object) for name in ("u", "y", "Ts")])
    runs[0], runs[1] = (U[: lengths[0]], Y[: lengths[0]], 0.5), (-U[: lengths[1]], -Y[: lengths[1]], 2.0)
    content = build_mat({"runs": runs})
    records = rid.read_all(io.BytesIO(content))
    assert [(len(record), record.dt, record.y[0]) for record in records] == [(40, 0.5, 20), (lengths[1], 2, -20)]
    with pytest.raises(rid.InputError, match=r"1: runs\(1\); 2: runs\(2\).*--dataset"):
        read_content(content)


def test_only_the_nested_structs_with_the_columns_are_datasets():
    cycles = np.zeros(3, [("type", object), ("data", object)])
    cycles[0], cycles[1], cycles[2] = ("impedance", {"Re": Y}), ("charge", ARRAYS), ("impedance", {"Re": Y})
    assert_equals_frame(read_content(build_mat({"cell": {"cycle": cycles}}), **COLUMNS))


def test_matlab_table_is_rejected_with_its_cause(tmp_path):
    def build_element(element_type, payload):
        return struct.pack("<II", element_type, len(payload)) + payload + bytes(-len(payload) % 8)

    reference = np.array([0xDD000000, 2, 1, 1, 1, 1], np.uint32)
    flags, names = (
        build_element(6, struct.pack("<II", 17, 0)),
        (build_element(1, name) for name in (b"T", b"MCOS", b"timetable")),
    )
    table = build_element(14, flags + b"".join(names) + build_mat({"x": reference})[128:])
    workspace = build_mat({"w": np.zeros(64, np.uint8)})[128:].replace(b"\1\0\1\0w\0\0\0", b"\1\0\0\0\0\0\0\0")
    (tmp_path / "v5.mat").write_bytes(build_mat({}) + table + workspace)
    write_mat73(tmp_path / "v73.mat", {"T": reference}, b"timetable")
    for path in tmp_path.iterdir():
        with pytest.raises(rid.InputError, match=r"^There is no column of values.*timetable.*writetable"):
            rid.read(path)


def test_hdf5_groups_carry_units_and_a_step(tmp_path):
    with h5py.File(tmp_path / "log.h5", "w") as file:
        for name, sign in (("run1", 1), ("run2", -1)):
            group = file.create_group(name)
            group["current"], group["voltage"], group.attrs["sample_rate"] = sign * U, sign * Y, 2.0
            group["current"].attrs["units"] = "mA"
    first, second = rid.read_all(tmp_path / "log.h5")
    assert_equals_frame(first)
    assert (second.y[0], second.origin.units["input"], second.origin.name) == (-20, "mA", "'log.h5', run2")


def test_tdms_channels_carry_units_and_a_step(tmp_path, monkeypatch):
    with nptdms.TdmsWriter(tmp_path / "log.tdms") as writer:
        writer.write_segment(
            [
                nptdms.ChannelObject("Rig", name, ARRAYS[name], {"wf_increment": 0.5, "unit_string": unit})
                for name, unit in (("Heat", "W"), ("Temp", "K"))
            ]
        )
    record = rid.read(tmp_path / "log.tdms", input="Heat", output="Temp")
    assert_equals_frame(record)
    assert dict(record.origin.units) == {"time": "s", "input": "W", "output": "K"}
    monkeypatch.setitem(sys.modules, "nptdms", None)
    with pytest.raises(rid.InputError, match='"tdms" extra'):
        rid.read(tmp_path / "log.tdms")


def build_sparse_hdf5():
    with h5py.File(buffer := io.BytesIO(), "w") as file:
        file.create_dataset("y", shape=(10**8,), chunks=True, dtype=float)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("build_content", "message"),
    [
        (lambda: b"PK\x03\x04 cut short", "damaged"),
        (lambda: build_mat(ARRAYS)[:300], "damaged"),
        (lambda: gzip.compress(CSV.encode())[:-20], "damaged"),
        (lambda: build_zip({"a.csv": CSV, "b.csv": CSV}), "archive of 2 files"),
        (lambda: gzip.compress(b"1,2,3\n" * (1 << 20)) * 2000, "expands to more than 200 times"),
        (lambda: zstd.compress(b"1,2,3\n" * (1 << 20)) * 2000, "expands to more than 200 times"),
        (lambda: build_zip({"log.csv": bytes(40 << 20)}), "expands to more than 200 times"),
        (lambda: build_mat({"y": np.zeros(5 << 20)}, do_compression=True), "expands to more than 200 times"),
        (build_sparse_hdf5, "expands to more than 200 times"),
        (lambda: "1," * 10**4, "limit of 5,000 columns"),
        (lambda: "1," * 10**6, "line of over 1 MiB"),
        (lambda: "\n".join("1," * count for count in range(400)), "too many different lengths"),
        (lambda: "".join(f"t,u{k}\n0,1\n1,1\n" for k in range(1100)), "limit of 1,000 tables"),
        (lambda: '"' * 10**6, "No table"),
    ],
    ids=range(14),
)
def test_damaged_or_oversized_content_is_rejected(build_content, message):
    with pytest.raises(rid.InputError, match=message):
        read_content(build_content(), **COLUMNS)


def test_file_over_the_size_limit_is_rejected_unread(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    with pytest.raises(rid.InputError, match="limit of 4 GiB"):
        rid.read(tmp_path / "huge.csv")
