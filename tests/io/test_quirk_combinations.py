"""A known table, written with random combinations of quirks, reads back as the same numbers or is rejected."""

import gzip
import re
from collections import Counter
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, note, settings
from hypothesis import strategies as st

import robustid as rid
from robustid.io.formats import text
from tests.support.tables import CSV, read_content

DATE_PATTERNS = [
    "%Y-%m-%d %H:%M:%S",
    "%Y-%m-%dT%H:%M:%SZ",
    "%d.%m.%Y %H:%M:%S",
    "%m/%d/%Y %I:%M:%S %p",
    "%d-%b-%y %H:%M:%S",
    "%y-%m-%d %H:%M:%S",
]
TEXT_LINES = [
    ["Test 12"], [""], ["Date: 2026-01-02"], ["Gain", "2"], ["Operator", "A. N. Other"],
    ["# 1 2 3 go"], ["Range", "1", "10"], ["Limits=1,2;3"], ["End of run"],
    ["Started", "10:15:00"], ["Mode", "CC", "fast"], ["[Section]"], ["Température", "25"],
]  # fmt: skip
SETTLING_OPTIONS = r"--(day-first|decimal|timezone|dataset)"


def draw_time_columns(choose_value, rng, seconds):
    """Return the cells of each time column by its label."""
    start = pd.Timestamp(2026, rng.integers(5, 9), rng.integers(1, 29), rng.choice([0, 11, 23]), 55)
    dates = start + pd.to_timedelta(seconds, "s")
    epoch_seconds = int(start.timestamp()) + seconds.astype(int)
    pattern = choose_value(DATE_PATTERNS)
    return choose_value(
        [
            {"Time": seconds},
            {"Time (ms)": seconds * 1000},
            {"time/min": seconds / 60},
            {"Time": (epoch_seconds * 10 ** choose_value([0, 3, 6, 9])).astype(str)},
            {"Time": dates.strftime(pattern)},
            {"Time": dates.strftime("%H:%M:%S")},
            {"Date": dates.strftime(pattern[:8]), "Time": dates.strftime("%H:%M:%S")},
            {"Time": seconds / 60, "Wall clock": dates.strftime(pattern)},
        ]
    )


def write_table(seed, log_quirk=note):
    """Return a file's content and the time, input and output that it holds."""
    rng = np.random.default_rng(seed)

    def choose_value(options):
        return options[rng.integers(len(options))]

    def has_quirk(name, probability=0.25):
        if is_present := rng.random() < probability:
            log_quirk(name)
        return bool(is_present)

    count = choose_value([12, 30, 150, 700])
    t = np.cumsum(rng.choice(choose_value([[3], [30], [15, 15, 30]]), count)).astype(float)
    t -= t[0]
    u, y = (
        (rng.random(count) < 0.5).astype(float),
        np.round(rng.normal(choose_value([0, 20, 5000]), 3, count), choose_value([2, 3, 4])),
    )
    delimiter = choose_value([",", ";", "\t", ", ", "|", "   "])
    is_aligned, mark = delimiter.isspace() and delimiter != "\t", "." if "," in delimiter else choose_value(".,")
    number_format = choose_value(["{:.10g}", "{:.9E}", "{:+.6f}"])

    def format_cells(values):
        return [value if isinstance(value, str) else number_format.format(value).replace(".", mark) for value in values]

    columns = {label: format_cells(cells) for label, cells in draw_time_columns(choose_value, rng, t).items()}
    if is_aligned and any(" " in cells[0] for cells in columns.values()):
        columns = {"Time": format_cells(t)}
    columns["Heat"] = format_cells(np.where(u, "ON", "OFF").tolist() if has_quirk("switch") else u)
    columns["Temp (°C)"] = format_cells(y)
    if has_quirk("bad cells"):
        for index in range(first := rng.integers(count - 6), first + choose_value([1, 6])):
            columns["Temp (°C)"][index], y[index] = (
                choose_value(["Bad", "NaN", "#N/A", "Offline", *[""] * (not is_aligned)]),
                np.nan,
            )
    if has_quirk("index column"):
        columns = {"Rec": [str(index) for index in range(count)]} | columns
    if has_quirk("text column"):
        columns["Status"] = [choose_value(["ok", "warm"]) for _ in range(count)]
    header, rows = list(columns), [list(row) for row in zip(*columns.values(), strict=True)]

    def draw_text_lines(max_count):
        return [choose_value(TEXT_LINES) for _ in range(rng.integers(1, max_count + 1))]

    is_indented = not is_aligned and has_quirk("indent")
    if is_indented:
        header, rows = ["", "", *header], [["", "", *row] for row in rows]
        for row, setting in zip(
            rows, [["Points", ""], ["Source", "CH1"], ["Gain", "5"]] * has_quirk("settings", 0.5), strict=False
        ):
            row[:2] = setting
    insertions = {
        "remarks": lambda: draw_text_lines(4),
        "repeated header": lambda: [header],
        "blank rows": lambda: [[""], [""] * len(header)],
        "summary": lambda: [
            ["", "7", "Rest", "1.5"] if is_indented else ["Mean", *format_cells([0.5] * (len(header) - 1))]
        ],
    }
    blocks = [[row] for row in rows]
    for name, draw_lines in insertions.items():
        if has_quirk(name):
            blocks[rng.integers(4, count - 1)] += draw_lines()
    lines = [
        header,
        *[["End Comments"]] * has_quirk("line below header", 0.1),
        *(row for block in blocks for row in block),
    ]
    for name in ("table before", "table after"):
        if has_quirk(name, 0.15):
            width = choose_value([2, 3, len(header)])
            other = [["Pt", "Vf", "Im", "Vu", "Sig", "Ach", "Over", "Lim", "Q"][:width]]
            other += [format_cells([index, *rng.random(width - 1)]) for index in range(choose_value([4, 60]))]
            lines = other + lines if name == "table before" else lines + other
    lines = (draw_text_lines(9) if has_quirk("preamble", 0.5) else []) + lines
    lines += draw_text_lines(choose_value([2, 60])) if has_quirk("footer") else []
    if len(delimiter) == 1 and has_quirk("quotes", 0.15):
        lines = [[f'"{cell}"' for cell in line] for line in lines]
    suffix = delimiter * has_quirk("trailing delimiter", 0.15) + choose_value(["\n", "\r\n"])
    content = "".join(delimiter.join(line) + suffix for line in lines).encode(
        choose_value(["utf-8", "utf-8-sig", "utf-16", "cp1252"])
    )
    return gzip.compress(content) if has_quirk("gzip", 0.1) else content, np.column_stack([t, u, y])


def read_in_blocks(content, seed):
    """Small blocks make a small file take the paths of a large one."""
    first_bytes, block_bytes = [(50, 300), (200, 2000), (10**6, 10**6)][seed % 3]
    with patch.multiple(text, _FIRST_BLOCK_BYTES=first_bytes, _MIN_BLOCK_BYTES=block_bytes):
        return read_content(content, time="Time", input="Heat", output="Temp")


@pytest.mark.slow
def test_any_combination_of_quirks_gives_the_table_or_a_named_cause():
    outcomes = Counter()

    @settings(max_examples=300)
    @given(st.integers(0, 2**32))
    def check_example(seed):
        content, expected = write_table(seed)
        try:
            record = read_in_blocks(content, seed)
        except rid.InputError as error:
            assert re.search(SETTLING_OPTIONS, str(error))
            outcomes["refused"] += 1
            return
        np.testing.assert_allclose(
            np.column_stack([record.t - record.t[0], record.u, record.y]), expected, atol=1e-4, rtol=1e-9
        )
        outcomes["compared"] += 1

    check_example()
    assert outcomes["compared"] > 0.9 * outcomes.total()


@pytest.mark.slow
def test_corrupted_text_keeps_its_intact_rows_or_is_rejected():
    """Damage to up to three lines may cost their rows, but never another's."""
    header, *lines = CSV.splitlines()
    tokens = st.sampled_from([*',;\t "#-:é\0', "", "x", "NaN", "1e999", "12:30:01", "1/2/2026"])
    outcomes = Counter()

    @settings(max_examples=200)
    @given(st.dictionaries(st.integers(0, 39), st.tuples(st.integers(0, 12), tokens), min_size=1, max_size=3))
    def check_example(edits):
        edited = [line[: edits[k][0]] + edits[k][1] if k in edits else line for k, line in enumerate(lines)]
        try:
            record = read_content("\n".join([header, *edited]), input="Heat", output="Temp", encoding="utf-8")
        except rid.InputError:
            outcomes["refused"] += 1
            return
        rows = set(zip(record.t, record.u, record.y, strict=True))
        assert rows >= {tuple(map(float, line.split(","))) for k, line in enumerate(lines) if k not in edits}
        outcomes["compared"] += 1

    check_example()
    assert outcomes["compared"] > 0.5 * outcomes.total()
