"""The kind and the numeric value of each cell, computed a column at a time."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from robustid.io.tables.cells import ArrowArray, Cells, Kind, Kinds, categorize_text, match_cells
from robustid.numerics.arrays import Flags, Floats


class DecimalMark(NamedTuple):
    character: str
    is_stated: bool = False
    """Only then is the other mark in 1,234 or 1.234 taken as a thousands separator."""


MONTH_PREFIXES = ("jan", "feb", "m[aä]r", "apr", "ma[iy]", "jun", "jul", "aug", "sep", "o[ck]t", "nov", "de[cz]")
MONTH_PATTERN = rf"(?:{'|'.join(MONTH_PREFIXES)})[a-z]*"
_WEEKDAY_PATTERN = r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*"
_TIME_PATTERN = (
    rf"(?:[-\[]?\d[^=]{{0,30}}|(?:{MONTH_PATTERN}|{_WEEKDAY_PATTERN})[ ,.\-/][^=:]{{0,30}})?\d:\d\d[^=]{{0,32}}"
    rf"|\d{{1,4}}[-/.]\d{{1,2}}[-/.]\d{{1,4}}|\d{{1,4}}[-/. ]+{MONTH_PATTERN}[-/., ]+\d{{1,4}}"
    rf"|{MONTH_PATTERN}[-/. ]+\d{{1,2}}[-/., ]+\d{{2,4}}|\d{{8}}[T_ -]\d{{6}}(?:\.\d+)?Z?|P(?:\d+D)?T[\dHMS.]+"
)
_GROUP_SEPARATORS = "' \xa0\u202f"
_NUMBER_PATTERN = (
    rf"(?:[-+−] {{0,8}})?(?:(?:\d[\d.,{_GROUP_SEPARATORS}]{{0,400}}|[.,]\d+)(?:[ed][-+−]?\d+)?|inf(?:inity)?)"
)
_FLOAT_PATTERN = r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|inf(?:inity)?)"
_MISSING_PATTERN = r"[-–—]{1,3}|\?|\.|n/?a|n\.a\.|[-+]?nan|null|none|nat|missing|#n/a"
_FAULT_PATTERN = (
    r"#[a-z/0]+[!?]|\*+|\?+|\+\++|[-+]?(?:ovl?d?|ovf|o\.?l\.?|(?:over|under)[ -]?(?:load|range|flow)?)|err(?:or)?|"
    r"fault|bad(?: \w+)?|(?:comm )?fail(?:ed|ure)?|(?:i/o )?time ?out|invalid|unavailable|unknown|no data|burn ?out"
)
_PATTERNS = {
    Kind.TIME: _TIME_PATTERN,
    Kind.NUMBER: _NUMBER_PATTERN,
    Kind.BLANK: "",
    Kind.MISSING: _MISSING_PATTERN,
    Kind.FAULT: _FAULT_PATTERN,
}
"""In order of precedence. Any other cell is text."""
_SWAPPED_MARKS = bytes.maketrans(b",.", b".,")
_PROBE_LENGTH = 8
_MARKED_NUMBER = re.compile(
    r'^[ \t"]*[-+−]? *([\d.,\' \xa0\u202f]{0,40}?)([.,])(\d+)([eEdD][-+−]?\d+)?[ \t"]*$', re.MULTILINE
)
_LEADING_GROUP = re.compile(r"[1-9]\d{0,2}")


def classify_cell(cell: str) -> Kind:
    matches = (
        kind for kind, pattern in _PATTERNS.items() if re.fullmatch(pattern, cell[:500], re.IGNORECASE | re.ASCII)
    )
    return next(matches, Kind.TEXT)


def classify_text(text: ArrowArray, decimal: DecimalMark) -> Cells:
    """Classify an Arrow string array, in which null is a blank cell."""
    if (cast := _classify_by_cast(text, decimal)) is not None:
        return Cells.from_arrays(text, *cast)
    # A few words among numbers, such as a header or a fault code, should not slow down the numbers.
    has_values = any(classify_cell(cell or "") >= Kind.NUMBER for cell in text[-_PROBE_LENGTH:].to_pylist())
    if (
        has_values
        and (ends_in_digit := _find_final_digits(text)).any()
        and (cast := _classify_by_cast(text.filter(ends_in_digit), decimal))
    ):
        kinds, numbers = np.empty(len(text), np.uint8), np.empty(len(text))
        kinds[ends_in_digit], numbers[ends_in_digit] = cast
        kinds[~ends_in_digit], numbers[~ends_in_digit] = _classify_by_pattern(text.filter(~ends_in_digit), decimal)
        return Cells.from_arrays(text, kinds, numbers)
    return Cells.from_arrays(text, *_classify_by_pattern(text, decimal))


def classify_array(values: ArrowArray, decimal: DecimalMark) -> Cells:
    """Classify an Arrow array of any type."""
    if pa.types.is_temporal(values.type):
        return Cells.from_arrays(values, *_describe_times(values))
    if pa.types.is_integer(values.type) or pa.types.is_floating(values.type) or pa.types.is_boolean(values.type):
        return Cells.from_arrays(values, *_describe_numbers(values.cast(pa.float64(), safe=False)))
    if pa.types.is_dictionary(values.type):
        return Cells.from_arrays(values, *_classify_by_pattern(values, decimal))
    return classify_text(values.cast(pa.string()), decimal)


def cast_iso_dates(chunks: Sequence[ArrowArray]) -> ArrowArray | None:
    """Return timestamps, or None unless every cell is null or an ISO 8601 date, all with a zone or all without."""
    for value_type in (pa.timestamp("ns"), pa.timestamp("ns", "UTC")):
        if all(chunk.type in (value_type, pa.string()) for chunk in chunks):
            with suppress(pa.ArrowInvalid):
                chunks[0][:_PROBE_LENGTH].cast(value_type)
                return pa.chunked_array([chunk.cast(value_type) for chunk in chunks])
    return None


def choose_decimal_mark(cells: Iterable[str], stated: str | None, *, prefer_comma: bool = False) -> DecimalMark:
    """Return the mark that most numbers among `cells` use.

    A number such as 1,234 or 1.234 decides nothing. If there is no other, the mark is a point, or with `prefer_comma`
    whichever such numbers contain.
    """
    if stated is not None:
        return DecimalMark(stated, is_stated=True)
    comma_votes = weak_comma_votes = 0
    for integer_part, mark, fraction, exponent in _MARKED_NUMBER.findall("\n".join(cells)):
        vote = 1 if mark == "," else -1
        if len(fraction) == 3 and not exponent and _LEADING_GROUP.fullmatch(integer_part):
            weak_comma_votes += vote
        elif mark not in integer_part:
            comma_votes += vote
    return DecimalMark("," if (comma_votes or prefer_comma * weak_comma_votes) > 0 else ".")


def _classify_by_cast(text: ArrowArray, decimal: DecimalMark) -> tuple[Kinds, Floats] | None:
    """Return None unless the cells are all plain numbers or all ISO dates, apart from nulls."""
    for trim in (False, True):
        with suppress(pa.ArrowInvalid):
            # A cast does not stop at its first failure, so a short probe rejects a text column much sooner.
            for part in (text[:_PROBE_LENGTH], text):
                part = _swap_marks(part) if decimal.character == "," else part
                numbers = (pc.ascii_trim_whitespace(part) if trim else part).cast(pa.float64())
            return _describe_numbers(numbers)
        if not pc.any(pc.match_substring(text[:_PROBE_LENGTH], " ")).as_py():
            break
    return None if cast_iso_dates([text]) is None else _describe_times(text)


def _classify_by_pattern(text: ArrowArray, decimal: DecimalMark) -> tuple[Kinds, Floats]:
    distinct, indices = categorize_text(text)
    kinds, unmatched = np.full(len(distinct), Kind.TEXT, np.uint8), np.arange(len(distinct))
    for kind, pattern in _PATTERNS.items():
        if unmatched.size:
            matches = match_cells(distinct.take(unmatched), pattern)
            kinds[unmatched[matches]], unmatched = kind, unmatched[~matches]
    if not (numeric := np.flatnonzero(kinds == Kind.NUMBER)).size:
        return kinds.take(indices), np.broadcast_to(np.nan, len(text))
    numbers = np.full(len(distinct), np.nan)
    numbers[numeric] = _parse_numbers(distinct.take(numeric), decimal)
    return kinds.take(indices), numbers.take(indices)


def _describe_numbers(values: ArrowArray) -> tuple[Kinds, Floats]:
    numbers = values.to_numpy(zero_copy_only=False)
    kinds = _fill_kinds(values, Kind.NUMBER)
    if np.isnan(numbers.max(initial=0)):
        kinds[np.isnan(numbers) & (kinds == Kind.NUMBER)] = Kind.MISSING
    return kinds, numbers


def _describe_times(values: ArrowArray) -> tuple[Kinds, Floats]:
    return _fill_kinds(values, Kind.TIME), np.broadcast_to(np.nan, len(values))


def _fill_kinds(values: ArrowArray, kind: Kind) -> Kinds:
    kinds = np.full(len(values), kind, np.uint8)
    if values.null_count:
        kinds[values.is_null().to_numpy(zero_copy_only=False)] = Kind.BLANK
    return kinds


def _find_final_digits(text: ArrowArray) -> Flags:
    _, offset_buffer, data_buffer = text.buffers()
    offsets = np.frombuffer(offset_buffer, np.int32)[text.offset : text.offset + len(text) + 1]
    last_bytes = np.frombuffer(data_buffer, np.uint8).take(offsets[1:] - 1)
    return np.asarray((last_bytes - ord("0") < 10) & (offsets[1:] > offsets[:-1]))


def _swap_marks(text: ArrowArray) -> ArrowArray:
    """Exchange commas and points. Translating the buffer is several times as fast as a substring replacement."""
    text = pa.concat_arrays([text])  # a slice would still refer to the whole buffer
    validity, offsets, data = text.buffers()
    swapped = pa.py_buffer(data.to_pybytes().translate(_SWAPPED_MARKS))
    return pa.Array.from_buffers(pa.string(), len(text), [validity, offsets, swapped])


def _parse_numbers(text: ArrowArray, decimal: DecimalMark) -> Floats:
    """Also parse typographic minus signs, Fortran exponents and unambiguous thousands separators."""
    text = _swap_marks(text) if decimal.character == "," else text
    if not (is_plain := match_cells(text, _FLOAT_PATTERN)).all():
        text = pc.replace_substring_regex(pc.replace_substring(text, "−", "-"), "[dD]", "e")
        text = pc.replace_substring_regex(text, "^([-+]) +", r"\1")
        is_grouped = match_cells(text, rf"[-+]?[1-9]\d{{0,2}}(?:[,{_GROUP_SEPARATORS}]\d{{3}})+(?:\.\d*)?")
        if not decimal.is_stated:
            is_grouped &= ~match_cells(text, r"[-+]?\d+,\d{3}")
        text = pc.if_else(is_grouped, pc.replace_substring_regex(text, f"[,{_GROUP_SEPARATORS}]", ""), text)
        is_plain = match_cells(text, _FLOAT_PATTERN)
    return np.asarray(pc.if_else(is_plain, text, "nan").cast(pa.float64()).to_numpy())
