import io

import numpy as np
import pandas as pd
import pytest

from tests.support.cells import MODEL
from tests.support.commands import run_command
from tests.support.signals import make_prbs, simulate_record


def test_simulation_needs_no_output_column(saved_fit_path, log_path, tmp_path):
    log, input_path, result_path = pd.read_csv(log_path), tmp_path / "input.csv", tmp_path / "y.csv"
    log.drop(columns="y").to_csv(input_path, index=False)
    assert run_command("simulate", saved_fit_path, input_path, "--out", result_path).status == 0
    assert np.median(np.abs(pd.read_csv(result_path).simulated - log.y)) < 0.01


def test_simulation_does_not_overwrite_its_input(saved_fit_path, log_path):
    assert "overwritten" in run_command("simulate", saved_fit_path, log_path, "--out", log_path).stderr


def test_simulation_uses_the_fitted_hold_and_initial_state(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    record = simulate_record(MODEL, {"K": 2, "tau": 8}, 3 + make_prbs(200), noise=1e-3, hold="linear", initial="steady")
    pd.DataFrame({"t": record.t, "u": record.u, "y": record.y}).to_csv("log.csv", index=False)
    run_command("fit", "log.csv", "--model", MODEL, "--hold", "linear", "--initial", "steady", "--save", "fit.json")
    simulation = pd.read_csv(io.StringIO(run_command("simulate", "fit.json", "log.csv").stdout))
    assert simulation.simulated.to_numpy() == pytest.approx(record.y, abs=0.01)
