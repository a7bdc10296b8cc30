"""Stable distributions."""

import numpy as np
import pytest
from scipy import integrate, stats

import robustid as rid

PARAMETER_SETS = [(2, 0, 0.5, 1), (1.5, 0.7, 0.2, -1), (1, 1, 2, 0), (1, -0.4, 0.3, 2), (0.7, 0.5, 3, 0)]


def evaluate_characteristic(t, alpha, beta, scale, loc):
    """Eq. 15, for t > 0."""
    skew = -2 / np.pi * np.log(t) if alpha == 1 else np.tan(np.pi * alpha / 2)
    return np.exp(1j * t * loc - (scale * t) ** alpha * (1 - 1j * beta * skew))


@pytest.mark.parametrize("parameters", PARAMETER_SETS)
def test_samples_match_the_characteristic_function(parameters):
    x, t = rid.Stable(*parameters).sample(100_000, seed=1), np.array([0.2, 0.7, 1.5]) / parameters[2]
    assert np.exp(1j * t[:, None] * x).mean(axis=1) == pytest.approx(evaluate_characteristic(t, *parameters), abs=0.012)
    assert np.array_equal(rid.Stable(*parameters).sample(5, seed=2), rid.Stable(*parameters).sample(5, seed=2))


@pytest.mark.parametrize("parameters", PARAMETER_SETS)
def test_density_matches_the_characteristic_function(parameters):
    for x in parameters[3] + parameters[2] * np.array([-0.7, 0.4, 2]):
        inverse = integrate.quad(
            lambda t, x=x: (evaluate_characteristic(t, *parameters) * np.exp(-1j * t * x)).real,
            0,
            200 / parameters[2],
            limit=900,
        )
        assert rid.Stable(*parameters).pdf(x) == pytest.approx(inverse[0] / np.pi, abs=1e-6)


def test_sampling_ignores_scipys_global_parameterization(monkeypatch):
    monkeypatch.setattr(stats.levy_stable, "parameterization", "S0")
    assert np.median(rid.Stable(1, 1, 2, 0).sample(400_000, seed=0)) == pytest.approx(2.034, abs=0.03)
    assert rid.Stable(0.5, 1).sample(1000, seed=0).min() > 0


@pytest.mark.parametrize(
    ("alpha", "beta", "expected"), [(2, 0, 0.5), (1.5, 0, 0.428), (1.2, 0, 0.442), (1, 0, 0.5), (0.5, 1, 10.5)]
)
def test_fisher_information_matches_known_values(alpha, beta, expected):
    assert rid.Stable(alpha, beta, 0.1).information() == pytest.approx(100 * expected, rel=3e-3)


@pytest.mark.parametrize("beta", [0, -0.6, 1])
@pytest.mark.parametrize("alpha", [0.6, 0.8, 1, 1.3, 1.7, 2])
def test_fit_recovers_all_four_parameters(alpha, beta):
    fits = [rid.Stable.fit(rid.Stable(alpha, beta, 3e-4, 5).sample(10_000, seed)) for seed in range(8)]
    estimates = np.array([(fit.alpha, fit.beta, fit.scale / 3e-4, (fit.loc - 5) / 3e-4) for fit in fits])
    errors = np.sqrt(np.mean((estimates - [alpha, beta, 1, 0]) ** 2, axis=0))
    assert errors[0] < 0.04
    assert errors[2] < 0.06
    assert alpha == 2 or errors[1] < 0.12
    assert alpha == 1 or errors[3] < 0.6  # this form's location jumps at alpha = 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rid.Stable(2.5), "at most 2"),
        (lambda: rid.Stable(1, 2), "between -1 and 1"),
        (lambda: rid.Stable.fit(np.ones(99)), "not all equal"),
    ],
)
def test_invalid_parameters_or_samples_are_rejected(call, message):
    with pytest.raises(rid.InputError, match=message):
        call()
