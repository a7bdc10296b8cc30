"""CSV output, with text cells escaped so that a spreadsheet does not evaluate them."""

import io
import re
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

_MAX_PANDAS_ROWS = 100  # longer numeric tables are written with Arrow


def escape_cell(cell: Any) -> Any:
    """Prefix an apostrophe to a string that a spreadsheet would evaluate as a formula."""
    return "'" + cell if isinstance(cell, str) and re.match(r"[=+@\t\r]|-(?![\d.]+$)", cell) else cell


def format_csv(frame: pd.DataFrame, *, include_header: bool = True) -> str:
    """Return `frame` as CSV without its index, and with its text cells and column names escaped."""
    if len(frame) > _MAX_PANDAS_ROWS and all(dtype.kind in "fiu" for dtype in frame.dtypes):
        return format_csv(frame[:0], include_header=include_header) + _format_numeric_rows(frame)
    escaped = frame.apply(lambda column: column if column.dtype.kind in "fiub" else column.map(escape_cell))
    return str(escaped.rename(columns=escape_cell).to_csv(index=False, header=include_header, lineterminator="\n"))


def _format_numeric_rows(frame: pd.DataFrame) -> str:
    """Format the rows with Arrow, which is ten times as fast as `DataFrame.to_csv`."""
    import pyarrow as pa
    from pyarrow import csv

    columns, buffer = [pa.array(column) for _, column in frame.items()], io.BytesIO()
    csv.write_csv(pa.table(columns, names=[""] * len(columns)), buffer, csv.WriteOptions(include_header=False))
    return buffer.getvalue().decode()
