import numpy as np
import pytest

import robustid as rid
from tests.online.signals import FORMULA, TRUTH, assert_within_stderr, simulate_stream
from tests.support.examples import EXAMPLE_1, EXAMPLE_2, HAMMERSTEIN, simulate_hammerstein_record


@pytest.mark.slow
@pytest.mark.parametrize("example", [EXAMPLE_1, EXAMPLE_2], ids=["1", "2"])
@pytest.mark.parametrize("orders", ["known_orders", "free_orders"])
def test_single_pass_agrees_with_batch_fit(example, orders):
    u, y = example.simulate_signals()
    y, model = y + 0.1 * np.random.default_rng(1).standard_cauchy(y.size), getattr(example, orders)
    tracker, fit = rid.Tracker(model, dt=example.dt), rid.fit(rid.Record(u=u, y=y, dt=example.dt), model)
    tracker.run(u, y)
    for name, value in fit.params.items():
        assert tracker.params[name] == pytest.approx(value, abs=3 * fit.stderr[name])


@pytest.mark.slow
@pytest.mark.parametrize("noise_in", ["equation", "output"])
def test_hammerstein_recursion_agrees_with_batch_fit_on_long_stream(noise_in):
    record, tracker = simulate_hammerstein_record(0, "cauchy", noise_in, 100_000), rid.Tracker(HAMMERSTEIN)
    tracker.run(record.u, record.y)
    fit = rid.fit(record, HAMMERSTEIN)
    assert_within_stderr(tracker, fit.params, 3)
    assert tracker.stderr["c2"] == pytest.approx(fit.stderr["c2"], rel=0.3)


def test_estimate_converges_with_uneven_steps_and_missing_samples():
    rng = np.random.default_rng(0)
    t = 1e9 + np.cumsum(rng.choice([0.05, 0.1, 0.7], 20_000))
    u, y = simulate_stream(t.size, t=t)
    y[rng.random(t.size) < 0.2], u[np.arange(5, t.size, 200)] = np.nan, np.nan
    tracker = rid.Tracker(FORMULA)
    tracker.run(u, y, t)
    assert_within_stderr(tracker, TRUTH)
    assert tracker.stderr["K"] < 0.005


def test_discrete_model_with_baseline_accepts_time_stamps():
    model, u = rid.System(rid.Discrete(1, 1, 1), baseline="drift"), rid.prbs(1500, dwell=10, seed=0)
    truth = {"a1": -0.8, "b0": 0.5, "drift": 0.002}
    y = model.with_params(**truth).simulate(u, dt=0.5) + np.random.default_rng(0).normal(0, 0.01, u.size)
    tracker = rid.Tracker(model, dt=0.5)
    tracker.run(u, y, 0.5 * np.arange(u.size))
    assert {name: tracker.params[name] for name in truth} == pytest.approx(truth, rel=0.02)
