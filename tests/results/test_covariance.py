"""Standard errors, intervals and bands, against closed forms and repeated runs."""

import numpy as np
import pytest
from scipy import stats
from scipy.linalg import toeplitz
from scipy.signal import lfilter

import robustid as rid
from robustid.results import covariance
from robustid.results.propagation import compute_t_quantile
from tests.support.block_systems import LAG
from tests.support.fits import FRACTIONAL_LAG, FRACTIONAL_LAG_TRUTH, replace_output
from tests.support.signals import make_multisine, make_prbs, simulate_record


@pytest.fixture(scope="module")
def fit():
    return rid.fit(simulate_record(LAG, {"K": 2, "tau": 8, "offset": 1}, make_prbs(1000), noise=0.1), LAG)


@pytest.mark.parametrize("degrees_of_freedom", [4, 10, 1000])
def test_interval_quantile_matches_student_t(degrees_of_freedom):
    assert compute_t_quantile(0.95, degrees_of_freedom) == pytest.approx(
        stats.t.ppf(0.975, degrees_of_freedom), rel=5e-3
    )


@pytest.mark.parametrize("max_elements", [1 << 21, 4000])
def test_correlated_noise_matches_the_exact_sandwich_covariance(max_elements, monkeypatch):
    monkeypatch.setattr(covariance, "_MAX_ARRAY_SIZE", max_elements)
    rng = np.random.default_rng(0)
    u, noise = make_prbs(4000, dwell=40), lfilter([1], [1, -0.8], rng.normal(size=4000))
    fit = rid.fit(rid.Record(u=u, y=2 * u + noise, dt=1, initial="rest"), "K", loss="squared")
    regressors = np.column_stack([u, np.ones(4000)])
    pseudoinverse = np.linalg.solve(regressors.T @ regressors, regressors.T)
    exact = pseudoinverse @ toeplitz(0.8 ** np.arange(4000) / (1 - 0.8**2)) @ pseudoinverse.T
    assert list(fit.stderr.values()) == pytest.approx(np.sqrt(np.diag(exact)), rel=0.12)


@pytest.mark.slow
def test_correlated_noise_widens_the_standard_errors():
    record = simulate_record(FRACTIONAL_LAG, FRACTIONAL_LAG_TRUTH, make_multisine(3000))
    noises = lfilter([1], [1, -0.9], np.random.default_rng(0).normal(0, 0.02, (20, 3000)))
    fits = [rid.fit(replace_output(record, record.y + noise), FRACTIONAL_LAG) for noise in noises]
    empirical_std = np.std([fit.params["K"] for fit in fits])
    assert 0.6 < np.median([fit.stderr["K"] for fit in fits]) / empirical_std < 2
    low, high = fits[0].interval(0.95)["K"]
    assert high - low == pytest.approx(2 * 1.96 * fits[0].stderr["K"], rel=2e-2)


@pytest.mark.slow
def test_low_frequency_noise_does_not_inflate_high_frequency_parameter_errors():
    rng = np.random.default_rng(1)
    u = rng.normal(size=2000)
    fits = [
        rid.fit(rid.Record(u=u, y=2 * u + lfilter([1], [1, -0.9], rng.normal(size=2000)), dt=1), "K") for _ in range(60)
    ]
    for name in ("K", "offset"):
        assert 0.75 < np.mean([fit.stderr[name] for fit in fits]) / np.std([fit.params[name] for fit in fits]) < 1.35


def test_derived_quantity_matches_the_delta_method(fit):
    gain, time_constant = fit.params["K"], fit.params["tau"]
    gradient = np.array([1 / time_constant, -gain / time_constant**2, 0])
    ratio = fit.derived("K/tau")
    assert (ratio.value, ratio.stderr) == pytest.approx(
        (gain / time_constant, np.sqrt(gradient @ fit.covariance.to_numpy() @ gradient))
    )
    assert fit.derived("offset")[2:] == pytest.approx(fit.interval()["offset"])
    assert fit.derived("1/(2*pi*tau)").value == pytest.approx(1 / (2 * np.pi * time_constant))
    assert np.diag(fit.correlation) == pytest.approx(1)
    with pytest.raises(rid.InputError, match="Did you mean 'tau'"):
        fit.derived("K*taux")


def test_product_is_identifiable_when_its_factors_are_not():
    fit = rid.fit(simulate_record(LAG, {"K": 2, "tau": 8}, make_prbs(500), noise=0.05), "A*B/(1 + tau*s)")
    assert fit.derived("A/B").stderr == np.inf
    assert fit.derived("A*B").low < 2 < fit.derived("A*B").high < 2.05
    assert np.isnan(fit.correlation.loc["A", "tau"])
    assert np.isfinite(fit.band(make_prbs(50), dt=1).stderr).all()
    assert "It does determine A*B = 2" in fit.warnings[0] or "It does determine A*B = 1.99" in fit.warnings[0]


def test_confidence_bands_match_first_order_closed_forms(fit):
    gain, time_constant, t, matrix = fit.params["K"], fit.params["tau"], np.arange(40.0), fit.covariance.to_numpy()
    jacobian = np.array(
        [1 - np.exp(-t / time_constant), -gain * t / time_constant**2 * np.exp(-t / time_constant), np.ones(40)]
    )
    band = fit.band(np.ones(40), dt=1)
    assert band.stderr == pytest.approx(np.sqrt(np.einsum("it,ij,jt->t", jacobian, matrix, jacobian)), rel=1e-2)
    omega = np.array([1e-4, 0.1, 1.0])
    gains, phases = fit.frequency_band(omega / 2 / np.pi)
    assert gains.stderr[0] == pytest.approx(fit.stderr["K"], rel=1e-3)
    assert phases.stderr == pytest.approx(
        np.degrees(omega / (1 + (omega * time_constant) ** 2)) * fit.stderr["tau"], rel=1e-3
    )
