import control
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal

import robustid as rid
from tests.export.runners import BAND, CELL, require_program, run_c
from tests.support.systems import MODELS

DELAYED_TAPS = rid.Discrete(1, 3, 1).with_params(a1=-0.5, b0=1, b1=-2, b2=3)


@pytest.mark.parametrize(
    ("model", "band"), [("3/(s^0.8 + 1)", (0.01, 100)), (MODELS["resonant"], (0.003, 30)), (CELL, (0.001, 10))]
)
def test_ten_states_reach_one_percent_over_four_decades(model, band):
    approximation, frequencies = rid.approximate(model, band), np.geomspace(*band, 7919)
    error = np.abs(
        approximation.to_control()(2j * np.pi * frequencies) / approximation.model.frequency_response(frequencies) - 1
    ).max()
    assert approximation.order <= 10
    assert error == pytest.approx(approximation.error, rel=0.01)
    assert error <= 0.01


@pytest.mark.slow
@settings(max_examples=20)
@given(st.floats(0.1, 1.8), st.floats(-6, 6), st.floats(-9, 9), st.sampled_from([0.05, 1e-3]))
def test_tolerance_holds_at_any_scale(alpha, decade, gain, tolerance):
    model = rid.Transfer("K/(1 + (tau*s)^alpha)").with_params(K=10**gain, tau=10**decade, alpha=alpha)
    frequencies = np.geomspace(1e-3, 10, 501) / 10**decade
    approximation = rid.approximate(model, (frequencies[0], frequencies[-1]), tolerance=tolerance)
    assert (
        np.abs(approximation.frequency_response(frequencies) / model.frequency_response(frequencies) - 1).max()
        <= 1.01 * tolerance
    )
    assert (approximation.to_control().poles().real < 0).all()


def test_rational_model_keeps_its_poles():
    approximation = rid.approximate("(s + 3)/((s + 1)*(s^2 + 0.2*s + 4))", BAND, tolerance=1e-8)
    assert np.sort_complex(approximation.to_control().poles()) == pytest.approx(
        np.sort_complex(np.roots([1, 1.2, 4.2, 4]))
    )


def test_operating_point_gives_local_gain():
    model = MODELS["polynomial"]
    assert rid.approximate(model, at=0.4).to_control().dcgain() == pytest.approx(model.gain(0.4))


@require_program("gcc")
def test_all_exports_have_same_impulse_response(tmp_path):
    approximation, impulse, module = rid.approximate(DELAYED_TAPS), [1.0, 0, 0, 0], {}
    exec(approximation.to_python(), module)
    assignments = dict(
        line.split(" = ", 1)
        for line in approximation.to_matlab().replace("\n ", "").replace("\n]", "]").splitlines()
        if line[0] != "%"
    )
    matrices = [[row.split(",") for row in assignments[name].strip("[];").split(";")] for name in "ABCD"]
    for y in (
        run_c(approximation.to_c(), impulse, tmp_path),
        control.forced_response(approximation.to_control(), U=impulse).outputs,
        signal.dlsim(approximation.to_scipy(), impulse)[1],
        signal.dlsim([*(module[name] for name in "ABCD"), 1], impulse)[1],
        signal.dlsim([*(np.array(rows, dtype=float) for rows in matrices), 1], impulse)[1],
    ):
        assert np.ravel(y) == pytest.approx([0, 1, -1.5, 2.25])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rid.approximate("1/(1 + s^0.5)"), "band must be the"),
        (lambda: rid.approximate("1/(1 + s^0.5)", (10, 1)), "must be increasing"),
        (lambda: rid.approximate("K/(1 + s^0.5)", BAND), "K"),
        (lambda: rid.approximate("1/(1 + s^0.5)", BAND).to_c(), "sampling step"),
        (lambda: rid.approximate("1/(1 + s^0.5)", BAND).to_c(1, name="a; b"), "letters"),
        (lambda: rid.approximate(MODELS["resonant"], BAND).to_spice(), "not the impedance"),
        (lambda: rid.approximate(MODELS["spline"], BAND).to_control(), "operating point"),
    ],
)
def test_approximate_and_exports_reject_invalid_arguments(call, message):
    with pytest.raises(rid.InputError, match=message):
        call()
