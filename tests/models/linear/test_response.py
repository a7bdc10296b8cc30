"""Time responses of formulas against independent references."""

import mpmath
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal

import robustid as rid
from tests.support import oracles
from tests.support.examples import EXAMPLE_2
from tests.support.signals import make_multisine

DT, COUNT = 0.01, 1200


def make_times(kind, seed=0):
    if kind == "even":
        return DT * np.arange(COUNT)
    return np.cumsum(np.random.default_rng(seed).exponential(DT, COUNT))


def assert_close(y, reference):
    assert np.abs(y - reference).max() <= 1e-6 * np.abs(reference).max()


def assert_matches_oracle(formula, response, kind):
    t, u = make_times(kind), np.repeat(np.random.default_rng(1).normal(size=6), COUNT // 6)
    for hold in ("zoh", "linear"):
        y = rid.Transfer(formula).simulate(u=u, t=t, hold=hold)
        assert_close(y, oracles.superpose_steps(response, t, u, hold))


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["even", "uneven"])
@pytest.mark.parametrize("tau", [1e-6, 1e-4, 0.02, 0.5, 1e4])
@pytest.mark.parametrize("order", [0.1, 0.5, 0.8, 0.99, 1.0, 1.01, 1.5, 1.95])
def test_one_term_matches_mittag_leffler(order, tau, kind):
    pole = -(tau**-order)
    assert_matches_oracle(
        f"1/(s^{order} + {-pole!r})", lambda t, n: oracles.compute_mittag_leffler_response(order, pole, t, n).real, kind
    )


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["even", "uneven"])
@pytest.mark.parametrize(
    ("formula", "order", "denominator"),
    [
        ("1/(s^2.2 + 2*s^1.1 + 5)", 1.1, [1, 2, 5]),
        ("1/(s^2 + 0.002*s + 400)", 1.0, [1, 0.002, 400]),
        ("1/(s^2 + 0.1*s + 1e8)", 1.0, [1, 0.1, 1e8]),  # rings far above the sampling rate
        ("1/(s^0.5 - 1)", 0.5, [1, -1]),
        ("1/(s - 3)", 1.0, [1, -3]),
        ("1/(s^2 - s + 30)", 1.0, [1, -1, 30]),
        ("1/(s - s^0.5 + 1)", 0.5, [1, -1, 1]),
    ],
)
def test_resonant_and_unstable_systems_match_partial_fractions(formula, order, denominator, kind):
    assert_matches_oracle(formula, lambda t, n: oracles.compute_commensurate_response(order, denominator, t, n), kind)


@pytest.mark.parametrize("kind", ["even", "uneven"])
@pytest.mark.parametrize("order", [0.1, 0.5, 1, 1.95, 2])
def test_integrators_match_the_power_law(order, kind):
    assert_matches_oracle(f"1/s^{order}", lambda t, n: oracles.compute_integrator_response(order, t, n), kind)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("formula", "transfer"),
    [
        ("1/(s+1)^2", lambda s: 1 / (s + 1) ** 2),
        ("1/(0.1*s+1)**6", lambda s: 1 / (s / 10 + 1) ** 6),
        ("1/(s^0.5+1)^3", lambda s: 1 / (s**0.5 + 1) ** 3),
        ("1/(s^2+0.2*s+1)^2", lambda s: 1 / (s**2 + s / 5 + 1) ** 2),
        ("1/(s^1.7 + 0.5*s^0.61 + 1)", lambda s: 1 / (s**1.7 + s**0.61 / 2 + 1)),
        ("(1-s)/(1+s)^2.5", lambda s: (1 - s) / (1 + s) ** 2.5),
        ("exp(-2*sqrt(s))", lambda s: mpmath.exp(-2 * mpmath.sqrt(s))),
        ("tanh(sqrt(3*s))/sqrt(3*s)", lambda s: mpmath.tanh(mpmath.sqrt(3 * s)) / mpmath.sqrt(3 * s)),
        ("coth(sqrt(s))/sqrt(s) - 2", lambda s: mpmath.coth(mpmath.sqrt(s)) / mpmath.sqrt(s) - 2),
        ("s^0.1/(s^0.1 + 1)", lambda s: s**0.1 / (s**0.1 + 1)),
    ],
)
def test_step_response_matches_laplace_inversion(formula, transfer):
    rows = [1, 3, 20, 150, 600, COUNT - 1]
    for kind in ("even", "uneven"):
        t = make_times(kind)
        assert_close(rid.Transfer(formula).step_response(t)[rows], oracles.invert_step_response(transfer, t[rows]))


def test_example_2_matches_its_reference_output():
    u, y = EXAMPLE_2.simulate_signals()
    assert_close(rid.Transfer("4/(s^2.2 + 2*s^1.1 + 5)").simulate(u=u, dt=EXAMPLE_2.dt, hold="linear"), y)


@pytest.mark.slow
@settings(max_examples=40)
@given(st.floats(0.1, 1.9), st.floats(-3, 2), st.floats(0, 3), st.sampled_from(["even", "uneven"]))
def test_dead_time_shifts_the_response(order, log_tau, delay, kind):
    pole = -(10 ** (-log_tau * order))
    delay = round(delay, 5) + 3e-6  # off the stamps, where the oracle's rounding would decide a jump
    assert_matches_oracle(
        f"exp(-{delay!r}*s)/(s^{order!r} + {-pole!r})",
        lambda t, n: oracles.compute_mittag_leffler_response(order, pole, t - delay, n).real,
        kind,
    )


def test_rational_system_matches_scipy():
    u, t = make_multisine(COUNT), make_times("even")
    expected = signal.lsim(([1, -2, 3], [1, 3, 9]), u, t)[1]
    assert_close(rid.Transfer("(s^2-2*s+3)/(s^2+3*s+9)").simulate(u=u, t=t, hold="linear"), expected)
