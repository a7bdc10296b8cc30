"""Models that combine curves, dynamics and baselines."""

import numpy as np
import pytest
from scipy.integrate import cumulative_trapezoid

import robustid as rid
from robustid.models import composition
from tests.support.signals import make_multisine

KNOTS, SLOPES = [-1.0, 0.5, 1.0, 3.0], {"c1": 2.0, "c2": -1.0, "c3": 0.5}
LAG = rid.Transfer("K/(1 + tau*s)").with_params(K=2, tau=5)


def test_system_output_is_composed_of_its_parts(monkeypatch):
    monkeypatch.setattr(composition, "CHUNK_SIZE", 16)
    t, u = (
        np.cumsum(np.random.default_rng(0).uniform(0.5, 1.5, 60)),
        np.column_stack([make_multisine(60), np.arange(60) % 7]),
    )
    square = rid.Polynomial(2).with_params(c1=1, c2=0.1)
    table = rid.ChargeTable([0, 1, 2], [3, 4, 4.5], input=2).with_params(start=0.1, capacity=100)
    system = rid.System({"a": LAG, "b": rid.Hammerstein(square, LAG)}, output=square, baseline=table)
    x = LAG.simulate(u[:, 0], t=t, hold="linear") + LAG.simulate(square(u[:, 1]), t=t, hold="linear")
    charge = 5 + cumulative_trapezoid(u[:, 1], t, initial=0)
    expected = square(x) + np.interp(0.1 + charge / 100, [0, 1, 2], [3, 4, 4.5])
    assert system.simulate(u, t=t, hold="linear", charge=5) == pytest.approx(expected, abs=1e-6)
    assert system.names == (
        "a.K",
        "a.tau",
        "b.K",
        "b.tau",
        "b.c1",
        "b.c2",
        "output.c1",
        "output.c2",
        "start",
        "capacity",
    )
    assert eval(repr(system), {name: getattr(rid, name) for name in rid.__all__}) == system


@pytest.mark.parametrize("linear", [LAG, rid.Transfer("1/(2 + s)"), rid.Discrete(1, 2).with_params(a1=-0.5, b1=0.3)])
def test_linearized_model_matches_the_small_signal_response(linear):
    curves = rid.Polynomial(2).with_params(c1=1, c2=0.3), rid.Spline(KNOTS).with_params(**SLOPES)
    system, u = rid.Hammerstein(curves[0], linear, curves[1]).with_params(offset=7), 0.4 + 1e-4 * make_multisine(50)
    local = system.linearised(0.4)
    assert not local.plant.curves
    assert local.simulate(u, dt=1, initial=0.4) == pytest.approx(system.simulate(u, dt=1, initial=0.4), abs=1e-5)
    below, above = (system.simulate([level], dt=1, initial="steady")[0] for level in (0.3999, 0.4001))
    assert system.gain(0.4) == pytest.approx((above - below) / 2e-4, rel=1e-5)


def test_hammerstein_obeys_its_difference_equation(monkeypatch):
    monkeypatch.setattr(composition, "CHUNK_SIZE", 7)
    model = rid.Hammerstein(rid.Polynomial(2), rid.Discrete(na=2, nb=3, nk=0))
    u = np.random.default_rng(0).normal(size=40)
    y = model.with_params(a1=-1.35, a2=0.75, b1=0.25, b2=0.1, c1=0.5, c2=0.9).simulate(u=u)
    w = 0.5 * u + 0.9 * u**2
    assert dict(model.params) == {"b0": 1}
    assert y[2:] - 1.35 * y[1:-1] + 0.75 * y[:-2] == pytest.approx(w[2:] + 0.25 * w[1:-1] + 0.1 * w[:-2])


def test_name_shared_by_curve_and_formula_is_qualified():
    model = rid.Hammerstein(rid.Basis([np.sqrt]), "1/(s + c1)").with_params(**{"input.c1": 3, "c1": 2, "offset": 1})
    assert model.simulate([4, 4], dt=1) == pytest.approx([1, 1 + 3 * (1 - np.exp(-2))])
    assert model.simulate([4, 4], dt=1, initial="steady") == pytest.approx([4, 4])
    assert (dict(model.curve.params), dict(model.linear.params)) == ({"c1": 3}, {"c1": 2})


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rid.System([rid.Wiener("1/s", rid.Polynomial(2))] * 2), "one curve and one block"),
        (lambda: rid.System([LAG, LAG]).simulate([1, 2, 3], dt=1), r"shape \(N, 2\)"),
        (lambda: rid.System([LAG, LAG]).linear, "several inputs"),
        (lambda: rid.Wiener("1/s", rid.Polynomial(1).with_params(c1=1)).gain(1), "integrate"),
        (
            lambda: rid.Hammerstein(rid.Basis([np.log]), rid.Discrete(0, 1)).with_params(c1=1).simulate([1, -2]),
            "at u = -2",
        ),
        (lambda: rid.Hammerstein(rid.Discrete(1, 1), rid.Polynomial(2)), "a curve and then"),
    ],
)
def test_invalid_system_or_call_is_rejected(call, message):
    with pytest.raises(rid.InputError, match=message):
        call()
