import numpy as np
import pandas as pd
import pytest

import robustid as rid
from tests.support.examples import EXAMPLE_1, EXAMPLE_2

GAIN = rid.Discrete(0, 1).with_params(b0=2)
HAMMERSTEIN = rid.Hammerstein(rid.Polynomial(2), rid.Discrete(2, 3)).with_params(
    a1=-1.35, a2=0.75, b1=0.25, b2=0.1, c1=0.5, c2=0.9
)
GAUSSIAN = rid.Stable(2, scale=0.3 / np.sqrt(2))


def estimate_slope(record):
    return {"b0": np.polyfit(record.u, record.y, 1)[0]}


def run_study(system=GAIN, u=None, **overrides):
    options = {
        "noises": {"gaussian": GAUSSIAN},
        "estimators": {"slope": estimate_slope},
        "runs": 3,
        "workers": 1,
    } | overrides
    return rid.monte_carlo(system, np.resize([1, -1], 100) if u is None else u, **options)


def test_least_squares_meets_its_closed_form_bound():
    row = run_study(runs=400).iloc[0]
    assert row.cramer_rao == pytest.approx(0.3 / np.sqrt(100) / 2, rel=1e-4)
    assert (row.rms_error, row.median_error) == pytest.approx((row.cramer_rao, 0.6745 * row.cramer_rao), rel=0.12)
    assert row.error_of_average == pytest.approx(abs(row.mean_b0 - 2) / 2)


@pytest.mark.parametrize(
    ("example", "orders", "noise_parameters", "expected_bound"),
    [
        (EXAMPLE_1, {}, (2, 0, 0.5), 2.2e-3),
        (EXAMPLE_1, {"alpha": 0.8}, (1, 0, 0.1), 7.3e-4),
        (EXAMPLE_2, {}, (1.2, 0, 0.1), 7.6e-4),
        (EXAMPLE_2, {"alpha": 1.1, "beta": 2.2}, (1.5, 0, 0.2), 2.0e-2),
    ],
)
def test_cramer_rao_matches_the_fractional_references(example, orders, noise_parameters, expected_bound):
    truth = dict(example.coefficients)
    system = rid.Transfer(example.free_orders if orders else example.known_orders).with_params(**truth, **orders)
    options = {
        "noises": {"n": rid.Stable(*noise_parameters)},
        "estimators": {"oracle": lambda record: truth},
        "scored": [*truth],
    }
    assert run_study(system, example.simulate_signals()[0], dt=example.dt, **options).cramer_rao[0] == pytest.approx(
        expected_bound, rel=0.03
    )


@pytest.mark.parametrize(("noise_location", "expected_bound"), [("equation", 0.0057), ("output", 0.0054)])
def test_cramer_rao_matches_the_hammerstein_references(noise_location, expected_bound):
    oracle = {"oracle": lambda record: HAMMERSTEIN.params}
    table = run_study(
        HAMMERSTEIN, lambda rng: rng.normal(size=3000), estimators=oracle, noise_in=noise_location, runs=10
    )
    assert table.cramer_rao[0] == pytest.approx(expected_bound, rel=0.04)


@pytest.mark.slow
def test_runs_are_paired_and_do_not_depend_on_the_workers():
    formula = "b/(s^0.8 + a0)"
    estimators = {
        "fit": formula,
        "function": lambda record: rid.fit(record, formula),
        "diverging": rid.Tracker(formula, dt=0.05, method=rid.LmsSgd(50)),
    }
    noises = {"cauchy": rid.Stable(1, scale=0.05), "uniform": lambda count, rng: rng.uniform(-0.1, 0.1, count)}
    system = rid.Transfer(formula).with_params(b=3, a0=1)
    serial, parallel = (
        run_study(
            system, rid.prbs(400, dwell=20, seed=0), dt=0.05, noises=noises, estimators=estimators, workers=workers
        )
        for workers in (1, 2)
    )
    pd.testing.assert_frame_equal(serial.drop(columns="seconds"), parallel.drop(columns="seconds"), check_exact=True)
    assert serial.rms_error[0] == serial.rms_error[1] < 0.03
    assert serial.divergences.tolist() == [0, 0, 3] * 2
    assert serial.cramer_rao.isna().tolist() == [False] * 3 + [True] * 3


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"system": rid.Transfer("3/(s + 1)")}, "named parameters"),
        ({"system": rid.Discrete(0, 1)}, "no value for b0"),
        ({"estimators": {"mine": lambda record: [2]}}, "'mine' must return a value for each of b0"),
        ({"scored": ["b"]}, "'b0'"),
        ({"noises": [GAUSSIAN]}, "dictionary"),
    ],
)
def test_monte_carlo_rejects_invalid_arguments(overrides, message):
    with pytest.raises(rid.InputError, match=message):
        run_study(**overrides)
