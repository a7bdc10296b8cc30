"""Spikes in the measured input are repaired, unless the output responds to them."""

import numpy as np
import pytest

import robustid as rid
from tests.support.block_systems import simulate_impact_test
from tests.support.fits import FRACTIONAL_LAG, FRACTIONAL_LAG_TRUTH, replace_output
from tests.support.signals import make_prbs, simulate_record


@pytest.mark.slow
@pytest.mark.parametrize("amplitude", [25, 1e12])
@pytest.mark.parametrize(
    ("rows", "message"), [([100, 433, 700], "3 isolated spikes"), (range(300, 312), "12 out-of-range samples")]
)
def test_input_faults_are_repaired_but_real_pulses_are_not(rows, message, amplitude):
    record = simulate_record(FRACTIONAL_LAG, FRACTIONAL_LAG_TRUTH, make_prbs(900, dwell=45), noise=0.01)
    spiked_input = record.u + amplitude * np.isin(np.arange(900), rows)
    corrupted = rid.Record(u=spiked_input, y=record.y, dt=1)
    fit, clean = rid.fit(corrupted, FRACTIONAL_LAG), rid.fit(record, FRACTIONAL_LAG)
    assert fit.params == pytest.approx(clean.params)
    for result in (fit, clean.validate(corrupted)):
        assert [message in warning for warning in result.warnings] == [True]
        assert result.rmse == pytest.approx(clean.rmse)
    assert np.array_equal(corrupted.u, spiked_input)
    pulsed = simulate_record(FRACTIONAL_LAG, FRACTIONAL_LAG_TRUTH, np.minimum(spiked_input, 25), noise=0.01)
    assert rid.fit(pulsed, FRACTIONAL_LAG).warnings == ()
    assert clean.validate(pulsed).rmse < 0.02
    assert not any(message in warning for warning in clean.validate(replace_output(pulsed, -0.5 * pulsed.y)).warnings)


@pytest.mark.slow
@pytest.mark.parametrize(("frequencies", "damping"), [([1.2], 0.03), ([0.5, 1.3], 0.003)])
def test_real_impulses_are_kept_when_the_model_cannot_reproduce_them(frequencies, damping):
    fit = rid.fit(simulate_impact_test(frequencies, damping, 3000)[0], "K/(1 + (tau*s)^alpha)")
    assert not any("filled in" in warning for warning in fit.warnings)
