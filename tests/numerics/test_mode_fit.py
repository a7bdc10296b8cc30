"""Approximation of transfer functions by modes."""

from robustid.numerics.mode_fit import ModeFitter


def test_warm_start_discards_a_previous_growing_mode():
    fitter = ModeFitter(500, 1)
    assert fitter.fit_transfer(lambda s: (1 / (s**0.8 - 1.5))[None], 1e-4).modes.growth > 1
    assert fitter.fit_transfer(lambda s: (1 / (s**0.8 + 1.5))[None], 1e-4).modes.growth < 1 / 500
