"""Records read from files."""

import numpy as np
import pandas as pd
import pytest

import robustid as rid

TABLE = pd.DataFrame({"Time": [0, 0.5, 0.5, 2], "I": [0, 1, 1, 2], "V": [1.5, np.nan, 2.5, 3.0]})


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_read_selects_columns_by_name_or_number(tmp_path, suffix):
    path = tmp_path / f"log{suffix}"
    (TABLE.to_csv if suffix == ".csv" else TABLE.to_excel)(path, index=False)
    record = rid.read(path, time=" time", input=2, output="3", hold="linear", initial="steady")
    np.testing.assert_array_equal(np.column_stack([record.t, record.u, record.y]), TABLE)
    assert (record.hold, record.initial) == ("linear", "steady")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("log.csv", None, "Cannot open"),
        ("log.csv", b"", "empty"),
        ("log.csv", b"t,u,volts\n0,1,2\n1,1,2\n", "called 'y'.*'t', 'u', 'volts'"),
        ("log.csv", b"t,u,y\n0,1,2\n1,1,2x\n2,1,2\n", "'2x'"),
        ("log.xlsx", b"not a workbook", "No table"),
    ],
)
def test_read_rejects_invalid_files(tmp_path, name, content, message):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(rid.InputError, match=message):
        rid.read(tmp_path / name, time="t", input="u", output="y")
