"""Fits to public measurements. docs/results.md credits them."""

import numpy as np
import pytest

import robustid as rid
from tests.support import measured

PULSE_FORMULA = "R0 + 1/(Q*s^alpha) + 1/(C*s)"


@pytest.fixture(scope="module")
def pulse(records):
    return rid.read(records / "samsung-21700/sample_hppc_pulse.xlsx", time="Time", input="Current", output="Voltage")


def test_battery_pulse_edges_are_not_rejected(pulse):
    fit = rid.fit(pulse, PULSE_FORMULA)
    assert fit.rmse <= 0.30e-3
    assert fit.params["alpha"] == pytest.approx(0.29, abs=0.01)
    assert fit.params["R0"] == pytest.approx(-7.5e-3, abs=0.1e-3)
    assert (fit.outliers.size, fit.warnings, fit.hold, fit.initial) == (0, (), "zoh", "rest")


@pytest.mark.parametrize("amplitude", [0.003, 0.1])
@pytest.mark.parametrize("seed", range(5))
def test_battery_pulse_fit_ignores_added_spikes(pulse, amplitude, seed):
    rng = np.random.default_rng(seed)
    is_corrupted = (rng.random(len(pulse)) < 0.1) & (np.abs(np.diff(pulse.u, prepend=0)) < 1)
    corrupted = pulse.y + is_corrupted * rng.normal(0, amplitude, len(pulse))
    fit = rid.fit(rid.Record(u=pulse.u, y=corrupted, t=pulse.t), PULSE_FORMULA)
    assert np.std(corrupted - fit.residuals - pulse.y) <= 0.30e-3


def test_heater_gain_is_unbiased_by_dropouts(records):
    record = rid.read(records / "tclab-dropouts/tclab-data-example.csv", time="Time", input="Q1", output="T1")
    fit = rid.fit(record, "K/((1+tau1*s)*(1+tau2*s))")
    assert 0.745 <= fit.params["K"] <= 0.765
    assert fit.scores.median_error <= 0.32
    assert fit.params["tau1"] < fit.params["tau2"]
    assert rid.fit(record, str(fit.model), loss="squared").params["K"] == pytest.approx(0.736, abs=0.001)


def test_heating_plate_initial_input_is_six_volts(records):
    t, u, y = np.loadtxt(records / "daisy-heating/heating_system.dat", unpack=True)
    fit = rid.fit(rid.Record(u=u, y=y, t=t), "K/(1+(tau*s)^alpha)")
    assert fit.initial == pytest.approx(6, abs=0.3)
    assert fit.outliers.size == 0


def test_heating_plate_is_fitted_by_a_hammerstein_model(records):
    fit = rid.fit(measured.read_heating_plate(records), rid.Hammerstein(rid.Polynomial(2), "1/(1+(tau*s)^alpha)"))
    assert fit.rmse <= 2.8
    assert fit.outliers.size == 0


@pytest.mark.parametrize(
    ("circuit", "reference_rmse"),  # the RMSE that impedance.py reaches from its examples' starts
    [("R0-p(R1-Wo1,C1)", 1.454e-3), ("R0-p(R1-Wo1,CPE1)", 7.307e-4), ("R0-p(R1,C1)-p(R2-Wo1,C2)", 5.838e-4)],
)
def test_spectrum_fit_matches_impedance_py_and_ignores_three_outliers(records, circuit, reference_rmse):
    full_spectrum = rid.read(records / "eis-exports/exampleData.csv", frequency=1, real=2, imag=3)
    spectrum = full_spectrum.where(full_spectrum.response.imag < 0)
    fit = rid.fit(spectrum, rid.Circuit(circuit))
    assert fit.scores.samples == 57
    assert fit.rmse < 1.001 * reference_rmse
    corrupted = full_spectrum.response.copy()
    corrupted[[5, 22, 50]] *= [2, 0.3, 1 - 1j]
    corrupted_fit = rid.fit(
        rid.Spectrum(frequency=full_spectrum.frequency, response=corrupted).where(spectrum.scored), rid.Circuit(circuit)
    )
    well_determined = [name for name, value in fit.params.items() if fit.stderr[name] < 0.6 * value]
    assert len(well_determined) >= 3
    assert all(abs(corrupted_fit.params[name] - fit.params[name]) < fit.stderr[name] for name in well_determined)


def test_creep_fit_predicts_the_oscillation_spectrum(records):
    creep = rid.read(records / "polystyrene/creep_ps145_data.csv", step=1, step_time=0)
    modulus = rid.read(records / "polystyrene/oscillation_ps145_data.csv")
    fit = rid.fit(creep, "1/(V*s^alpha) + 1/(G*s^beta)", weighting="relative", fixed={"offset": 0})
    assert np.median(np.abs(1 / fit.model.frequency_response(modulus.frequency) / modulus.response - 1)) < 0.2


@pytest.mark.parametrize(("baseline", "max_rmse"), [(None, 0.125), ("drift", 0.10)])
def test_dryer_model_validates_on_the_second_half(records, baseline, max_rmse):
    train, test = measured.read_dryer(records)
    assert rid.fit(train, rid.Discrete(2, 2, 3), baseline=baseline).validate(test).rmse <= max_rmse


@pytest.mark.slow
def test_cascaded_tanks_model_validates_on_the_test_record(records):
    train, test = measured.read_tanks(records)
    assert rid.fit(train, rid.Wiener("K/((1+tau1*s)*(1+tau2*s))", rid.Spline(5))).validate(test).rmse <= 0.50


@pytest.mark.slow
def test_cell_model_validates_on_another_drive_cycle(records):
    train, test = measured.read_drive_cycles(records)
    fit = rid.fit(train, rid.Circuit("R0-p(R1,C1)-p(R2,C2)-p(R3,C3)"), baseline="charge")
    assert fit.validate(test).rmse <= 5.5e-3
    assert fit.outliers.size < 100
