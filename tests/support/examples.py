"""The correntropy paper's two examples, simulated without the library."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.signal import lfilter
from scipy.stats import levy_stable

import robustid as rid
from tests.support.oracles import compute_commensurate_response, convolve_response


@dataclass(frozen=True)
class Example:
    number: int
    known_orders: str
    free_orders: str
    coefficients: tuple[tuple[str, float], ...]
    dt: float

    @cache  # noqa: B019
    def simulate_signals(self, hold="linear"):
        if self.number == 1:
            t, k = self.dt * np.arange(16_000), np.arange(1, 26)[:, None]
            u = np.sin(0.1 * np.pi * k * t - k * (k - 1) * np.pi / 25).sum(axis=0)
            gain, order, denominator = 3, 0.8, [1, 1]
        else:
            t, k = self.dt * np.arange(10_000), np.arange(1, 201)[:, None]
            u = np.sin(0.01 * np.pi * k * t - k * (200 - k) * np.pi / 100).sum(axis=0)
            gain, order, denominator = 4, 1.1, [1, 2, 5]
        y = convolve_response(lambda t, n: compute_commensurate_response(order, denominator, t, n), self.dt, u, hold)
        return u, gain * y

    def compute_error(self, params):
        """Return the paper's δ: the relative error norm of the coefficients."""
        truth = np.array([value for _, value in self.coefficients])
        return np.linalg.norm([params[name] for name, _ in self.coefficients] - truth) / np.linalg.norm(truth)


EXAMPLE_1 = Example(1, "b/(s^0.8 + a0)", "b/(s^alpha + a0)", (("a0", 1.0), ("b", 3.0)), 0.001)
EXAMPLE_2 = Example(
    2, "b/(s^2.2 + a1*s^1.1 + a0)", "b/(s^beta + a1*s^alpha + a0)", (("a1", 2.0), ("a0", 5.0), ("b", 4.0)), 0.0016
)


def draw_stable_noise(alpha, beta, scale, size, seed, loc=0.0):
    return levy_stable.rvs(alpha, beta, loc=loc, scale=scale, size=size, random_state=np.random.default_rng(seed))


NOISE_LOCATIONS = ["equation", "output"]
HAMMERSTEIN = rid.Hammerstein(rid.Polynomial(2), rid.Discrete(na=2, nb=3, nk=0))
HAMMERSTEIN_TRUTH = {"a1": -1.35, "a2": 0.75, "b1": 0.25, "b2": 0.10, "c1": 0.50, "c2": 0.90}


def simulate_hammerstein_record(seed, distribution, noise_location, count=3000):
    """Simulate the second paper's example with SciPy."""
    rng = np.random.default_rng(seed)
    u, a = rng.normal(size=count), [1, -1.35, 0.75]
    noise = {"gaussian": 0.3 * rng.normal(size=count), "cauchy": 0.1 * rng.standard_cauchy(count), None: 0 * u}[
        distribution
    ]
    y = lfilter([1, 0.25, 0.1], a, 0.5 * u + 0.9 * u**2) + (
        lfilter([1], a, noise) if noise_location == "equation" else noise
    )
    return rid.Record(u=u, y=y, dt=1)
