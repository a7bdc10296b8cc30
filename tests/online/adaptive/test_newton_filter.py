import pickle

import numpy as np
import pytest

import robustid as rid
from tests.online.signals import FORMULA, TRUTH, simulate_stream


def test_filter_follows_gain_change_and_rejects_dropout():
    u, y = simulate_stream(16_000)
    y[8000:] += 0.3 * (y[8000:] - 1)
    y[5000:5060] = 0
    history = rid.Tracker(FORMULA, dt=0.1, memory=100).run(u, y)
    assert np.abs(history["K"][4000:8000] / 2 - 1).max() < 0.05
    assert np.abs(history["K"][11_000:] / 2.6 - 1).max() < 0.05
    assert history.outlier[5000:5060].mean() > 0.9 > 0.2 > history.outlier[12_000:].mean()


def test_estimate_and_storage_stay_bounded_through_rests_and_spikes():
    count = 600_000
    u, y = simulate_stream(
        count, u=rid.prbs(count, dwell=20, seed=0) * ((np.arange(count) - 30_000) % 300_000 < 20_000)
    )
    y[::777] = 1e12
    tracker, sizes = rid.Tracker(FORMULA, dt=0.1, memory_samples=2000), []
    for first in range(0, count, 10_000):
        history = tracker.run(u[first : first + 10_000], y[first : first + 10_000])
        sizes.append(len(pickle.dumps(tracker)))
        assert first < 50_000 or np.abs(history["K"] / 2 - 1).max() < 0.02
    assert tracker.stderr["K"] < 0.02
    assert max(sizes[30:]) < 1.1 * max(sizes[:30])


@pytest.mark.slow
def test_standard_errors_are_calibrated():
    z_scores = []
    for seed in range(20):
        tracker = rid.Tracker(FORMULA, dt=0.1, memory_samples=1000)
        tracker.run(*simulate_stream(9000, seed))
        z_scores += [(tracker.params[name] - value) / tracker.stderr[name] for name, value in TRUTH.items()]
    assert 0.7 < np.std(z_scores) < 1.4
