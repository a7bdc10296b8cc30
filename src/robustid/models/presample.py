"""Blocks for the input before a record, and for the output offset."""

from dataclasses import dataclass

import numpy as np

from robustid.models.protocols import Signal, SimulationContext, Stepper

OFFSET = "offset"
PRESAMPLE_LEVEL = "initial.level"


class Offset:
    """A constant, whatever the input."""

    def create_stepper(self, context: SimulationContext) -> Stepper:
        return lambda signal: Signal.from_parameter(signal.ticks, context, OFFSET)


@dataclass(frozen=True)
class InputSelector:
    """Selects one input. The parameter `name` is its steady level before the record."""

    input_index: int
    name: str

    def create_stepper(self, context: SimulationContext) -> Stepper:
        level = context.values[self.name]

        def process_chunk(signal: Signal) -> Signal:
            row = signal.values[self.input_index, None]
            if self.name not in context.wrt:
                return Signal.from_rows(signal.ticks, row, np.array([level]))
            return Signal.from_rows(
                signal.ticks, np.vstack([row, np.zeros_like(row)]), np.array([level, 1.0]), (self.name,)
            )

        return process_chunk


@dataclass(frozen=True)
class PresampleInputs:
    """Replaces the unmeasured input before tick 0 by a piecewise constant one, which sets the initial state.

    From `times[k]` ticks before the record, the input deviates from its presample level by the parameter `names[k]`.
    """

    names: tuple[str, ...]
    times: tuple[float, ...]

    def create_stepper(self, context: SimulationContext) -> Stepper:
        deviations = np.array([0.0, *(context.values[name] for name in self.names)])
        active_numbers = [k for k, name in enumerate(self.names, 1) if name in context.wrt]

        def process_chunk(signal: Signal) -> Signal:
            presample_count, row_count = np.searchsorted(signal.ticks, 0.0), len(signal.rows)
            segments = np.searchsorted(np.negative(self.times), signal.ticks[:presample_count], side="right")
            rows = np.zeros((row_count + len(active_numbers), signal.ticks.size))
            rows[:row_count, :presample_count] = signal.presample[:, None]
            rows[:row_count, presample_count:] = signal.rows[:, presample_count:]
            rows[0, :presample_count] += deviations[segments]
            rows[row_count:, :presample_count] = np.equal.outer(active_numbers, segments)
            names = (*signal.parameter_names, *(self.names[k - 1] for k in active_numbers))
            return Signal.from_rows(
                signal.ticks, rows, np.append(signal.presample, np.zeros(len(active_numbers))), names
            )

        return process_chunk
