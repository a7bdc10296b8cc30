import numpy as np
import pytest

import robustid as rid


@pytest.mark.slow
@pytest.mark.parametrize("memory", [None, 2000])
def test_knots_extend_during_discharge(memory):
    current, truth = (
        rid.multilevel(40_000, np.linspace(-3, 1, 9), dwell=20, seed=0),
        {"R0": 0.02, "R1": 0.015, "tau": 25},
    )
    charge = 1 - 0.95 * (np.cumsum(current) - current) / current.sum()
    voltage = (
        3.4 + 0.7 * charge - 0.4 * np.exp(-12 * charge) + 2e-4 * np.random.default_rng(0).standard_cauchy(current.size)
    )
    voltage += rid.Transfer("R0 + R1/(1 + tau*s)").with_params(**truth).simulate(current, dt=1)
    tracker = rid.Tracker(rid.System("R0 + R1/(1 + tau*s)", baseline="charge"), dt=1, memory=memory)
    history = tracker.run(current, voltage)
    assert {name: tracker.params[name] for name in truth} == pytest.approx(truth, rel=0.015)
    assert np.median(np.abs(history.prediction - voltage)[-5000:]) < 2e-3
