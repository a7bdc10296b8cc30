"""The block interface. A block maps a signal and its sensitivities to another, one chunk of samples at a time."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from robustid.data.conditions import Hold
from robustid.errors import InputError
from robustid.numerics.arrays import Floats
from robustid.numerics.time_grid import TimeGrid

_MAX_GROWTH = 2.0  # e-folds over the record; an estimated integrator may be slightly unstable


class InfeasibleValuesError(InputError):
    """The model cannot be simulated at these parameter values. A solver rejects the step that led to them."""


def is_growth_tolerable(rate: float, grid: TimeGrid) -> bool:
    """Return whether a mode that grows at `rate` per tick is acceptable where a stable model is required."""
    return rate * grid.span <= _MAX_GROWTH


@dataclass(frozen=True, eq=False)
class Signal:
    """A chunk of samples of one or more channels, with their derivatives by `parameter_names`.

    Values and derivatives share one array, so that a linear block filters them in one call.
    """

    ticks: Floats
    """The sample times in steps of the time grid, of shape (sample,)."""
    stack: Floats
    """Shape (1 + parameter, channel, sample): the values, then the derivative by each parameter."""
    presample_stack: Floats
    """Shape (1 + parameter, channel): the same for the steady state before the record."""
    parameter_names: tuple[str, ...] = ()

    @classmethod
    def from_inputs(cls, ticks: Floats, inputs: Floats) -> Signal:
        """The signal that enters a model. `inputs` has shape (channel, sample), and was zero before the record."""
        return cls(ticks, inputs[None], np.zeros((1, len(inputs))))

    @classmethod
    def from_rows(cls, ticks: Floats, rows: Floats, presample: Floats, names: tuple[str, ...] = ()) -> Signal:
        """A signal of one channel, from its `rows` and `presample`."""
        return cls(ticks, rows[:, None], presample[:, None], names)

    @classmethod
    def from_constant(cls, ticks: Floats, presample: Floats, names: tuple[str, ...]) -> Signal:
        """A signal of one channel that stays at `presample`."""
        return cls.from_rows(ticks, presample[:, None].repeat(ticks.size, axis=1), presample, names)

    @classmethod
    def from_parameter(cls, ticks: Floats, context: SimulationContext, name: str) -> Signal:
        """A constant signal of one channel, equal to the parameter `name`, or to zero if that has no value."""
        value = context.values.get(name, 0.0)
        if name in context.wrt:
            return cls.from_constant(ticks, np.array([value, 1.0]), (name,))
        return cls.from_constant(ticks, np.array([value], dtype=float), ())

    @classmethod
    def create_empty(cls, channel_count: int) -> Signal:
        """An input of no samples, from which a block computes only its steady state before the record."""
        return cls.from_inputs(np.empty(0), np.empty((channel_count, 0)))

    @property
    def values(self) -> Floats:
        """Shape (channel, sample)."""
        return np.asarray(self.stack[0])

    @property
    def jacobian(self) -> Floats:
        """Shape (parameter, channel, sample)."""
        return self.stack[1:]

    @property
    def rows(self) -> Floats:
        """`stack` as a view of shape (1 + parameter, sample). Raises ValueError if there are several channels."""
        return self.stack.squeeze(1)

    @property
    def presample(self) -> Floats:
        """`presample_stack` as a view of shape (1 + parameter,). Raises ValueError if there are several channels."""
        return self.presample_stack.squeeze(1)

    def select_derivatives(self, names: Sequence[str]) -> Floats:
        """`stack` with the derivatives by `names`, in that order: zero for a parameter that has no effect."""
        own_names = self.parameter_names
        if own_names == tuple(names):
            return self.stack
        stack = self.stack[[0, *(1 + own_names.index(name) if name in own_names else 0 for name in names)]]
        stack[[False, *(name not in own_names for name in names)]] = 0.0
        return stack

    def __add__(self, other: Signal) -> Signal:
        """Add the values and merge the derivatives by name. A single channel is added to each of several."""
        own_names, count = self.parameter_names, len(self.stack)
        names = own_names + tuple(name for name in other.parameter_names if name not in own_names)
        stack = np.empty((1 + len(names), max(self.stack.shape[1], other.stack.shape[1]), self.stack.shape[2]))
        presample = np.zeros(stack.shape[:2])
        stack[:count], presample[:count] = self.stack, self.presample_stack
        for source, target in enumerate([0, *(1 + names.index(name) for name in other.parameter_names)]):
            if target < count:
                stack[target] += other.stack[source]
            else:
                stack[target] = other.stack[source]
            presample[target] += other.presample_stack[source]
        return Signal(self.ticks, stack, presample, names)


type Stepper = Callable[[Signal], Signal]
"""Takes the chunks of one simulation in order, and keeps the state between them."""


@dataclass(frozen=True, eq=False)
class SimulationContext:
    """The settings of one simulation over a record."""

    time_grid: TimeGrid
    hold: Hold
    values: Mapping[str, float]
    wrt: Sequence[str] = ()
    """The parameters with respect to which derivatives are computed."""
    tolerance: float = 2e-8
    """The relative error allowed in approximating a transfer function by modes."""
    cache: dict[Any, Any] = field(default_factory=dict)
    """Intermediate results that blocks reuse between simulations on the same time grid."""
    allow_unstable: bool = True
    """If False, a block raises InfeasibleValuesError for a mode that fails `is_growth_tolerable`."""


@dataclass(frozen=True)
class DataScales:
    """The time and amplitude scales of a record, which make initial guesses and step lengths independent of units."""

    step: float
    duration: float
    input_scale: float
    output_scale: float

    @property
    def band(self) -> tuple[float, float]:
        """The range of angular frequencies in which the record can resolve a corner frequency."""
        return 1.0 / self.duration, 2.0 / self.step

    @property
    def gain(self) -> float:
        return self.output_scale / self.input_scale


type StepScaling = dict[str, float]
"""Weights by name. The weighted sum of a step in the transformed parameters is near 1 for a large step."""


class Block(Protocol):
    def create_stepper(self, context: SimulationContext) -> Stepper:
        """Return a stepper for one simulation. It starts in the steady state of its input's presample level."""
