"""Inputs and records that several tests share."""

import numpy as np
import pytest

import robustid as rid


def make_prbs(count, dwell=12, seed=0):
    return np.repeat(np.random.default_rng(seed).choice([-1.0, 1.0], count), dwell)[:count]


def make_step(count, at=None):
    return (np.arange(count) >= (count // 10 if at is None else at)).astype(float)


def make_multisine(count):
    return sum(np.sin(2 * np.pi * k * np.arange(count) / count + k * k) for k in (1, 2, 3, 5, 8, 13, 21, 34, 55))


def simulate_record(formula, truth, u, noise=0.0, seed=0, dt=1.0, **conditions):
    """A record with Gaussian noise of standard deviation `noise`. Its `hold` and `initial` are left unset."""
    y = rid.Transfer(formula).with_params(**truth).simulate(u=u, dt=dt, **conditions)
    return rid.Record(u=u, y=y + noise * np.random.default_rng(seed).normal(size=len(u)), dt=dt)


def assert_near(fit, truth, sigmas=4.0):
    assert (fit.converged, fit.warnings) == (True, ()), fit.warnings
    for name, value in truth.items():
        assert fit.params[name] == pytest.approx(value, abs=sigmas * fit.stderr[name] + 1e-7 * abs(value)), (
            name,
            fit.params,
        )
