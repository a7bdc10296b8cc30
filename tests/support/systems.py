"""One model of each kind, with values."""

import numpy as np

import robustid as rid


def fill_values(model, **values):
    """Set `values`, and give each remaining parameter a value that differs from its neighbors'."""
    unset_names = [name for name in model.names if name not in values and name not in model.params]
    return model.with_params(**values, **{name: 0.3 + 0.17 * (k % 4) for k, name in enumerate(unset_names)})


LAG = "1/(1 + (2*s)^0.7)"
MODELS = {
    "fractional": rid.Transfer("K*exp(-L*s)/(1 + (tau*s)^alpha)").with_params(K=2, L=0.37, tau=3, alpha=0.6, offset=1),
    "resonant": rid.Transfer("4/(s^2.2 + 2*s^1.1 + 5)"),
    "integrator": rid.Transfer("0.3 + 0.1/s + 1/(1 + s^0.5)"),
    "two delays": rid.Transfer("exp(-0.2*s)/(1 + s) + 0.3*exp(-0.55*s)/(1 + (4*s)^0.8)"),
    "circuit": fill_values(rid.Circuit("R0-p(R1,CPE1)")).with_polarity(-1),
    "discrete": rid.Discrete(2, 2, 3).with_params(a1=-1.35, a2=0.75, b0=1, b1=0.3, offset=-2),
    "polynomial": fill_values(rid.Hammerstein(rid.Polynomial(3), rid.Discrete(1, 2, 0)), a1=-0.9),
    "spline": fill_values(rid.Hammerstein(rid.Spline([-0.8, 0, 0.3, 0.9]), LAG)),
    "dead zone": fill_values(rid.Hammerstein(rid.DeadZone(), LAG, rid.Polynomial(2))),
    "basis": fill_values(rid.Hammerstein(rid.Basis(["u*abs(u)", "tanh(u)"]), LAG, baseline=rid.Drift(2))),
    "wiener": fill_values(rid.Wiener(LAG, rid.PiecewiseLinear([-1, 0, 0.2, 1]))),
    "table": fill_values(rid.System(LAG, baseline=rid.ChargeTable([-9, -1, 0, 2, 9], [3, 3.5, 3.6, 3.9, 4.2]))),
    "charge": fill_values(rid.System(LAG, baseline=rid.ChargeCurve([-9, -1, 2, 9]))),
    "two inputs": fill_values(rid.System({"heat */": rid.Hammerstein(rid.Saturation(), LAG), "fan": "K/(1 + tau*s)"})),
}
LINEAR = ["fractional", "resonant", "integrator", "two delays", "circuit", "discrete"]


def make_inputs(model, count=400):
    k = np.arange(count)[:, None] // 12
    u = np.sin(k * k * (1.0 + np.arange(len(model.plant.paths))))
    return u[:, 0] if u.shape[1] == 1 else u


def make_noisy_fit():
    """Return a fit under Cauchy noise, and a second record of the same system."""
    model, rng = MODELS["fractional"], np.random.default_rng(0)
    u = make_inputs(model, 1200)
    estimation_record, validation_record = (
        rid.Record(u=inputs, y=model.simulate(inputs, dt=0.1) + 0.01 * rng.standard_cauchy(1200), dt=0.1)
        for inputs in (u, -u)
    )
    return rid.fit(estimation_record, str(model)), validation_record
