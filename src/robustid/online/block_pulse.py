"""Block-pulse functions. Equation numbers are those of the correntropy paper, which docs/papers.md cites."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from robustid.data.checks import (
    check_equally_long,
    require_finite,
    require_integer,
    require_positive,
    to_finite_signal,
    to_real_array,
)
from robustid.errors import InputError
from robustid.numerics.arrays import Floats
from robustid.numerics.pulse_integral import PulseIntegrals, compute_pulse_kernel

_MAX_ORDER = 10.0
_MAX_DENSE_ROWS = 20_000  # 3.2 GB


def require_order(order: float) -> float:
    """Return `order` as a float, or raise `InputError` if an integral of that order is not supported."""
    if not 0 <= require_finite(order, "order") <= _MAX_ORDER:
        raise InputError(f"The order of an integral must lie between 0 and {_MAX_ORDER:g}, not {order:g}.")
    return float(order)


class Integrator:
    """The block-pulse integral of a stream, in constant storage. `BlockPulse.integrator` creates it."""

    def __init__(self, order: float, dt: float) -> None:
        self._integrals = PulseIntegrals([require_order(order)], [0], dt)

    def __call__(self, samples: ArrayLike) -> Floats:
        """Integrate the next samples.

        Args:
            samples: One coefficient, or an array of shape (sample,).

        Returns:
            The integral's coefficients, with the shape of `samples`.

        Raises:
            InputError: A sample is not finite.
        """
        shape = np.shape(samples)
        column = np.array(to_finite_signal(np.atleast_1d(to_real_array(samples, "The signal")), "The signal")[:, None])
        integral = np.empty_like(column)
        self._integrals.process_chunk(column, integral)
        return integral.reshape(shape)


@dataclass(frozen=True)
class OperationalMatrix:
    """The upper triangular Toeplitz matrix P of Eq. 9. `BlockPulse.matrix` creates it.

    `coefficients @ P` integrates an array of shape (count,) in linear time, without forming P.
    """

    order: float
    count: int
    dt: float

    __array_ufunc__ = None  # makes NumPy defer `array @ P` to `__rmatmul__`

    @property
    def first_row(self) -> Floats:
        """Shape (count,). The other rows are shifts of it."""
        return float(self.dt**self.order) * compute_pulse_kernel(self.order, self.count)

    def dense(self) -> Floats:
        """Return P as an array of shape (count, count).

        Raises:
            InputError: `count` exceeds 20,000.
        """
        from scipy.linalg import toeplitz

        if self.count > _MAX_DENSE_ROWS:
            raise InputError(
                f"A dense matrix has at most {_MAX_DENSE_ROWS} rows, not {self.count}. Use `first_row`, or `x @ P`."
            )
        row = self.first_row
        return np.asarray(toeplitz(np.append(row[0], np.zeros(self.count - 1)), row))

    def __rmatmul__(self, coefficients: ArrayLike) -> Floats:
        if np.shape(coefficients) != (self.count,):
            raise InputError(f"The matrix takes {self.count} coefficients, not shape {np.shape(coefficients)}.")
        return Integrator(self.order, self.dt)(coefficients)


class BlockPulse:
    """The basis of unit pulses on [k·dt, (k + 1)·dt), from Eq. 4. A signal's coefficients are its means over them.

    Args:
        dt: The length of a pulse, in any time unit.

    Raises:
        InputError: `dt` is not positive.
    """

    def __init__(self, dt: float) -> None:
        self.dt = require_positive(dt, "dt")

    def expand(self, function: Callable[[Floats], ArrayLike], count: int) -> Floats:
        """Compute a function's mean over each pulse (Eq. 6), by 8-point Gauss quadrature.

        Args:
            function: Maps times of shape (count,) to real values of that shape.
            count: The number of pulses, from time 0.

        Returns:
            The coefficients, of shape (count,).

        Raises:
            InputError: `count` is not a positive integer, or `function` returns values that are not real.
        """
        starts = np.arange(require_integer(count, "count", 1))
        nodes, weights = np.polynomial.legendre.leggauss(8)
        means = np.zeros(count)
        for node, weight in zip(nodes, weights, strict=True):
            means += weight / 2 * to_real_array(function((starts + (node + 1) / 2) * self.dt), "The function's result")
        return means

    def matrix(self, order: float, count: int) -> OperationalMatrix:
        """Create the operational matrix of fractional integration (Eq. 9).

        Args:
            order: The order of the integral, from 0 to 10.
            count: The number of pulses.

        Returns:
            The matrix in implicit form. Its `dense` method gives the array.

        Raises:
            InputError: `order` or `count` is out of range.
        """
        return OperationalMatrix(require_order(order), require_integer(count, "count", 1), self.dt)

    def integrator(self, order: float) -> Integrator:
        """Create an integrator for a stream that starts at rest.

        Args:
            order: The order of the integral, from 0 to 10.

        Returns:
            A callable that takes each sample, or each array of samples, in turn.

        Raises:
            InputError: `order` is out of range.
        """
        return Integrator(order, self.dt)

    def integrate(self, signal: ArrayLike, order: float) -> Floats:
        """Compute a Riemann–Liouville integral (Eq. 11), in linear time.

        Args:
            signal: Coefficients of shape (sample,).
            order: The order of the integral, from 0 to 10.

        Returns:
            The integral's coefficients, of shape (sample,), in the signal's unit times time**order.

        Raises:
            InputError: A sample is not finite, or `order` is out of range.
        """
        return self.integrator(order)(signal)

    def regression(self, u: ArrayLike, y: ArrayLike, orders: Sequence[float]) -> tuple[Floats, Floats]:
        """Write Σ a_i·D^orders[i] y = b·u, with a = 1 for the highest order, as Y = Φ·θ (Eq. 21–30).

        Args:
            u: The input, of shape (sample,).
            y: The output, of shape (sample,).
            orders: The distinct derivative orders, each from 0 to 10.

        Returns:
            Φ, of shape (sample, len(orders)), and Y, of shape (sample,). θ holds the other a's in the order given,
            and then b.

        Raises:
            InputError: `u` and `y` are not finite or differ in length, or `orders` is invalid.
        """
        inputs, outputs = to_finite_signal(u, "u"), to_finite_signal(y, "y")
        check_equally_long(inputs, outputs)
        valid_orders = [require_order(order) for order in orders]
        if not valid_orders or len(set(valid_orders)) < len(valid_orders):
            raise InputError(f"orders must list each order of the equation once, such as [0, 0.8], not {orders!r}.")
        max_order = max(valid_orders)
        output_columns = [-self.integrate(outputs, max_order - order) for order in valid_orders if order < max_order]
        return np.column_stack([*output_columns, self.integrate(inputs, max_order)]), outputs.copy()

    @staticmethod
    def step_bound(regressors: ArrayLike) -> float:
        """Compute the largest step size that satisfies Eq. 41 at every sample, for any correntropy weight.

        Args:
            regressors: Φ, of shape (sample, parameter).

        Returns:
            2/max‖φ‖² over the rows φ, or infinity if all are zero.

        Raises:
            InputError: `regressors` is not an array of real numbers.
        """
        rows = np.atleast_2d(to_real_array(regressors, "The regressors"))
        max_squared_norm = float(np.square(rows).sum(axis=1).max())
        return 2 / max_squared_norm if max_squared_norm else np.inf
