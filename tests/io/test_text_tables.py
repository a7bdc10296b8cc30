"""Finding the table in a text file, and reading its cells."""

import io
import re

import numpy as np
import pytest

import robustid as rid
from tests.support.tables import (
    COLUMNS,
    CSV,
    FRAME,
    HEADER,
    ROWS,
    T,
    U,
    Y,
    assert_equals_frame,
    join_lines,
    join_notes,
    read_content,
)  # fmt: skip

SEMICOLON_CSV = CSV.replace(",", ";").replace(".", ",")
SETTINGS = [f"Setting {index},{index}" for index in range(200)]
FORMS = {
    "semicolons and decimal commas": SEMICOLON_CSV,
    "quoted decimal commas": FRAME.to_csv(index=False, decimal=","),
    "tabs": CSV.replace(",", "\t"),
    "pipes": CSV.replace(",", " | "),
    "aligned": FRAME.to_string(index=False),
    "aligned with decimal commas": FRAME.to_string(index=False, decimal=","),
    "aligned, with units in names": FRAME.add_suffix(" (s)").to_string(index=False, col_space=14),
    "aligned, with a footer that begins with a number": FRAME.to_string(index=False) + "\n40 rows were written out\n",
    "savetxt": "# " + CSV.replace(",", " "),
    "byte order mark": CSV.encode("utf-8-sig"),
    "utf-16": CSV.replace(",", "\t").encode("utf-16"),
    "utf-16 without a mark": CSV.encode("utf-16-le"),
    "latin-1": CSV.replace("Temp", "Temp [°C]").encode("latin-1"),
    "crlf": CSV.replace("\n", "\r\n"),
    "cr": CSV.replace("\n", "\r"),
    "title": 'Run 7: the "5 inch plate,,\n\nOperator,7\nGain,2.5,3\n\n' + CSV,
    "unclosed quote in the title": '"Run 7\n' + CSV,
    "unclosed quote in a remark": join_lines(HEADER + ",Note", ROWS[0] + ',"5 inch', *ROWS[1:]),
    "remark over two lines": join_lines(HEADER + ",Note", ROWS[0] + ',"first\nsecond"', *ROWS[1:]),
    "title that begins like a MAT file": "MATLAB export\n" + CSV,
    "first name like a Parquet signature": FRAME.rename_axis("PAR1").to_csv(),
    "separator line": "sep=,\n" + CSV,
    "units row": join_lines(HEADER, "s,W,°C", *ROWS),
    "units row with unknown units": join_lines(HEADER, "s,duty,counts", *ROWS),
    "units and statistics rows": join_lines("TOA5,rig,CR1000", HEADER, "s,W,Deg C", ",Avg,Avg", *ROWS),
    "ruler below the names": join_lines(HEADER, "------,------,------", *ROWS),
    "name merged over two rows": join_lines("Time,Rig 1,", ",Heat,Temp", *ROWS),
    "line between the names and the samples": join_lines(HEADER, "End Comments", *ROWS),
    "names in one cell": join_lines("40", '"  Time   Heat   Temp"', *ROWS),
    "blank rows": join_lines("", HEADER, "", *ROWS[:5], "", ",,", *ROWS[5:], "", ",,"),
    "trailing separators": CSV.replace("\n", ",\n"),
    "trailing separators on rows only": join_lines(HEADER, *(row + "," for row in ROWS)),
    "repeated names": FRAME.assign(a=1, b=2).rename(columns={"b": "a"}).to_csv(index=False),
    "quoted": FRAME.to_csv(index=False, quoting=1),
    "index and text columns": FRAME.assign(note="ok, warm", mode="CC", who="rig", day="Mon").to_csv(),
    "comment, second header and totals": join_lines(HEADER, *ROWS[:9], "# paused", HEADER, *ROWS[9:], "Total,30,500"),
    "remarks near the top": join_lines(HEADER, *ROWS[:4], "Paused", "By,A,B", "Gain,2", "On,now,ok", *ROWS[4:]),
    "numbers in the preamble": join_lines("1,2,3", "4,5,6", "7,8,9", HEADER, *ROWS),
    "longer preamble of settings": join_lines(*SETTINGS, HEADER, *ROWS),
    "longer footer of settings": join_lines(HEADER, *ROWS, *SETTINGS),
    "preamble of 20,000 lines": "word\n" * 20_000 + CSV,
    "larger table before": join_lines("a,b,c", *["1,2,3"] * 99, HEADER, *ROWS),
    "larger table after": join_lines(HEADER, *ROWS, "a,b,c,d", *["1,2,3,4"] * 99),
    "summary rows": join_lines(HEADER, *ROWS[:9], "Mean,0,18.1", *ROWS[9:30], "Mean,1,14.2", *ROWS[30:]),
    "nested summary rows that outweigh the samples": join_lines(
        "Step,Type,A,B,C,D",
        "," + HEADER,
        *(line for row in ROWS for line in ("1,Rest,1,2,3,4", "," + row)),
    ),
    "settings beside the samples": join_lines(
        ",,," + HEADER, *(f"{left},,{row}" for left, row in zip(["Gain,2", "Mode,AC", *[","] * 38], ROWS, strict=True))
    ),
    "sparse column": join_lines("Cycle," + HEADER, *(f"{'' if k % 9 else k},{row}" for k, row in enumerate(ROWS))),
    "typographic minus": join_lines("Time,Heat,Temp,x", *(row + ",−1" for row in ROWS)),
    "space after the sign": FRAME.to_csv(index=False, float_format="+ %.4f"),
    "Fortran exponents": FRAME.to_csv(index=False, float_format="%.8E").replace("E", "D"),
    "semicolons and quoted names": CSV.replace(",", ";").replace("Temp", '"Temp"'),
    "case and spaces": CSV.replace(HEADER, " TIME , heat,TEMP"),
}  # fmt: skip


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_table(form):
    assert_equals_frame(read_content(FORMS[form], **COLUMNS))


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("cp932", ["時間 (ms)", "電流 (A)", "電圧 (V)"]),
        ("gbk", ["时间(ms)", "电流(A)", "电压(V)"]),
        ("cp1251", ["Время (мс)", "Ток (А)", "Напряжение (В)"]),
        ("cp1252", ["Durée (ms)", "Débit (m³/h)", "Température (°C)"]),
    ],
)
def test_legacy_encodings_are_detected(encoding, names):
    content = FRAME.assign(Time=1000 * T).set_axis(names, axis=1).to_csv(index=False).encode(encoding)
    assert_equals_frame(read_content(content, **dict(zip(COLUMNS, names, strict=True))))


def test_encoding_and_delimiter_can_be_stated():
    content = CSV.replace("Temp", "Θερμοκρασία").replace(",", "~").encode("cp1253")
    assert_equals_frame(read_content(content, input="Heat", output="Θερμοκρασία", encoding="cp1253", delimiter="~"))


def test_long_utf8_file_with_non_ascii_line_ends_keeps_its_unit():
    record = read_content(join_lines("Time (µs),u,y,note", *(f"{k},0,1,温度計" for k in range(60_000))))
    assert (len(record), record.dt) == (60_000, pytest.approx(1e-6))


def test_typographic_minus_in_utf8_is_a_sign():
    assert read_content(join_lines("t,u,y", "0,−1.5,2", "1,−2,3", "2,0,1")).u.tolist() == [-1.5, -2, 0]


def test_decimal_commas_late_in_a_long_file_are_parsed():
    rows = [f"{k};0;1" for k in range(300_000)]
    record = read_content(join_lines("t;u;y", "-1;0;1,5", *rows, "3e5;0,4;OVLD", "4e5;1;2,5"))
    np.testing.assert_array_equal([record.u[-3:], record.y[[0, -2, -1]]], [[0, 0.4, 1], [1.5, np.nan, 2.5]])


@pytest.mark.parametrize(
    ("cell", "delimiter", "options"),
    [('"1,234.0"', ",", {}), ("1.234,0", ";", {}), ("1'234", ",", {}), ('"1,234"', ",", {"decimal": "."})],
)
def test_unambiguous_thousands_separators_are_parsed(cell, delimiter, options):
    text = join_lines(*(delimiter.join(row) for row in [("t", "u", "y"), *((str(k), "0", cell) for k in range(5))]))
    assert read_content(text, **options).y.tolist() == [1234] * 5


def test_columns_are_selected_by_number_without_a_header():
    assert_equals_frame(read_content(join_lines("A title", "40", *ROWS), time=1, input="2", output=3))


def test_quoted_name_over_two_lines_keeps_its_unit():
    assert_equals_frame(
        read_content(FRAME.assign(Time=1000 * T).to_csv(index=False).replace("Time", '"Time\n(ms)"'), **COLUMNS)
    )


@pytest.mark.parametrize(
    "spelling", ["", "NaN", "NA", "n/a", "#N/A", "null", "-", "---", "?", " NAN ", "#DIV/0!", "OVLD", "Shutdown"]
)
@pytest.mark.parametrize("row", [0, 20, 39])
def test_missing_value_keeps_its_row(spelling, row):
    cells = [spelling if index == row else y for index, y in enumerate(Y)]
    record = read_content(FRAME.assign(Temp=cells).to_csv(index=False), **COLUMNS)
    assert (len(record), np.flatnonzero(np.isnan(record.y)).tolist()) == (40, [row])
    assert (f"'{spelling}' in row {row + 2}" in join_notes(record)) == (spelling in ("#DIV/0!", "OVLD", "Shutdown"))


@pytest.mark.parametrize("first_row", [0, 3, 50, 140])
@pytest.mark.parametrize("columns", [[0], [1], [0, 1]], ids=str)
@pytest.mark.parametrize("has_time", [True, False])
def test_bad_cells_lose_no_row(first_row, columns, has_time):
    cells = np.arange(400.0).reshape(200, 2).astype(object)
    cells[first_row : first_row + 6, columns] = "Bad"
    rows = [",".join(map(str, [index] * has_time + list(row))) for index, row in enumerate(cells)]
    record = read_content(join_lines("t," * has_time + "u,y", *rows), dt=None if has_time else 1)
    np.testing.assert_array_equal(
        np.column_stack([record.u, record.y]), np.where(cells == "Bad", np.nan, cells).astype(float)
    )


def test_without_time_a_nan_row_is_a_sample_and_a_blank_row_is_not():
    record = read_content("u,y\n1,1\nNaN,NaN\n,\n\nOVLD,OVLD\n2,2\n3,3\n", dt=1)
    np.testing.assert_array_equal(record.y, [1, np.nan, np.nan, 2, 3])


def test_short_aligned_row_is_not_shifted_into_other_columns():
    record = read_content("t u y\n0 5 1\n1 5 2\n2   3\n3 5 4\n4 5 5\n")
    assert (record.t.tolist(), record.u.tolist()) == ([0, 1, 3, 4], [5] * 4)
    assert "1 row without a time skipped, the first being row 4" in record.origin.notes


def test_every_row_is_used_or_counted():
    text = join_lines(
        "Title", HEADER, *ROWS[:2], "", *ROWS[2:9], "# paused", HEADER, *ROWS[9:], ",30,500", "End", "a,b", *["1,2"] * 5
    )
    record = read_content(text, **COLUMNS)
    assert_equals_frame(record)
    assert "2 rows unlike the samples skipped, the first being row 13" in record.origin.notes
    skipped_count = sum(map(int, re.findall(r"(\d+) (?:blank )?(?:row|line)", join_notes(record))))
    assert len(record) + skipped_count + 1 == text.count("\n")


def test_segments_without_a_time_column_exclude_their_headers():
    segment = ["", "Channels\t2\t", "Samples\t3\t3", "Delta_X\t0.5\t0.5", "***End_of_Header***", "X_Value\tu\ty"]
    record = read_content(join_lines(*segment, *["\t1\t2"] * 9, *segment, *["\t3\t4"] * 9))
    assert (record.dt, record.y.tolist()) == (0.5, [2] * 9 + [4] * 9)


def test_tables_with_the_same_columns_are_datasets():
    text = join_lines(HEADER, *(f"{t},0,0" for t in T[:30]), "", "Run 2", HEADER, *ROWS)
    with pytest.raises(rid.InputError, match=r"runs backwards.*1: rows 2 to 31; 2: rows 35 to 74.*--dataset"):
        read_content(text, **COLUMNS)
    assert_equals_frame(read_content(text, dataset=2, **COLUMNS))
    assert [len(record) for record in rid.read_all(io.StringIO(text), **COLUMNS)] == [30, 40]


def test_column_numbers_that_fit_two_tables_are_rejected():
    text = join_lines("a,b,c", *(f"{k},2,3" for k in range(99)), HEADER, *ROWS)
    with pytest.raises(rid.InputError, match=r"Several tables.*--dataset"):
        read_content(text, time=1, input=2, output=3)
    assert_equals_frame(read_content(text, time=1, input=2, output=3, dataset=2))


def test_reordered_columns_are_not_appended():
    swapped = FRAME.assign(Time=T + 20)[["Time", "Temp", "Heat"]].to_csv(index=False)
    records = rid.read_all(io.StringIO(CSV + swapped), **COLUMNS)
    assert [record.u.tolist() for record in records] == [U.tolist()] * 2


def test_unambiguous_columns_are_chosen_and_others_listed():
    assert "chose 'Time' as time, 'Temp' as output" in read_content(CSV, input="Heat").origin.notes
    with pytest.raises(rid.InputError, match=r"input and which the output.*1 'Time', 2 'Heat', 3 'Temp'"):
        read_content(CSV)


@pytest.mark.parametrize(
    ("header", "options", "units"),
    [
        ("Time[s],I[A],U[V]", {}, {"time": "s", "input": "A", "output": "V"}),
        ("t,Amps,Volts", {}, {"input": "Amps", "output": "Volts"}),
        ("t,Q,T", {"input": "Q"}, {}),
        ('t,u,"Temp, °F (LGR S/N: 1)"', {"output": "Temp"}, {"output": "°F"}),
    ],
)
def test_usual_labels_give_roles_and_units(header, options, units):
    record = read_content(join_lines(header, *ROWS), **options)
    assert_equals_frame(record)
    assert record.origin.units == units


def test_units_row_and_conditions():
    rows = (row + (",rest" if index < 5 else ",run") for index, row in enumerate(ROWS))
    record = read_content(
        join_lines(HEADER + ",Mode", "[min],[W],[K],", *rows), only=["Temp >= 15", "mode = Run"], **COLUMNS
    )
    assert dict(record.origin.units) == {"time": "s", "input": "W", "output": "K"}
    assert record.t == pytest.approx(60 * T)
    assert np.flatnonzero(record.scored).tolist() == list(range(5, 17))


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (join_lines(HEADER, *(row.replace(".", ",") for row in ROWS)), {}, "more values than the header"),
        (join_lines(HEADER, *ROWS, *["20,1,3"] * 6000, "21,1,3,4,5"), {}, "Row 6042"),
        (join_lines(HEADER, *(row + " K" for row in ROWS)), {}, "'20.0 K' in row 2"),
        (join_lines(HEADER, *(f'{k},1,"1,{k}00"' for k in range(9))), {}, "thousands"),
        (join_lines(*SEMICOLON_CSV.splitlines(), "20;1;1.234"), {}, "'1.234' in row 42.*--decimal"),
        (join_lines(HEADER, *ROWS[:5], ",1,3", *ROWS[5:]), {}, "Row 7 has no readable time"),
        ("Heat,Temp\n1,2\n1,3\nXX,4\n1,5\n1,6\n", {"time": None, "dt": 1}, "Row 4.*remark, a missing sample"),
        ("Heat,Temp\n1,2\n1,1\n1,2\na,b\n1,5\n1,5\n", {"time": None, "dt": 1}, "Row 5.*new header"),
        (FORMS["repeated names"], {"output": "a"}, "4 or 5"),
        (CSV, {"only": "Temp"}, "condition"),
        (CSV, {"only": "Tempp > 1"}, "Did you mean 'Temp'"),
        (CSV, {"only": "Temp > 99"}, "no sample"),
        (CSV, {"dt": 1}, "not both"),
        (CSV, {"frequency": 1}, "not both"),
        (CSV, {"encoding": "klingon"}, "no encoding"),
        (CSV, {"encoding": "base64"}, "no encoding"),
        (CSV, {"delimiter": ";;"}, "one punctuation character"),
        (CSV, {"timezone": "Europe/Berln"}, "no timezone"),
        (CSV, {"dataset": 2}, "from 1 to 1"),
        (HEADER, {}, "No table"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256)), {}, "not text"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 32 else "",
)
def test_ambiguous_or_invalid_input_is_rejected(content, options, message):
    with pytest.raises(rid.InputError, match=message):
        read_content(content, **COLUMNS | options)


def test_large_file_with_a_footer_is_read_whole(tmp_path):
    count = 400_000
    stamps = 1_741_910_400 * 10**9 + 1 + 50 * np.arange(count)
    rows = [f"{stamp},{index % 7},{index}.5" for index, stamp in enumerate(stamps.tolist())]
    rows[300_000] = f"{stamps[300_000]},1,Bad"
    (tmp_path / "log.csv").write_text(join_lines("Gain,2", "time,u,y (°C)", *rows, "End of log"), "cp1252")
    record = rid.read(tmp_path / "log.csv")
    assert (record.dt, record.origin.units["output"]) == (pytest.approx(50e-9), "°C")
    np.testing.assert_array_equal(record.y, np.where(np.arange(count) == 300_000, np.nan, np.arange(count) + 0.5))
