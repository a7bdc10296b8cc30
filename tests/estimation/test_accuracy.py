"""Parameter errors on the papers' examples, against their Cramér–Rao bounds."""

import numpy as np
import pytest

import robustid as rid
from tests.support.examples import (
    EXAMPLE_1,
    EXAMPLE_2,
    HAMMERSTEIN,
    HAMMERSTEIN_TRUTH,
    NOISE_LOCATIONS,
    draw_stable_noise,
    simulate_hammerstein_record,
)
from tests.support.fits import FRACTIONAL_LAG, FRACTIONAL_LAG_TRUTH
from tests.support.signals import make_prbs


@pytest.mark.slow
@pytest.mark.parametrize("hold", ["zoh", "linear"])
@pytest.mark.parametrize("example", [EXAMPLE_1, EXAMPLE_2], ids=["1", "2"])
def test_noise_free_fractional_examples_are_recovered(example, hold):
    u, y = example.simulate_signals(hold)
    for model in (example.known_orders, example.free_orders):
        fit = rid.fit(rid.Record(u=u, y=y, dt=example.dt), model)
        assert example.compute_error(fit.params) < 1e-5
        assert (fit.hold, fit.initial, fit.warnings, fit.outliers.size) == (hold, "rest", (), 0)


def test_noise_free_hammerstein_example_is_recovered():
    fit = rid.fit(simulate_hammerstein_record(0, None, "output", 200), HAMMERSTEIN)
    assert fit.params == pytest.approx(HAMMERSTEIN_TRUTH | {"b0": 1, "offset": 0}, abs=1e-7)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("example", "stable_parameters", "bound"),
    [(EXAMPLE_1, (2, 0, 0.5), 3.6e-3), (EXAMPLE_1, (1, 0, 0.1), 7.3e-4), (EXAMPLE_2, (1.5, 0, 0.2), 2.0e-2)],
    ids=["gaussian", "cauchy", "stable"],
)
def test_error_and_standard_error_are_near_the_cramer_rao_bound(example, stable_parameters, bound):
    u, y = example.simulate_signals()
    records = (
        rid.Record(u=u, y=y + draw_stable_noise(*stable_parameters, u.size, seed), dt=example.dt, hold="linear")
        for seed in range(12)
    )
    fits = [rid.fit(record, example.free_orders) for record in records]
    assert np.sqrt(np.mean([example.compute_error(fit.params) ** 2 for fit in fits])) < 1.7 * bound  # few runs
    truth = dict(example.coefficients)
    reported_error = np.median(
        [example.compute_error({name: truth[name] + fit.stderr[name] for name in truth}) for fit in fits]
    )
    assert 0.9 * bound < reported_error < 1.25 * bound


@pytest.mark.slow
@pytest.mark.parametrize("noise_location", NOISE_LOCATIONS)
@pytest.mark.parametrize(("distribution", "bound"), [("gaussian", 0.0057), ("cauchy", 0.0025)])
def test_hammerstein_error_is_near_the_cramer_rao_bound(distribution, bound, noise_location):
    fits = [rid.fit(simulate_hammerstein_record(seed, distribution, noise_location), HAMMERSTEIN) for seed in range(20)]
    errors = np.array([[fit.params[name] - value for name, value in HAMMERSTEIN_TRUTH.items()] for fit in fits])
    assert np.sqrt(np.mean(errors**2) / np.mean(np.square(list(HAMMERSTEIN_TRUTH.values())))) < 1.5 * bound
    assert 0.7 < np.std(errors / [[fit.stderr[name] for name in HAMMERSTEIN_TRUTH] for fit in fits]) < 1.4
    assert {(fit.noise_in, fit.warnings, fit.params["b0"], fit.fixed) for fit in fits} == {
        (noise_location, (), 1, frozenset(["b0"]))
    }
    assert "b0 = 1" in fits[0].scale[0]


def test_location_of_levy_noise_is_absorbed_by_the_offset():
    u, y = EXAMPLE_1.simulate_signals()
    for location in (0, 0.1, -0.1):
        record = rid.Record(u=u, y=y + draw_stable_noise(0.5, 1, 1e-5, u.size, 0, location), dt=EXAMPLE_1.dt)
        fit = rid.fit(record, EXAMPLE_1.free_orders)
        assert EXAMPLE_1.compute_error(fit.params) < 1e-5
        assert fit.params["offset"] == pytest.approx(location, abs=1e-4)


def test_fit_is_exact_with_irregular_timestamps_and_a_missing_input():
    t = np.cumsum(np.random.default_rng(0).choice([0, 0.3, 1, 4], 600))
    u = make_prbs(600)
    y = rid.Transfer(FRACTIONAL_LAG).with_params(**FRACTIONAL_LAG_TRUTH).simulate(u=u, t=t)
    u[5] = np.nan
    fit = rid.fit(rid.Record(u=u, y=y, t=t), FRACTIONAL_LAG)
    assert fit.params == pytest.approx(FRACTIONAL_LAG_TRUTH | {"offset": 0}, abs=1e-5)
    assert "input is missing in 1 of 600" in fit.warnings[0]
