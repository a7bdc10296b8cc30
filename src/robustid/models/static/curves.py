"""Static curves: weighted sums of basis functions, which may have parameters of their own."""

import math
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from robustid.data.checks import require_integer, to_real_array
from robustid.models.parameter import Parameter
from robustid.models.parametrized import Parametrized
from robustid.models.protocols import Block, InfeasibleValuesError, Signal, SimulationContext, Stepper, StepScaling
from robustid.numerics.arrays import Floats, Numbers

type Shape = Sequence[float] | Floats
"""Values of the shape parameters, which enter nonlinearly. Each may be a column, to evaluate many shapes at once."""


class Identity:
    """The block whose output is its input."""

    def create_stepper(self, context: SimulationContext) -> Stepper:
        return lambda signal: signal


class Curve(Parametrized):
    """A static curve c1·f1(u) + c2·f2(u) + … Call it with inputs to evaluate it."""

    is_rescalable = False
    """Whether scaling and shifting its argument gives a curve of the same kind."""
    has_slopes = False
    """Whether its coefficients are all slopes."""
    source: Block = Identity()
    """For a baseline, the block that computes its argument from the inputs."""

    def __init__(self, coefficients: Sequence[str], shape: Sequence[str] = ()) -> None:
        super().__init__([*coefficients, *shape])
        self._coefficient_count = len(coefficients)

    def __call__(self, u: ArrayLike) -> Floats:
        """Evaluate the curve.

        Args:
            u: Inputs of any shape.

        Returns:
            The values, with the shape of `u`.

        Raises:
            InputError: If `u` is not real, or a parameter or the knots have no values.
        """
        x = to_real_array(u, "u")
        return self.evaluate_at(x.ravel(), self.require_values()).reshape(x.shape)

    def slope(self, u: ArrayLike) -> Floats:
        """Evaluate the derivative with respect to the input.

        Args:
            u: Inputs of any shape.

        Returns:
            The slopes in output unit per input unit, with the shape of `u`.

        Raises:
            InputError: If `u` is not real, or a parameter or the knots have no values.
        """
        x = to_real_array(u, "u")
        return self.evaluate_slope(x.ravel(), self.require_values()).reshape(x.shape)

    @property
    def coefficients(self) -> tuple[str, ...]:
        """The names of the parameters that weight the basis functions."""
        return self.names[: self._coefficient_count]

    @property
    def shape_names(self) -> tuple[str, ...]:
        """The names of the parameters inside the basis functions, such as breakpoints."""
        return self.names[self._coefficient_count :]

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        """The bounds and transform of each of `names`."""
        return tuple(Parameter(name, linear=k < self._coefficient_count) for k, name in enumerate(self.names))

    @abstractmethod
    def evaluate_basis(self, u: Floats, shape: Shape = ()) -> Floats:
        """Evaluate the basis functions.

        Args:
            u: Inputs of shape (N,).
            shape: A value for each of `shape_names`.

        Returns:
            Shape (function, N).
        """

    @abstractmethod
    def evaluate_basis_derivatives(self, u: Floats, shape: Shape = ()) -> Floats:
        """Differentiate the basis functions with respect to the input.

        Args:
            u: Inputs of shape (N,).
            shape: A value for each of `shape_names`.

        Returns:
            Shape (function, N).
        """

    def evaluate_shape_derivatives(self, u: Floats, shape: Shape) -> Floats:
        """Differentiate with respect to the shape parameters. A curve that has any has one basis function.

        Args:
            u: Inputs of shape (N,).
            shape: A value for each of `shape_names`.

        Returns:
            The derivatives of that basis function, of shape (shape parameter, N).
        """
        return np.empty((0, u.size))

    def list_shape_guesses(self, u: Floats) -> Floats:
        """Build a grid of initial guesses for the shape parameters.

        Args:
            u: The inputs that the curve must cover, of shape (N,).

        Returns:
            Shape (shape parameter, guess).
        """
        return np.empty((0, 1))

    def compute_step_scalings(self, span: float) -> list[StepScaling]:
        """Define the norm in which a solver measures a step in the shape parameters.

        Args:
            span: The range of the curve's input.

        Returns:
            The rows of the scaling matrix.
        """
        return []

    def distribute_knots(self, u: Floats) -> Self:
        """Choose the knots, if only their number was given.

        Args:
            u: The inputs that the knots must cover, of shape (N,).

        Returns:
            A copy with knots, or this curve if it needs none or has them.
        """
        return self

    def get_degree(self, coefficient: str) -> int:
        """Tell how a coefficient of a rescalable curve depends on the input's scale.

        Args:
            coefficient: One of `coefficients`.

        Returns:
            The degree d such that multiplying the input by c divides the coefficient by c**d.
        """
        return 1

    def transform_argument(
        self, values: Mapping[str, float], scale: float, shift: float
    ) -> tuple[Self, dict[str, float], float]:
        """Express the curve as a function of scale·u + shift.

        Args:
            values: A value for each of `names`.
            scale: A positive factor.
            shift: In the unit of the new argument.

        Returns:
            A curve g, its values, and a constant, such that f(u) = g(scale·u + shift) + constant.

        Raises:
            TypeError: If this kind of curve has no such form.
        """
        raise TypeError(f"{self} is not rescalable")

    def get_coefficients(self, values: Mapping[str, float]) -> Floats:
        """Look up the weights of the basis functions.

        Args:
            values: Parameter values by name.

        Returns:
            Shape (function,). A curve without coefficients has the single weight 1.
        """
        return np.array([values[name] for name in self.coefficients] or [1.0])

    def get_shape_values(self, values: Mapping[str, float]) -> list[float]:
        """Look up the shape parameters.

        Args:
            values: Parameter values by name.

        Returns:
            The value of each of `shape_names`.
        """
        return [values[name] for name in self.shape_names]

    def evaluate_at(self, u: Floats, values: Mapping[str, float]) -> Floats:
        """Evaluate the curve at given parameter values, without validation.

        Args:
            u: Inputs of shape (N,).
            values: A value for each of `names`.

        Returns:
            Shape (N,).
        """
        return self.get_coefficients(values) @ self.evaluate_basis(u, self.get_shape_values(values))

    def evaluate_slope(self, u: Floats, values: Mapping[str, float]) -> Floats:
        """Evaluate the derivative with respect to the input at given parameter values, without validation.

        Args:
            u: Inputs of shape (N,).
            values: A value for each of `names`.

        Returns:
            Shape (N,).
        """
        return self.get_coefficients(values) @ self.evaluate_basis_derivatives(u, self.get_shape_values(values))

    def create_stepper(self, context: SimulationContext) -> Stepper:
        """Start a simulation of the curve.

        Args:
            context: The parameter values and the derivatives to compute.

        Returns:
            A function from each input chunk, of one channel, to the output chunk. It raises InputError for an
            input at which the curve is not finite.
        """
        weights, shape = self.get_coefficients(context.values), self.get_shape_values(context.values)
        wrt_indices = {name: k for k, name in enumerate(self.names) if name in context.wrt}
        presample: Floats | None = None

        def map_rows(rows: Floats) -> Floats:
            """Apply the curve to row 0 and the chain rule to the others, then append its own derivatives."""
            u, row_count = rows[0], len(rows)
            basis, out = self.evaluate_basis(u, shape), np.empty((row_count + len(wrt_indices), u.size))
            out[0] = _sum_weighted_rows(weights, basis)
            if row_count > 1 and rows[1:].any():
                out[1:row_count] = rows[1:] * _sum_weighted_rows(weights, self.evaluate_basis_derivatives(u, shape))
            else:
                out[1:row_count] = 0.0
            shape_derivatives = (
                weights[0] * self.evaluate_shape_derivatives(u, shape) if shape and wrt_indices else basis
            )
            for row, k in enumerate(wrt_indices.values(), row_count):
                out[row] = basis[k] if k < self._coefficient_count else shape_derivatives[k - self._coefficient_count]
            return out

        def process_chunk(signal: Signal) -> Signal:
            nonlocal presample
            if presample is None:
                steady = map_rows(signal.presample[:, None])[:, 0]
                presample = np.where(np.isfinite(steady), steady, 0.0)  # log, for one, has no value at a level of 0
            rows = map_rows(signal.rows)
            if not math.isfinite(rows[0].sum()):
                # An input that has already overflowed is the fault of the dynamics, which the caller reports.
                is_undefined = ~np.isfinite(rows[0]) & (np.abs(signal.rows[0]) < 1e30)
                if is_undefined.any():
                    u = signal.rows[0][is_undefined][0]
                    raise InfeasibleValuesError(f"The curve has no finite value at u = {u:g}.")
            return Signal.from_rows(signal.ticks, rows, presample, (*signal.parameter_names, *wrt_indices))

        return process_chunk


def _sum_weighted_rows(weights: Floats, rows: Floats) -> Floats:
    """Return weights @ rows. Unlike BLAS, it rounds identically in any chunking, so a tracker resumes exactly."""
    total: Floats = weights[0] * rows[0]
    for weight, row in zip(weights[1:], rows[1:], strict=True):
        total += weight * row
    return total


def make_names(count: int, prefix: str = "c") -> list[str]:
    return [f"{prefix}{k + 1}" for k in range(count)]


class Polynomial(Curve):
    """c1·u + c2·u² + … The constant term is the model's offset.

    Args:
        degree: The highest power, from 1 to 50.

    Raises:
        InputError: If `degree` is not an integer in that range.
    """

    is_rescalable = True

    def __init__(self, degree: int) -> None:
        super().__init__(make_names(require_integer(degree, "The degree", 1, 50)))

    def evaluate_basis(self, u: Floats, shape: Shape = ()) -> Floats:
        rows = np.empty((self._coefficient_count, u.size))
        rows[0] = u
        for k in range(1, self._coefficient_count):
            np.multiply(rows[k - 1], u, out=rows[k])
        return rows

    def evaluate_basis_derivatives(self, u: Floats, shape: Shape = ()) -> Floats:
        lower_powers = np.vstack([np.ones(u.size), self.evaluate_basis(u)[:-1]])
        return np.asarray(lower_powers * np.arange(1.0, self._coefficient_count + 1)[:, None])

    def get_degree(self, coefficient: str) -> int:
        return 1 + self.names.index(coefficient)

    def transform_argument(
        self, values: Mapping[str, float], scale: float, shift: float
    ) -> tuple[Self, dict[str, float], float]:
        terms: Numbers = np.zeros(1)
        for weight in [*self.get_coefficients(values)[::-1], 0.0]:
            terms = np.convolve(terms, [-shift / scale, 1 / scale])
            terms[0] += weight
        return self, dict(zip(self.names, terms[1:].tolist(), strict=False)), float(terms[0])

    def _format_structure(self) -> str:
        return f"Polynomial({self._coefficient_count})"


class TransformedBasis(Curve):
    """`curve` in another basis, under the same names: its coefficients are `mixing` times this curve's."""

    def __init__(self, curve: Curve, mixing: Floats) -> None:
        super().__init__(curve.coefficients)
        self.curve, self.mixing, self.source = curve, mixing, curve.source

    def evaluate_basis(self, u: Floats, shape: Shape = ()) -> Floats:
        return self.mixing.T @ self.curve.evaluate_basis(u)

    def evaluate_basis_derivatives(self, u: Floats, shape: Shape = ()) -> Floats:
        return self.mixing.T @ self.curve.evaluate_basis_derivatives(u)

    def _format_structure(self) -> str:
        return self.curve._format_structure()
