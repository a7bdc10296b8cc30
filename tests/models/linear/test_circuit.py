"""Parsing and evaluation of equivalent circuits."""

import itertools
import re

import numpy as np
import pytest
from hypothesis import strategies as st

import robustid as rid
from tests.support.fuzzing import assert_majority_is_checked
from tests.support.oracles import invert_step_response

FREQUENCIES = np.geomspace(1e4, 0.01, 60)
JW = 2j * np.pi * FREQUENCIES


@pytest.mark.parametrize(
    ("circuit", "values", "expected"),
    [
        ("R0-C1-L2", {"R0": 2, "C1": 3, "L2": 5}, 2 + 1 / (3 * JW) + 5 * JW),
        ("p(R_1, CPE_1)", {"R_1": 2, "CPE_1_0": 3, "CPE_1_1": 0.8}, 1 / (1 / 2 + 3 * JW**0.8)),
        ("W1", {"W1": 2}, 2 * (1 - 1j) / np.sqrt(JW.imag)),
        ("Wo1", {"Wo1_0": 2, "Wo1_1": 3}, 2 / np.sqrt(3 * JW) / np.tanh(np.sqrt(3 * JW))),
        ("Ws1", {"Ws1_0": 2, "Ws1_1": 3}, 2 * np.tanh(np.sqrt(3 * JW)) / np.sqrt(3 * JW)),
        ("Zarc1", {"Zarc1_0": 2, "Zarc1_1": 3, "Zarc1_2": 0.6}, 2 / (1 + (3 * JW) ** 0.6)),
        ("R_1_1-K2_b", {"R_1_1": 1, "K2_b_0": 2, "K2_b_1": 3}, 1 + 2 / (1 + 3 * JW)),
        ("La1", {"La1_0": 2, "La1_1": 0.8}, (2 * JW) ** 0.8),
        ("p(R1-p(R2,R3),R4,R5)", {"R1": 1, "R2": 2, "R3": 2, "R4": 4, "R5": 4}, 1 + 0 * JW),
    ],
)
def test_impedance_matches_the_closed_form(circuit, values, expected):
    model = rid.Circuit(circuit)
    assert model.names == tuple(values)
    assert model.with_params(**values).frequency_response(FREQUENCIES) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("circuit", "message"),
    [
        ("", "element such as R0"),
        ("R0-", "its end"),
        ("R0-X1", "no element 'X'.*'CPE'"),
        ("p(R1,C1", r"or '\)'"),
        ("p(R1)", "two branches"),
        ("R0C1", "element such as R0"),
        ("R0+R1", r"'\+'"),
        ("R0-p(R0,C1)", "R0 appears twice"),
        ("p(" * 99, "nested"),
        ("R1-" * 999, "limit"),
    ],
    ids=lambda text: text[:12],
)
def test_malformed_circuit_is_rejected(circuit, message):
    with pytest.raises(rid.InputError, match=message):
        rid.Circuit(circuit)


def number_elements(text):
    numbers = itertools.count()
    return re.sub("#", lambda _: str(next(numbers)), text)


CIRCUITS = st.recursive(
    st.sampled_from(["R#", "C#", "L#", "CPE#", "Wo#", "W#", "La#", "G_#_1", "TLMQ#"]),
    lambda parts: st.tuples(st.sampled_from(["{}-{}", "p({},{})"]), parts, parts).map(lambda cells: str.format(*cells)),
    max_leaves=5,
).map(number_elements)


def test_any_edited_circuit_is_passive_or_rejected():
    assert_majority_is_checked(CIRCUITS, [*"-,() 1s", "p(", "R1", "C1"], check_passivity)


def check_passivity(text):
    model = rid.Circuit(text)
    z = model.with_params(**dict.fromkeys(model.names, 0.7)).frequency_response(FREQUENCIES)
    assert (z.real >= -1e-9 * np.abs(z)).all()


def test_inductive_elements_simulate_only_beside_a_bounded_branch():
    model = rid.Circuit("L0-p(R1,La1)").with_params(L0=1, R1=2, La1_0=3, La1_1=0.8)
    expected = invert_step_response(lambda s: 1 / (1 / 2 + (3 * s) ** -0.8), [0.1, 2], digits=15)
    assert model.step_response([0.1, 2]) == pytest.approx(expected, rel=1e-5)
    with pytest.raises(rid.InputError, match="through L1, L2 its"):
        rid.Circuit("L0-p(R1-L1,L2)").with_params(L0=1, R1=1, L1=1, L2=1).step_response([1])
