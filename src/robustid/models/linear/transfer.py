"""Linear models written as a formula in s."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from robustid.data.checks import to_real_array
from robustid.errors import InputError
from robustid.models.linear.guesses import build_step_scalings, describe_parameters, draw_initial_values
from robustid.models.linear.response import BranchResponse, require_feedthrough, to_numpy_scalars
from robustid.models.model import Linear
from robustid.models.parameter import Parameter
from robustid.models.protocols import DataScales, Signal, SimulationContext, Stepper, StepScaling
from robustid.models.symbolic import expression as ex
from robustid.models.symbolic.amplitudes import find_gain_exponents
from robustid.models.symbolic.asymptotes import compute_low_frequency_limit
from robustid.models.symbolic.formula import Formula, read_formula
from robustid.models.symbolic.stability import Stability, classify_stability, has_growing_mode
from robustid.numerics.arrays import Complexes, Floats
from robustid.numerics.time_grid import TimeGrid

_OVERFLOW_RATE = 100.0  # e-folds per sample
_PRESAMPLE_STARTS = np.array([3.0, 1.0, 0.3])  # in time constants before the record


class Transfer(Linear):
    """A transfer function G(s), with y = offset + G·u.

    >>> Transfer("K*exp(-L*s)/(1 + (tau*s)^alpha)").with_params(K=2, L=0.5, tau=10, alpha=0.8)

    Args:
        formula: An expression in s, of numbers, + - * / ^, parentheses, sqrt, exp, tanh and coth. Every other name
            is a parameter. s is in radians per time unit of the data. A dead time exp(-L*s) must multiply a term.

    Raises:
        InputError: If the formula cannot be parsed, or has a dead time inside a denominator, power or function.
    """

    is_continuous = True
    _polarity = 1

    def __init__(self, formula: str) -> None:
        if not isinstance(formula, str):
            raise InputError(f"A model is a formula in s, such as 'K/(1 + tau*s)', not {formula!r}.")
        self._formula = read_formula(formula.strip())
        super().__init__(self._formula.names)

    @property
    def formula(self) -> Formula:
        """The parsed formula."""
        return self._formula

    @property
    def polarity(self) -> int:

        return self._polarity

    def with_polarity(self, polarity: int) -> Self:
        """Set the sign convention of the input in time-domain simulation.

        Args:
            polarity: 1 for y = offset + G·u, or -1 for y = offset - G·u.

        Returns:
            A copy with that polarity.

        Raises:
            InputError: If `polarity` is neither 1 nor -1.
        """
        if polarity not in (1, -1):
            raise InputError(f"The polarity is 1 or -1, not {polarity!r}.")
        model = self._make_copy()
        model._polarity = int(polarity)
        return model

    def step_response(self, t: ArrayLike) -> Floats:
        """Compute the response from rest to a unit step at time 0, without the offset and the polarity.

        Args:
            t: Times of any shape and order, in the model's time unit.

        Returns:
            The response, with the shape of `t`.

        Raises:
            InputError: If `t` is not finite, a parameter has no value, the model is not causal, or the response
                overflows.
        """
        times = to_real_array(t, "t")
        stamps, indices = np.unique(np.append(times, 0.0), return_inverse=True)
        response = self.with_params(offset=0.0).with_polarity(1).simulate(stamps >= 0, t=stamps)
        return response[indices[:-1]].reshape(times.shape)

    def frequency_response(self, frequency: ArrayLike, dt: float | None = None) -> Complexes:
        s = np.asarray(2j * np.pi * to_real_array(frequency, "frequency"))
        with np.errstate(all="ignore"):
            return np.asarray(
                ex.evaluate_with_gradient(self._formula.expression, to_numpy_scalars(self.require_values()), s, ())[0]
            )

    def stability(self) -> Stability:
        """Classify the model's stability. A pole that a zero cancels still counts.

        Returns:
            "stable", "unstable", or "marginal" (an integrator or an undamped resonance).

        Raises:
            InputError: If a parameter has no value, or the model is not causal and real.
        """
        self.check_time_response()
        values = to_numpy_scalars(self.require_values())
        with np.errstate(all="ignore"):
            for branch in self._formula.branches:
                require_feedthrough(branch, values)
        return classify_stability(self._formula, values)

    def is_stable(self) -> bool:
        """Test for bounded-input, bounded-output stability.

        Returns:
            Whether `stability()` is "stable".

        Raises:
            InputError: As `stability` does.
        """
        return self.stability() == "stable"

    def has_unresolved_instability(self, values: Mapping[str, float], grid: TimeGrid) -> bool:
        # The mode approximation omits poles this far above the sampling rate.
        return has_growing_mode(self._formula, to_numpy_scalars(values), faster_than=_OVERFLOW_RATE / grid.step)

    def _format_structure(self) -> str:
        return f"{type(self).__name__}({str(self)!r})" + (".with_polarity(-1)" if self._polarity < 0 else "")

    def compute_dc_gain(self) -> float:
        with np.errstate(all="ignore"):
            gain, order = compute_low_frequency_limit(self._formula.expression, to_numpy_scalars(self.require_values()))
        return math.inf if order[0] > 0 else self._polarity * float(gain[0])

    def scale_gain(self, factor: float) -> Transfer:
        values = {name: self.require_values()[name] for name in self.names}
        exponents = self.get_gain_exponents({})
        if type(self) is Transfer and factor != 0 and set(exponents.values()) == {1.0}:
            return self.to_standalone(values | {name: factor * values[name] for name in exponents})
        return Transfer(f"{self._polarity * factor!r}*({self._formula.text})").with_params(**values)

    def with_names(self, names: Sequence[str]) -> Self:
        model = super().with_names(names)
        model._formula = self._formula.with_names(names)
        return model

    def with_gain(self, gain: str) -> Self:
        """Multiply the formula by a new parameter.

        Args:
            gain: The name of that parameter.

        Returns:
            A copy whose `names` end with `gain`. Its text is unchanged.
        """
        model = self._make_copy()
        model._formula = self._formula.with_gain(gain)
        model._names = model._formula.names
        return model

    def is_unstable(self, values: Mapping[str, float]) -> bool:
        return has_growing_mode(self._formula, to_numpy_scalars(values))

    def get_gain_exponents(self, fixed: Mapping[str, float]) -> dict[str, float]:
        formula = self._formula
        free = tuple(
            parameter.name
            for parameter in self.parameters
            if parameter.transform == "log" and parameter.name not in {*fixed, *formula.delays}
        )
        return dict(find_gain_exponents(formula, free, frozenset(name for name in self.names if fixed.get(name) == 0)))

    def get_presample_times(self, values: Mapping[str, float], grid: TimeGrid) -> Floats:
        # The dominant time constant is the log mean of 1/rate, weighted by the change in G along the real axis.
        # Up to two more segments cover the dead time.
        rates, scalars = np.geomspace(1 / grid.span, 1.0, 40), to_numpy_scalars(values)
        gain_changes = np.abs(
            np.diff(ex.evaluate_with_gradient(ex.build_sum(*self._formula.terms), scalars, rates / grid.step, ())[0])
        )
        time_constant = np.exp(-np.average(np.log(rates[1:]), weights=gain_changes + 1e-300))
        lag = max(branch.compute_delay(scalars) for branch in self._formula.branches) / grid.step
        return np.append(
            lag + _PRESAMPLE_STARTS * min(time_constant, grid.span / 3), [lag, lag / 2][: min(int(lag), 2)]
        )

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return describe_parameters(self._formula)

    def draw_values(
        self, scales: DataScales, free: Sequence[Parameter], given: Mapping[str, float], count: int, seed: int
    ) -> dict[str, Floats]:
        """Draw random initial guesses whose corner frequencies lie in the record's band.

        Args:
            scales: The record's time and amplitude scales.
            free: The parameters being estimated. Those of other blocks are ignored.
            given: Fixed values and users' initial values, which every guess keeps.
            count: The number of guesses.
            seed: The seed of the random generator.

        Returns:
            For each of its free parameters, values of shape (count,).
        """
        return draw_initial_values(self._formula, scales, free, given, count, seed)

    def compute_step_scalings(
        self, scales: DataScales, free: Sequence[Parameter], fixed: Mapping[str, float]
    ) -> list[StepScaling]:
        return build_step_scalings(self._formula, scales, free, fixed)

    def create_stepper(self, context: SimulationContext) -> Stepper:
        self.check_time_response()
        branches = [BranchResponse(branch, context) for branch in self._formula.branches]

        def process_chunk(signal: Signal) -> Signal:
            out = reduce(Signal.__add__, (branch(signal) for branch in branches))
            return out if self._polarity > 0 else replace(out, stack=-out.stack, presample_stack=-out.presample_stack)

        return process_chunk

    def __str__(self) -> str:
        return self._formula.text
