import numpy as np
import pandas as pd
import pytest

import robustid as rid
from tests.support.cells import MODEL
from tests.support.commands import run_command
from tests.support.signals import make_prbs, simulate_record


@pytest.fixture
def log_path(tmp_path):
    """A log of `MODEL` with K = 2, tau = 8, offset = 1 and a spike at t = 50. Its input's name is Rich markup."""
    record = simulate_record(MODEL, {"K": 2, "tau": 8, "offset": 1}, make_prbs(400), noise=0.01, dt=0.5)
    y = record.y + 5 * (np.arange(400) == 100)
    pd.DataFrame({"t": record.t, "[red]u": record.u, "y": y}).to_csv(path := tmp_path / "log.csv", index=False)
    return path


@pytest.fixture
def fit_log(log_path):
    """A function that runs `robustid fit` on `log_path`, with `MODEL` unless its options name another model."""

    def run_fit(*options):
        model = [] if {"--model", "--discrete"} & set(options) else ["--model", MODEL]
        return run_command("fit", log_path, "--time", "t", "--input", "[red]u", "--output", "y", *model, *options)

    return run_fit


@pytest.fixture
def saved_fit_path(fit_log, tmp_path):
    path = tmp_path / "fit.json"
    assert fit_log("--save", path).status == 0
    return path


@pytest.fixture
def two_input_arguments(tmp_path):
    """The file, input and model arguments for a log with inputs valve and fan, and outputs T1 (drifting) and T2."""
    rng = np.random.default_rng(0)
    u = np.repeat(rng.uniform(0, 4, (100, 2)), 8, axis=0)
    valve = rid.Hammerstein(rid.Basis([np.sqrt]), rid.Discrete(1, 1, 1)).with_params(a1=-0.8, c1=2)
    fan = rid.Discrete(1, 1, 1).with_params(a1=-0.5, b0=1)
    response = valve.simulate(u[:, 0]) + fan.simulate(u[:, 1])
    y = np.column_stack([response + 0.002 * np.arange(800), -response]) + rng.normal(0, 0.01, (800, 2))
    log = pd.DataFrame(np.hstack([u, y]), columns=["valve [%]", "fan", "T1", "T2"])
    log.to_csv(path := tmp_path / "plant.csv", index=False)
    return path, "--dt", 1, "--input", "valve", "--input", "fan", "--discrete", "1,1,1"
