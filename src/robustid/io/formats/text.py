"""Delimited text, and text aligned with spaces."""

import csv
import mmap
import os
import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from robustid.errors import InputError
from robustid.io.limits import MAX_COLUMNS, MAX_LINE_BYTES, MAX_ROW_LENGTH_SUM
from robustid.io.options import ReadOptions
from robustid.io.tables.cells import ArrowArray, Kind
from robustid.io.tables.classification import DecimalMark, choose_decimal_mark, classify_cell
from robustid.io.tables.grid import Grid, RowGroup, build_row_group
from robustid.numerics.arrays import Indices

_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252", "cp1251", "cp932", "gb18030"]
_DELIMITERS = ";\t| ,"  # by precedence: a comma may be a decimal mark
_ALIGNED = " "
_ENCODING_SAMPLE_BYTES, _ASCII_CHUNK_BYTES = 4096, 1 << 14
_SAMPLE_WINDOWS, _SAMPLE_WINDOW_BYTES, _SAMPLE_LINE_BYTES = 8, 600, 400
# The first block is small because it holds the header, and a block with text in it is classified more slowly.
_FIRST_BLOCK_BYTES, _MIN_BLOCK_BYTES, _MAX_BLOCK_BYTES = 1 << 12, 1 << 19, 1 << 23
_BLOCKS_PER_CORE = 4
_MAX_SEARCH_BYTES = 1 << 14
_MAX_WIDE_LINE_BYTES = 20 * MAX_COLUMNS
_DIGITS_TO_ZERO = str.maketrans("123456789", "0" * 9)
_LINE_END = re.compile(rb"\r\n?|\n")
_ADJACENT_NUMBERS = re.compile(rb'\d"?[,;|\t ]{1,40}"?[-+.]?\d')
_QUOTED_OR_DATE = re.compile(
    r'"[^"]*"|(?:\d\d? [A-Za-z]{3,9} )?[\d/.-]*[ T]?\d+:\d\d[\d:.]*(?: [-+]\d\d:?\d\d\b(?![.,]\d+ ))?'
)
_TEXT = re.compile(
    r"(?<![^,;|\t])[-+] +(?=\d)|"
    r"^ *(?:[#%]|[^\W\d_])[^,;|\t]*| *(?![eEdD](?<=[\d.].)[-+]?\d)[^\W\d_][^,;|\t ]*"
)
"""A sign that is set apart from its number, a line's leading text, and any later word that is not an exponent."""

type Content = bytes | mmap.mmap
type _Parts = list[tuple[Indices, list[ArrowArray]]]


def split_text(content: Content, source_name: str, options: ReadOptions) -> Grid:
    content = _transcode_to_utf8(content, source_name, options.encoding)
    sample = list(_sample_lines(content))
    delimiter = options.delimiter_character or _sniff_delimiter(sample)
    cells = (cell for line in sample for cell in _split_line(line, delimiter))
    decimal = choose_decimal_mark(cells, options.decimal, prefer_comma=delimiter == ";")
    blocks = list(_split_blocks(content, source_name))
    parse = partial(_parse_block, content, delimiter=delimiter, decimal=decimal, source_name=source_name)
    with ThreadPoolExecutor(os.process_cpu_count()) as pool:
        groups_by_block = list(pool.map(parse, blocks) if len(blocks) > 2 else map(parse, blocks))
    groups, first_rows = list[RowGroup](), [0]
    for block_groups in groups_by_block:
        for group in block_groups:
            group.row_indices[:] += first_rows[-1]
        groups += block_groups
        first_rows.append(first_rows[-1] + sum(len(group.row_indices) for group in block_groups))
    if delimiter != _ALIGNED:
        return Grid(groups, decimal)
    split_lines = lru_cache(1)(lambda block_index: content[blocks[block_index]].splitlines())

    def get_line(row_index: int) -> str:
        block_index = bisect_right(first_rows, row_index) - 1
        return str(split_lines(block_index)[row_index - first_rows[block_index]].decode())

    return Grid(groups, decimal, get_line)


def _transcode_to_utf8(content: Content, source_name: str, encoding: str | None) -> Content:
    span = slice(None) if encoding else _find_non_ascii_span(content)
    if not (original := content[span]):
        return content
    if encoding is None:
        import chardet

        # Only the lines beyond ASCII tell encodings apart, and a table's digits would outweigh them.
        lines = original[: 2 * _ASCII_CHUNK_BYTES].split(b"\n")
        sample = b"\n".join(line for line in lines if b"\0" in line or not line.isascii())
        encoding = chardet.detect(sample, include_encodings=_ENCODINGS, max_bytes=_ENCODING_SAMPLE_BYTES)["encoding"]
    if encoding is None:
        raise InputError(
            f"{source_name} is not text, a workbook, or a MAT, HDF5, TDMS, npz or Parquet file. If it is text, name "
            "its encoding with encoding= (--encoding)."
        )
    transcoded = original.decode(encoding, errors="replace").removeprefix("\ufeff").encode()
    start, stop, _ = span.indices(len(content))
    return content if transcoded == original else b"".join([content[:start], transcoded, memoryview(content)[stop:]])


def _find_non_ascii_span(content: Content) -> slice:
    """Return whole lines that include every NUL and every byte beyond ASCII. In most files that is only the header."""
    chunk_starts = np.arange(0, len(content), _ASCII_CHUNK_BYTES)
    starts = chunk_starts[np.minimum.reduceat(np.frombuffer(content, np.int8), chunk_starts) <= 0]
    if not starts.size:
        return slice(0)
    return slice(
        content.rfind(b"\n", 0, int(starts[0])) + 1,
        content.find(b"\n", int(starts[-1]) + _ASCII_CHUNK_BYTES) + 1 or None,
    )


def _sample_lines(content: Content) -> Iterator[str]:
    """Yield lines of numbers from all over the file, so that a preamble or a footer does not dominate."""
    stride = max(_SAMPLE_WINDOW_BYTES, len(content) // _SAMPLE_WINDOWS + 1)
    positions = list(range(0, len(content), stride))
    positions.append(max(len(content) - _SAMPLE_WINDOW_BYTES, 0))
    matches = [_ADJACENT_NUMBERS.search(content, start, start + min(stride, _MAX_SEARCH_BYTES)) for start in positions]
    end = 0
    for position in sorted([*positions, *(match.start() for match in matches if match)]):
        if position + _SAMPLE_WINDOW_BYTES // 2 < end:
            continue
        preceding = content[max(position - _MAX_WIDE_LINE_BYTES, 0) : position]
        start = position - len(preceding) + 1 + max(preceding.rfind(b"\n"), preceding.rfind(b"\r"))
        end = start + _SAMPLE_WINDOW_BYTES
        for line in content[start:end].splitlines():
            yield line[:_SAMPLE_LINE_BYTES].decode(errors="replace")


def _sniff_delimiter(lines: Sequence[str]) -> str:
    """Sniff the most frequent kind of line, reduced to its numbers and what separates them."""
    weights = Counter[str]()
    for line, count in Counter(line.translate(_DIGITS_TO_ZERO) for line in lines).items():
        shape = _TEXT.sub("", _QUOTED_OR_DATE.sub("0", line))
        shape = " ".join(filter(None, re.sub(r"[^,;|\t ]+", "0", shape).split(" ")))
        shape = re.sub(r"\s*([,;|])\s*", r"\1", re.sub(r" *\t *", "\t", shape))
        # A sample has many digits and few letters, and a line with one number may be a setting.
        digit_count = line.count("0")
        weights[shape] += count * digit_count**2 * (1 if shape.count("0") < 2 else 4) * 10 // (len(line) + 1)
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_DELIMITERS)
    with suppress(csv.Error):
        return sniffer.sniff(max(weights, key=weights.__getitem__, default=""), _DELIMITERS).delimiter
    return _ALIGNED


def _split_blocks(content: Content, source_name: str) -> Iterator[slice]:
    """Yield the extent of each block of whole lines."""
    start, block_bytes = 0, len(content) // (_BLOCKS_PER_CORE * (os.process_cpu_count() or 1))
    block_bytes = min(max(block_bytes, _MIN_BLOCK_BYTES), _MAX_BLOCK_BYTES)
    while start < len(content):
        target = start + (block_bytes if start else _FIRST_BLOCK_BYTES)
        line_end = _LINE_END.search(content, target, target + MAX_LINE_BYTES)
        if line_end is None and len(content) > target + MAX_LINE_BYTES:
            raise InputError(f"{source_name} has a line of over {MAX_LINE_BYTES >> 20} MiB. Save one row on each line.")
        end = line_end.end() if line_end else len(content)
        yield slice(start, end)
        start = end


def _parse_block(
    content: Content, extent: slice, delimiter: str, decimal: DecimalMark, source_name: str
) -> list[RowGroup]:
    """Return the block's rows, grouped by their number of cells and indexed from 0."""
    block = _collapse_spaces(content[extent]) if delimiter == _ALIGNED else memoryview(content)[extent]
    last_lines = b"\n".join(bytes(block[-_MAX_WIDE_LINE_BYTES:]).rsplit(b"\n", 4)[-4:]).splitlines()[-3:] or [b""]
    example = max((_split_line(line.decode(errors="replace"), delimiter) for line in last_lines), key=len) or [""]
    split = partial(_split_rows, block, delimiter=delimiter, decimal=decimal, source_name=source_name)
    text_types, parts = [pa.string()] * len(example), None
    if extent.start:  # after the first block, the rows are probably all like the example
        with suppress(pa.ArrowInvalid):
            parts = split([_choose_type(cell.strip()) for cell in example])
    parts = parts or split(text_types)
    is_typed = all(pa.types.is_primitive(column.type) for _, columns in parts for column in columns)
    if not is_typed and content.find(b'"', extent.start, extent.stop) >= 0 and _has_unclosed_quote(parts, delimiter):
        parts = split(text_types, has_quotes=False)
    return [build_row_group(row_indices, columns, decimal) for row_indices, columns in parts]


def _split_line(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=delimiter == _ALIGNED), [])


def _choose_type(cell: str) -> Any:
    """Return the type in which a column with this cell is parsed fastest, without losing digits that may matter."""
    kind = classify_cell(cell)
    if kind == Kind.NUMBER:
        is_code = re.match(r"0\d|\d{8}", cell)  # such as a compact date, or a stamp in nanoseconds
        return (pa.int64() if cell.isdigit() and cell[0] != "0" else pa.string()) if is_code else pa.float64()
    if match := re.fullmatch(r"\d{4}-\d\d-\d\d[T ]\d\d:[\d:.]+(Z|[-+][\d:]+)?", cell):
        return pa.timestamp("ns", "UTC" if match[1] else None)
    return pa.dictionary(pa.int32(), pa.string()) if kind == Kind.TEXT and cell[0].isalpha() else pa.string()


def _split_rows(
    block: bytes | memoryview,
    types: Sequence[Any],
    has_quotes: bool = True,
    *,
    delimiter: str,
    decimal: DecimalMark,
    source_name: str,
) -> _Parts:
    """Arrow reads the rows that have a cell for each of `types`, and hands back the others, which are read as text."""
    if len(types) > MAX_COLUMNS:
        raise InputError(f"{source_name} has a row of more than the limit of {MAX_COLUMNS:,} columns.")
    other_rows: defaultdict[int, dict[int, str]] = defaultdict(dict)

    def collect_row(row: Any) -> str:
        other_rows[row.actual_columns][row.number - 1] = row.text
        return "skip"

    column_types = {str(index): value_type for index, value_type in enumerate(types)}
    table = pyarrow.csv.read_csv(
        pa.BufferReader(pa.py_buffer(block or b"\n")),
        pyarrow.csv.ReadOptions(use_threads=False, block_size=len(block) + 1, column_names=list(column_types)),
        pyarrow.csv.ParseOptions(
            delimiter=delimiter,
            quote_char=has_quotes and '"',
            ignore_empty_lines=False,
            invalid_row_handler=collect_row,
        ),
        pyarrow.csv.ConvertOptions(
            check_utf8=False,
            column_types=column_types,
            null_values=[""],
            strings_can_be_null=True,
            decimal_point=decimal.character,
        ),
    )
    if sum(other_rows) > MAX_ROW_LENGTH_SUM:
        raise InputError(
            f"The rows of {source_name} have too many different lengths: together over {MAX_ROW_LENGTH_SUM:,} cells. "
            "Check that it is the right file, or state its delimiter= (--delimiter)."
        )
    other_indices = [index for rows in other_rows.values() for index in rows]
    row_indices = np.arange(table.num_rows + len(other_indices), dtype=np.int32)
    row_indices = np.delete(row_indices, other_indices) if other_indices else row_indices
    columns = [column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in table.columns]
    parts: _Parts = [(row_indices, columns)] if table.num_rows else []
    for width, rows in other_rows.items():
        text = "\n".join(rows.values()).encode()
        [(_, columns)] = _split_rows(
            text, [pa.string()] * width, has_quotes, delimiter=delimiter, decimal=decimal, source_name=source_name
        )
        parts.append((np.array(list(rows)), columns))
    return parts


def _has_unclosed_quote(parts: _Parts, delimiter: str) -> bool:
    """Return whether a quoted cell extends over a line of numbers."""
    arrays: list[ArrowArray] = [getattr(column, "dictionary", column) for _, columns in parts for column in columns]
    cells = pa.chunked_array([array for array in arrays if array.type == pa.string()], pa.string())
    pattern = rf'[\r\n].*[\d"] *\x{ord(delimiter):02x} *"?[-+.]?\d'
    return bool(pc.any(pc.match_substring_regex(cells, pattern)).as_py())


def _collapse_spaces(block: bytes) -> bytes:
    """Leave one space between cells, and none at either end of a line."""
    codes = np.frombuffer(block.replace(b"\t", b" ") + b"\n", np.uint8)
    is_space = codes == ord(" ")
    codes = codes[~(is_space & np.append(codes[1:] <= ord(" "), True))]
    is_indent = (codes == ord(" ")) & np.append(True, codes[:-1] < ord(" "))
    return bytes(codes[~is_indent][:-1].data)
