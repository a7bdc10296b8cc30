"""Spreadsheets, through python-calamine."""

import datetime
import io
from collections.abc import Iterator
from itertools import islice

import numpy as np
import pyarrow as pa
from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from robustid.errors import InputError, build_name_error
from robustid.io.limits import MAX_COLUMNS
from robustid.io.options import ReadOptions
from robustid.io.tables.classification import choose_decimal_mark
from robustid.io.tables.grid import Grid, build_row_group

_LAST_DURATION_YEAR = 1904  # a duration of over a day that is formatted as a time comes back as a date in 1900 or 1904
_FICTITIOUS_LEAP_DAY = datetime.datetime(1900, 3, 1)
_DECIMAL_SAMPLE_CELLS = 2000


def split_sheets(content: bytes, source_name: str, options: ReadOptions) -> Iterator[tuple[str, Grid]]:
    """Yield a note and a grid for the sheet that `options` names, or else for each visible sheet in turn."""
    book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    for title in _select_sheets(book, options.sheet):
        sheet = book.get_sheet_by_name(title, load_merged_cells=False)
        if sheet.total_width >= MAX_COLUMNS:
            raise InputError(f"Sheet {title!r} of {source_name} has more than the limit of {MAX_COLUMNS:,} columns.")
        if not (rows := sheet.to_python(skip_empty_area=False)):
            continue
        text_cells = (cell for row in rows for cell in row if isinstance(cell, str) and cell)
        decimal = choose_decimal_mark(islice(text_cells, _DECIMAL_SAMPLE_CELLS), options.decimal)
        columns = [
            pa.array([_format_cell(cell, decimal.character) for cell in column], pa.string())
            for column in zip(*rows, strict=True)
        ]
        note = f"sheet {title!r} of {len(book.sheet_names)}" if len(book.sheet_names) > 1 else ""
        yield note, Grid([build_row_group(np.arange(len(rows)), columns, decimal)], decimal)


def _select_sheets(book: CalamineWorkbook, key: str | int | None) -> list[str]:
    if key is None:
        sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        return [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    name = key.strip().casefold() if isinstance(key, str) else None
    titles = [title for title in book.sheet_names if title.strip().casefold() == name]
    titles = titles or [title for number, title in enumerate(book.sheet_names, 1) if str(number) == str(key)]
    if not titles:
        raise build_name_error("sheet", key, book.sheet_names)
    return titles


def _format_cell(cell: object, decimal_mark: str) -> str | None:
    """Return the cell as a text file would hold it, so that both go through one parser."""
    match cell:
        case float():
            return repr(cell).removesuffix(".0").replace(".", decimal_mark)
        case datetime.date() if cell.year <= _LAST_DURATION_YEAR:
            moment = datetime.datetime.fromisoformat(cell.isoformat())
            origin = datetime.datetime(1904, 1, 1) if cell.year == 1904 else datetime.datetime(1899, 12, 31)
            leap_days = int(moment >= _FICTITIOUS_LEAP_DAY and cell.year < 1904)
            return _format_cell(moment - origin + datetime.timedelta(leap_days), decimal_mark)
        case datetime.timedelta():
            minutes, seconds = divmod(abs(cell.total_seconds()), 60)
            return f"{'-' * (cell.days < 0)}{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:09.6f}"
        case _:
            return str(cell) or None
