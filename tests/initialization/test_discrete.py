"""Difference equations reach the global optimum with no initial guess."""

import numpy as np
import pytest
from scipy.signal import lfilter

import robustid as rid
from tests.support.fits import FIRST_ORDER_DISCRETE
from tests.support.signals import assert_near, make_prbs


def test_oversampled_fourth_order_system_is_recovered():
    a = np.poly([0.99, 0.97, 0.98 + 0.02j, 0.98 - 0.02j]).real
    u = make_prbs(6000, dwell=60)
    y = lfilter([0, a.sum()], a, u) + np.random.default_rng(0).normal(0, 0.003, 6000)
    fit = rid.fit(rid.Record(u=u, y=y, dt=1), rid.Discrete(4, 1, 1))
    assert_near(fit, {f"a{k}": a[k] for k in range(1, 5)})
    assert fit.gain(0) == pytest.approx(1, abs=0.01)


def test_unstable_plant_under_feedback_is_recovered():
    rng, u, y = np.random.default_rng(0), np.zeros(4000), np.zeros(4000)
    for k in range(1, 4000):
        y[k] = 1.3 * y[k - 1] + u[k - 1] + 0.05 * rng.normal()
        u[k] = rng.normal() - 0.9 * y[k]
    fit = rid.fit(rid.Record(u=u, y=y, dt=1), FIRST_ORDER_DISCRETE)
    assert fit.noise_in == "equation"
    assert (fit.params["a1"], fit.params["b0"]) == pytest.approx((-1.3, 1), abs=0.01)
    assert any("unstable" in warning for warning in fit.warnings)
