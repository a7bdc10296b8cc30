"""Transfer functions reach the global optimum with no initial guess."""

import numpy as np
import pytest

import robustid as rid
from tests.support.examples import draw_stable_noise
from tests.support.fits import assert_covers
from tests.support.signals import make_prbs, make_step, simulate_record


@pytest.mark.slow
@pytest.mark.parametrize("make_input", [make_step, make_prbs], ids=["step", "prbs"])
@pytest.mark.parametrize(
    ("formula", "truth"),
    [
        ("K*exp(-L*s)/(1 + tau*s)", {"K": -2, "L": 137.3, "tau": 3}),
        ("K*exp(-L*s)/(1 + (tau*s)^a)", {"K": 2, "L": 20.6, "tau": 30, "a": 0.4}),
        ("K*wn^2/(s^2 + 2*z*wn*s + wn^2)", {"K": 3, "wn": 0.3, "z": 0.01}),
        ("K/(s*(1 + tau*s))", {"K": 0.1, "tau": 20}),
        ("b/(s^a + a0)", {"b": 1, "a": 0.7, "a0": -0.025}),
        ("b/(s + c*s^0.5 + a0)", {"b": 1, "c": -0.2, "a0": 0.04}),
        ("K*(1 + T*s)/((1 + t1*s)*(1 + t2*s))", {"K": 2, "T": -15, "t1": 5, "t2": 40}),
        ("R0 + R/(1 + R*Q*s^a)", {"R0": -1, "R": -2, "Q": -5, "a": 0.7}),
        ("R0 + R*coth(sqrt(tau*s))/sqrt(tau*s)", {"R0": 1, "R": 2, "tau": 100}),
        ("1/(a2*s^2 + a1*s + a0)", {"a2": -100, "a1": -5, "a0": -1}),
        ("R1/(1 + t1*s) + R2/(1 + t2*s) + R3/(1 + t3*s)", {"R1": 1, "t1": 2, "R2": 1, "t2": 15, "R3": 2, "t3": 120}),
        ("K/(1 + tau*s)", {"K": 2, "tau": 0.4}),
        ("K*s^a", {"K": 2, "a": -0.5}),
        ("K", {"K": 2}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_formula_is_recovered_without_an_initial_guess(formula, truth, make_input):
    truth = truth | {"offset": 5}
    assert rid.fit(simulate_record(formula, truth, make_input(1000)), formula).params == pytest.approx(truth, rel=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("slow_gain", [0.0, 1.0], ids=["prefix excites every term", "prefix misses a slow term"])
def test_long_record_reaches_the_optimum_of_all_its_samples(slow_gain):
    formula = "K*exp(-L*s)/(1 + tau*s)" + " + K2/(1 + tau2*s)" * bool(slow_gain)
    truth = {"K": 2.0, "L": 6.4, "tau": 5.0} | ({"K2": slow_gain, "tau2": 3000.0} if slow_gain else {})
    u = np.append(np.tile([1.0, -1.0], 1000).repeat(5), rid.prbs(50_000, dwell=2000, seed=1))
    y = rid.Transfer(formula).with_params(**truth).simulate(u, dt=1) + draw_stable_noise(1.5, 0, 0.03, u.size, 0)
    record = rid.Record(u=u, y=y, dt=1)
    fit = rid.fit(record, formula)
    assert_covers(fit, truth)
    assert fit.params == pytest.approx(rid.fit(record, formula, start=truth).params, rel=1e-3, abs=1e-4)
    assert fit.scores.samples == u.size
