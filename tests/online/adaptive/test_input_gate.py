import numpy as np
import pytest

import robustid as rid
from tests.online.signals import FORMULA, TRUTH, assert_within_stderr, simulate_stream


@pytest.mark.parametrize("size", [100, 1e12])
def test_gate_rejects_input_spikes_and_passes_real_pulses_and_steps(size):
    rng, u = np.random.default_rng(0), rid.prbs(12_000, dwell=20, seed=0)
    u[7000:7002], u[9000:9500] = 20, 200
    u, y = simulate_stream(u.size, u=u)
    u[rng.choice(u.size, 30)] = size * 30 * rng.choice([-1, 1], 30)
    tracker = rid.Tracker(FORMULA, dt=0.1)
    history = tracker.run(u, y)
    assert_within_stderr(tracker, TRUTH)
    assert tracker.stderr["K"] < 0.003
    for following_samples in (slice(7005, 7040), slice(9005, 9040)):
        assert np.nanmedian(np.abs(history.prediction - y)[following_samples]) < 0.1
