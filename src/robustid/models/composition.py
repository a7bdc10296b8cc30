"""Series and parallel connections of blocks, and simulation of a block over a record."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from robustid.models.protocols import Block, Signal, SimulationContext, Stepper
from robustid.numerics.arrays import Floats

CHUNK_SIZE = 1 << 15


@dataclass(frozen=True)
class Series:
    """Each block feeds the next."""

    blocks: tuple[Block, ...]

    def create_stepper(self, context: SimulationContext) -> Stepper:
        steppers = [block.create_stepper(context) for block in self.blocks]
        return lambda signal: reduce(lambda output, stepper: stepper(output), steppers, signal)


class Deviation(Series):
    """The output of a series of blocks, minus its presample steady state.

    An offset added to this is the steady-state output. Unlike the offset at zero input, that is nearly
    uncorrelated with the gain, however far from zero the operating point lies.
    """

    def create_stepper(self, context: SimulationContext) -> Stepper:
        stepper = super().create_stepper(context)

        def process_chunk(signal: Signal) -> Signal:
            output = stepper(signal)
            if not (steady := output.presample_stack).any():
                return output
            return replace(output, stack=output.stack - steady[..., None], presample_stack=0 * steady)

        return process_chunk


@dataclass(frozen=True)
class Parallel:
    """The blocks share an input, and their outputs add."""

    blocks: tuple[Block, ...]

    def create_stepper(self, context: SimulationContext) -> Stepper:
        steppers = [block.create_stepper(context) for block in self.blocks]
        return lambda signal: reduce(Signal.__add__, (stepper(signal) for stepper in steppers))


def stream_block(
    create_stepper: Callable[[SimulationContext], Stepper], context: SimulationContext, u: Floats
) -> Iterator[tuple[slice, Signal]]:
    """Yield each chunk's sample range and output, which bounds the memory. `u` has shape (input, sample)."""
    with np.errstate(all="ignore"):
        stepper = create_stepper(context)
    for start in range(0, u.shape[1], CHUNK_SIZE):
        chunk = slice(start, min(start + CHUNK_SIZE, u.shape[1]))
        with np.errstate(all="ignore"):
            signal = stepper(Signal.from_inputs(context.time_grid.ticks[chunk], u[:, chunk]))
        yield chunk, signal
