"""The backward hold: u[k] acts over (t[k-1], t[k]]. The oracles are sums of closed-form step responses."""

import json

import numpy as np
import pandas as pd
import pytest

import robustid as rid
from robustid.models import composition
from robustid.report.text import format_fit
from tests.support.block_systems import (
    LAG,
)
from tests.support.commands import run_command
from tests.support.fits import assert_covers
from tests.support.oracles import compute_mittag_leffler_response
from tests.support.signals import make_prbs

CYCLER_CELL = rid.Circuit("R0-p(R1,C1)-C2")


CYCLER_CELL_TRUTH = {"R0": 0.05, "R1": 0.03, "C1": 1000, "C2": 9000}


SECOND_ORDER = "K/((1 + tau1*s)*(1 + tau2*s))"


def compute_cell_step(t):
    return 0.05 - 0.03 * np.expm1(-t / 30) + t / 9000


def compute_lag_step(t):
    return -2 * np.expm1(-t / 5)


def compute_second_order_step(t):
    return 2 - 2.5 * np.exp(-t / 5) + 0.5 * np.exp(-t)


def superpose_backward(step_response, t, u, delay=0.0):
    """Response from rest, for distinct timestamps and u[0] = 0: the step to u[k] comes just after t[k-1]."""
    elapsed = t[:, None] - t[:-1] - delay
    return np.where(elapsed > 1e-9, step_response(np.maximum(elapsed, 0.0)), 0.0) @ np.diff(u)


def build_cycler_log(pulse_count=5):
    """Return (t, u), sampled every 2 s in a pulse, every 20 s at rest, and at the end of each step."""
    t, u = [0.0], [0.0]
    for index in range(pulse_count):
        for current, duration, interval in ((0.0, 150.0, 20.0), (-1.0 - index % 3 / 2, 41.0 + index % 7, 2.0)):
            timestamps = t[-1] + np.append(np.arange(interval, duration, interval), duration)
            t, u = [*t, *timestamps], [*u, *[current] * timestamps.size]
    return np.array(t), np.array(u)


def add_noise(y, sigma):
    return y + np.random.default_rng(0).normal(0, sigma, y.size)


@pytest.mark.parametrize("chunk_size", [7, composition.CHUNK_SIZE])
@pytest.mark.parametrize("delay", [0.0, 3.3, 4.0])
@pytest.mark.parametrize(
    ("formula", "step_response"),
    [
        ("0.05 + 0.03/(1 + 30*s) + 1/(9000*s)", compute_cell_step),
        ("1/(s^0.6 + 0.2)", lambda t: compute_mittag_leffler_response(0.6, -0.2, t.ravel()).real.reshape(t.shape)),
        ("1/((s + 0.1)^2 + 1)", lambda t: (1 - np.exp(-0.1 * t) * (np.cos(t) + 0.1 * np.sin(t))) / 1.01),
    ],
    ids=["cell", "fractional", "resonant"],
)
def test_simulate_matches_closed_form(formula, step_response, delay, chunk_size, monkeypatch):
    monkeypatch.setattr(composition, "CHUNK_SIZE", chunk_size)
    t, u = build_cycler_log(2)
    y = rid.Transfer(f"exp(-{delay}*s)*({formula})").simulate(u, t=t, hold="backward")
    expected = superpose_backward(step_response, t, u, delay)
    assert y == pytest.approx(expected, abs=1e-6 * np.ptp(expected))


def test_first_and_repeated_timestamps_act_only_through_feedthrough():
    t, u = np.array([0.0, 1, 1, 2, 3]), np.array([7.0, 1, 5, 2, 3])
    assert rid.Transfer("10 + 1/s").simulate(u, t=t, hold="backward") == pytest.approx(10 * u + [0, 1, 1, 3, 6])
    assert rid.Transfer("exp(-s)").simulate(u, t=t, hold="backward") == pytest.approx([0, 7, 7, 1, 2])


def test_curves_and_charge_baseline_match_closed_form():
    t, u = build_cycler_log(2)
    table = rid.ChargeTable([-1, 0], [3.0, 4.0]).with_params(start=0, capacity=500)
    model = rid.Hammerstein(rid.Polynomial(2).with_params(c1=1, c2=0.3), "2/(1 + 5*s)", baseline=table)
    charge = np.append(0, np.cumsum(u[1:] * np.diff(t)))
    expected = superpose_backward(compute_lag_step, t, u + 0.3 * u**2) + 4 + charge / 500
    assert model.simulate(u, t=t, hold="backward") == pytest.approx(expected, abs=1e-6)


def test_missing_input_takes_the_next_value():
    record = rid.Record(u=[np.nan, 1, np.nan, 2, np.nan], y=np.zeros(5), dt=1)
    assert record.filled_inputs.tolist() == [[1, 1, 1, 2, 2]]
    assert record.with_conditions("backward", None).filled_inputs.tolist() == [[1, 1, 2, 2, 2]]


def test_command_line_finds_saves_and_reuses_the_hold(tmp_path):
    t, u = build_cycler_log()
    expected = 3.7 + superpose_backward(compute_cell_step, t, u)
    log, saved, simulated = tmp_path / "log.csv", tmp_path / "fit.json", tmp_path / "simulated.csv"
    pd.DataFrame({"time": t, "current": u, "voltage": add_noise(expected, 1e-4)}).to_csv(log, index=False)
    result = json.loads(run_command("fit", log, "--circuit", CYCLER_CELL, "--json", "--save", saved).stdout)
    assert (result["hold"], result["warnings"]) == ("backward", [])
    assert result["params"] == pytest.approx(CYCLER_CELL_TRUTH | {"offset": 3.7}, rel=0.005)
    assert "held backward" in format_fit(rid.load(saved))
    assert rid.load(saved).validate(rid.read(log)).rmse < 1.1e-4
    assert run_command("simulate", saved, log, "--out", simulated).status == 0
    assert pd.read_csv(simulated).iloc[:, -1].to_numpy() == pytest.approx(expected, abs=1e-4)
    assert (
        json.loads(run_command("fit", log, "--circuit", CYCLER_CELL, "--json", "--hold", "zoh").stdout)["hold"] == "zoh"
    )


def test_fit_finds_the_capacity_of_a_charge_table():
    t, u = build_cycler_log()
    y = add_noise(3.7 + superpose_backward(compute_cell_step, t, u), 1e-4)
    table = rid.ChargeTable([0, 1], [2.7, 3.7]).with_params(start=1)
    fit = rid.fit(rid.Record(u=u, y=y, t=t), rid.Circuit("R0-p(R1,C1)"), baseline=table)
    assert fit.hold == "backward"
    assert fit.params["capacity"] == pytest.approx(9000, rel=0.002)


@pytest.mark.parametrize("record_count", [1, 2])
def test_charge_knots_span_the_charge_under_the_estimated_hold(record_count):
    t, u = build_cycler_log(12)
    record = rid.Record(u=u, y=add_noise(3.7 + superpose_backward(compute_cell_step, t, u), 1e-4), t=t)
    fit = rid.fit([record] * record_count, rid.Circuit("R0-p(R1,C1)"), baseline="charge")
    assert (fit.hold, fit.warnings, fit.summaries[0].timing.stated) == ("backward", (), [])
    assert_covers(fit, {f"slope{index}": 1 / 9000 for index in range(1, 9)})


@pytest.mark.parametrize("is_even", [True, False])
@pytest.mark.parametrize(
    ("formula", "truth", "step_response"),
    [
        (LAG, {"K": 2, "tau": 5}, compute_lag_step),
        ("K*exp(-L*s)/(1 + tau*s)", {"K": 2, "tau": 5, "L": 0.3}, compute_lag_step),
        (SECOND_ORDER, {"K": 2, "tau1": 1, "tau2": 5}, compute_second_order_step),
        ("R0 + 1/(Q*s^alpha)", {"R0": 1, "Q": 2, "alpha": 0.5}, lambda t: 1 + np.sqrt(t / np.pi)),
    ],
    ids=["lag", "short delay", "second order", "fractional"],
)
def test_fit_finds_the_backward_hold(formula, truth, step_response, is_even):
    t, u = (np.arange(301.0), np.append(0, make_prbs(300))) if is_even else build_cycler_log()
    y = add_noise(superpose_backward(step_response, t, u, truth.get("L", 0.0)), 0.003)
    y[[20, 77]] += 3
    fit = rid.fit(rid.Record(u=u, y=y, t=t), formula)
    assert (fit.hold, fit.outliers.tolist()) == ("backward", [20, 77])
    assert_covers(fit, truth)


@pytest.mark.parametrize(
    ("model", "step_response", "delay", "equivalent"),
    [
        (CYCLER_CELL, compute_cell_step, 0.0, {"R0": compute_cell_step(1.0), "R1": 0.03 * np.exp(-1 / 30)}),
        ("K*exp(-L*s)/(1 + tau*s)", compute_lag_step, 3.4, {"K": 2, "L": 2.4, "tau": 5}),
    ],
    ids=["feedthrough", "delay"],
)
def test_zoh_stays_the_default_where_it_is_equivalent(model, step_response, delay, equivalent):
    t, u = np.arange(401.0), np.append(0, make_prbs(400, dwell=30))
    y = superpose_backward(step_response, t, u, delay)
    fit = rid.fit(rid.Record(u=u, y=add_noise(y, 1e-3 * y.std()), t=t), model)
    assert fit.hold == "zoh"
    assert_covers(fit, equivalent)


@pytest.mark.parametrize("hold", ["zoh", "linear"])
def test_other_holds_are_kept_on_uneven_steps(hold):
    t, u = build_cycler_log()
    y = CYCLER_CELL.with_params(**CYCLER_CELL_TRUTH).simulate(u, t=t, hold=hold)
    fit = rid.fit(rid.Record(u=u, y=add_noise(y, 1e-4), t=t), CYCLER_CELL)
    assert fit.hold == hold
    assert_covers(fit, CYCLER_CELL_TRUTH)


@pytest.mark.slow
def test_model_selection_finds_the_backward_hold_of_a_cycler():
    t, u = build_cycler_log()
    fit = rid.fit(rid.Record(u=u, y=add_noise(superpose_backward(compute_cell_step, t, u), 1e-4), t=t))
    assert (fit.hold, str(fit.model)) == ("backward", "D + K/(1 + tau*s) + Ki/s")


@pytest.mark.slow
def test_model_selection_keeps_zoh_and_feedthrough_on_even_steps():
    u = np.append(0, make_prbs(300, dwell=20))
    y = rid.Transfer("1 + 0.6/(1 + 4*s) + 1/(1 + 36*s)").simulate(u, dt=1)
    fit = rid.fit(rid.Record(u=u, y=add_noise(y, 0.01), dt=1))
    assert (fit.hold, fit.params["D"]) == ("zoh", pytest.approx(1, abs=0.01))


def test_initial_state_is_estimated_in_mid_transient():
    t, u = np.arange(401.0), np.append(0, make_prbs(400))
    y = add_noise(superpose_backward(compute_second_order_step, t, u), 0.003)
    first_row = int(np.flatnonzero(np.diff(u))[2]) + 3
    record = rid.Record(u=u[first_row:], y=y[first_row:], dt=1, hold="backward", initial="estimate")
    fit = rid.fit(record, SECOND_ORDER)
    assert fit.outliers.size == 0
    assert_covers(fit, {"K": 2, "tau1": 1, "tau2": 5})


@pytest.mark.parametrize("hold", ["backward", "linear"])
@pytest.mark.parametrize("dynamics", ["K/(1 + (30*s)^0.7)", rid.Discrete(1, 1, 1).with_params(a1=-0.999)], ids=str)
def test_tracker_state_survives_relinearization(dynamics, hold):
    table = rid.ChargeTable([-1, 1], [-1.0, 1.0]).with_params(start=0, capacity=500)
    model = rid.System(dynamics, baseline=table)
    gain_name = model.names[0 if isinstance(dynamics, str) else 1]
    u = make_prbs(5000, dwell=3)
    expected = model.with_params(**{gain_name: 2.0}).simulate(u, dt=1, hold=hold)
    y = add_noise(expected, 0.01)
    prior = rid.fit(rid.Record(u=u[:1000], y=y[:1000], dt=1, hold=hold, initial="rest"), model, noise_in="output")
    history = rid.Tracker(prior, dt=1, initial="rest").run(u, y)
    assert history.prediction[-1000:] == pytest.approx(expected[-1000:], abs=0.01)


def test_tracker_finds_the_backward_hold():
    t, u = build_cycler_log(20)
    y = add_noise(3.7 + superpose_backward(compute_cell_step, t, u), 1e-4)
    tracker = rid.Tracker(CYCLER_CELL)
    tracker.run(u, y, t=t)
    assert tracker.params == pytest.approx(CYCLER_CELL_TRUTH | {"offset": 3.7}, rel=0.005)


def test_monte_carlo_simulates_the_backward_hold():
    u = np.append(0, make_prbs(100))
    expected = superpose_backward(compute_lag_step, np.arange(101.0), u)
    records = []

    def record_and_fit(record):
        records.append(record)
        return rid.fit(record, LAG).params

    system = rid.Transfer(LAG).with_params(K=2, tau=5)
    options = {"dt": 1, "hold": "backward", "runs": 1, "workers": 1, "progress": False}
    rid.monte_carlo(system, u, noises={"none": None}, estimators={"fit": record_and_fit}, **options)
    assert records[0].y == pytest.approx(expected, abs=1e-6)
