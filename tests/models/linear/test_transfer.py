"""The methods of `Transfer`."""

import numpy as np
import pytest

import robustid as rid


@pytest.mark.parametrize(
    ("formula", "arguments", "expected"),
    [
        ("1/(s+1)", {"u": [1, 0, 0], "dt": 1}, [0, 0.632121, 0.232544]),
        ("2*exp(-2.5*s)/(10*s+1)", {"u": [1, 1, 1, 1], "dt": 1}, [0, 0, 0, 0.097541]),
        ("1/(s^0.5+1)", {"u": [1, 1], "dt": 1}, [0, 0.572416]),
        ("1/s", {"u": [0, 1, 1], "t": [0, 10, 11]}, [0, 0, 1]),
        ("1/s", {"u": [0, 1, 1], "t": [0, 10, 11], "hold": "linear"}, [0, 5, 6]),
        ("2 + 1/s", {"u": [0, 0, 1, 1], "t": [0, 1, 1, 3], "hold": "linear"}, [0, 0, 2, 4]),
        ("exp(-0.3*s)", {"u": [1, 2, 3, 4, 5], "dt": 0.1}, [0, 0, 0, 1, 2]),
        ("(1 - exp(-2*s))/s", {"u": [1, 1, 1, 1], "dt": 1}, [0, 1, 2, 2]),
        ("3", {"u": [2], "dt": 1}, [6]),
        ("2/(s+1)", {"u": [40, 40, 40], "dt": 1, "initial": "steady"}, [80, 80, 80]),
        ("1/(s+1)", {"u": [0, 0], "dt": 1, "initial": 8}, [8, 8 / np.e]),
        ("5 + 1/(s*(s+1))", {"u": [2, 2, 2], "dt": 1, "initial": "steady"}, [10, 12, 14]),
    ],
)
def test_short_simulations_match_exact_values(formula, arguments, expected):
    assert rid.Transfer(formula).simulate(**arguments) == pytest.approx(expected, abs=1e-6)


def test_step_response_takes_unsorted_times_and_omits_the_offset():
    model = rid.Transfer("K/(s+1)").with_params(K=2, offset=7)
    assert model.step_response([2, -1, 0.5]) == pytest.approx([2 * (1 - np.exp(-2)), 0, 2 * (1 - np.exp(-0.5))])
    assert model.simulate(u=[0, 0], dt=1) == pytest.approx([7, 7])


def test_frequency_response_is_in_hertz():
    s = 2j * np.pi * np.array([0.1, 3])
    assert rid.Transfer("exp(-s)/(s^0.5+1)").frequency_response([0.1, 3]) == pytest.approx(np.exp(-s) / (s**0.5 + 1))


@pytest.mark.parametrize(
    ("formula", "arguments", "message"),
    [
        ("s + 1", {}, "not causal"),
        ("s^0.3", {}, "not causal"),
        ("exp(2*s)/(s+1)", {}, "not causal"),
        ("1/(1 + (-2*s)^0.5)", {}, "finite real"),
        ("tanh(s)", {}, "accurately"),
        ("1/(s - 50)", {}, "unstable"),
        ("1/(1 - 1e-12*s)", {}, "unstable"),
        ("K/(s+1)", {}, "no value for K"),
        ("1/s", {"u": [1, np.nan]}, "sample 2"),
        ("1/s", {"hold": "foh"}, "'zoh', 'linear'"),
        ("1/s", {"initial": "estimate"}, "no state to estimate"),
        ("1/s", {"dt": None}, "sampling step"),
    ],
)
def test_simulate_rejects_invalid_models_and_arguments(formula, arguments, message):
    with pytest.raises(rid.InputError, match=message):
        rid.Transfer(formula).simulate(**{"u": np.ones(100), "dt": 1.0} | arguments)
