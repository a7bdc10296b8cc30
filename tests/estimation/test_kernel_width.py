"""The adaptive kernel width rejects outliers and keeps informative samples."""

import numpy as np
import pytest

import robustid as rid
from tests.support.fits import FRACTIONAL_LAG, FRACTIONAL_LAG_TRUTH, assert_covers, replace_output
from tests.support.signals import make_prbs, make_step, simulate_record


@pytest.mark.parametrize("amplitude", [1.0, 1e12, 1e300, 1.7e308])
def test_outlier_bursts_of_any_amplitude_are_rejected(amplitude):
    record = simulate_record(FRACTIONAL_LAG, FRACTIONAL_LAG_TRUTH, make_prbs(1000), noise=0.01)
    is_corrupted = np.arange(1000) % 100 // 20 == 3
    fit = rid.fit(replace_output(record, record.y + amplitude * is_corrupted), FRACTIONAL_LAG)
    assert np.array_equal(fit.outliers, np.flatnonzero(is_corrupted))
    assert fit.scores.inlier_rmse == pytest.approx(0.01, rel=0.1)
    assert fit.rmse == pytest.approx(min(amplitude, 1e100) * np.sqrt(0.2), rel=0.01)
    assert_covers(fit, FRACTIONAL_LAG_TRUTH)


def test_short_pulse_in_a_long_quantized_record_is_not_rejected():
    u = make_step(5000, 200) - make_step(5000, 260)
    record = simulate_record("K/(1 + tau*s)", {"K": 2, "tau": 20}, u)
    fit = rid.fit(replace_output(record, (record.y / 0.02).round() * 0.02), "K/(1 + tau*s)")
    assert fit.outliers.size == 0
    assert (fit.params["K"], fit.params["tau"]) == pytest.approx((2, 20), rel=0.01)
