"""Automatic selection of a model structure, and `compare`."""

import numpy as np
import pytest

import robustid as rid
from robustid.cli.model_options import ModelOptions
from robustid.models.notation import format_options
from robustid.selection import selector
from robustid.thresholds import SelectionOptions
from tests.support import measured
from tests.support.block_systems import LAG, make_levels, simulate_impact_test, simulate_system_record
from tests.support.examples import HAMMERSTEIN, simulate_hammerstein_record


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "values"),
    [
        (rid.Transfer(LAG), {"K": 2, "tau": 8}),
        (rid.Transfer("K*exp(-L*s)/(1 + (tau*s)^alpha)"), {"K": -2, "L": 6.4, "tau": 12, "alpha": 0.6}),
        (rid.Transfer("D + K/(1 + a1*s + a2*s^2)"), {"D": 0.5, "K": 2, "a1": 4, "a2": 60}),
        (rid.Transfer("K/(s*(1 + tau*s))"), {"K": 0.05, "tau": 9}),
        (rid.Hammerstein(rid.DeadZone(), LAG), {"K": 2, "tau": 8, "slope": 1, "low": -0.5, "high": 0.8}),
        (rid.Wiener(LAG, rid.Saturation()), {"K": 2, "tau": 8, "slope": 1, "low": -2, "high": 1.5}),
        (rid.System(LAG, baseline="drift"), {"K": 2, "tau": 8, "drift": 0.002}),
    ],
    ids=lambda candidate: str(candidate)[:40],
)
def test_true_structure_is_selected(model, values):
    fit = rid.fit(simulate_system_record(model.with_params(**values), make_levels()))
    assert fit.structure == model == fit.comparison[0].model
    assert {name: fit.params[name] for name in values} == pytest.approx(values, rel=0.03)
    assert fit.warnings == ()
    scores = [candidate.score for candidate in fit.comparison]
    assert scores == sorted(scores)


@pytest.mark.slow
def test_equation_error_hammerstein_structure_is_selected():
    fit = rid.fit(simulate_hammerstein_record(0, "gaussian", "equation"))
    assert (fit.structure, fit.noise_in) == (HAMMERSTEIN, "equation")


def test_uneven_sampling_gives_continuous_candidates_that_round_trip_as_options():
    t, u = np.cumsum(np.random.default_rng(0).uniform(0.5, 1.5, 600)), make_levels(600)
    y = rid.Transfer("2/(1 + 8*s)").simulate(u, t=t) + np.random.default_rng(1).normal(0, 0.02, 600)
    fit = rid.fit(rid.Record(u=u, y=y, t=t), fixed={"offset": 0})
    assert (str(fit.structure), fit.fixed) == (LAG, {"offset"})
    for row in fit.comparison:
        assert row.model.plant.paths[0].linear.is_continuous
        assert ModelOptions.parse_options(format_options(row.model)).build_model(["u"]) == row.model


@pytest.mark.slow
@pytest.mark.parametrize("dwell", [3, 200])
def test_long_record_is_screened_on_a_subsample(dwell, monkeypatch):
    monkeypatch.setattr(selector, "SELECTION", SelectionOptions(screening_samples=1000))
    fit = rid.fit(simulate_system_record(rid.Transfer(f"2/(1 + ({2 * dwell}*s)^0.7)"), make_levels(8000, dwell=dwell)))
    assert (str(fit.structure), fit.scores.samples) == ("K/(1 + (tau*s)^alpha)", 8000)


@pytest.mark.slow
def test_structure_is_selected_for_each_of_two_inputs():
    u = np.column_stack([make_levels(500), make_levels(500, seed=1, dwell=9)])
    fit = rid.fit(simulate_system_record(rid.System(["2/(1 + 8*s)", "-1/(1 + 3*s)"]), u))
    assert fit.structure == rid.System([LAG, LAG])


@pytest.mark.slow
def test_circuit_is_selected_for_a_spectrum():
    circuit, frequency = rid.Circuit("R0-p(R1,CPE1)"), np.geomspace(0.01, 1e4, 50)
    z = circuit.with_params(R0=1, R1=3, CPE1_0=0.01, CPE1_1=0.8).frequency_response(frequency)
    noise = np.random.default_rng(0).normal(0, 0.005, (50, 2)) @ [1, 1j]
    assert rid.fit(rid.Spectrum(frequency=frequency, response=z + noise)).structure == circuit


def test_compare_ranks_the_given_models():
    record = simulate_system_record(rid.Transfer("2/(1 + 8*s)"), make_levels())
    uneven = rid.Record(u=record.u, y=record.y, t=record.t + 1e-3 * np.sin(record.t))
    fit = rid.compare(uneven, ["K/(1 + (tau*s)^alpha)", rid.Discrete(1, 1, 1), "K/s", LAG])
    assert [str(candidate.model) for candidate in fit.comparison][:3] == [LAG, "K/(1 + (tau*s)^alpha)", "K/s"]
    assert "evenly spaced" in fit.comparison[3].note
    with pytest.raises(rid.InputError, match="needs a list"):
        rid.compare(record, LAG)
    with pytest.raises(rid.InputError, match="'tau' needs a model"):
        rid.fit(record, fixed={"tau": 8})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("read_records", "reference_rmse"), [(measured.read_dryer, 0.0902), (measured.read_tanks, 0.463)]
)
def test_selected_model_is_within_ten_percent_of_the_reference_on_measured_records(
    records, read_records, reference_rmse
):
    train, test = read_records(records)
    assert rid.fit(train).validate(test).rmse < 1.1 * reference_rmse


@pytest.mark.slow
def test_discrete_model_is_selected_for_a_long_slowly_varying_input():
    system = rid.Discrete(2, 4, 0).with_params(a1=-0.3, a2=0.5, b0=1, b1=-2, b2=1.5, b3=0.8)
    u = np.random.default_rng(0).uniform(-1, 1, 500).repeat(20)
    y = system.simulate(u) + np.random.default_rng(1).normal(0, 0.01, u.size)
    impulse = np.eye(1, 20)[0]
    assert rid.fit(rid.Record(u=u, y=y, dt=1)).model.simulate(impulse, dt=1) == pytest.approx(
        system.simulate(impulse), abs=0.02
    )


@pytest.mark.slow
def test_model_with_several_resonances_is_selected():
    record, clean = simulate_impact_test([0.1, 0.5, 1.1], 0.01, 1000)
    fit = rid.fit(record)
    assert np.std(fit.model.simulate(record.u, dt=1, hold=fit.hold) - clean) < 0.01 * clean.std()
