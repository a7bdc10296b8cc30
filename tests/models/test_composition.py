"""Series, parallel and deviation blocks on signals with several channels."""

from dataclasses import dataclass

import numpy as np
import pytest

from robustid.models import composition
from robustid.models.composition import Deviation, Parallel, Series, stream_block
from robustid.models.presample import OFFSET, Offset
from robustid.models.protocols import Signal, SimulationContext
from robustid.numerics.time_grid import TimeGrid

U = np.arange(10.0).reshape(2, 5)
VALUES = {"a": 2.0, "b": -3.0, OFFSET: 0.5}
CONTEXT = SimulationContext(TimeGrid.from_step(5, 1.0), "zoh", VALUES, tuple(VALUES))
LEVELS = np.array([1.0, 4.0])


@dataclass(frozen=True)
class Gain:
    """Multiplies every channel by the parameter `name`."""

    name: str

    def create_stepper(self, context):
        def scale_stack(stack):
            return np.concatenate([context.values[self.name] * stack, stack[:1]])

        return lambda signal: Signal(
            signal.ticks,
            scale_stack(signal.stack),
            scale_stack(signal.presample_stack),
            (*signal.parameter_names, self.name),
        )


def simulate_block(block):
    return block.create_stepper(CONTEXT)(Signal(CONTEXT.time_grid.ticks, U[None], LEVELS[None]))


def test_series_applies_the_chain_rule_to_every_channel():
    output = simulate_block(Series((Gain("a"), Gain("b"))))
    np.testing.assert_array_equal(output.select_derivatives(["a", "b"]), [-6 * U, -3 * U, 2 * U])
    np.testing.assert_array_equal(output.presample_stack, np.outer([-6, -3, 2], LEVELS))


def test_parallel_adds_the_derivatives_of_a_shared_parameter():
    output = simulate_block(Parallel((Gain("a"), Gain("b"), Gain("a"))))
    assert output.parameter_names == ("a", "b")
    np.testing.assert_array_equal(output.stack, [U, 2 * U, U])
    np.testing.assert_array_equal(output.presample_stack, np.outer([1, 2, 1], LEVELS))


@pytest.mark.parametrize("blocks", [(Gain("a"), Offset()), (Offset(), Gain("a"))])
def test_parallel_adds_a_single_channel_to_each_of_several(blocks):
    output = simulate_block(Parallel(blocks))
    np.testing.assert_array_equal(output.select_derivatives(["a", OFFSET]), [2 * U + 0.5, U, np.ones_like(U)])
    np.testing.assert_array_equal(output.presample_stack[0], 2 * LEVELS + 0.5)


def test_deviation_subtracts_the_steady_state_of_each_channel():
    output, deviation = simulate_block(Deviation((Gain("a"),))), U - LEVELS[:, None]
    np.testing.assert_array_equal(output.stack, [2 * deviation, deviation])
    np.testing.assert_array_equal(output.presample_stack, np.zeros((2, 2)))


def test_stream_block_covers_the_record_in_chunks(monkeypatch):
    monkeypatch.setattr(composition, "CHUNK_SIZE", 2)
    chunks, signals = zip(*stream_block(Gain("a").create_stepper, CONTEXT, U), strict=True)
    assert chunks == (slice(0, 2), slice(2, 4), slice(4, 5))
    np.testing.assert_array_equal(np.hstack([signal.values for signal in signals]), 2 * U)
