"""The choice between equation error and output error for a difference equation."""

import numpy as np
import pytest

import robustid as rid
from tests.support.examples import HAMMERSTEIN, HAMMERSTEIN_TRUTH, NOISE_LOCATIONS, simulate_hammerstein_record
from tests.support.fits import FIRST_ORDER_DISCRETE, replace_output
from tests.support.signals import assert_near, make_prbs, simulate_record


def test_specified_noise_location_is_used_even_if_wrong():
    fit = rid.fit(simulate_hammerstein_record(0, "gaussian", "output"), HAMMERSTEIN, noise_in="equation")
    assert fit.noise_in == "equation"
    assert abs(fit.params["b1"] - 0.25) > 0.05


@pytest.mark.parametrize("noise_location", NOISE_LOCATIONS)
def test_noise_location_is_detected_despite_missing_outputs(noise_location):
    full_record = simulate_hammerstein_record(1, "cauchy", noise_location)
    y = np.where(np.random.default_rng(0).random(3000) < 0.3, np.nan, full_record.y)
    y[1000:1200] = np.nan
    fit = rid.fit(rid.Record(u=full_record.u, y=y, dt=1), HAMMERSTEIN)
    assert_near(fit, HAMMERSTEIN_TRUTH)
    assert fit.noise_in == noise_location
    assert np.array_equal(np.isnan(fit.residuals), np.isnan(y))


def test_equation_error_is_rejected_when_every_other_output_is_missing():
    full_record = simulate_hammerstein_record(1, "gaussian", "output")
    record = rid.Record(u=full_record.u, y=np.where(np.arange(3000) % 2, full_record.y, np.nan), dt=1)
    assert_near(rid.fit(record, HAMMERSTEIN), HAMMERSTEIN_TRUTH)
    with pytest.raises(rid.InputError, match="noise_in='output'"):
        rid.fit(record, HAMMERSTEIN, noise_in="equation")


def test_noise_location_is_estimated_for_each_record():
    fit = rid.fit(
        [
            simulate_hammerstein_record(k, "gaussian", noise_location, 1500)
            for k, noise_location in enumerate(NOISE_LOCATIONS)
        ],
        HAMMERSTEIN,
    )
    assert_near(fit, HAMMERSTEIN_TRUTH | {"offset": 0})
    assert [part.noise_in for part in fit.parts] == NOISE_LOCATIONS


def test_coarsely_quantized_output_is_not_fitted_as_a_noise_free_integrator():
    u = np.repeat(np.random.default_rng(0).uniform(-1, 1, 80), 10)
    record = simulate_record("K/(1 + tau*s)", {"K": 2, "tau": 5}, u, noise=0.02)
    fit = rid.fit(replace_output(record, record.y.round()), FIRST_ORDER_DISCRETE)
    assert fit.noise_in == "output"
    assert fit.params["a1"] == pytest.approx(-np.exp(-1 / 5), abs=0.03)


@pytest.mark.parametrize("model", [FIRST_ORDER_DISCRETE, None])
def test_noise_free_integrator_is_reproduced(model):
    u = make_prbs(300, dwell=3)
    y = np.append(0.0, np.cumsum(u)[:-1])
    assert rid.fit(rid.Record(u=u, y=y, dt=1), model).rmse < 1e-6 * y.std()
