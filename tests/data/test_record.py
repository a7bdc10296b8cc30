"""Records built from arrays."""

import numpy as np
import pytest

import robustid as rid


def test_rounded_stamps_count_as_uniform():
    t = np.arange(100)[3:] / 500e3
    assert rid.Record(u=t, y=t, t=t).dt == pytest.approx(2e-6)
    assert rid.Record(u=t, y=t, t=1.7e9 + np.arange(97) / 10).dt == pytest.approx(0.1)
    assert rid.Record(u=[0, 0, 0], y=[0, 0, 0], t=[0, 1, 2.001]).dt is None


def test_record_keeps_a_read_only_copy():
    y = np.arange(3.0)
    record = rid.Record(u=[1, 2, 3], y=y, dt=2)
    y[0] = 9
    assert (record.y.tolist(), record.t.tolist()) == ([0, 1, 2], [0, 2, 4])
    assert y.flags.writeable
    assert not record.y.flags.writeable


def test_window_and_split_choose_scored_samples():
    record = rid.Record(u=np.ones(10), y=[0, 1, np.nan, 3, 4, 5, 6, 7, 8, 9], dt=0.1).window(0.1, 0.7)
    early, late = record.split(1 / 3)
    assert np.flatnonzero(early.scored).tolist() == [1, 3, 4, 5]
    assert np.flatnonzero(late.scored).tolist() == [6, 7]
    with pytest.raises(rid.InputError, match=r"runs from 0 to 0\.9"):
        record.window(5, 6)
    with pytest.raises(rid.InputError, match="between 0 and 1"):
        record.split(25)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"t": [0, 2, 1]}, "backwards at sample 3"),
        ({"t": [0, np.nan, 1]}, "Sample 2 has no time"),
        ({"t": [1, 1, 1]}, "never advances"),
        ({"t": [0, 1]}, "equally long"),
        ({"dt": 0}, "positive"),
        ({"dt": 1, "t": [0, 1, 2]}, "not both"),
        ({"dt": 1, "y": [1, 2]}, "equally long"),
        ({"dt": 1, "y": ["a", "b", "c"]}, "real numbers"),
        ({"dt": 1, "y": [1j, 2, 3]}, "real numbers"),
        ({"dt": 1, "initial": "stedy"}, "'steady'"),
    ],
)
def test_invalid_record_is_rejected(arguments, message):
    with pytest.raises(rid.InputError, match=message):
        rid.Record(**{"u": [1, 2, 3], "y": [1, 2, 3]} | arguments)


def test_filled_inputs_follow_a_changed_hold():
    record = rid.Record(u=[0, np.nan, 2], y=[0, 0, 0], dt=1)
    assert record.filled_inputs.tolist() == [[0, 0, 2]]
    assert record.with_conditions("linear", None).filled_inputs.tolist() == [[0, 1, 2]]


def test_filled_inputs_follow_a_repaired_input():
    record = rid.Record(u=np.where(np.arange(100) == 50, 9.0, 1.0), y=np.zeros(100), dt=1)
    assert record.filled_inputs.max() == 9
    assert record.repaired().filled_inputs.max() == 1
