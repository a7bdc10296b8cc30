"""Circuits fitted to spectra and records."""

import mpmath
import numpy as np
import pytest

import robustid as rid
from tests.support.fits import assert_covers
from tests.support.oracles import invert_step_response
from tests.support.signals import make_prbs, make_step

FREQUENCIES = np.geomspace(1e4, 0.01, 60)
JW = 2j * np.pi * FREQUENCIES
CELL, CELL_VALUES = "R0-p(R1,CPE1)", {"R0": 0.01, "R1": 0.02, "CPE1_0": 400, "CPE1_1": 0.7}


def simulate_response(model, truth, noise=0.0, seed=0):
    z = model.with_params(**truth).frequency_response(FREQUENCIES)
    return z * (1 + noise * np.random.default_rng(seed).normal(size=(FREQUENCIES.size, 2)) @ [1, 1j])


@pytest.mark.parametrize(
    ("model", "truth"),
    [
        (
            rid.Circuit("L0-R0-p(R1-W1,CPE1)"),
            {"L0": 1e-6, "R0": 0.1, "R1": 2, "W1": 0.5, "CPE1_0": 1e-2, "CPE1_1": 0.85},
        ),
        (
            rid.Circuit("R0-p(R1,C1)-p(R2,C2)-Wo1"),
            {"R0": 9, "R1": 50, "C1": 1e-5, "R2": 90, "C2": 1e-3, "Wo1_0": 200, "Wo1_1": 20},
        ),
        (rid.Transfer("K*exp(-L*s)/(s^2 + a1*s + a0)"), {"K": -4e4, "L": 1e-4, "a1": 30, "a0": 1e4}),
    ],
    ids=str,
)
def test_spectrum_fit_needs_no_initial_guess(model, truth):
    exact = rid.fit(rid.Spectrum(frequency=FREQUENCIES, response=simulate_response(model, truth)), model)
    assert (exact.params, exact.warnings) == (pytest.approx(truth, rel=1e-5), ())
    z = simulate_response(model, truth, 0.005)
    z[[3, 30, 31]] *= [0, 50, -1j]
    z[7] = np.nan
    fit = rid.fit(rid.Spectrum(omega=JW.imag, response=z), model)
    assert (fit.parts[0].weighting, fit.outliers.tolist()) == ("relative", [3, 30, 31])
    assert_covers(fit, truth)


def compute_paasch_impedance(s):
    beta = mpmath.sqrt(0.5 + 0.2 * s)
    return 3 * mpmath.coth(beta) / beta + 2 / (beta * mpmath.sinh(beta))


DISTRIBUTED_ELEMENTS = {
    "G1": ([2, 0.3], lambda s: 2 / mpmath.sqrt(1 + 0.3 * s)),
    "Gs1": ([2, 0.3, 0.7], lambda s: 2 / (mpmath.sqrt(1 + 0.3 * s) * mpmath.tanh(0.7 * mpmath.sqrt(1 + 0.3 * s)))),
    "K1": ([2, 0.3], lambda s: 2 / (1 + 0.3 * s)),
    "TLMQ1": ([5, 0.1, 0.9], lambda s: mpmath.sqrt(50 / s**0.9) * mpmath.coth(mpmath.sqrt(0.5 * s**0.9))),
    "T1": ([3, 2, 0.5, 0.2], compute_paasch_impedance),
}


@pytest.mark.parametrize("element", DISTRIBUTED_ELEMENTS)
def test_element_fits_a_spectrum_loads_and_simulates(element, tmp_path):
    values, impedance = DISTRIBUTED_ELEMENTS[element]
    z = np.array([complex(1 + impedance(s)) for s in JW.tolist()])
    rid.save(
        rid.fit(rid.Spectrum(frequency=FREQUENCIES, response=z), rid.Circuit(f"R_0_0-{element}")), tmp_path / "fit.json"
    )
    model = rid.load(tmp_path / "fit.json").model
    assert model.names == ("R_0_0", *(f"{element}_{index}" for index in range(len(values))))
    assert list(model.params.values()) == pytest.approx([1, *values], rel=1e-5)
    times = [0.01, 0.3, 5]
    assert model.step_response(times) == pytest.approx(1 + invert_step_response(impedance, times, digits=15), rel=1e-5)


def test_series_la_fits_a_spectrum_and_is_rejected_in_time(tmp_path):
    circuit = rid.Circuit("La0-R0-K1")
    spectrum = rid.Spectrum(frequency=FREQUENCIES, response=(1e-4 * JW) ** 0.8 + 1 + 2 / (1 + 0.3 * JW))
    rid.save(rid.fit(spectrum, circuit), tmp_path / "fit.json")
    model = rid.load(tmp_path / "fit.json").model
    assert list(model.params.values()) == pytest.approx([1e-4, 0.8, 1, 2, 0.3], rel=1e-5)
    record = rid.Record(u=make_step(50), y=make_step(50), dt=1)
    for call in (
        lambda: model.simulate(make_step(50), dt=1),
        lambda: rid.fit(record, circuit),
        lambda: rid.fit([record, spectrum], circuit),
        lambda: rid.Tracker(circuit, dt=1),
        lambda: rid.approximate(model, (1, 10)),
    ):
        with pytest.raises(rid.InputError, match="through La0 its impedance grows without limit"):
            call()


@pytest.mark.parametrize("polarity", [1, -1])
def test_circuit_fits_a_record_of_either_polarity(polarity):
    u = make_step(500) - make_step(500, 250)
    y = 3.7 + polarity * rid.Circuit(CELL).with_params(**CELL_VALUES).simulate(u, dt=0.2)
    fit = rid.fit(rid.Record(u=u, y=y + np.random.default_rng(0).normal(0, 1e-4, 500), dt=0.2), rid.Circuit(CELL))
    assert (fit.polarity, "lowers the voltage" in str(fit)) == (polarity, polarity < 0)
    assert fit.model.simulate(u, dt=0.2) == pytest.approx(y, abs=1e-4)
    assert_covers(fit, CELL_VALUES)


def test_joint_fit_identifies_fast_and_slow_elements():
    model = rid.Circuit("L0-R0-p(R1,C1)-p(R2,C2)")
    truth = {"L0": 2e-7, "R0": 0.01, "R1": 0.02, "C1": 0.1, "R2": 0.03, "C2": 4000}
    u = make_prbs(900, dwell=60)
    y = 3.7 - model.with_params(**truth).simulate(u, dt=1) + np.random.default_rng(1).normal(0, 2e-4, 900)
    spectrum = rid.Spectrum(frequency=FREQUENCIES, response=simulate_response(model, truth, 0.003)).window(1, None)
    fit = rid.fit([rid.Record(u=u, y=y, dt=1), spectrum], model)
    assert_covers(fit, truth | {"offset": 3.7})
    assert all(fit.stderr[name] < 0.02 * value for name, value in truth.items())
    assert fit.validate(spectrum).rmse == pytest.approx(fit.parts[1].scores.rmse)


def test_stderr_uses_every_point_of_a_dense_spectrum():
    circuit, frequencies = rid.Circuit("R0-p(R1,CPE1)"), np.geomspace(1e-3, 1e3, 20_000)
    model = circuit.with_params(R0=0.02, R1=0.05, CPE1_0=40, CPE1_1=0.8)
    noisy = model.frequency_response(frequencies) + 1e-4 * np.random.default_rng(0).standard_cauchy(
        (frequencies.size, 2)
    ) @ [1, 1j]
    dense, sparse = (rid.fit(rid.Spectrum(frequency=frequencies[::k], response=noisy[::k]), circuit) for k in (1, 100))
    for name, value in model.params.items():
        assert dense.params[name] == pytest.approx(value, abs=4 * dense.stderr[name])
        assert dense.stderr[name] == pytest.approx(sparse.stderr[name] / 10, rel=0.4)
