"""The papers' example systems, inputs and settings."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from robustid.data.excitation import multisine
from robustid.data.record import Record
from robustid.data.stable import Stable
from robustid.models.linear.discrete import Discrete
from robustid.models.linear.transfer import Transfer
from robustid.models.model import Model
from robustid.models.static.curves import Polynomial
from robustid.models.system import Hammerstein
from robustid.numerics.arrays import Floats
from robustid.online.gradient import LmsSgd, MccSga
from robustid.online.method import Method
from robustid.online.tracker import Tracker
from robustid.studies.experiment import Experiment, Noise

STEP_SIZE, KERNEL_WIDTH = 0.003, 1.5
ZERO_START, NEAR_START = "zero", "near"
_NEAR_START_OFFSET = 0.2


def build_published_methods(step: float = STEP_SIZE) -> dict[str, Method]:
    return {"MCC-SGA": MccSga(step, KERNEL_WIDTH), "LMS-SGD": LmsSgd(step)}


def compute_relative_error(estimates: Mapping[str, Floats | float], truth: Mapping[str, float]) -> Floats:
    """Return the papers' error δ = ‖estimate − truth‖/‖truth‖ of one estimate, or of each sample of a history."""
    deviations = np.array([estimates[name] - value for name, value in truth.items()])
    return np.asarray(np.linalg.norm(deviations, axis=0) / np.linalg.norm(list(truth.values())))


@dataclass(frozen=True, eq=False)
class Example:
    """A fractional system of the correntropy paper, with its multisine input. `frequencies` are in Hz."""

    formula: str
    free_order_formula: str
    truth: dict[str, float]
    dt: float
    sample_count: int
    frequencies: Floats
    phases: Floats

    @property
    def system(self) -> Model:
        return Transfer(self.formula).with_params(**self.truth)

    @cached_property
    def u(self) -> Floats:
        return multisine(self.sample_count, self.dt, self.frequencies, phases=self.phases)

    @property
    def starts(self) -> dict[str, dict[str, float]]:
        """The initial estimates, by label. The paper states none; the near start was found by trial on Example 1."""
        return {ZERO_START: {}, NEAR_START: {name: value - _NEAR_START_OFFSET for name, value in self.truth.items()}}

    def create_tracker(self, method: Method, start: str) -> Tracker:
        return Tracker(self.formula, dt=self.dt, method=method, start=self.starts[start])

    def simulate_record(self, noise: Noise) -> Record:
        """Return the record that `monte_carlo` generates for the first run."""
        experiment = Experiment(self.system, self.u, self.dt, "linear", "output", 0)
        return experiment.simulate_record(0, noise)


_HARMONICS_1, _HARMONICS_2 = np.arange(1.0, 26), np.arange(1.0, 201)
EXAMPLE_1 = Example(
    formula="b/(s^0.8 + a0)",
    free_order_formula="b/(s^alpha + a0)",
    truth={"a0": 1, "b": 3},
    dt=0.001,
    sample_count=16_000,
    frequencies=0.05 * _HARMONICS_1,
    phases=-np.pi * _HARMONICS_1 * (_HARMONICS_1 - 1) / 25,
)
EXAMPLE_2 = Example(
    formula="b/(s^2.2 + a1*s^1.1 + a0)",
    free_order_formula="b/(s^beta + a1*s^alpha + a0)",
    truth={"a1": 2, "a0": 5, "b": 4},
    dt=0.0016,
    sample_count=10_000,
    frequencies=0.005 * _HARMONICS_2,
    phases=-np.pi * _HARMONICS_2 * (200 - _HARMONICS_2) / 100,
)

HAMMERSTEIN = Hammerstein(Polynomial(2), Discrete(na=2, nb=3, nk=0))
HAMMERSTEIN_TRUTH = {"a1": -1.35, "a2": 0.75, "b1": 0.25, "b2": 0.10, "c1": 0.50, "c2": 0.90}
HAMMERSTEIN_NOISE = Stable(2, scale=0.3 / 2**0.5)  # Gaussian, with a standard deviation of 0.3
HAMMERSTEIN_SAMPLES = 3000


def draw_gaussian_input(rng: np.random.Generator) -> Floats:
    return rng.standard_normal(HAMMERSTEIN_SAMPLES)
