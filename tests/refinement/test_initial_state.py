"""Estimation of the initial state, together with the hold."""

import numpy as np
import pytest

import robustid as rid
from tests.support.block_systems import make_levels, simulate_system_record
from tests.support.fits import FRACTIONAL_LAG, FRACTIONAL_LAG_TRUTH, assert_covers
from tests.support.signals import assert_near, make_prbs, make_step, simulate_record


def test_steady_state_operating_point_is_detected():
    u = 40 + 10 * make_step(400)
    record = simulate_record("K/(1 + tau*s)", {"K": 2, "tau": 20, "offset": -55}, u, noise=0.02, initial="steady")
    fit = rid.fit(record, "K/(1 + tau*s)")
    assert fit.initial == "steady"
    assert fit.resting_output == pytest.approx(25, abs=0.02)
    assert_covers(fit, {"K": 2, "tau": 20, "offset": -55})
    assert fit.model.simulate(u=u, dt=1)[-1] == pytest.approx(45, abs=0.02)


@pytest.mark.parametrize("hold", ["zoh", "linear"])
@pytest.mark.parametrize("initial", ["rest", "steady", -3.0])
def test_hold_and_initial_state_are_estimated(hold, initial):
    fit = rid.fit(
        simulate_record(
            FRACTIONAL_LAG, FRACTIONAL_LAG_TRUTH, 2 + make_prbs(800), noise=0.005, hold=hold, initial=initial
        ),
        FRACTIONAL_LAG,
    )
    assert fit.hold == hold
    assert fit.initial == (initial if isinstance(initial, str) else pytest.approx(initial, abs=0.02))
    assert_covers(fit, FRACTIONAL_LAG_TRUTH | {"offset": 0})


def test_specified_hold_and_initial_state_are_used():
    record = simulate_record(FRACTIONAL_LAG, FRACTIONAL_LAG_TRUTH, 2 + make_prbs(400), noise=0.005)
    fit = rid.fit(rid.Record(u=record.u, y=record.y, dt=1, hold="linear", initial=1.5), FRACTIONAL_LAG)
    assert (fit.hold, fit.initial) == ("linear", 1.5)
    assert record.y - fit.residuals == pytest.approx(
        fit.model.simulate(u=record.u, dt=1, hold="linear", initial=1.5), abs=1e-3
    )


def test_estimated_state_absorbs_an_initial_transient():
    formula, truth = "K/(s^2 + a1*s + a0)", {"K": 0.02, "a1": 0.03, "a0": 0.01}
    full_record = simulate_record(formula, truth, make_prbs(900, dwell=25), noise=0.01)
    fit = rid.fit(rid.Record(u=full_record.u[310:], y=full_record.y[310:], dt=1, initial="estimate"), formula)
    assert fit.initial == "estimate"
    assert fit.rmse < 0.011
    assert_covers(fit, truth)


UNDERDAMPED_SYSTEMS = [
    rid.Transfer("K/(1 + a*s + b*s^2)").with_params(K=2, a=6, b=400),
    rid.Hammerstein(rid.DeadZone(), rid.Discrete(2, 2, 1)).with_params(
        a1=-1.97, a2=0.975, b1=0.5, slope=0.01, low=-0.5, high=0.4
    ),
]


@pytest.mark.parametrize("system", UNDERDAMPED_SYSTEMS, ids=["formula", "discrete"])
def test_initial_transient_is_detected_in_fit_and_validation(system):
    model = (
        system.plant.paths[0].linear.to_standalone({})
        if not system.plant.curves
        else rid.Hammerstein(rid.DeadZone(), rid.Discrete(2, 2, 1))
    )
    fit = rid.fit(simulate_system_record(system, make_levels(900), first_row=200), model)
    assert fit.initial == "estimate"
    assert_near(fit, system.params)

    validation_record = simulate_system_record(system, make_levels(700, seed=5), first_row=300)
    scores = fit.validate(validation_record)
    assert (scores.initial, scores.state_samples) == ("estimate", 50)
    assert scores.median_error < 0.02 < 0.1 < fit.validate(validation_record, state_samples=0).median_error
    corrupted = rid.Record(
        u=validation_record.u, y=validation_record.y + (np.arange(400) >= 50), dt=1
    )  # later samples must not set the state
    assert fit.validate(corrupted).median_error == pytest.approx(1, abs=0.03)
