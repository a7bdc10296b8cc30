"""Baselines: curves of time, or of an input's integral, that add to the response."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from robustid.data.checks import require_integer, to_finite_signal
from robustid.data.conditions import compute_interval_means
from robustid.errors import InputError
from robustid.models.parameter import INITIAL_CHARGE, Parameter
from robustid.models.protocols import Signal, SimulationContext, Stepper, StepScaling
from robustid.models.static.curves import Curve, Polynomial, Shape
from robustid.models.static.knots import Spline
from robustid.numerics.arrays import Floats
from robustid.numerics.piecewise import Interpolants

_START_GUESS_COUNT = 51


class Elapsed:
    """The time since the first sample."""

    def create_stepper(self, context: SimulationContext) -> Stepper:
        return lambda signal: Signal.from_rows(signal.ticks, context.time_grid.step * signal.ticks[None], np.zeros(1))


@dataclass(frozen=True)
class Integral:
    """The time integral of one input, plus the initial charge."""

    input_index: int

    def create_stepper(self, context: SimulationContext) -> Stepper:
        last_tick: float | None = None
        last_input = total = 0.0

        def process_chunk(signal: Signal) -> Signal:
            nonlocal last_tick, last_input, total
            ticks, u = np.maximum(signal.ticks, 0.0), np.append(last_input, signal.values[self.input_index])
            # The first sample has no preceding interval, even when a tracker resumes at a tick above 0.
            intervals = np.diff(ticks, prepend=ticks[0] if last_tick is None else last_tick)
            increments = compute_interval_means(u, context.hold) * intervals * context.time_grid.step
            sums = np.cumsum(np.append(total, increments))[1:]
            last_tick, last_input, total = ticks[-1], u[-1], sums[-1]
            initial_charge = Signal.from_parameter(signal.ticks, context, INITIAL_CHARGE)
            return Signal.from_rows(signal.ticks, sums[None], np.zeros(1)) + initial_charge

        return process_chunk


class Baseline(Curve):
    """A curve whose argument comes from its `source`."""


class Drift(Baseline, Polynomial):
    """The baseline drift·t + drift2·t² + …, with t counted from the record's first sample.

    Args:
        degree: The highest power, from 1 to 20.

    Raises:
        InputError: If `degree` is not an integer in that range.
    """

    source = Elapsed()

    def __init__(self, degree: int = 1) -> None:
        count = require_integer(degree, "The degree", 1, 20)
        Curve.__init__(self, ["drift", *(f"drift{k}" for k in range(2, count + 1))])

    def _format_structure(self) -> str:
        return f"Drift({self._coefficient_count})"


def _build_integral(input: int) -> Integral:
    return Integral(require_integer(input, "The input's number", 1) - 1)


def _format_input_argument(source: Integral) -> str:
    return f", input={source.input_index + 1}" if source.input_index else ""


class ChargeCurve(Baseline, Spline):
    """A baseline that is a spline of an input's integral, such as open-circuit voltage against charge.

    The parameters slope1, slope2, … are its mean slopes on the segments.

    Args:
        knots: The number of segments (1 to 100), whose knots a fit then chooses, or the increasing knots in input
            unit times time unit, counted from the first sample.
        input: The input to integrate, counted from 1.

    Raises:
        InputError: If `knots` is invalid as for `Spline`, or `input` is not a positive integer.
    """

    source: Integral
    _name_prefix = "slope"

    def __init__(self, knots: int | ArrayLike = 8, *, input: int = 1) -> None:
        Spline.__init__(self, knots)
        self.source = _build_integral(input)

    def _format_structure(self) -> str:
        return f"ChargeCurve({self._format_knots()}{_format_input_argument(self.source)})"


class ChargeTable(Baseline):
    """A tabulated baseline, such as open-circuit voltage, interpolated linearly at start + ∫u dt / capacity.

    The parameter `capacity` is the integral that moves one unit along the table: ±3600 for a table in Ah and a
    current in A. It and `start` are fitted unless they are set.

    Args:
        charge: The table's abscissas, of shape (M,), in any order. The outputs of repeated ones are averaged.
        output: The table's values, of shape (M,), in the output's unit.
        input: The input to integrate, counted from 1.

    Raises:
        InputError: If the columns are not finite, differ in length or have fewer than two distinct charges, or
            `input` is not a positive integer.
    """

    source: Integral

    def __init__(self, charge: ArrayLike, output: ArrayLike, *, input: int = 1) -> None:
        charges, values = to_finite_signal(charge, "The table's charge"), to_finite_signal(output, "The table's output")
        if charges.size != values.size:
            raise InputError(f"The table has {charges.size} charges but {values.size} outputs.")
        knots, knot_indices = np.unique(charges, return_inverse=True)
        if knots.size < 2:
            raise InputError("The table needs at least two different charges.")
        self.table = knots, np.bincount(knot_indices, values) / np.bincount(knot_indices)
        self.interpolants = Interpolants(knots, self.table[1][:, None], smooth=False)
        self.source = _build_integral(input)
        super().__init__([], ["start", "capacity"])

    @classmethod
    def read(cls, source: Any, charge: str | int = 1, output: str | int = 2, *, input: int = 1) -> Self:
        """Read the table from a file. Rows with a missing value are skipped.

        Args:
            source: Any file or frame that `robustid.read` takes.
            charge: The column of charges, by name or by number from 1.
            output: The column of outputs, likewise.
            input: The input to integrate, counted from 1.

        Returns:
            The baseline, without parameter values.

        Raises:
            InputError: If the file cannot be read, a column is absent, or the table is invalid.
        """
        from robustid.io.reader import read_columns

        columns = read_columns(source, [charge, output])
        return cls(*columns[:, np.isfinite(columns).all(axis=0)], input=input)

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        start, capacity = super().parameters
        return start, replace(capacity, transform="log")

    def evaluate_basis(self, u: Floats, shape: Shape = ()) -> Floats:
        return self.interpolants(shape[0] + u / shape[1])

    def evaluate_basis_derivatives(self, u: Floats, shape: Shape = ()) -> Floats:
        return np.asarray(self.interpolants.evaluate_derivative(shape[0] + u / shape[1]) / shape[1])

    def evaluate_shape_derivatives(self, u: Floats, shape: Shape) -> Floats:
        slopes = self.evaluate_basis_derivatives(u, shape)
        return np.vstack([slopes * shape[1], -slopes * u / shape[1]])

    def list_shape_guesses(self, u: Floats) -> Floats:
        knots = self.table[0]
        fractions = np.append(np.linspace(1, 0.1, 19), np.geomspace(0.07, 1e-3, 7))
        capacities = np.append(fractions, -fractions) ** -1 * (np.ptp(u) or 1.0) / np.ptp(knots)
        return np.reshape(np.meshgrid(np.linspace(knots[0], knots[-1], _START_GUESS_COUNT), capacities), (2, -1))

    def compute_step_scalings(self, span: float) -> list[StepScaling]:
        start, capacity = self.shape_names
        return [{start: 10 / float(np.ptp(self.table[0]))}, {capacity: 3.0}]

    def _format_structure(self) -> str:
        return f"ChargeTable({self.table[0].tolist()}, {self.table[1].tolist()}{_format_input_argument(self.source)})"

    def __str__(self) -> str:
        return f"ChargeTable({self.table[0].size} rows)"
