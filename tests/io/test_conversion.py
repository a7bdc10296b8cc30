"""Units are converted wherever two sources meet."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import robustid as rid
from robustid.data.origin import Origin
from robustid.io.conversion import convert_units, merge_units
from robustid.report import plot
from tests.support.commands import run_command

CELL, TRUE_VALUES = "R0 + R1/(1 + tau*s)", {"R0": 0.012, "R1": 0.02, "tau": 5.0}
TIME, FREQUENCY = np.arange(300) * 0.5, np.logspace(-3, 1, 30)
CURRENT = 2.0 + rid.prbs(300, dwell=15, seed=0)
SYSTEM = rid.Transfer(CELL).with_params(**TRUE_VALUES, offset=3.6)
CLEAN_VOLTAGE = SYSTEM.simulate(CURRENT, dt=0.5)
VOLTAGE = CLEAN_VOLTAGE + np.random.default_rng(0).normal(0, 2e-5, 300)
SCALES = {"A": 1, "Amps": 1, "mA": 1e3, "V": 1, "Volts": 1, "mV": 1e3, "Ω": 1, "mOhm": 1e3}


def make_record(input_unit="A", output_unit="V", **options):
    origin = Origin(units={"time": "s", "input": input_unit, "output": output_unit})
    u, y = CURRENT * SCALES.get(input_unit, 1), VOLTAGE * SCALES.get(output_unit, 1)
    return rid.Record(u=u, y=y, t=TIME, origin=origin, **options)


def make_spectrum(unit):
    response = SYSTEM.frequency_response(FREQUENCY) * (1 + np.random.default_rng(1).normal(0, 1e-3, 30))
    origin = Origin(units={"frequency": "Hz", "real": unit, "imag": unit})
    return rid.Spectrum(frequency=FREQUENCY, response=response * SCALES.get(unit, 1), origin=origin)


def write_log(path, input_unit="A", output_unit="V"):
    record = make_record(input_unit, output_unit)
    columns = {"time (s)": TIME, f"current ({input_unit})": record.u, f"voltage ({output_unit})": record.y}
    pd.DataFrame(columns).to_csv(path, index=False)
    return path


def get_dynamics(fit):
    return {name: fit.params[name] for name in TRUE_VALUES}


@pytest.fixture(scope="module")
def fit():
    return rid.fit(make_record(), CELL)


def test_validate_converts_to_model_units(fit):
    expected, result = fit.validate(make_record()), fit.validate(make_record("mA", "mV"))
    assert (result.rmse, result.warnings) == (pytest.approx(expected.rmse), ())
    assert result.notes == result.data.origin.notes == ("input converted from mA to A", "output converted from mV to V")
    assert fit.validate(make_record("Amps", "Volts")).notes == ()


def test_validate_keeps_window_and_converts_initial_level(fit):
    result = fit.validate(make_record("mA", initial=500).window(10, 50))
    assert (result.data.initial, result.samples) == (0.5, 81)


def test_validate_rejects_other_dimension(fit):
    with pytest.raises(rid.InputError, match=r"input must be in A.*different quantities.*--unit"):
        fit.validate(make_record("kPa"))


def test_unrecognized_word_warns_and_prefixed_one_is_rejected(fit):
    result = fit.validate(make_record("Strom"))
    assert result.rmse < 1e-4 and "used unconverted" in result.warnings[0]
    with pytest.raises(rid.InputError, match="not a known unit"):
        convert_units(make_record("mStrom"), {"input": "Strom"})


def test_step_and_rest_convert_with_temperature_offset():
    origin = Origin(units={"time": "min", "input": "°C"})
    record = rid.Record(y=np.zeros(5), dt=1, step=10, step_time=1.5, origin=origin)
    driven = convert_units(record, {"time": "s", "input": "K"}).data.with_step_row()
    assert (driven.initial, list(driven.t)) == (273.15, [0, 60, 90, 120, 180, 240])
    assert driven.u == pytest.approx([273.15] * 2 + [283.15] * 4)


def test_plot_shows_converted_validation(fit):
    measured, modelled = plot.response(fit, Figure().subplots(), validation=make_record("mA", "mV")).lines[:2]
    assert np.median(measured.get_ydata()) == pytest.approx(np.median(VOLTAGE), abs=0.01)
    assert modelled.get_ydata() == pytest.approx(CLEAN_VOLTAGE, abs=1e-4)


@pytest.mark.parametrize(
    ("datasets", "scale", "unit"),
    [
        ([make_record(), make_record("mA", "mV")], 1, "V/A"),
        ([make_spectrum("Ω"), make_spectrum("mOhm")], 1, "Ω"),
        ([make_spectrum("Ω"), make_record("mA")], 1e-3, "V/mA"),
        ([make_record("", ""), make_record(), make_record("mA")], 1, "V/A"),
    ],
)
def test_joint_fit_uses_common_units(datasets, scale, unit):
    result = rid.fit(datasets, CELL)
    assert get_dynamics(result) == pytest.approx({"R0": 0.012 * scale, "R1": 0.02 * scale, "tau": 5}, rel=5e-3)
    assert result.units["R0"] == unit
    assert any("converted" in note for digest in result.summaries for note in digest.source.notes)


def test_joint_fit_warns_of_tag_and_rejects_area_resistance():
    assert "used unconverted" in rid.fit([make_record(), make_spectrum("EIS")], CELL).warnings[0]
    with pytest.raises(rid.InputError, match="different quantities"):
        rid.fit([make_record(), make_spectrum("Ohm.cm²")], CELL)


def test_compare_and_fit_each_convert():
    datasets = [make_record(), make_record("mA")]
    assert get_dynamics(rid.compare(datasets, [CELL, "K/(1 + tau*s)"])) == pytest.approx(TRUE_VALUES, rel=5e-3)
    assert get_dynamics(rid.fit_each(datasets, CELL)["y"]) == pytest.approx(TRUE_VALUES, rel=5e-3)


def test_spectrum_and_record_models_apply_to_each_other(fit, tmp_path):
    assert fit.validate(make_spectrum("mOhm")).fit_percent > 99
    rid.save(rid.fit(make_spectrum("mOhm"), CELL).model.with_params(offset=3.6), tmp_path / "model.json")
    assert rid.load(tmp_path / "model.json").units == {"response": "mOhm"}
    log = write_log(tmp_path / "log.csv", "mA")
    assert json.loads(run_command("validate", tmp_path / "model.json", log, "--json").stdout)["fit_percent"] > 99
    table = pd.read_csv(io.StringIO(run_command("simulate", tmp_path / "model.json", log).stdout))
    assert table["simulated [V]"].to_numpy() == pytest.approx(CLEAN_VOLTAGE, abs=1e-4)
    assert rid.fit(make_spectrum("Ω"), CELL).validate(make_spectrum("mOhm")).fit_percent > 99


def test_inputs_are_matched_by_name():
    heat, flow = rid.prbs(300, dwell=10, seed=1), rid.prbs(300, dwell=10, seed=2)
    y = rid.Transfer("2/(1 + 3*s)").simulate(heat, dt=1) - 0.5 * flow + np.random.default_rng(0).normal(0, 1e-3, 300)

    def read_with_inputs(columns):
        frame = pd.DataFrame({"t (s)": np.arange(300), **columns, "y (K)": y})
        return rid.read(frame, time="t", input=list(columns), output="y")

    first = read_with_inputs({"heat (kW)": heat, "flow (L/min)": flow})
    second = read_with_inputs({"flow (l/h)": 60 * flow, "heat (W)": 1e3 * heat})
    result = rid.fit([first, second], {"flow": "G", "heat": "K/(1 + tau*s)"})
    assert (result.params["K"], result.params["G"]) == pytest.approx((2, -0.5), rel=1e-3)
    assert (result.units["K"], result.units["G"]) == ("K/kW", "K/(L/min)")
    assert result.validate(first).rmse < 2e-3 and result.validate(second).rmse < 2e-3


def test_merge_units_takes_first_stated_unit():
    assert merge_units([make_record("-", "mV"), make_record("mA")]) == {"time": "s", "input": "mA", "output": "mV"}


@pytest.mark.slow
def test_commands_convert_units_and_report_it(tmp_path):
    first, second = write_log(tmp_path / "a.csv"), write_log(tmp_path / "b.csv", "mA", "mV")
    saved, report = tmp_path / "fit.json", tmp_path / "report.html"
    fitted = run_command("fit", first, "--model", CELL, "--validate", second, "--save", saved, "--report", report)
    assert "converted from mA to A" in fitted.stdout and "converted from mA to A" in report.read_text("utf-8")
    assert json.loads(run_command("validate", saved, second, "--json").stdout)["rmse"] < 3e-5
    simulated = run_command("simulate", saved, second, "--initial", 500)
    table = pd.read_csv(io.StringIO(simulated.stdout))
    assert simulated.stderr == "Note: input converted from mA to A\n"
    assert table["current (mA)"].to_numpy() == pytest.approx(1e3 * CURRENT)
    assert table["simulated [V]"].to_numpy() == pytest.approx(SYSTEM.simulate(CURRENT, dt=0.5, initial=0.5), abs=1e-4)
