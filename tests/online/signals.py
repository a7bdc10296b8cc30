"""Simulated streams for the trackers' tests."""

import numpy as np

import robustid as rid
from tests.support.examples import HAMMERSTEIN, HAMMERSTEIN_TRUTH

FORMULA = "K/(1 + (tau*s)^alpha)"
TRUTH = {"K": 2.0, "tau": 3.0, "alpha": 0.7, "offset": 1.0}
SYSTEM = rid.Transfer(FORMULA).with_params(**TRUTH)


def simulate_stream(count, seed=0, u=None, **conditions):
    """Return the input and output of `SYSTEM`, with Cauchy noise. `conditions` are options of `simulate`."""
    u = rid.prbs(count, dwell=20, seed=seed) if u is None else u
    noise = 0.01 * np.random.default_rng(seed).standard_cauchy(count)
    return u, SYSTEM.simulate(u, **(conditions or {"dt": 0.1})) + noise


def simulate_hammerstein(count, seed=0):
    """Return the input and output of `HAMMERSTEIN`, with Gaussian equation noise."""
    rng = np.random.default_rng(seed)
    u = rng.normal(size=count)
    noise = rid.Discrete(2, 1).with_params(a1=-1.35, a2=0.75, b0=1).simulate(rng.normal(0, 0.3, count))
    return u, HAMMERSTEIN.with_params(**HAMMERSTEIN_TRUTH).simulate(u) + noise


def assert_within_stderr(tracker, expected, stderr_count=5):
    for name, value in expected.items():
        assert abs(tracker.params[name] - value) <= stderr_count * tracker.stderr.get(name, 0), name
