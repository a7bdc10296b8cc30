"""Linear difference equations."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from robustid.data.checks import require_integer, require_positive, to_real_array
from robustid.errors import InputError
from robustid.models.composition import Series
from robustid.models.model import Linear
from robustid.models.parameter import Parameter
from robustid.models.protocols import InfeasibleValuesError, Signal, SimulationContext, Stepper, is_growth_tolerable
from robustid.numerics.arrays import Complexes, Floats
from robustid.numerics.filters import DelayLine, compute_spectral_radius, convolve_rows
from robustid.numerics.time_grid import TimeGrid

MAX_LAG_COUNT = 10_000
_MAX_PRESAMPLE_SEGMENTS = 12


def check_uniform(grid: TimeGrid) -> None:
    if not grid.is_uniform:
        raise InputError(
            "A discrete model needs evenly spaced samples, and these are uneven. Use a formula in s, which takes any "
            "spacing. If the stamps merely jitter, give the sampling step (dt) in their place; otherwise resample "
            "onto an even grid, with NaN for a missing output."
        )


class Discrete(Linear):
    """The difference equation y[k] + a1·y[k-1] + … = b0·u[k-nk] + b1·u[k-nk-1] + …, on evenly spaced samples.

    Args:
        na: The number of coefficients a1, a2, …, from 0 to 10,000.
        nb: The number of coefficients b0, b1, …, from 1 to 10,000.
        nk: The input delay in samples, from 0 to 10,000.

    Raises:
        InputError: If an order is not an integer in its range.
    """

    is_continuous = False
    _differenced = (False, False)

    def __init__(self, na: int, nb: int, nk: int = 0) -> None:
        self._orders = (
            require_integer(na, "na", 0, MAX_LAG_COUNT),
            require_integer(nb, "nb", 1, MAX_LAG_COUNT),
            require_integer(nk, "nk", 0, MAX_LAG_COUNT),
        )
        super().__init__([*(f"a{k + 1}" for k in range(na)), *(f"b{k}" for k in range(nb))])

    @property
    def na(self) -> int:
        """The number of coefficients a1, a2, …"""
        return self._orders[0]

    @property
    def nb(self) -> int:
        """The number of coefficients b0, b1, …"""
        return self._orders[1]

    @property
    def nk(self) -> int:
        """The input delay, in samples."""
        return self._orders[2]

    def polynomials(self) -> tuple[Floats, Floats]:
        """Return the coefficients as `scipy.signal.lfilter` takes them.

        Returns:
            B, of shape (nk + nb,), with the delay as leading zeros, and A, of shape (1 + na,), with a leading 1.

        Raises:
            InputError: If a parameter has no value.
        """
        values = self.require_values()
        b = np.append(np.zeros(self.nk), self.numerator.get_coefficients(values))
        return b, self.denominator.get_coefficients(values)

    def frequency_response(self, frequency: ArrayLike, dt: float | None = None) -> Complexes:
        delay = np.exp(
            -2j * np.pi * to_real_array(frequency, "frequency") * require_positive(dt, "The sampling step dt")
        )
        b, a = self.polynomials()
        return np.asarray(np.polyval(b[::-1], delay) / np.polyval(a[::-1], delay))

    def compute_dc_gain(self) -> float:
        b, a = self.polynomials()
        return math.inf if _has_integrator(a) else float(b.sum() / a.sum())

    def scale_gain(self, factor: float) -> Discrete:
        values = self.require_values()
        return self.to_standalone({**values, **{name: factor * values[name] for name in self.numerator.names}})

    def _format_structure(self) -> str:
        return f"Discrete(na={self.na}, nb={self.nb}, nk={self.nk})"

    def with_difference_basis(self, denominator: bool, numerator: bool) -> Discrete:
        """Reparameterize in powers of 1 - q⁻¹, which are better conditioned than lags for slow signals.

        Args:
            denominator: Whether a1, a2, … are weights of successive differences.
            numerator: Whether b0, b1, … are.

        Returns:
            A copy in that basis. Values are not converted.
        """
        model = self._make_copy()
        model._differenced = denominator, numerator
        return model

    @property
    def numerator(self) -> LagPolynomial:
        """The polynomial B, including the delay."""
        return LagPolynomial(self.names[self.na :], self.nk, False, self._differenced[1])

    @property
    def denominator(self) -> LagPolynomial:
        """The monic polynomial A."""
        return LagPolynomial(self.names[: self.na], 0, True, self._differenced[0])

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return tuple(Parameter(name, linear=k >= self.na) for k, name in enumerate(self.names))

    def is_unstable(self, values: Mapping[str, float]) -> bool:
        return compute_spectral_radius(self.denominator.get_coefficients(values)[1:]) > 1 + 1e-7

    def get_gain_exponents(self, fixed: Mapping[str, float]) -> dict[str, float]:
        names = self.numerator.names
        return {} if any(fixed.get(name) for name in names) else {name: 1.0 for name in names if name not in fixed}

    def get_presample_times(self, values: Mapping[str, float], grid: TimeGrid) -> Floats:
        order = max(self.na, self.nb + self.nk - 1)
        return np.unique(np.linspace(1, order, min(order, _MAX_PRESAMPLE_SEGMENTS)).round())[::-1]

    def create_stepper(self, context: SimulationContext) -> Stepper:
        check_uniform(context.time_grid)
        feedback = [_Feedback(self.denominator)] if self.na else []
        return Series((*feedback, self.numerator)).create_stepper(context)


def _has_integrator(a: Floats) -> bool:
    return bool(abs(a.sum()) <= 1e-14 * np.abs(a).sum())


@cache
def _build_difference_matrix(count: int) -> Floats:
    """Return the matrix whose column k holds the taps of (1 − q⁻¹)^k."""
    return np.array([[(-1.0) ** j * math.comb(k, j) for k in range(count)] for j in range(count)])


@dataclass(frozen=True)
class LagPolynomial:
    """A polynomial in the delay operator q⁻¹, as a block. If `monic`, a 1 precedes the named coefficients.

    Neighboring samples of a slow signal are nearly collinear, unlike its successive differences. If `differenced`,
    the parameters are the weights of those differences.
    """

    names: tuple[str, ...]
    delay: int
    monic: bool
    differenced: bool

    @property
    def depth(self) -> int:
        """The largest lag, in samples."""
        return self.delay + self.monic + len(self.names) - 1

    @property
    def mixing(self) -> Floats:
        """The matrix from the parameters to the coefficients. It is its own inverse."""
        return _build_difference_matrix(len(self.names)) if self.differenced else np.eye(len(self.names))

    def get_coefficients(self, values: Mapping[str, float]) -> Floats:
        coefficients = np.array([values[name] for name in self.names], dtype=float)
        coefficients = self.mixing @ coefficients if self.differenced else coefficients
        return np.append(1.0, coefficients) if self.monic else coefficients

    def fill_derivatives(self, padded: Floats, level: float, wrt: Sequence[str], rows: Floats) -> list[float]:
        """Fill `rows` with the output's derivative by each of `wrt`, and return their presample values.

        `padded` is the input, preceded by `depth` earlier samples, and `level` is its presample level.
        """
        count, presample_derivatives, row = rows.shape[1], [], 0
        for k, name in enumerate(self.names):
            if name in wrt:
                start = len(self.names) - 1 - k
                rows[row], row = padded[start : start + count], row + 1
                presample_derivatives.append(0.0 if self.differenced and k else level)
            if self.differenced and row < len(wrt):
                padded = padded[1:] - padded[:-1]
        return presample_derivatives

    def create_stepper(self, context: SimulationContext) -> Stepper:
        taps, wrt = self.get_coefficients(context.values), [name for name in self.names if name in context.wrt]
        line: DelayLine | None = None

        def process_chunk(signal: Signal) -> Signal:
            nonlocal line
            line = line or DelayLine(signal.presample, self.depth)
            padded, row_count = line.prepend_history(signal.rows), len(signal.rows)
            rows = np.empty((row_count + len(wrt), signal.ticks.size))
            convolve_rows(taps, padded, rows[:row_count])
            presample_derivatives = self.fill_derivatives(padded[0], signal.presample[0], wrt, rows[row_count:])
            presample = np.append(taps.sum() * signal.presample, presample_derivatives)
            return Signal.from_rows(signal.ticks, rows, presample, (*signal.parameter_names, *wrt))

        return process_chunk


@dataclass(frozen=True)
class _Feedback:
    """Division by a monic polynomial. An integrator has no steady state, and starts at zero."""

    divisor: LagPolynomial

    def create_stepper(self, context: SimulationContext) -> Stepper:
        taps, depth = self.divisor.get_coefficients(context.values), self.divisor.depth
        a, gain = taps[1:], 0.0 if _has_integrator(taps) else 1 / taps.sum()
        if not context.allow_unstable:
            growth_rate = math.log(max(compute_spectral_radius(a), 1.0))
            if not is_growth_tolerable(growth_rate, context.time_grid):
                raise InfeasibleValuesError("The model is unstable.")
        wrt = [name for name in self.divisor.names if name in context.wrt]
        lines: tuple[DelayLine, DelayLine] | None = None

        def process_chunk(signal: Signal) -> Signal:
            nonlocal lines
            row_count, steady = len(signal.rows), gain * signal.presample
            lines = lines or (DelayLine(steady, depth), DelayLine(-gain * steady[:1], depth))
            output_line, derivative_line = lines
            filtered = output_line.apply_feedback(signal.rows, a)[:, depth:]
            if not wrt:
                return Signal.from_rows(signal.ticks, filtered, steady, signal.parameter_names)
            rows = np.empty((row_count + len(wrt), signal.ticks.size))
            rows[:row_count] = filtered
            # For y = u/A, the derivative by the coefficient of q⁻ᵏ is q⁻ᵏ·(-y/A).
            sensitivity = derivative_line.apply_feedback(-filtered[:1], a)[0]
            presample_derivatives = self.divisor.fill_derivatives(sensitivity, -gain * steady[0], wrt, rows[row_count:])
            presample = np.append(steady, presample_derivatives)
            return Signal.from_rows(signal.ticks, rows, presample, (*signal.parameter_names, *wrt))

        return process_chunk
