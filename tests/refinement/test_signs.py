import robustid as rid
from tests.support.fits import assert_covers
from tests.support.signals import make_prbs, simulate_record


def test_damping_passes_through_zero_for_a_growing_oscillation():
    truth = {"b": 0.25, "a1": -0.006, "a0": 0.25}
    record = simulate_record("b/(s^2 + a1*s + a0)", truth, make_prbs(1000), noise=0.05)
    fit = rid.fit(record, "b/(s^2 + a1*s + a0)")
    assert_covers(fit, truth)
    assert any("unstable" in warning for warning in fit.warnings)
