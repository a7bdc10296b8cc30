import numpy as np
import pytest

import robustid as rid
from tests.support.systems import MODELS


@pytest.mark.parametrize("name", ["fractional", "resonant", "integrator", "discrete", "spline", "basis", "two inputs"])
def test_prediction_stays_accurate_across_relinearizations(name):
    system, rng = MODELS[name], np.random.default_rng(0)
    system = system.with_params(drift=1e-4, drift2=0) if name == "basis" else system
    u = rng.uniform(-1, 1, (2000, len(system.plant.paths))).repeat(20, axis=0).squeeze()
    y = system.simulate(u, dt=0.1)
    history = rid.Tracker(
        system.without_values().with_params(**{n: system.params[n] for n in system.names}),
        dt=0.1,
        hold="zoh",
        initial="rest",
    ).run(u, y + 1e-3 * rng.normal(size=y.size))
    assert np.abs(history.prediction - y)[5000:].max() < 1e-3


def test_discrete_integrator_keeps_state_beyond_replay_window():
    u, model = 0.05 + rid.prbs(450_000, dwell=30, seed=0), rid.Discrete(2, 1, 1).with_params(a1=-1.8, a2=0.8)
    y = model.with_params(b0=0.01).simulate(u) + np.random.default_rng(0).normal(0, 0.05, u.size)
    assert np.abs(rid.Tracker(model, noise_in="output").run(u, y).prediction - y)[-50_000:].max() < 0.3
