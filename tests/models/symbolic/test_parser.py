"""Parsing of formulas in s."""

import time

import numpy as np
import pytest
from hypothesis import strategies as st

import robustid as rid
from tests.support.fuzzing import assert_majority_is_checked


def evaluate_formula(formula, s, **values):
    return rid.Transfer(formula).with_params(**values).frequency_response(s.imag / (2 * np.pi))


def test_operators_have_mathematical_precedence():
    s = 0.7j
    assert evaluate_formula("-s^2/(1+s)^2^1.5*3 - 2**-1", s) == pytest.approx(-(s**2) / (1 + s) ** 2**1.5 * 3 - 0.5)


def test_any_name_is_a_parameter():
    assert evaluate_formula("lambda/(τ*s + e) + self", 1j, **{"lambda": 2, "τ": 3, "e": 1, "self": 5}) == pytest.approx(
        2 / (3j + 1) + 5
    )


def test_sum_of_300_terms_is_parsed():
    formula = " + ".join(f"1/(s+{k})" for k in range(1, 301))
    assert evaluate_formula(formula, 1j) == pytest.approx(sum(1 / (1j + k) for k in range(1, 301)))


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("", "empty"),
        ("1/(s+1", "parentheses"),
        ("1/(s+)", "operand"),
        ("2s", r"'\*' between '2' and 's'"),
        ("K(s+1)", r"'\*' between 'K' and"),
        ("sin(s)", "no function 'sin'"),
        ("exp*2", "parentheses"),
        ("1/(1+0,5*s)", "','"),
        ("e^(-L*s)", r"exp\(-L\*s\)"),
        ("offset + 1/s", "baseline"),
        ("s/0", "divides by zero"),
        ("__import__('os')", "function"),
        ("s.real", "'.'"),
        ("1/(s + exp(-s))", "inside a denominator"),
        ("(" * 60 + "s" + ")" * 60, "nested"),
        ("s" + "^2" * 2000, "too many"),
        ("s+" * 3000 + "s", "limit"),
        ("*".join(f"(1+exp(-{k}*s))" for k in range(1, 40)), "terms"),
    ],
    ids=lambda text: text[:20],
)
def test_malformed_formula_is_rejected_quickly_with_its_cause(formula, message):
    start_time = time.process_time()
    with pytest.raises(rid.InputError, match=message):
        rid.Transfer(formula)
    assert time.process_time() - start_time < 5


FORMULAS = st.recursive(
    st.sampled_from(["2", ".5", "1e3", "1/(1+s)", "1/s", "1/(1+s^0.5)", "exp(-2*s)", "1/sqrt(1+s)", "s/(s+3)"]),
    lambda parts: st.tuples(parts, st.sampled_from("+-*"), parts).map(lambda cells: "({}){}({})".format(*cells)),
    max_leaves=4,
)


def test_any_edited_formula_simulates_or_is_rejected():
    tokens = [*"+-*/^() s20", "exp(", "sqrt(", "coth("]
    assert_majority_is_checked(FORMULAS, tokens, check_simulation)


def check_simulation(text):
    assert np.isfinite(rid.Transfer(text).simulate(u=np.ones(5), dt=1)).all()
