"""A correct model raises no warning, and every warning has a case that raises it."""

import numpy as np
import pytest
from scipy.signal import lfilter

import robustid as rid
from tests.support.block_systems import LAG, make_levels, simulate_system_record
from tests.support.fits import FRACTIONAL_LAG, FRACTIONAL_LAG_TRUTH, assert_covers, replace_output
from tests.support.signals import make_multisine, make_prbs, make_step, simulate_record

LAG_TRUTH = {"K": 2, "tau": 8}


NOISE_SAMPLERS = {
    "Gaussian": lambda rng, count: rng.normal(size=count),
    "Cauchy": lambda rng, count: rng.standard_cauchy(count),
    "AR(1)": lambda rng, count: lfilter([0.4], [1, -0.9], rng.normal(size=count)),
}


@pytest.mark.slow
@pytest.mark.parametrize("noise", NOISE_SAMPLERS)
@pytest.mark.parametrize(
    "u",
    [make_prbs(600), make_prbs(3000, dwell=1), make_multisine(1000), make_step(300)],
    ids=["prbs", "white", "sines", "step"],
)
def test_correct_model_raises_no_warning(u, noise):
    clean = simulate_record(LAG, LAG_TRUTH, u)
    for seed in range(8):
        fit = rid.fit(
            replace_output(clean, clean.y + 0.03 * NOISE_SAMPLERS[noise](np.random.default_rng(seed), u.size)), LAG
        )
        assert fit.warnings + fit.validate(clean).warnings == ()


def simulate_closed_loop(delay):
    rng, u, y, x = np.random.default_rng(0), np.zeros(2000), np.zeros(2000), 0.0
    for k in range(2000):
        y[k] = x + 0.3 * rng.normal()
        u[k] = 0.5 * rng.normal() - 1.2 * y[k - delay]
        x = 0.88 * x + 0.24 * u[k]
    return rid.Record(u=u, y=y, dt=1)


def simulate_outlier_bursts():
    record = simulate_record(LAG, LAG_TRUTH, make_prbs(1000), noise=0.01)
    return replace_output(record, record.y + np.random.default_rng(0).normal(0, 50, 1000) * (np.arange(1000) % 5 < 2))


def simulate_transient_spikes():
    record = simulate_record(LAG, LAG_TRUTH, make_prbs(2000, dwell=60), noise=0.01)
    return replace_output(record, record.y + 3 * np.diff(record.u, prepend=0))


def simulate_quadratic_input():
    u = np.random.default_rng(0).normal(size=1500)
    return replace_output(
        simulate_record(LAG, LAG_TRUTH, u), simulate_record(LAG, LAG_TRUTH, u + 0.2 * u**2, noise=0.02).y
    )


RESULT_FACTORIES = {
    "does not determine A, B": lambda: rid.fit(
        simulate_record(LAG, LAG_TRUTH, make_prbs(300), noise=0.02), "A*B/(1 + tau*s)"
    ),
    "It does determine K/tau": lambda: rid.fit(simulate_record("K/s", {"K": 0.01}, make_prbs(300), noise=0.02), LAG),
    "tau stopped at its bound": lambda: rid.fit(
        simulate_record(LAG, LAG_TRUTH, make_prbs(300), noise=0.02), LAG, bounds={"tau": (0, 7)}
    ),
    "unstable": lambda: rid.fit(simulate_record(LAG, {"K": 2, "tau": -200}, make_prbs(300), noise=0.02), LAG),
    "still depend on the input": lambda: rid.fit(
        simulate_record("1/(1 + 8*s)^2", {}, make_prbs(1000), noise=0.02), LAG
    ),
    "still depend on the input, which": lambda: rid.fit(simulate_quadratic_input(), LAG),
    "of the samples were rejected as outliers": lambda: rid.fit(simulate_outlier_bursts(), LAG),
    "lie in fast transients": lambda: rid.fit(simulate_transient_spikes(), LAG),
    "under feedback": lambda: rid.fit(simulate_closed_loop(1), LAG),
    "been under feedback": lambda: rid.fit(simulate_closed_loop(0), LAG),
    "explains little": lambda: rid.fit(
        rid.Record(u=make_prbs(500), y=np.random.default_rng(0).normal(size=500), dt=1), LAG
    ),
    "outside the fitted range": lambda: rid.fit(
        simulate_record(LAG, LAG_TRUTH, make_prbs(300), noise=0.02), LAG
    ).validate(simulate_record(LAG, LAG_TRUTH, 3 * make_prbs(300))),
}


@pytest.mark.parametrize("message", RESULT_FACTORIES)
def test_warning_is_raised_by_its_case(message):
    assert any(message in warning for warning in RESULT_FACTORIES[message]().warnings)


def test_missing_feedthrough_is_not_reported_as_feedback():
    fit = rid.fit(simulate_record("0.3 + " + LAG, LAG_TRUTH, make_prbs(2000, dwell=1), noise=0.02), LAG)
    assert ["still depend" in warning for warning in fit.warnings] == [True]


def test_continuous_fit_to_a_random_walk_warns_of_a_poor_fit():
    rng = np.random.default_rng(3)
    fit = rid.fit(rid.Record(u=rng.normal(size=2000), y=np.cumsum(rng.normal(size=2000)), dt=1), "K/(1 + tau*s)")
    assert fit.fit_percent < 50
    assert any("explains little" in warning for warning in fit.warnings)


def test_discrete_fit_to_a_random_walk_warns_of_a_poor_fit():
    y = np.cumsum(np.random.default_rng(0).normal(size=2000))
    fit = rid.fit(rid.Record(u=make_prbs(2000), y=y, dt=1), rid.Discrete(1, 1, 1))
    assert fit.fit_percent < 50
    assert any("explains little" in warning for warning in fit.warnings)


def test_redundant_parameters_are_reported_as_unidentifiable():
    fit = rid.fit(
        simulate_record(FRACTIONAL_LAG, FRACTIONAL_LAG_TRUTH, make_prbs(400), noise=0.02), "A*B/(1 + (tau*s)^alpha)"
    )
    assert fit.stderr["A"] == fit.stderr["B"] == np.inf
    assert fit.params["A"] * fit.params["B"] == pytest.approx(2, rel=0.02)
    assert "does not determine A, B" in fit.warnings[0]
    assert_covers(fit, {"tau": 15, "alpha": 0.7, "offset": 0})


def test_quadratic_curve_is_unidentifiable_from_two_input_levels():
    model = rid.Hammerstein(rid.Polynomial(2), rid.Discrete(1, 1))
    fit = rid.fit(
        simulate_system_record(model.with_params(a1=-0.8, c1=1, c2=0.5), 2 + make_prbs(500), initial="steady"), model
    )
    assert fit.stderr["c1"] == fit.stderr["c2"] == fit.stderr["offset"] == np.inf
    assert fit.params["a1"] == pytest.approx(-0.8, abs=4 * fit.stderr["a1"])
    (warning,) = fit.warnings
    assert "not identifiable: the input takes only 2 levels" in warning


def test_saturation_limit_outside_the_input_range_is_unidentifiable():
    model = rid.Hammerstein(rid.Saturation(), LAG)
    fit = rid.fit(simulate_system_record(model.with_params(K=2, tau=5, slope=1, low=-9, high=1), make_levels()), model)
    assert fit.params["high"] == pytest.approx(1, abs=0.01)
    assert fit.stderr["low"] == np.inf
    assert "does not cross that edge" in fit.warnings[0]
