"""Static nonlinearities and baselines reach the global optimum with no initial guess."""

import numpy as np
import pytest

import robustid as rid
from tests.support.block_systems import (
    CELL,
    CELL_TRUTH,
    FRACTIONAL,
    LAG,
    OCV,
    make_drive_cycle,
    make_levels,
    simulate_system_record,
)
from tests.support.signals import assert_near

KNOTS = [-2, -0.5, 0.5, 2]


CURVES = [
    (rid.Polynomial(3), {"c1": 1, "c2": 0.4, "c3": -0.1}),
    (rid.DeadZone(), {"slope": 1, "low": -0.4, "high": 0.7}),
    (rid.Saturation(), {"slope": 1, "low": -1.2, "high": 0.7}),
    (rid.PiecewiseLinear(KNOTS), {"c1": 1, "c2": 0.2, "c3": 1.5}),
    (rid.Spline(KNOTS), {"c1": 1, "c2": -0.2, "c3": 1.5}),
    (rid.Basis(["tanh(2*u)", np.abs]), {"c1": 1, "c2": 0.5}),
]


@pytest.mark.slow
@pytest.mark.parametrize(("curve", "values"), CURVES, ids=lambda value: str(value)[:12])
def test_input_curve_is_recovered_with_fractional_dynamics_and_delay(curve, values):
    model, truth = rid.Hammerstein(curve, FRACTIONAL), {"K": -2, "L": 3.4, "tau": 9, "alpha": 0.7, "offset": 5} | values
    record = simulate_system_record(model.with_params(**truth), make_levels())
    fit = rid.fit(record, model)
    assert_near(fit, truth)
    assert fit.fixed == {curve.names[0]}
    assert f"{curve.names[0]} = 1 normalises" in fit.scale[0]
    assert fit.model.simulate(record.u, dt=1) == pytest.approx(record.y - fit.residuals, abs=2e-3)
    assert fit.ranges == {"u": (record.u.min(), record.u.max())}


@pytest.mark.slow
@pytest.mark.parametrize("linear", [LAG, rid.Discrete(1, 1, 1)], ids=str)
@pytest.mark.parametrize(("curve", "values"), CURVES, ids=lambda value: str(value)[:12])
def test_output_curve_is_recovered(curve, values, linear):
    model = rid.Wiener(linear, curve)
    truth = ({"K": 1.2, "tau": 6} if linear == LAG else {"a1": -0.8, "b0": 0.24}) | values | {"offset": 5}
    assert_near(rid.fit(simulate_system_record(model.with_params(**truth), make_levels()), model), truth)


def test_hammerstein_wiener_model_is_recovered_at_a_large_operating_point():
    model = rid.Hammerstein(rid.Polynomial(2), LAG, rid.Spline(5))
    u = 300 + make_levels(3000)
    x = rid.Transfer(LAG).with_params(K=1, tau=8).simulate(u + 0.2 * (u - 300) ** 2, dt=1, initial="steady")
    clean = 50 + np.tanh((x - 300) / 2)
    fit = rid.fit(rid.Record(u=u, y=clean + np.random.default_rng(0).normal(0, 0.005, 3000), dt=1), model)
    assert_near(fit, {"tau": 8})
    assert np.std(fit.model.simulate(u, dt=1, initial=fit.initial) - clean) < 0.002
    assert fit.ranges["output curve"] == pytest.approx(fit.model.output_curve.knots[[0, -1]], rel=1e-3)


def test_dead_zone_is_recovered_when_it_covers_most_outputs():
    model, truth = rid.Wiener(LAG, rid.DeadZone()), {"K": 1, "tau": 10, "slope": 1, "low": -1.1, "high": 1.1}
    assert_near(rid.fit(simulate_system_record(model.with_params(**truth), make_levels(), noise=0.002), model), truth)


def test_quadratic_drift_is_recovered():
    model, truth = (
        rid.System(LAG, baseline=rid.Drift(2)),
        {"K": 2, "tau": 8, "drift": 0.02, "drift2": -1e-5, "offset": 3},
    )
    assert_near(
        rid.fit(simulate_system_record(model.with_params(**truth), make_levels()), LAG, baseline=rid.Drift(2)), truth
    )


def test_cell_is_recovered_with_fitted_or_supplied_open_circuit_voltage():
    fitted, supplied = (rid.fit(make_drive_cycle(0.95), CELL, baseline=baseline) for baseline in ("charge", OCV))
    assert_near(supplied, CELL_TRUTH | {"start": 0.95, "capacity": -4000})
    assert {name: fitted.params[name] for name in CELL_TRUTH} == pytest.approx(CELL_TRUTH, rel=0.02)
    charge = np.linspace(*fitted.ranges["baseline"], 20)
    true_curve = OCV.with_params(start=0.95, capacity=-4000)(charge)
    assert fitted.params["offset"] + fitted.model.baseline(charge) == pytest.approx(true_curve, abs=3e-3)
    for fit in (fitted, supplied):
        assert fit.polarity == -1
        assert fit.validate(make_drive_cycle(0.7, 1000, seed=1)).median_error < 2e-3
        assert fit.validate(make_drive_cycle(0.7, 1000, seed=1), state_samples=0).median_error > 0.1


@pytest.mark.parametrize(("formula", "fixed"), [("2/(1 + tau*s)", {}), ("K/(1 + tau*s)", {"K": 2})])
def test_wiener_model_is_fitted_without_a_free_linear_gain(formula, fixed):
    truth, u = {"tau": 5, "c1": 1, "c2": 0.3}, np.repeat(np.random.default_rng(0).uniform(-1, 1, 40), 10)
    model = rid.Wiener(formula, rid.Polynomial(2))
    y = model.with_params(**truth, **fixed).simulate(u, dt=1) + np.random.default_rng(1).normal(0, 0.02, u.size)
    assert_near(rid.fit(rid.Record(u=u, y=y, dt=1), model, fixed=fixed), truth)
