import numpy as np
import pytest

import robustid as rid
from tests.online.signals import FORMULA, TRUTH, assert_within_stderr, simulate_stream


def test_estimate_converges_from_nonzero_initial_state():
    u, y = simulate_stream(20_000, u=5 + rid.prbs(20_000, dwell=20, seed=0), dt=0.1, initial=5.0)
    tracker = rid.Tracker(FORMULA, dt=0.1)
    tracker.run(u, y)
    assert_within_stderr(tracker, TRUTH)


def test_tracker_starts_from_saved_fit(tmp_path):
    u, y = simulate_stream(3000)
    rid.save(rid.fit(rid.Record(u=u, y=y, dt=0.1), FORMULA), tmp_path / "fit.json")
    tracker, (u, y) = rid.Tracker(rid.load(tmp_path / "fit.json"), dt=0.1, memory=50), simulate_stream(4000, 1)
    assert tracker.params == pytest.approx(TRUTH, rel=0.02)
    history = tracker.run(u, 1.1 * y + 0.4)
    assert np.isfinite(history.prediction).all()
    assert_within_stderr(tracker, TRUTH | {"K": 2.2, "offset": 1.5})
