import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import robustid as rid
from tests.online.signals import simulate_hammerstein
from tests.support import transcriptions
from tests.support.examples import HAMMERSTEIN, HAMMERSTEIN_TRUTH


def compute_relative_error(method, u, y):
    tracker = rid.Tracker(HAMMERSTEIN, method=method)
    tracker.run(u, y)
    return np.linalg.norm([tracker.params[name] - value for name, value in HAMMERSTEIN_TRUTH.items()]) / np.linalg.norm(
        [*HAMMERSTEIN_TRUTH.values()]
    )


@pytest.mark.slow
@settings(max_examples=40)
@given(
    st.integers(0, 3), st.integers(0, 3), st.integers(0, 2), st.integers(1, 5), st.sampled_from([1.0, 0.98]),
    st.sampled_from([None, 2.0]),
)  # fmt: skip
def test_hierarchical_method_equals_literal_equations(na, nb, nk, p, forgetting, width):
    u, y = simulate_hammerstein(150)
    functions = [np.tanh, np.square, np.cos]
    model = rid.Hammerstein(rid.Basis(functions), rid.Discrete(na, nb + 1, nk))
    history = rid.Tracker(model, method=rid.HierarchicalSg(p, forgetting, width)).run(u, y)
    expected = transcriptions.run_hierarchical_method(u, y, na, nb, functions, p, forgetting, width, nk)
    assert np.column_stack([*history.values()]) == pytest.approx(expected, abs=1e-8 * np.abs(expected).max())


def test_error_decreases_with_innovations():
    records = [simulate_hammerstein(3000, seed) for seed in range(200)]
    medians = [
        np.median([compute_relative_error(rid.HierarchicalSg(p), *signals) for signals in records])
        for p in (1, 2, 3, 5, 8)
    ]
    assert medians == sorted(medians, reverse=True)
    assert medians == pytest.approx([0.39, 0.34, 0.27, 0.17, 0.09], abs=0.035)


def test_correntropy_weight_rejects_spike():
    u, y = simulate_hammerstein(3000)
    y[2900] += 1e4
    assert (
        compute_relative_error(rid.HierarchicalSg(8, width=10.0), u, y)
        < 0.2
        < 1
        < compute_relative_error(rid.HierarchicalSg(8), u, y)
    )


def test_missing_samples_do_not_bias_estimate():
    plant = rid.Discrete(2, 2, 1).with_params(a1=-0.9, a2=0.3, b0=1, b1=0.5)
    u = rid.prbs(300, seed=0)
    y = plant.simulate(u)
    u[100], y[[150, 200, 201]] = np.nan, np.inf
    tracker = rid.Tracker(rid.Discrete(2, 2, 1), method=rid.HierarchicalSg(3), start=plant.params)
    assert all(values == pytest.approx(plant.params[name]) for name, values in tracker.run(u, y).items())


def test_estimate_stays_finite_without_excitation():
    plant = rid.Discrete(1, 1, 1)
    u = np.append(np.zeros(40_000), rid.prbs(3000, seed=0))
    tracker = rid.Tracker(plant, method=rid.HierarchicalSg(forgetting=0.98))
    history = tracker.run(u, plant.with_params(a1=-0.5, b0=1).simulate(u))
    assert np.isfinite([*history.values()]).all()
    assert tracker.params == pytest.approx({"a1": -0.5, "b0": 1}, abs=1e-6)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rid.Tracker("b/(s + a)", dt=1, method=rid.HierarchicalSg()), "Discrete"),
        (lambda: rid.HierarchicalSg(forgetting=2), "at most 1"),
    ],
)
def test_hierarchical_method_rejects_invalid_arguments(call, message):
    with pytest.raises(rid.InputError, match=message):
        call()
