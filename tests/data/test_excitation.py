"""Test signals."""

import numpy as np
import pytest

import robustid as rid


def test_prbs_has_the_autocorrelation_of_a_maximal_length_sequence():
    bits = rid.prbs(127 * 3, dwell=3, seed=4)[::3]
    assert [bits @ np.roll(bits, lag) for lag in (0, 1, 50)] == [127, -1, -1]


def test_multisine_has_unit_amplitudes_and_a_low_peak():
    spectrum = np.abs(np.fft.rfft(rid.multisine(1000, 0.01, np.arange(1, 21) / 10))) / 500
    assert spectrum[:30] == pytest.approx([0, *[1] * 20, *[0] * 9], abs=1e-9)
    assert np.abs(rid.multisine(1000, 0.01, np.arange(1, 21) / 10)).max() < 2 * np.sqrt(10)


def test_multilevel_holds_each_level_equally_often():
    levels = rid.multilevel(60, [0, 2, 5], dwell=4, seed=1)
    assert np.unique(levels, return_counts=True)[1].tolist() == [20, 20, 20]
    assert (levels.reshape(-1, 4) == levels[::4, None]).all()


def test_multisine_rejects_frequencies_above_nyquist():
    with pytest.raises(rid.InputError, match="half the sampling rate"):
        rid.multisine(10, 1, [0.7])
