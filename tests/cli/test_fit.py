import json

import numpy as np
import pandas as pd
import pytest

import robustid as rid
from tests.support.cells import MODEL
from tests.support.commands import run_command
from tests.support.signals import make_prbs, simulate_record


def test_text_lists_parameters_outliers_and_hold(fit_log):
    status, stdout, stderr = fit_log("--fix", "offset=1")
    rows = {line.split()[0]: line.split()[1:] for line in stdout.splitlines() if line}
    assert (status, stderr) == (0, "")
    assert float(rows["tau"][0]) == pytest.approx(8, abs=4 * float(rows["tau"][1]))
    assert rows["offset"] == ["1", "fixed"]
    assert "Outliers   1 sample (0.2%), at time 50" in stdout
    assert "held between samples (from the data)" in stdout


def test_window_and_holdout_select_the_scored_samples(fit_log):
    status, stdout, _ = fit_log("--json", "--window", "20:", "--holdout", 0.25, "--bound", "K=0:5", "--start", "tau=3")
    result = json.loads(stdout)
    assert (status, result["samples"], result["validation"]["samples"]) == (0, 270, 90)
    assert (result["outliers"], result["outlier_times"], result["warnings"]) == (1, [50], [])
    assert result["params"] == pytest.approx({"K": 2, "tau": 8, "offset": 1}, rel=0.01)
    assert result["rmse"] == pytest.approx(5 / np.sqrt(270), rel=0.02)
    assert result["validation"]["rmse"] == pytest.approx(0.01, rel=0.25)


def test_validation_on_the_fitted_file_repeats_the_scores(fit_log, log_path):
    result = json.loads(fit_log("--json", "--validate", log_path).stdout)
    assert result["validation"]["fit_percent"] == pytest.approx(result["fit_percent"], rel=1e-4)


def test_undetermined_stderr_is_null_in_json(fit_log):
    assert json.loads(fit_log("--json", "--model", "A*B/(1 + tau*s)").stdout)["stderr"]["A"] is None


@pytest.mark.slow
def test_unconverged_fit_is_marked_and_exits_with_status_1(fit_log):
    result = fit_log("--model", "b/(s^n3 + a2*s^n2 + a1*s^n1 + a0)", "--max-iterations", "1", "--loss", "squared")
    assert result.status == 1
    assert result.stdout.startswith("NOT CONVERGED")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--output", "volts"], "'[red]u'"),
        (["--model", "K/(1 + tau s)"], "'*' between"),
        (["--window", "10-20"], "colon"),
        (["--fix", "K"], "NAME=VALUE"),
        (["--fix", "K=two"], "number"),
        (["--time", "y"], "backwards"),
        (["--holdout", "0.2", "--validate", "other.csv"], "not both"),
        (["--validate", "nowhere.csv"], "Cannot open"),
        (["--initial", "cold"], "'steady'"),
    ],
)
def test_invalid_option_prints_one_line_and_exits_with_status_2(fit_log, arguments, message):
    status, stdout, stderr = fit_log(*arguments)
    assert (status, stdout, stderr.count("\n")) == (2, "", 1)
    assert message in stderr


def test_text_describes_how_the_file_was_read(tmp_path):
    record = simulate_record(MODEL, {"K": 2, "tau": 8}, make_prbs(200), noise=0.01)
    rows = [
        f"{1000 * t:g};{u:g};{y:.4f}".replace(".", ",") for t, u, y in zip(record.t, record.u, record.y, strict=True)
    ]
    (path := tmp_path / "rig.txt").write_text("\n".join(["Rig 4", "t [ms];I [A];V [V]", *rows[:3], *rows[11:]]))
    status, stdout, _ = run_command("fit", path, "--model", MODEL, "--skip", "20:29", "--only", "t > 0")
    assert status == 0
    for phrase in ("192 rows", "1 gap of up to 9 s", "11 left out on request", "1 line above", "from ms to s", "V/A"):
        assert phrase in " ".join(stdout.split())


def test_step_responses_are_fitted_jointly_with_a_spectrum(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    circuit = rid.Circuit("R0-p(R1,C1)").with_params(R0=1, R1=2, C1=5)
    t, frequency = np.arange(1.0, 80), np.geomspace(1e-3, 10, 25)
    for name, current in (("a.csv", 1), ("b.csv", -3), ("c.csv", 2)):
        pd.DataFrame({"time": t, "volts": 4 + current * circuit.step_response(t)}).to_csv(name, index=False)
    impedance = circuit.frequency_response(frequency)
    np.savetxt("z.txt", np.column_stack([frequency, impedance.real, -impedance.imag]))
    spectrum_options = ["--circuit", "R0-p(R1,C1)", "--frequency", 1, "--real", 2, "--imag", 3]
    step_options = ["--step", 1, "--step", -3, "--step", 2, "--step-time", 0, "--validate", "c.csv"]
    arguments = ["fit", "a.csv", "b.csv", "--spectrum", "z.txt", *spectrum_options, *step_options]

    joint = json.loads(run_command(*arguments, "--json").stdout)
    assert joint["params"] == pytest.approx({"R0": 1, "R1": 2, "C1": 5, "offset": 4}, rel=1e-5)
    assert (len(joint["parts"]), joint["validation"]["rmse"]) == (3, pytest.approx(0, abs=1e-5))
    assert "run3" in run_command(*arguments).stdout

    spectrum_only = json.loads(run_command("fit", "z.txt", *spectrum_options, "--json").stdout)
    assert spectrum_only["params"] == pytest.approx({"R0": 1, "R1": 2, "C1": 5}, rel=1e-5)
    assert any("minus the imaginary part" in note for note in spectrum_only["read"]["notes"])


def test_each_output_is_fitted_with_its_curves_and_baseline(two_input_arguments):
    arguments = [*two_input_arguments, "--input-curve", "basis:sqrt(u)", "--input-curve", "none", "--baseline", "drift"]
    arguments += ["--output", "T1", "--output", "T2", "--at", "1,2", "--holdout", 0.2]
    first, second = json.loads(run_command("fit", *arguments, "--json").stdout)["outputs"].values()
    assert (first["params"]["valve.a1"], first["params"]["drift"]) == pytest.approx((-0.8, 0.002), rel=0.01)
    assert second["operating_point"]["gain"] == pytest.approx([-5, -2], rel=0.01)
    assert (first["noise_in"], first["fixed"]) == ("output", ["valve.b0"])
    assert first["curves"]["f(valve)"]["y"] == pytest.approx(2 * np.sqrt(first["curves"]["f(valve)"]["x"]), rel=0.01)
    assert first["validation"]["rmse"] < 0.012
    text = run_command("fit", *arguments).stdout
    for phrase in ("== T2 ==", "valve.b0 = 1 is the key term", "on the output (from the data)"):
        assert phrase in text


@pytest.mark.slow
def test_model_is_selected_and_reported_if_none_is_given(log_path, tmp_path):
    result = json.loads(run_command("fit", log_path, "--json", "--report", tmp_path / "page.html").stdout)
    assert result["comparison"][0]["options"] == "--model 'K/(1 + tau*s)'"
    assert result["correlation"]["K"]["K"] == pytest.approx(1)
    assert "--report" in (tmp_path / "page.html").read_text("utf-8")


def test_compare_ranks_formulas_and_quoted_options(fit_log):
    text = fit_log("--compare", "K/s", "--compare", "--discrete 1,1,1 --baseline drift").stdout
    assert text.index("'K/(1 + tau*s)'") < text.index("--discrete 1,1,1 --baseline drift:1") < text.index("--model K/s")


def test_report_does_not_overwrite_the_data_file(fit_log, log_path):
    content = log_path.read_bytes()
    assert (fit_log("--report", log_path).status, log_path.read_bytes()) == (2, content)
