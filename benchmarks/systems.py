"""Random stable systems in random units, and their records with heavy-tailed noise or outlier bursts."""

from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter

import robustid as rid
from tests.support.examples import draw_stable_noise


@dataclass(frozen=True)
class Case:
    model: object
    truth: dict
    record: rid.Record
    description: str
    noise_free: np.ndarray
    """The noise-free output, up to a constant."""


def draw_structure(rng, term_count, corners, gain):
    """Return a formula with `term_count` terms in s, and values that give it the corner frequencies `corners`."""
    lowest_corner = corners[0]
    order = rng.uniform(0.3, 1.7)
    style = rng.integers(3)
    if term_count == 1 and style == 0:
        return "b/(s^alpha + a0)", {"b": gain * lowest_corner**order, "alpha": order, "a0": lowest_corner**order}
    if term_count == 1:
        delay = {"L": rng.uniform(0.1, 2) / lowest_corner} if style == 1 else {}
        formula = "K*exp(-L*s)/(1 + (tau*s)^alpha)" if delay else "K/(1 + (tau*s)^alpha)"
        return formula, {"K": gain, "tau": 1 / lowest_corner, "alpha": order, **delay}
    if style == 0:
        values = {"R0": gain * rng.uniform(0.2, 1)}
        for k, corner in enumerate(corners[1:][::-1], 1):
            values |= {f"R{k}": gain * rng.uniform(0.3, 1), f"tau{k}": 1 / corner, f"n{k}": rng.uniform(0.4, 1)}
        return " + ".join(["R0", *(f"R{k}/(1 + (tau{k}*s)^n{k})" for k in range(1, term_count))]), values
    orders = np.cumsum(rng.uniform(0.35, 1.2, term_count))
    # Adjacent terms have equal magnitude at a corner. Corners out of order give resonances.
    crossings = rng.permutation(corners) if style == 1 else corners
    coefficients = np.cumprod([1.0, *(crossings ** -np.diff(orders, prepend=0.0))])
    values = {f"n{k}": order for k, order in enumerate(orders, 1)}
    if style == 1:
        lower = " + ".join(f"a{k}*s^n{k}" for k in range(term_count - 1, 0, -1))
        values |= {f"a{k}": coefficients[k] / coefficients[-1] for k in range(term_count)}
        return f"b/(s^n{term_count} + {lower} + a0)", values | {"b": gain / coefficients[-1]}
    values |= {f"a{k}": coefficients[k] for k in range(1, term_count + 1)}
    return f"K/(1 + {' + '.join(f'a{k}*s^n{k}' for k in range(1, term_count + 1))})", values | {"K": gain}


def draw_input(rng, kind, sample_count):
    if kind == "step":
        return (np.arange(sample_count) >= rng.integers(1, sample_count // 5)).astype(float)
    if kind == "prbs":
        return np.repeat(rng.choice([-1.0, 1.0], sample_count), rng.integers(3, 40))[:sample_count]
    cycles = np.unique(np.geomspace(1, sample_count / rng.uniform(8, 40), 20).round())[:, None]
    waves = np.sin(2 * np.pi * (cycles * np.arange(sample_count) / sample_count + rng.random(cycles.shape)))
    return waves.sum(axis=0) / np.sqrt(cycles.size)


def draw_noise(rng, kind, sample_count, scale):
    if kind != "bursts":
        return draw_stable_noise(kind, 0, scale, sample_count, rng.integers(1 << 32))
    noise, is_outlier = rng.normal(0, scale, sample_count), np.zeros(sample_count, dtype=bool)
    sign = rng.choice([-1, 1], sample_count) if rng.random() < 0.5 else np.ones(sample_count)
    while is_outlier.mean() < 0.2:
        start, length = rng.integers(sample_count), rng.integers(5, 40)
        burst = slice(start, start + length)
        noise[burst] = scale * (sign[start] * 10 ** rng.uniform(1, 2.5) + rng.normal(size=is_outlier[burst].size))
        is_outlier[burst] = True
    return noise


def draw_formula_case(seed):
    rng = np.random.default_rng(seed)
    sample_count, term_count = int(rng.choice([500, 1000, 2000, 4000])), int(rng.integers(1, 4))
    dt, input_unit, output_unit = 10 ** rng.uniform(-6, 6, 3)
    gain = rng.choice([-1, 1]) * output_unit / input_unit
    while True:
        corners = np.sort(np.exp(rng.uniform(np.log(8 / sample_count), np.log(0.4), term_count))) / dt
        formula, truth = draw_structure(rng, term_count, corners, gain)
        model = rid.Transfer(formula).with_params(**truth)
        if model.is_stable():
            break
    kind = rng.choice(["step", "prbs", "multisine"])
    u = input_unit * draw_input(rng, kind, sample_count)
    noise_free = model.simulate(u=u, dt=dt)
    noise = [2.0, 1.5, 1.2, 1.0, 0.8, "bursts"][rng.integers(6)]
    level = 10 ** rng.uniform(-2.5, -1)
    y = noise_free + output_unit * rng.normal(0, 3) + draw_noise(rng, noise, sample_count, level * noise_free.std())
    description = f"{formula}, {sample_count} samples, {kind}, noise {noise} at {level:.3f}"
    return Case(formula, truth, rid.Record(u=u, y=y, dt=dt), description, noise_free)


def draw_curve(rng, u):
    """Return a static nonlinearity that spans the range of `u`, and its parameter values."""
    low, span, input_scale = u.min(), np.ptp(u), u.std()
    kind = rng.choice(["polynomial", "polynomial", "dead zone", "saturation", "piecewise", "spline"])
    if kind == "polynomial":
        weights = rng.normal(size=rng.integers(2, 5))
        return rid.Polynomial(weights.size), {f"c{k}": w / input_scale ** (k - 1) / k for k, w in enumerate(weights, 1)}
    if kind in ("dead zone", "saturation"):
        edges = {"low": low + span * rng.uniform(0.15, 0.42), "high": low + span * rng.uniform(0.58, 0.85)}
        return rid.DeadZone() if kind == "dead zone" else rid.Saturation(), edges | {"slope": 1.0}
    slopes = rng.normal(0.7, 0.8, rng.integers(3, 7))
    knots = low + span * np.linspace(0, 1, slopes.size + 1)
    curve = rid.Spline(knots) if kind == "spline" else rid.PiecewiseLinear(knots)
    return curve, {f"c{k}": slope for k, slope in enumerate(slopes, 1)}


def draw_difference_equation(rng, sample_count, gain):
    na, nb, nk = int(rng.integers(1, 5)), int(rng.integers(1, 5)), int(rng.integers(4))
    pair_count = rng.integers(na // 2 + 1)
    rates = np.exp(rng.uniform(np.log(20 / sample_count), np.log(2), na - pair_count))
    complex_poles = np.exp(rates[:pair_count] * (1j - rng.uniform(0.1, 0.8, pair_count)))
    a = np.poly([*complex_poles, *complex_poles.conj(), *np.exp(-rates[pair_count:])]).real
    values = {f"a{k}": a[k] for k in range(1, na + 1)} | {f"b{k}": rng.normal(0, 0.7) for k in range(1, nb)}
    return rid.Discrete(na, nb, nk), values, gain * a.sum()


def draw_hammerstein_case(seed):
    """Half of the cases are difference equations, with equation or output noise, and half are formulas in s."""
    rng = np.random.default_rng([5, seed])
    sample_count, is_discrete = int(rng.choice([500, 1000, 2000, 4000])), rng.random() < 0.5
    dt, input_unit, output_unit = 10 ** rng.uniform(-6, 6, 3)
    gain, kind = rng.choice([-1, 1]) * output_unit / input_unit, rng.choice(["white", "levels", "multisine"])
    if kind == "multisine":
        u = draw_input(rng, kind, sample_count)
    else:
        u = np.repeat(
            rng.uniform(-1.7, 1.7, sample_count), 1 if kind == "white" else rng.integers(3, sample_count // 40)
        )[:sample_count]
    u = input_unit * (u + rng.choice([0.0, 2.0]))
    curve, truth = draw_curve(rng, u)
    if is_discrete:
        linear, values, gain = draw_difference_equation(rng, sample_count, gain)
        truth |= {name: gain * truth[name] for name in curve.coefficients}
    while not is_discrete:
        term_count = int(rng.integers(1, 3))
        corners = np.sort(np.exp(rng.uniform(np.log(8 / sample_count), np.log(0.4), term_count))) / dt
        linear, values = draw_structure(rng, term_count, corners, gain)
        if rid.Transfer(linear).with_params(**values).is_stable():
            break
    model, truth = rid.Hammerstein(curve, linear), truth | values
    noise_free = model.with_params(**truth).simulate(u=u, dt=dt, initial=rng.choice(["rest", "steady"]))
    noise_kind, level = [2.0, 1.5, 1.2, 1.0, 0.8, "bursts"][rng.integers(6)], 10 ** rng.uniform(-2.5, -1)
    noise, noise_location = draw_noise(rng, noise_kind, sample_count, level * noise_free.std()), "output"
    if is_discrete and noise_kind != "bursts" and rng.random() < 0.5:
        a = np.append(1.0, [values[name] for name in linear.denominator.names])
        noise, noise_location = (
            lfilter([1 / np.linalg.norm(lfilter([1.0], a, np.arange(sample_count) == 0))], a, noise),
            "equation",
        )
    record = rid.Record(u=u, y=noise_free + output_unit * rng.normal(0, 3) + noise, dt=dt)
    return Case(
        model,
        truth,
        record,
        f"{model}, {sample_count} samples, {kind}, {noise_location} noise {noise_kind} at {level:.3f}",
        noise_free,
    )


def _compute_fitted_errors(fit, record):
    """Return the residuals that the fit minimized: equation errors or output errors."""
    if fit.noise_in != "equation":
        return fit.residuals
    b, a = fit.model.linear.polynomials()
    return lfilter(a, 1, record.y - fit.params["offset"])[20:] - lfilter(b, 1, fit.model.curve(record.u))[20:]


def compute_excess_loss(fit, reference):
    """Return the relative excess of `fit`'s correntropy loss over `reference`'s, at the latter's kernel width."""
    errors = (_compute_fitted_errors(result, result.parts[0].data) for result in (fit, reference))
    loss, reference_loss = (-np.expm1(-0.5 * (error / reference.width) ** 2).mean() for error in errors)
    return loss / reference_loss - 1
