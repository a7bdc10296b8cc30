"""Long tables, signals on two clocks, switch states, unsigned currents, and stated units."""

import numpy as np
import pandas as pd
import pytest

import robustid as rid
from tests.support.tables import COLUMNS, CSV, FRAME, T, U, Y, assert_equals_frame, join_notes, read_content

DATES = pd.Timestamp("2026-01-25 23:59:50", tz="UTC") + pd.to_timedelta(T, "s")
CHANGES = [0, 10]
LONG_FRAME = pd.concat(
    [
        pd.DataFrame({"tag": "heat", "time": DATES[CHANGES], "value": U[CHANGES], "unit": "kW"}),
        pd.DataFrame({"tag": "temp", "time": DATES, "value": Y, "unit": "°C"}),
        pd.DataFrame({"tag": "door", "time": DATES[:7], "value": "ajar", "unit": ""}),
    ]
)
TAGS = {"input": "heat", "output": "temp"}


@pytest.mark.parametrize(
    "frame",
    [
        LONG_FRAME,
        LONG_FRAME.sort_values("time"),
        LONG_FRAME[::-1],
        LONG_FRAME.sample(frac=1, random_state=0),
        LONG_FRAME.assign(quality=192, host="rig")[["host", "quality", "value", "unit", "time", "tag"]],
        LONG_FRAME.rename(columns={"tag": "what", "value": "how much"}),
        LONG_FRAME.assign(value=["off", "on", *LONG_FRAME.value[2:]]),
    ],
    ids=["by tag", "by time", "reversed", "shuffled", "more columns", "unusual names", "switch"],
)
def test_long_table_is_read_by_tag(frame):
    for record in (rid.read(frame, **TAGS), read_content(frame.to_csv(index=False), **TAGS)):
        assert_equals_frame(record)
        assert dict(record.origin.units) == {"time": "s", "input": "kW", "output": "°C"}
        assert "7 rows of other tags skipped" in record.origin.notes


def test_tags_with_usual_names_are_chosen_and_others_listed():
    assert_equals_frame(rid.read(LONG_FRAME.replace({"heat": "current", "temp": "voltage"})))
    for options in ({}, {"input": "haet", "output": "tmep"}, {"step": 1}):
        with pytest.raises(rid.InputError, match=r"'heat', .*'temp'.*tags in column 'tag'"):
            rid.read(LONG_FRAME, **options)


def test_condition_on_a_tag_applies_to_the_record():
    assert rid.read(LONG_FRAME, only="heat > 0", **TAGS).scored.tolist() == (U > 0).tolist()


def write_input_file(directory, **columns):
    pd.DataFrame(columns).to_csv(directory / "input.csv", index=False)
    return directory / "input.csv"


def test_input_that_switches_between_output_samples_gives_the_exact_model(tmp_path):
    t, switches = np.arange(60.0), np.array([-3, 10.25, 30.5])
    y = sum(
        size * 2 * (1 - np.exp(-np.maximum(t - time, 0) / 5)) for size, time in zip((1, -1), switches[1:], strict=True)
    )
    input_file = write_input_file(tmp_path, **{"clock (ms)": 1000 * switches, "u": [0, 1, 0]})
    record = rid.read({"t": t, "y": y}, input_file=input_file, input_time="clock")
    assert (record.hold, record.t[np.isnan(record.y)].tolist()) == ("zoh", switches.tolist())
    fit = rid.fit(record, "K/(1+tau*s)")
    assert (fit.params["K"], fit.params["tau"]) == pytest.approx((2, 5), rel=1e-5)


def test_two_files_in_different_zones_are_aligned(tmp_path):
    input_file = write_input_file(
        tmp_path, time=DATES[CHANGES].tz_convert("Asia/Tokyo").tz_localize(None), u=U[CHANGES]
    )
    outputs = pd.DataFrame({"time": DATES, "y": Y})
    with pytest.raises(rid.InputError, match="--timezone"):
        rid.read(outputs, input_file=input_file)
    assert_equals_frame(rid.read(outputs, input_file=input_file, timezone="Asia/Tokyo"))


def test_output_outside_a_periodic_input_log_is_skipped_and_noted(tmp_path):
    record = rid.read({"t": T, "y": Y}, input_file=write_input_file(tmp_path, t=T[5:25], u=U[5:25]))
    assert record.t.tolist() == T[5:27].tolist()
    assert "18 output samples outside the span of the input skipped" in record.origin.notes


@pytest.mark.parametrize(("times", "message"), [(T + 100, "do not overlap"), (DATES, "by date and another by elapsed")])
def test_input_file_on_an_unrelated_clock_is_rejected(tmp_path, times, message):
    with pytest.raises(rid.InputError, match=message):
        rid.read({"t": T, "y": Y}, input_file=write_input_file(tmp_path, t=times, u=U))


def test_each_signal_takes_the_time_column_to_its_left():
    pairs = [pd.DataFrame({"Time": T[CHANGES], "Heat": U[CHANGES]}), FRAME[["Time", "Temp"]]]
    assert_equals_frame(read_content(pd.concat(pairs, axis=1).to_csv(index=False), input="Heat", output="Temp"))


@pytest.mark.parametrize("words", [("OFF", "ON"), ("False", "True"), ("closed", "open"), ("no", "Yes")])
def test_switch_states_are_zero_and_one(words):
    assert_equals_frame(read_content(FRAME.assign(Heat=np.take(words, U)).to_csv(index=False), output="Temp"))


def test_third_switch_state_is_rejected():
    with pytest.raises(rid.InputError, match="'cool' in row 4"):
        read_content("t,u,y\n0,off,1\n1,heat,2\n2,cool,3\n3,off,3\n")


@pytest.mark.parametrize("states", [("D", "R", "C"), ("CC_DChg", "Rest", "CCCV_Chg"), ("Discharge", "Pause", "Charge")])
def test_unsigned_current_takes_its_sign_from_the_state(states):
    sign = np.repeat([0, -1, 0, 1], 10)
    frame = pd.DataFrame({"t": T, "Current (A)": 2 * sign, "Voltage": Y, "State": np.take(states, sign + 1)})
    unsigned = frame.assign(**{"Current (A)": 2 * abs(sign)})
    assert rid.read(unsigned).u.tolist() == rid.read(frame).u.tolist() == (2 * sign).tolist()
    assert rid.read(frame.assign(**{"Current (A)": -2 * sign})).u.tolist() == (-2 * sign).tolist()
    assert rid.read(unsigned, scale={"Current": 1}).u.min() == 0


def test_unit_and_scale_can_be_stated():
    record = read_content(CSV, units={"heat": "kW", "output": "K"}, scale={2: 2.5}, **COLUMNS)
    assert (record.u.max(), record.origin.units["input"], record.origin.units["output"]) == (2.5, "kW", "K")
    assert "'Heat' multiplied by 2.5" in join_notes(record)
    with pytest.raises(rid.InputError, match=r"'Haet', which is none of the columns.*'Heat'"):
        read_content(CSV, units={"Haet": "kW"}, **COLUMNS)
