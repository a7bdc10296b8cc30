"""Shared and separate offsets of several datasets."""

import numpy as np
import pytest

import robustid as rid
from tests.support.fits import FRACTIONAL_LAG, FRACTIONAL_LAG_TRUTH, assert_covers
from tests.support.signals import make_prbs, simulate_record


@pytest.mark.parametrize("shift", [0, 0.1, 30])
def test_records_share_an_offset_unless_they_differ(shift):
    records = [
        simulate_record(
            FRACTIONAL_LAG,
            FRACTIONAL_LAG_TRUTH | {"offset": 1 + shift * (k == 2)},
            k + make_prbs(400, seed=k),
            noise=0.02,
            seed=k,
        )
        for k in range(3)
    ]
    fit = rid.fit(records, FRACTIONAL_LAG)
    assert_covers(
        fit, FRACTIONAL_LAG_TRUTH | {"offset": 1} | ({"run2.offset": 1, "run3.offset": 1 + shift} if shift else {})
    )
    assert ["differ in offset" in warning for warning in fit.warnings] == [True] * bool(shift)
    assert list(rid.fit(records, FRACTIONAL_LAG, separate_offsets=False).params) == [*FRACTIONAL_LAG_TRUTH, "offset"]


def test_offset_alone_is_fitted_to_a_record_and_a_spectrum():
    model, frequency = rid.Transfer(FRACTIONAL_LAG).with_params(**FRACTIONAL_LAG_TRUTH), np.geomspace(1e-3, 1, 20)
    spectrum = rid.Spectrum(frequency=frequency, response=model.frequency_response(frequency) * (1 + 0.1 * frequency))
    record = simulate_record(FRACTIONAL_LAG, FRACTIONAL_LAG_TRUTH | {"offset": 1}, make_prbs(400), noise=0.02)
    assert rid.fit([record, spectrum], model).params["offset"] == pytest.approx(1, abs=0.01)


def test_input_spikes_are_repaired_when_the_offsets_also_differ():
    first, second = (
        simulate_record(
            FRACTIONAL_LAG, FRACTIONAL_LAG_TRUTH | {"offset": k}, make_prbs(400, seed=k), noise=0.02, seed=k
        )
        for k in range(2)
    )
    spiked = rid.Record(u=first.u + 40 * np.isin(np.arange(400), [55, 155, 255]), y=first.y, dt=1)
    fit = rid.fit([spiked, second], FRACTIONAL_LAG)
    assert_covers(fit, FRACTIONAL_LAG_TRUTH | {"offset": 0, "run2.offset": 1})
    assert fit.rmse < 0.025


def test_record_of_one_sample_does_not_disturb_a_joint_fit():
    record = simulate_record(FRACTIONAL_LAG, FRACTIONAL_LAG_TRUTH, make_prbs(400), noise=0.02)
    one_sample = rid.Record(u=record.u[:3], y=[record.y[0], np.nan, np.nan], dt=1)
    assert_covers(rid.fit([record, one_sample], FRACTIONAL_LAG), FRACTIONAL_LAG_TRUTH)
