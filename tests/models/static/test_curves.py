"""Static curves."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import CubicSpline

import robustid as rid

KNOTS, SLOPES = [-1.0, 0.5, 1.0, 3.0], {"c1": 2.0, "c2": -1.0, "c3": 0.5}
HEIGHTS = [-2.0, 1.0, 0.5, 1.5]


def test_values_match_closed_forms_and_scipy():
    u = np.linspace(-1, 3, 41)
    assert rid.PiecewiseLinear(KNOTS).with_params(**SLOPES)(u) == pytest.approx(np.interp(u, KNOTS, HEIGHTS))
    natural, spline = CubicSpline(KNOTS, HEIGHTS, bc_type="natural"), rid.Spline(KNOTS).with_params(**SLOPES)
    assert spline(u) == pytest.approx(natural(u) - natural(0))
    assert spline.slope(u) == pytest.approx(natural(u, 1))
    assert spline([-3, 5]) == pytest.approx(natural([-1, 3]) + natural([-1, 3], 1) * [-2, 2] - natural(0))
    breakpoints = {"slope": 2, "low": -1, "high": 0.5}
    assert rid.DeadZone().with_params(**breakpoints)([-2, 0, 1]).tolist() == [-2, 0, 1]
    assert rid.Saturation().with_params(**breakpoints)([-2, 0.2, 1]).tolist() == [-2, 0.4, 1]
    basis = rid.Basis(["u*abs(u)", "log(u + 3)", np.tanh]).with_params(c1=1, c2=2, c3=3)
    assert basis(u) == pytest.approx(u * abs(u) + 2 * np.log(u + 3) + 3 * np.tanh(u))
    assert rid.Polynomial(3).with_params(c1=1, c2=0, c3=2)([2, -1]).tolist() == [18, -3]


@given(st.floats(0.1, 10), st.floats(-5, 5), st.sampled_from(range(4)))
def test_transform_argument_preserves_the_curve(scale, shift, kind):
    breakpoints = {"slope": 2, "low": -0.3, "high": 0.5}
    curve, values = [
        (rid.Polynomial(3), SLOPES),
        (rid.Spline(KNOTS), SLOPES),
        (rid.DeadZone(), breakpoints),
        (rid.Saturation(), breakpoints),
    ][kind]
    transformed, new_values, constant = curve.transform_argument(values, scale, shift)
    u = np.linspace(-2, 4, 13)
    assert transformed.evaluate_at(scale * u + shift, new_values) + constant == pytest.approx(
        curve.evaluate_at(u, values), abs=1e-8
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rid.Spline([0, 2, 1]), "rising knots"),
        (lambda: rid.Spline(2).with_params(c1=1, c2=1)(0), "no knots yet"),
        (lambda: rid.Basis(["a*u"]), "in u alone"),
        (lambda: rid.Basis(["__import__(u)"]), "no function"),
        (lambda: rid.Polynomial(2)([1]), "no value for c1, c2"),
    ],
)
def test_invalid_curve_is_rejected(call, message):
    with pytest.raises(rid.InputError, match=message):
        call()
