import math
import pickle

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import robustid as rid
from tests.support import transcriptions

SIGNAL = np.random.default_rng(0).normal(1, 1, 300)


@given(st.one_of(st.floats(0, 4), st.sampled_from([0, 1, 2, 1 - 1e-15, 1e-12, 10])), st.floats(1e-4, 10))
def test_integral_equals_literal_sum(order, dt):
    expected = transcriptions.compute_integral(SIGNAL, order, dt)
    assert rid.BlockPulse(dt).integrate(SIGNAL, order) == pytest.approx(expected, abs=1e-8 * np.abs(expected).max())


@pytest.mark.slow
@pytest.mark.parametrize("order", [0.05, 0.8, 0.999, 2.2])
def test_kernel_is_accurate_at_large_lags(order):
    count = 2_000_000
    with mpmath.workdps(50):
        power = mpmath.mpf(order) + 1
        exact = float((count**power - 2 * (count - 1) ** power + (count - 2) ** power) / mpmath.gamma(power + 1))
    assert rid.BlockPulse(1).matrix(order, count).first_row[-1] == pytest.approx(exact, rel=1e-12)
    assert rid.BlockPulse(1).integrate(np.arange(count) == 0, order)[-1] == pytest.approx(exact, rel=1e-7)


def test_matrix_equals_equation_9():
    matrix = rid.BlockPulse(0.1).matrix(0.7, SIGNAL.size)
    dense = matrix.dense()
    assert dense[0] == pytest.approx(0.1**0.7 / math.gamma(2.7) * transcriptions.compute_xi(0.7, SIGNAL.size))
    assert np.array_equal(dense[2], np.append([0, 0], dense[0, :-2]))
    assert SIGNAL @ matrix == pytest.approx(SIGNAL @ dense, rel=1e-7)


@pytest.mark.parametrize("order", [0.3, 0.8, 1.6])
def test_integral_converges_at_second_order(order):
    errors = []
    for count in (200, 400):
        pulses = rid.BlockPulse(1 / count)
        exact = pulses.expand(lambda t: 2 * t ** (2 + order) / math.gamma(3 + order), count)
        errors.append(np.abs(pulses.integrate(pulses.expand(np.square, count), order) - exact).max())
    assert np.log2(errors[0] / errors[1]) == pytest.approx(2, abs=0.12)


def test_integrator_equals_batch_integral_in_constant_storage():
    integrator = rid.BlockPulse(0.01).integrator(1.3)
    size = len(pickle.dumps(integrator))
    chunks = np.hstack([integrator(SIGNAL[0]), integrator(SIGNAL[1:7]), integrator(SIGNAL[7:])])
    assert np.array_equal(chunks, rid.BlockPulse(0.01).integrate(SIGNAL, 1.3))
    assert len(pickle.dumps(integrator)) == size


def test_regression_recovers_coefficients_of_four_terms():
    orders, a, b = [0, 0.4, 1.1, 1.9], [3.0, 1.0, 2.0], 4.0
    y = transcriptions.solve_integral_equation(SIGNAL, orders, a, b, 0.02)
    regressors, target = rid.BlockPulse(0.02).regression(SIGNAL, y, orders)
    assert np.linalg.lstsq(regressors, target)[0] == pytest.approx([*a, b], rel=1e-6)
    assert rid.BlockPulse.step_bound([[1, 2], [3, 4]]) == 2 / 25


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda pulses: pulses.integrate([1, np.nan], 1), "sample 2"),
        (lambda pulses: pulses.integrate([1, 2], -1), "between 0 and"),
        (lambda pulses: pulses.matrix(1, 10**6).dense(), "first_row"),
        (lambda pulses: pulses.regression([1, 2], [1, 2], [1, 1]), "once"),
    ],
)
def test_block_pulse_rejects_invalid_arguments(call, message):
    with pytest.raises(rid.InputError, match=message):
        call(rid.BlockPulse(1))
