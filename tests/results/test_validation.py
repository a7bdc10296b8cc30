"""Validation of a fit on other data."""

import pickle

import pytest

import robustid as rid
from tests.support.fits import FRACTIONAL_LAG, FRACTIONAL_LAG_TRUTH
from tests.support.signals import make_multisine, make_prbs, simulate_record


def test_pickled_fit_validates_on_a_holdout_and_on_another_initial_state():
    train, test = simulate_record(FRACTIONAL_LAG, FRACTIONAL_LAG_TRUTH, make_prbs(800), noise=0.02, initial=4.0).split(
        0.25
    )
    fit, test = pickle.loads(pickle.dumps((rid.fit(train, FRACTIONAL_LAG), test)))
    assert (fit.scores.samples, fit.validate(test).samples) == (600, 200)
    assert fit.validate(test).rmse == pytest.approx(0.02, rel=0.2)
    other = simulate_record(
        FRACTIONAL_LAG, FRACTIONAL_LAG_TRUTH, 9 + make_multisine(500), noise=0.02, dt=0.5, initial="steady"
    )
    assert fit.validate(other).rmse < 0.1
