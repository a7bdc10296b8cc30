"""Loss functions and residual weighting."""

import numpy as np
import pytest
from scipy.optimize import least_squares
from scipy.signal import lfilter

import robustid as rid
from tests.support.examples import (
    HAMMERSTEIN,
    HAMMERSTEIN_TRUTH,
    NOISE_LOCATIONS,
    draw_stable_noise,
    simulate_hammerstein_record,
)
from tests.support.fits import FRACTIONAL_LAG, FRACTIONAL_LAG_TRUTH, assert_covers, replace_output
from tests.support.signals import make_prbs, simulate_record


@pytest.mark.parametrize("loss", ["squared", "huber", "cauchy"])
def test_convex_and_cauchy_losses_match_scipy_optimum(loss):
    record = simulate_record(FRACTIONAL_LAG, FRACTIONAL_LAG_TRUTH, make_prbs(500))
    record = replace_output(record, record.y + draw_stable_noise(1.5, 0, 0.03, 500, 0))
    fit = rid.fit(record, FRACTIONAL_LAG, loss=loss)

    def compute_residuals(values):
        return record.y - fit.model.with_params(**dict(zip(fit.params, values, strict=True))).simulate(u=record.u, dt=1)

    scipy_loss = "linear" if loss == "squared" else loss
    optimum = least_squares(compute_residuals, [2, 15, 0.7, 0.01], loss=scipy_loss, f_scale=fit.width, diff_step=1e-4).x
    assert np.abs(optimum - list(fit.params.values())) / list(fit.stderr.values()) == pytest.approx(0, abs=0.1)


@pytest.mark.parametrize("noise_location", NOISE_LOCATIONS)
def test_squared_loss_matches_scipy_optimum_and_standard_errors(noise_location):
    record = simulate_hammerstein_record(0, "gaussian", noise_location, 800)
    u, y = record.u, record.y

    def compute_residuals(p):
        a, forced = [1, *p[:2]], lfilter([1, *p[2:4]], 1, p[4] * u + p[5] * u**2)
        return (
            (lfilter(a, 1, y - p[6]) - forced)[2:]
            if noise_location == "equation"
            else y - p[6] - lfilter([1], a, forced)
        )

    optimum = least_squares(compute_residuals, [*HAMMERSTEIN_TRUTH.values(), 0], xtol=1e-14, ftol=1e-14)
    stderr = np.sqrt(np.diag(np.linalg.inv(optimum.jac.T @ optimum.jac)) * 2 * optimum.cost / (optimum.fun.size - 7))
    fit = rid.fit(rid.Record(u=u, y=y, dt=1, initial="rest"), HAMMERSTEIN, loss="squared", noise_in=noise_location)
    names = [*HAMMERSTEIN_TRUTH, "offset"]
    assert ([fit.params[name] for name in names] - optimum.x) / stderr == pytest.approx(0, abs=0.1)
    assert [fit.stderr[name] for name in names] == pytest.approx(stderr, rel=0.01)


def test_relative_weighting_fits_a_response_that_spans_decades():
    formula, truth = "J/(1 + (tau*s)^alpha) + 1/(eta*s)", {"J": 1e-5, "tau": 0.1, "alpha": 0.6, "eta": 1e6}
    t = np.geomspace(1e-3, 1e4, 500)
    y = rid.Transfer(formula).with_params(**truth).step_response(t) * np.random.default_rng(0).normal(1, 0.01, t.size)
    y[[50, 400]] *= [30, 0]
    fit = rid.fit(rid.Record(y=y, t=t, step=1, step_time=0), formula, weighting="relative", fixed={"offset": 0})
    assert_covers(fit, truth)
    assert fit.stderr["tau"] < 0.02 * truth["tau"]
    assert fit.outliers.tolist() == [50, 400]
