"""A known table, and ways to write and read it."""

import io

import numpy as np
import pandas as pd

import robustid as rid

T, U = 0.5 * np.arange(40), (np.arange(40) > 9).astype(int)
Y = np.round(20 - 1.75 * np.sqrt(T), 4)
FRAME = pd.DataFrame({"Time": T, "Heat": U, "Temp": Y})
COLUMNS = {"time": "Time", "input": "Heat", "output": "Temp"}
CSV = FRAME.to_csv(index=False, lineterminator="\n")
HEADER, *ROWS = CSV.splitlines()


def read_content(content, **options):
    return rid.read(io.BytesIO(content.encode() if isinstance(content, str) else content), **options)


def join_lines(*lines):
    return "\n".join(lines) + "\n"


def join_notes(data):
    return "; ".join(data.origin.notes)


def assert_equals_frame(record):
    np.testing.assert_allclose(np.column_stack([record.t, record.u, record.y]), FRAME, atol=1e-9)
