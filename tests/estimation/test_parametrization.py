"""Invariance to units, and the normalization of the gain that a curve shares with the dynamics."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter

import robustid as rid
from tests.support.block_systems import LAG, make_levels, simulate_system_record
from tests.support.signals import assert_near, make_prbs, simulate_record


@settings(max_examples=12)
@given(st.floats(-9, 9), st.floats(-9, 9), st.floats(-9, 9), st.sampled_from([-1, 1]))
def test_changing_units_only_rescales_the_parameters(log_time, log_input, log_output, sign):
    record = simulate_record(
        "b/(s^alpha + a0)", {"b": 0.3, "alpha": 0.7, "a0": 0.1, "offset": 3}, make_prbs(400), noise=0.05
    )
    reference = rid.fit(record, "b/(s^alpha + a0)").params
    time_scale, u, y = 10**log_time, 10**log_input, sign * 10**log_output
    scaled = rid.fit(rid.Record(u=u * record.u, y=y * record.y, dt=time_scale), "b/(s^alpha + a0)").params
    rate = time_scale ** scaled["alpha"]
    unscaled = scaled | {"b": scaled["b"] * rate * u / y, "a0": scaled["a0"] * rate, "offset": scaled["offset"] / y}
    assert unscaled == pytest.approx(reference, rel=5e-4)


@settings(max_examples=10)
@given(st.integers(-9, 9), st.integers(-9, 9), st.sampled_from([0, 5, 100]))
def test_hammerstein_fit_is_invariant_to_units_and_operating_point(input_power, output_power, shift):
    model, u = rid.Hammerstein(rid.Polynomial(4), rid.Discrete(1, 1)), make_levels(600)
    y = simulate_system_record(model.with_params(a1=-0.8, c1=1, c2=0.5, c3=-0.2, c4=0.1), u, initial="steady").y
    reference = rid.fit(rid.Record(u=u, y=y, dt=1, initial="steady"), model)
    scaled_input, output_scale = (u + shift) * 10.0**input_power, 10.0**output_power
    fit = rid.fit(rid.Record(u=scaled_input, y=y * output_scale, dt=1, initial="steady"), model)
    assert fit.warnings == ()
    assert fit.params["a1"] == pytest.approx(reference.params["a1"], abs=0.2 * reference.stderr["a1"])
    assert fit.model.simulate(scaled_input, initial="steady") / output_scale == pytest.approx(
        y - reference.residuals, abs=2e-3
    )


def test_curve_carries_the_gain_when_the_formula_has_none():
    model, truth = rid.Hammerstein(rid.Polynomial(2), "1/(s^alpha + a0)"), {"alpha": 0.8, "a0": 0.2, "c1": 30, "c2": -8}
    fit = rid.fit(simulate_system_record(model.with_params(**truth), make_levels(), noise=0.3), model)
    assert_near(fit, truth)
    assert not fit.fixed
    assert "no free gain" in fit.scale[0]
    assert fit.gain(1) == pytest.approx((30 - 16) / 0.2, rel=0.01)


def test_even_curve_is_normalized_by_its_quadratic_coefficient():
    model = rid.Hammerstein(rid.Polynomial(2), LAG)
    fit = rid.fit(simulate_system_record(model.with_params(K=3, tau=5, c1=0, c2=1), make_levels()), model)
    assert_near(fit, {"K": 3, "c1": 0})
    assert fit.fixed == {"c2"}


@pytest.mark.parametrize(
    "options", [{"fixed": {"K": 2}}, {"bounds": {"K": (1, 3)}}, {"fixed": {"c2": 0.4}}, {"fixed": {"c3": 0}}]
)
def test_gain_normalization_respects_constraints(options):
    model, truth = rid.Hammerstein(rid.Polynomial(3), LAG), {"K": 2, "tau": 5, "c1": 1, "c2": 0.4, "c3": 0}
    assert_near(rid.fit(simulate_system_record(model.with_params(**truth), make_levels()), model, **options), truth)


def test_fit_converges_when_the_normalized_coefficient_is_zero():
    rng = np.random.default_rng(0)
    u = rng.normal(size=1000)
    clean = lfilter([0, 1, 0.5], [1, -0.8], u + 0.3 * u**2)
    fit = rid.fit(
        rid.Record(u=u, y=clean + rng.normal(0, 0.05, 1000), dt=1),
        rid.Hammerstein(rid.Polynomial(2), rid.Discrete(1, 3)),
    )
    assert fit.converged
    assert np.std(fit.model.simulate(u) - clean) < 0.01
