"""Stability of formulas in s."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import robustid as rid


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("1/(s^0.5-1)", "unstable"),
        ("1/(s-s^0.5+1)", "stable"),
        ("4/(s^2.2+2*s^1.1+5)", "stable"),
        ("1/(s^1.99+1)", "stable"),
        ("1/(s^2.01+1)", "unstable"),
        ("1/(s^2+1)", "marginal"),
        ("1/(s^4+2*s^2+1.0001)", "unstable"),
        ("1/(s^4+0.004*s^3+2.000004*s^2+0.004*s+1)", "stable"),
        ("1/s^0.3", "marginal"),
        ("(1-s)*exp(-5*s)/(1+s)^2", "stable"),
        ("1/(1 + 2/(s-1))", "stable"),
        ("1/(1e-12*s - 1)", "unstable"),
        ("1/(1e12*s - 1)", "unstable"),
        ("tanh(sqrt(s))/sqrt(s)", "stable"),
        ("coth(sqrt(s))/sqrt(s)", "marginal"),
        ("1/(0.5 - tanh(sqrt(s))/sqrt(s))", "unstable"),
        ("1/(1+s)^0.5", "stable"),
    ],
)
def test_stability_is_classified_correctly(formula, expected):
    model = rid.Transfer(formula)
    assert (model.stability(), model.is_stable()) == (expected, expected == "stable")


@settings(max_examples=150)
@given(st.floats(0.2, 1.8), st.lists(st.floats(-3, 3).filter(lambda x: abs(x) > 0.05), min_size=1, max_size=4))
def test_stability_follows_matignons_criterion(order, coefficients):
    margins = np.abs(np.angle(np.roots([1, *coefficients]))) - order * np.pi / 2
    if np.abs(margins).min() > 1e-3:
        count = len(coefficients)
        terms = (f"({c!r})*s^{order * (count - k)!r}" for k, c in enumerate([1, *coefficients]))
        assert rid.Transfer(f"1/({'+'.join(terms)})").is_stable() == (margins > 0).all()
