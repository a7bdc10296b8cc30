from itertools import pairwise

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import robustid as rid
from tests.online.signals import FORMULA, simulate_stream

TRACKER_FACTORIES = {
    "formula": lambda: rid.Tracker(FORMULA, dt=0.1, memory_samples=300),
    "charge": lambda: rid.Tracker(rid.System("K/(1 + tau*s)", baseline=rid.ChargeCurve(2)), dt=0.1),
    "Hammerstein": lambda: rid.Tracker(rid.Hammerstein(rid.Polynomial(2), rid.Discrete(1, 1, 1))),
    "MccSga": lambda: rid.Tracker("b/(s^0.7 + a0)", dt=0.1, method=rid.MccSga(1e-4, 1.5)),
    "HierarchicalSg": lambda: rid.Tracker(rid.Discrete(1, 1, 1), method=rid.HierarchicalSg(3)),
}


@pytest.mark.slow
@pytest.mark.parametrize("case", TRACKER_FACTORIES)
@settings(max_examples=3, phases=[Phase.generate])
@given(st.lists(st.integers(0, 8900), min_size=1, max_size=3))
def test_estimate_is_independent_of_chunking_and_saving(tmp_path_factory, case, split_indices):
    u, y = simulate_stream(9000, u=np.random.default_rng(0).normal(size=450).repeat(20))
    if case in ("formula", "charge"):
        u = u + 1 + 99 * np.isin(np.arange(u.size), [498, 499, 6000, 8991])
    path = tmp_path_factory.getbasetemp() / "tracker.json"
    uninterrupted, resumed = TRACKER_FACTORIES[case](), TRACKER_FACTORIES[case]()
    uninterrupted.run(u, y)
    for first, end in pairwise(sorted({0, 500, *split_indices, 8990})):
        resumed.run(u[first:end], y[first:end])
        rid.save(resumed, path)
        resumed = rid.load(path)
    for sample in zip(u[8990:], y[8990:], strict=True):
        resumed.update(*sample)
        assert resumed.params
    assert (resumed.samples, resumed.params) == (9000, uninterrupted.params)


def test_tracker_without_estimate_gives_nan_and_reason():
    tracker = rid.Tracker(FORMULA, dt=0.1)
    tracker.run(np.zeros(100), np.ones(100))
    assert np.isnan(tracker.params["K"])
    assert np.isinf(tracker.stderr["K"])
    with pytest.raises(rid.InputError, match=r"no estimate after 100 samples.*is constant"):
        _ = tracker.model


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rid.Tracker(FORMULA).update(1, 2), "sampling step dt"),
        (lambda: rid.Tracker(FORMULA).run([1, 1], [2, 2], [5, 4]), "sample 2, 4, is not finite or is less"),
        (lambda: rid.Tracker(FORMULA, dt=1, memory=2), "at least 16"),
        (lambda: rid.Tracker(FORMULA, dt=1).update([1, 2], 2), "one number"),
        (lambda: rid.Tracker(rid.Discrete(1, 1)).run([1, 1, 1], [2, 2, 2], [0, 1, 5]), "evenly spaced"),
        (lambda: rid.Tracker(FORMULA, dt=1, start={"k": 1}), "K"),
    ],
)
def test_tracker_rejects_invalid_arguments(call, message):
    with pytest.raises(rid.InputError, match=message):
        call()
