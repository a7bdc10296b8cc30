import numpy as np
import pytest

import robustid as rid
from tests.online.signals import simulate_hammerstein
from tests.support.examples import HAMMERSTEIN


@pytest.mark.parametrize(
    ("model", "method"),
    [
        ("b/(s^1.3 + a1*s^0.4 + a0)", rid.MccSga(0.003, 50)),
        (HAMMERSTEIN, rid.HierarchicalSg(4, 0.99, 3.0)),
        (rid.Discrete(2, 2, 3), rid.HierarchicalSg(2)),
    ],
)
def test_update_equals_run_across_missing_samples(model, method):
    u, y = simulate_hammerstein(5000)
    u[700], y[[0, 50, 4096]] = np.nan, np.nan
    batch_tracker, sample_tracker = (rid.Tracker(model, dt=0.001, method=method) for _ in range(2))
    history = batch_tracker.run(u=u, y=y)
    for k in range(u.size):
        sample_tracker.update(u=u[k], y=y[k])
        if k % 500 == 0:
            assert all(sample_tracker.params[name] == values[k] for name, values in history.items())
    assert sample_tracker.params == batch_tracker.params
    assert np.isfinite([*history.values()]).all()
    if not isinstance(method, rid.HierarchicalSg):
        assert history["b"][48] != history["b"][49] == history["b"][50]
        assert history["b"][698] != history["b"][699] == history["b"][700]


def test_tracker_rejects_unknown_method():
    with pytest.raises(rid.InputError, match="MccSga"):
        rid.Tracker("b/(s + a)", dt=1, method="mcc")
