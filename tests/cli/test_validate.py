import json

import pandas as pd
import pytest

from tests.support.commands import run_command


def test_saved_fit_repeats_its_score_on_the_fitted_file(fit_log, log_path, tmp_path):
    fitted = json.loads(fit_log("--save", saved_path := tmp_path / "fit.json", "--json").stdout)
    status, stdout, _ = run_command("validate", saved_path, log_path, "--json")
    assert (status, json.loads(stdout)["rmse"]) == (0, pytest.approx(fitted["rmse"], rel=1e-3))
    assert "validation" in run_command("validate", saved_path, log_path, "--window", "50:").stdout


@pytest.mark.parametrize("command", ["validate", "simulate"])
def test_saved_discrete_fit_converts_units_and_rejects_another_step(command, log_path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    log = pd.read_csv(log_path)
    for name, unit, time_factor in (("fitted.csv", "A", 1), ("milliamps.csv", "mA", 1), ("slower.csv", "A", 2)):
        log.assign(t=log.t * time_factor).set_axis(["t", f"I [{unit}]", "y"], axis=1).to_csv(name, index=False)
    run_command("fit", "fitted.csv", "--discrete", "1,1,1", "--save", "fit.json")
    converted = run_command(command, "fit.json", "milliamps.csv")
    assert "from mA to A" in converted.stdout + converted.stderr
    assert "fitted at a step of 0.5" in run_command(command, "fit.json", "slower.csv").stderr
