"""Difference equations."""

import numpy as np
import pytest

import robustid as rid

PLANT = rid.Discrete(na=1, nb=1, nk=1).with_params(a1=-0.5, b0=1)


def test_short_simulations_match_exact_values():
    assert PLANT.simulate(np.ones(4, dtype=int)).tolist() == [0, 1, 1.5, 1.75]
    assert PLANT.simulate(np.zeros(4), initial=4).tolist() == [8, 4, 2, 1]
    assert PLANT.with_params(a1=-1).simulate([2, 2, 2], initial="steady").tolist() == [0, 2, 4]
    delayed = rid.Discrete(1, 3, 1).with_params(a1=-0.5, b0=1, b1=-2, b2=3)
    assert delayed.simulate([1, 0, 0, 0]).tolist() == [0, 1, -1.5, 2.25]
    assert rid.Discrete(0, 1).with_params(b0=2, offset=1).simulate([1, 2]).tolist() == [3, 5]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: PLANT.simulate([1, 1, 1], t=[0, 1, 3]), "evenly spaced"),
        (lambda: PLANT.with_params(a1=-9).simulate(np.ones(999)), "unstable"),
        (lambda: rid.Discrete(1, 0), "nb must be a whole number"),
    ],
)
def test_invalid_order_grid_or_values_are_rejected(call, message):
    with pytest.raises(rid.InputError, match=message):
        call()
