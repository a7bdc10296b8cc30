"""Arguments of `fit` and `fit_each`, and the errors that invalid ones raise."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import robustid as rid
from tests.support.block_systems import make_levels, simulate_system_record
from tests.support.examples import HAMMERSTEIN, HAMMERSTEIN_TRUTH, NOISE_LOCATIONS, simulate_hammerstein_record
from tests.support.fits import FIRST_ORDER_DISCRETE, FRACTIONAL_LAG, FRACTIONAL_LAG_TRUTH, assert_covers, replace_output
from tests.support.signals import assert_near, make_multisine, make_prbs, make_step, simulate_record


def test_array_types_give_the_same_fit_and_are_not_modified():
    u = make_prbs(200).astype(int)
    y = simulate_record(FRACTIONAL_LAG, FRACTIONAL_LAG_TRUTH, u, noise=0.02).y  # read-only
    copies = u.copy(), y.copy()
    forms = [(u, y), (u[:, None], y[:, None]), (u.tolist(), y.tolist()), (pd.Series(u), pd.Series(y, index=u))]
    first, *others = (rid.fit(rid.Record(u=a, y=b, dt=1), FRACTIONAL_LAG).params for a, b in forms)
    assert all(params == pytest.approx(first, rel=1e-9) for params in others)
    assert np.array_equal((u, y), copies)


def test_fit_accepts_integer_arrays():
    u = np.repeat([0, 64, 0, -64], [2, 7, 1, 1])[:9]
    fit = rid.fit(rid.Record(u=u, y=lfilter([0, 1], [1, -0.5], u).astype(int), dt=1), FIRST_ORDER_DISCRETE)
    assert fit.model.simulate(np.ones(4, dtype=int)) == pytest.approx([0, 1, 1.5, 1.75], abs=1e-6)


def test_fit_honors_fixed_values_and_bounds():
    record = simulate_record(FRACTIONAL_LAG, FRACTIONAL_LAG_TRUTH, make_prbs(500), noise=0.02)
    fit = rid.fit(
        record, FRACTIONAL_LAG, fixed={"offset": 0, "K": 2}, bounds={"alpha": (0.75, None)}, start={"tau": 100}
    )
    assert (fit.params["offset"], fit.params["K"], fit.params["alpha"], fit.stderr["K"]) == (0, 2, 0.75, 0)
    assert any("alpha stopped at its bound" in warning for warning in fit.warnings)
    assert rid.fit(record, rid.Transfer(FRACTIONAL_LAG).with_params(alpha=1)).params["alpha"] == 1
    assert rid.fit(record, FRACTIONAL_LAG, bounds={"K": (3, 9), "offset": (0.5, 1)}).params["K"] >= 3


@pytest.mark.slow
@pytest.mark.parametrize("noise_location", NOISE_LOCATIONS)
@pytest.mark.parametrize(
    "options",
    [
        {"fixed": {"offset": 0}},
        {"fixed": {"a2": 0.75, "b1": 0.25}},
        {"fixed": {"c2": 0.9}},
        {"bounds": {"c1": (0, 1), "a1": (-2, -1)}},
        {"start": HAMMERSTEIN_TRUTH | {"b0": 1}},
        {"start": {"a1": -1, "c2": 3}},
    ],
)
def test_constraints_apply_to_the_reported_parameters(options, noise_location):
    fit = rid.fit(simulate_hammerstein_record(2, "cauchy", noise_location, 1000), HAMMERSTEIN, **options)
    assert_near(fit, HAMMERSTEIN_TRUTH)
    assert fit.fixed == {"b0", *options.get("fixed", ())}
    assert fit.noise_in == noise_location


def test_active_bound_is_reported():
    fit = rid.fit(simulate_hammerstein_record(2, "gaussian", "output", 500), HAMMERSTEIN, bounds={"c1": (0, 0.4)})
    assert (fit.params["c1"], fit.params["b0"]) == (0.4, 1)
    assert "c1 stopped at its bound" in fit.warnings[-1]


@pytest.mark.parametrize(
    "start", [{"K": -50, "tau": 1e5, "alpha": 1.9}, {"K": 0, "tau": 0}, {"K": 1, "tau": -1, "alpha": 0.5}]
)
def test_poor_initial_guess_still_reaches_the_optimum(start):
    assert_covers(
        rid.fit(
            simulate_record(FRACTIONAL_LAG, FRACTIONAL_LAG_TRUTH, make_prbs(500), noise=0.02),
            FRACTIONAL_LAG,
            start=start,
        ),
        FRACTIONAL_LAG_TRUTH,
    )


def test_reaching_max_iterations_is_reported_as_not_converged():
    record = simulate_record(FRACTIONAL_LAG, FRACTIONAL_LAG_TRUTH, make_step(500), noise=0.01)
    fit = rid.fit(record, "b/(s^n3 + a2*s^n2 + a1*s^n1 + a0)", max_iterations=1)
    assert not fit.converged
    assert "did not converge" in fit.warnings[0]


def test_excluded_samples_are_not_fitted():
    record = simulate_record(FRACTIONAL_LAG, FRACTIONAL_LAG_TRUTH, make_prbs(600), noise=0.01)
    corrupted = replace_output(record, record.y + 0.03 * ((record.t >= 100) & (record.t <= 400)))
    fit = rid.fit(corrupted.without(100, 400).where(corrupted.t != 7), FRACTIONAL_LAG)
    assert fit.scores.samples == 298
    assert_covers(fit, FRACTIONAL_LAG_TRUTH | {"offset": 0})


@pytest.mark.parametrize("step_time", [-40.0, 0.0, 17.3])
def test_declared_step_is_fitted_at_any_step_time(step_time):
    t = np.arange(300.0)
    y = 5 + 3 * rid.Transfer(FRACTIONAL_LAG).with_params(**FRACTIONAL_LAG_TRUTH).step_response(t - step_time)
    record = rid.Record(y=y, t=t, step=3, step_time=step_time)
    train, test = record.split(0.2)
    fit = rid.fit(train, FRACTIONAL_LAG)
    assert fit.params == pytest.approx(FRACTIONAL_LAG_TRUTH | {"offset": 5}, rel=1e-4)
    assert (len(record), fit.residuals.size, fit.validate(test).samples) == (300, 300, 60)
    assert fit.validate(test).rmse < 1e-6


def test_parameter_units_are_derived_from_column_units():
    formula, truth = (
        "R0 + exp(-L*s)/(Q*s^alpha) + R1/(1 + tau*s)",
        {"R0": 1, "L": 2.5, "Q": 20, "alpha": 0.5, "R1": 2, "tau": 6},
    )
    record = simulate_record(formula, truth, make_prbs(300))
    table = {"Time (min)": record.t / 60, "I/mA": record.u, "E [V]": record.y}
    fit = rid.fit(rid.read(table, input=2, output=3), formula, fixed={"alpha": 0.5}, start={"L": 2.5})
    assert fit.units == {"R0": "V/mA", "L": "s", "Q": "mA·s^0.5/V", "R1": "V/mA", "tau": "s", "offset": "V"}


def test_fit_each_repeats_one_model_for_every_input_and_output():
    u, model = np.column_stack([make_levels(600), make_levels(600, seed=1, dwell=4)]), rid.Discrete(1, 1, 1)
    truths = [{"u1.a1": -0.9, "u1.b0": 0.1 * k, "u2.a1": -0.5, "u2.b0": 1 / k} for k in (1, 2)]
    y = np.column_stack([simulate_system_record(rid.System([model] * 2).with_params(**truth), u).y for truth in truths])
    y[5, 1] = np.nan
    fits = rid.fit_each(rid.Record(u=u, y=y, dt=1), model)
    assert [(name, fit.scores.samples) for name, fit in fits.items()] == [("y1", 600), ("y2", 599)]
    for fit, truth in zip(fits.values(), truths, strict=True):
        assert_near(fit, truth)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"loss": "hubr"}, "'correntropy', 'squared', 'huber', 'cauchy'"),
        ({"fixed": {"alfa": 1}}, "Did you mean 'alpha'.*'K', 'tau', 'alpha', 'offset'"),
        ({"fixed": {"K": np.nan}}, "finite"),
        ({"bounds": {"K": (2, 1)}}, "exceeds its upper bound"),
        ({"bounds": {"K": 3}}, "pair"),
        ({"progress": True}, "progress must be a function"),
        ({"bounds": {"K": (1, 2)}, "start": {"K": 5}}, "outside its bounds"),
        ({"fixed": {"K": 1, "tau": 1, "alpha": 1, "offset": 0}}, "nothing to fit"),
        ({"model": "K*s + a"}, "causal"),
        ({"model": "K*exp(L*s)/(s + a)"}, "causal"),
        ({"model": "K*exp(2*s)/(s + a)"}, "causal"),
        ({"data": rid.Record(u=[0, 1, 1], y=[0, 1, 2], dt=1)}, "Too few samples"),
        ({"data": rid.Record(u=make_prbs(50), y=np.ones(50), dt=1)}, "output is constant \\(1\\) over all 50"),
        ({"data": rid.Record(u=np.zeros(50), y=make_prbs(50), dt=1)}, "Input 'u' is constant"),
        ({"data": rid.Record(u=make_prbs(50), y=np.ones((50, 2)), dt=1)}, "several outputs"),
    ],
)
def test_fit_rejects_invalid_arguments(arguments, message):
    with pytest.raises(rid.InputError, match=message):
        rid.fit(
            **{"data": rid.Record(u=make_prbs(50, 3), y=make_multisine(50), dt=1), "model": FRACTIONAL_LAG} | arguments
        )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"data": rid.Record(u=make_prbs(50), y=make_prbs(50), t=np.arange(50) ** 1.1)}, "Use a formula in s"),
        ({"data": rid.Spectrum(frequency=[1, 2, 3], response=[1j, 2, 3])}, "A spectrum takes a formula"),
        ({"noise_in": "equaton"}, "Did you mean 'equation'"),
        ({"model": "K/(1 + s)", "noise_in": "equation"}, "needs a discrete model"),
        ({"model": rid.Discrete(400, 400)}, "the limit is 500"),
        ({"model": rid.Polynomial(2)}, "has no dynamics"),
        ({"model": rid.Hammerstein(rid.Basis(["sqrt(u)"]), FIRST_ORDER_DISCRETE)}, "no finite value at u = -"),
    ],
)
def test_fit_rejects_invalid_arguments_for_discrete_models(arguments, message):
    with pytest.raises(rid.InputError, match=message):
        rid.fit(
            **{"data": simulate_hammerstein_record(0, "gaussian", "output", 100), "model": FIRST_ORDER_DISCRETE}
            | arguments
        )


def test_fit_rejects_a_record_without_valid_outputs():
    record = simulate_record(FRACTIONAL_LAG, FRACTIONAL_LAG_TRUTH, make_prbs(100), noise=0.02)
    with pytest.raises(rid.InputError, match="no sample with an output"):
        rid.fit([record, replace_output(record, np.full(100, np.nan))], FRACTIONAL_LAG, weighting="relative")
