"""MCC-SGA and LMS-SGD. Equation numbers are those of the correntropy paper, which docs/papers.md cites."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from robustid.data.checks import require_positive
from robustid.errors import DivergenceError, InputError
from robustid.models.linear.transfer import Transfer
from robustid.models.model import Model
from robustid.numerics.arrays import Floats
from robustid.numerics.jit import compile_kernel
from robustid.numerics.pulse_integral import PulseIntegrals
from robustid.online.integral_equation import build_integral_equation
from robustid.online.method import DIVERGENCE_RATIO, Recursion, build_start_vector

# Indices into the scalar state: η, 1/(2σ²), and the running maxima of ‖φ‖² and of the absolute target.
_STEP, _KERNEL_COEFFICIENT, _MAX_SQUARED_NORM, _MAX_TARGET = range(4)


@dataclass(frozen=True)
class MccSga:
    """Stochastic gradient ascent on correntropy (Eq. 38), for `Tracker(method=...)`.

    It tracks a ratio of sums of known powers of s, with no parameter on the denominator's highest power. Parameters
    that are missing from `start` begin at 0.

    Args:
        step: The step size η. It is safe below `Tracker.step_bound`.
        width: The kernel width σ, in the output's unit.

    Raises:
        InputError: `step` or `width` is not positive.
    """

    step: float
    width: float

    def __post_init__(self) -> None:
        require_positive(self.step, "step")
        require_positive(self.width, "width")

    def create_recursion(self, model: Model, dt: float | None, start: Mapping[str, float]) -> Recursion:
        """Create the state for one stream. `Tracker` calls this.

        Args:
            model: The formula, whose set values are fixed.
            dt: The sampling step, in the model's time unit.
            start: Initial values of free parameters, by name.

        Returns:
            The recursion before its first sample.

        Raises:
            InputError: `model` has another form, `dt` is None, or `start` is invalid.
        """
        return _GradientRecursion(model, dt, start, self.step, self.width)


@dataclass(frozen=True)
class LmsSgd:
    """Stochastic gradient descent on the squared error (Eq. 39), for `Tracker(method=...)`.

    It tracks the same models as `MccSga`, and does not reject outliers.

    Args:
        step: The step size η. It is safe below `Tracker.step_bound`.

    Raises:
        InputError: `step` is not positive.
    """

    step: float

    def __post_init__(self) -> None:
        require_positive(self.step, "step")

    def create_recursion(self, model: Model, dt: float | None, start: Mapping[str, float]) -> Recursion:
        """Create the state for one stream. `model`, `dt`, `start`, the result and errors are as in `MccSga.begin`."""
        return _GradientRecursion(model, dt, start, self.step, math.inf)


class _GradientRecursion:
    def __init__(self, model: Model, dt: float | None, start: Mapping[str, float], step: float, width: float) -> None:
        if not isinstance(model, Transfer):
            raise InputError("MccSga and LmsSgd track a formula in s. For a discrete model, use HierarchicalSg.")
        if dt is None:
            raise InputError("MccSga and LmsSgd need the sampling step dt.")
        equation = build_integral_equation(model)
        self.names, self.estimate = equation.free_names, build_start_vector(equation.free_names, start, 0.0)
        self._coefficients = equation.coefficients
        self._integrator = PulseIntegrals(equation.orders, equation.columns, dt)
        self._scalars = np.array([step, 0.5 / width / width, 0.0, 0.0])
        self._integral_row = np.empty((1, len(equation.orders)))  # saves an allocation for a single sample

    @property
    def step_bound(self) -> float:
        max_squared_norm = float(self._scalars[_MAX_SQUARED_NORM])
        return 2 / max_squared_norm if max_squared_norm else math.inf

    @property
    def state(self) -> list[Floats]:
        return [self.estimate, self._scalars, *self._integrator.state]

    def process_samples(self, samples: Floats, history: Floats) -> int:
        integrals = self._integral_row if len(samples) == 1 else np.empty((len(samples), self._integral_row.size))
        self._integrator.process_chunk(samples, integrals)
        return _update_estimate(self.estimate, self._scalars, self._coefficients, samples, integrals, history)

    def build_divergence_error(self, sample_number: int, remaining_samples: Floats) -> DivergenceError:
        # The reported bound must be safe for all the samples that were passed.
        self.process_samples(remaining_samples, np.empty((len(remaining_samples), self.estimate.size)))
        return DivergenceError(
            f"The estimate diverged at sample {sample_number}: step={self._scalars[_STEP]:g} is too large. "
            f"A step below {self.step_bound:.3g} is safe for these samples.",
            sample_number,
            self.step_bound,
        )


@compile_kernel
def _update_estimate(
    estimate: Floats, scalars: Floats, coefficients: Floats, samples: Floats, integrals: Floats, history: Floats
) -> int:
    """Return the count of samples before any divergence. Later samples only update the running maxima."""
    valid_count = len(samples)
    for k in range(samples.shape[0]):
        target = prediction = squared_norm = 0.0
        for j in range(coefficients.shape[1]):
            target += coefficients[0, j] * integrals[k, j]
        for i in range(estimate.size):
            regressor = 0.0
            for j in range(coefficients.shape[1]):
                regressor += coefficients[1 + i, j] * integrals[k, j]
            history[k, i] = regressor  # scratch space until the estimate replaces it
            prediction += regressor * estimate[i]
            squared_norm += regressor * regressor
        scalars[_MAX_SQUARED_NORM] = max(scalars[_MAX_SQUARED_NORM], squared_norm)
        scalars[_MAX_TARGET] = max(scalars[_MAX_TARGET], abs(target))
        error, gain = target - prediction, 0.0
        if k < valid_count and abs(samples[k, 0] + samples[k, 1]) < math.inf:
            weight = math.exp(-scalars[_KERNEL_COEFFICIENT] * error * error) if scalars[_KERNEL_COEFFICIENT] else 1.0
            gain = scalars[_STEP] * weight * error
            exceeds_bound = scalars[_STEP] * scalars[_MAX_SQUARED_NORM] > 2
            if not abs(gain * squared_norm) < math.inf or (
                exceeds_bound and abs(prediction) > DIVERGENCE_RATIO * scalars[_MAX_TARGET] > 0
            ):
                valid_count, gain = k, 0.0
        for i in range(estimate.size):
            if gain != 0:
                estimate[i] += gain * history[k, i]
            history[k, i] = estimate[i]
    return valid_count
