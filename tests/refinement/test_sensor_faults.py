"""Missing, frozen and clipped outputs."""

import numpy as np
import pytest

import robustid as rid
from tests.support.fits import FRACTIONAL_LAG, FRACTIONAL_LAG_TRUTH, assert_covers, replace_output
from tests.support.signals import make_multisine, make_prbs, make_step, simulate_record


def test_missing_and_frozen_samples_get_zero_weight():
    record = simulate_record("K/(1 + tau*s)", {"K": 2, "tau": 60}, make_step(600), noise=0.01)
    y = record.y.copy()
    y[300], y[81:131] = np.nan, y[80]
    fit = rid.fit(replace_output(record, y), "K/(1 + tau*s)")
    assert fit.outliers.tolist() == list(range(81, 131))
    assert not fit.weights[[300, *range(81, 131)]].any()
    assert fit.scores.samples == 599
    assert any("frozen for 50 samples" in warning for warning in fit.warnings)
    assert_covers(fit, {"K": 2, "tau": 60})


@pytest.mark.parametrize(
    ("u", "low", "high"),
    [(make_prbs(900, dwell=40), -1.0, 0.8), (make_step(900), None, 1.6), (make_multisine(900), None, 2.0)],
)
def test_clipping_does_not_bias_the_fit(u, low, high):
    record = simulate_record(FRACTIONAL_LAG, FRACTIONAL_LAG_TRUTH, u, noise=0.01)
    fit = rid.fit(replace_output(record, record.y.clip(low, high)), FRACTIONAL_LAG)
    assert_covers(fit, FRACTIONAL_LAG_TRUTH)
    assert any(f"clipped at {high:g}" in warning for warning in fit.warnings)
