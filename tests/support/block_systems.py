"""Block-oriented test systems and their records."""

import numpy as np
from scipy.signal import lfilter

import robustid as rid

LAG, FRACTIONAL = "K/(1 + tau*s)", "K*exp(-L*s)/(1 + (tau*s)^alpha)"


def make_levels(count=1500, seed=0, dwell=15):
    return np.repeat(np.random.default_rng(seed).uniform(-2, 2, count), dwell)[:count]


def simulate_system_record(system, u, noise=0.01, seed=0, first_row=0, **conditions):
    """Simulate `system` with Cauchy noise of scale `noise`, and drop the samples before `first_row`."""
    y = system.simulate(u, dt=1, **conditions) + noise * np.random.default_rng(seed).standard_cauchy(len(u))
    return rid.Record(u=u[first_row:], y=y[first_row:], dt=1)


CELL, SOC = rid.Circuit("R0-p(R1,C1)"), np.linspace(0, 1, 41)
CELL_TRUTH = {"R0": 0.02, "R1": 0.015, "C1": 800}


OCV = rid.ChargeTable(SOC, 3.2 + 0.7 * SOC + 0.3 * SOC**4 + 0.02 * np.sin(9 * SOC))


def make_drive_cycle(start, count=3000, seed=0):
    """Simulate a cell from the state of charge `start`. Discharge current is positive."""
    cell = CELL.with_params(**CELL_TRUTH).with_polarity(-1)
    system = rid.System(cell, baseline=OCV.with_params(start=start, capacity=-4000))
    return simulate_system_record(system, 1 + make_levels(count, seed), noise=3e-4, seed=seed)


def simulate_impact_test(frequencies, damping, count):
    """Return a record of two impulses on lightly damped modes, and its noise-free output."""
    rng = np.random.default_rng(0)
    u = rng.normal(0, 1e-3, count) + np.isin(np.arange(count), [50, count // 2])
    poles = np.exp(np.multiply(frequencies, 1j - damping))
    y = sum(lfilter([0, pole.imag], np.poly([pole, pole.conjugate()]), u) for pole in poles)
    return rid.Record(u=u, y=y + rng.normal(0, 0.03 * y.std(), count), dt=1), y
