"""A record's output minus a difference equation's one-step prediction (ARX)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from robustid.models.composition import Parallel, Series, stream_block
from robustid.models.linear.discrete import Discrete
from robustid.models.parameter import Parameter
from robustid.models.plant import Plant
from robustid.models.presample import OFFSET, Offset
from robustid.models.protocols import Block, Signal, SimulationContext, Stepper
from robustid.numerics.arrays import Flags, Floats
from robustid.residuals.base import SteadyOutput, Values
from robustid.residuals.output_error import NoiseLocation, OutputError
from robustid.thresholds import CRITERION


def get_discrete_blocks(plant: Plant) -> list[Discrete]:
    return [block for block in plant.linear_blocks if isinstance(block, Discrete)]


def has_equation_form(plant: Plant) -> bool:
    return plant.output is None and len(get_discrete_blocks(plant)) == len(plant.input_labels)


def find_complete_rows(plant: Plant, scored: Flags) -> Flags:
    """The rows whose equation has only inputs from within the record, and outputs that are scored."""
    blocks, is_complete = get_discrete_blocks(plant), scored.copy()
    order = sum(block.na for block in blocks)
    for lag in range(1, order + 1):
        is_complete[lag:] &= scored[:-lag]
    is_complete[: max(order, *(order - block.na + block.numerator.depth for block in blocks))] = False
    return is_complete


def build_equation_sides(plant: Plant, output_level: float, additive: Sequence[Block]) -> tuple[Block, Block]:
    """Blocks for A·(forced response) and A·(additive − y). Their last input channel is y."""
    denominators = [block.denominator for block in get_discrete_blocks(plant)]
    forced = (
        Series((*plant.get_input_blocks(k), block.numerator, *denominators[:k], *denominators[k + 1 :]))
        for k, block in enumerate(get_discrete_blocks(plant))
    )
    return Parallel(tuple(forced)), Series((Parallel((_NegatedOutput(output_level), *additive)), *denominators))


@dataclass(frozen=True, eq=False)
class EquationError(OutputError):
    """A·(y − baseline − offset) − Σ (A/Aᵢ)·Bᵢ·f(uᵢ), where A is the product of every input's Aᵢ.

    The scored rows must be complete, so that the initial state has no effect. If `is_centered`, the offset parameter
    is the equation's constant, with the inputs measured from `initial` and the output from its median.
    """

    noise_in: ClassVar[NoiseLocation] = "equation"
    precision = 1e-12

    @cached_property
    def nuisance_parameters(self) -> tuple[Parameter, ...]:
        return tuple(p for p in super().nuisance_parameters if p.name not in self.plant.level_names)

    @cached_property
    def _sides(self) -> tuple[Block, Block]:
        offset, *baseline = self.plant.get_additive_blocks()
        additive = baseline if self.is_centered else [offset, *baseline]
        return build_equation_sides(self.plant, self.samples.output_median, additive)

    @cached_property
    def block(self) -> Block:
        return Parallel((*self._sides, Offset()) if self.is_centered else self._sides)

    @cached_property
    def _channels(self) -> Floats:
        """The inputs, then the output with its median in place of missing samples."""
        y = self.record.y[: self.inputs.shape[1]]
        return np.vstack([self.inputs, np.where(np.isfinite(y), y, self.samples.output_median)])

    @property
    def _is_offset_additive(self) -> bool:
        return self.is_centered

    def _generate_prediction(self, context: SimulationContext) -> Iterator[tuple[slice, Signal]]:
        for chunk, signal in stream_block(self.block.create_stepper, context, self._channels):
            if self.is_centered:  # everything but the offset becomes a deviation from its steady state
                own = [context.values[OFFSET], *(name == OFFSET for name in signal.parameter_names)]
                np.subtract(signal.rows, (signal.presample - own)[:, None], out=signal.rows)
            signal.rows[0] += self._channels[-1, chunk]
            yield chunk, signal

    def find_data_fault(self, parameter_count: int) -> str | None:
        if (count := np.count_nonzero(self.scored_rows)) >= parameter_count + 2:
            return super().find_data_fault(parameter_count)
        return (
            f"Only {count} samples have all the earlier outputs that their equation needs, for {parameter_count} free "
            "parameters. Use noise_in='output', which takes any gaps, or a longer record."
        )

    def compute_penalty(self, values: Values) -> float:
        return CRITERION.equation_noise

    def compute_offset_shifts(self, errors: Floats) -> dict[str, float]:
        return super().compute_offset_shifts(errors) if self.is_centered else {}

    def compute_steady_output(self, values: Values, wrt: Sequence[str] = ()) -> SteadyOutput:
        if not self.is_centered:
            return SteadyOutput(0.0, {}, False)
        # The constant is A(1)·(offset − median) plus the steady state of the forced side.
        forced, gradient = self._simulate_presample(self._sides[0], values, wrt)
        denominators = (block.denominator for block in get_discrete_blocks(self.plant))
        # A pole at exactly 1 has no steady state, so it is taken to be off by one rounding error.
        sums = {polynomial: polynomial.get_coefficients(values).sum() or 2.0**-52 for polynomial in denominators}
        total = np.prod(list(sums.values()))
        deviation = (values[OFFSET] - forced) / total
        gradient = {name: derivative / total for name, derivative in gradient.items()} | {OFFSET: 1 - 1 / total}
        for polynomial, polynomial_sum in sums.items():
            for name, derivative in zip(polynomial.names, polynomial.mixing.sum(axis=0), strict=True):
                gradient[name] = gradient.get(name, 0.0) + derivative * deviation / polynomial_sum
        return SteadyOutput(float(values[OFFSET] - self.samples.output_median - deviation), gradient, True)


@dataclass(frozen=True)
class _NegatedOutput:
    """Minus the last channel, which was at `level` before the record."""

    level: float

    def create_stepper(self, context: SimulationContext) -> Stepper:
        return lambda signal: Signal.from_rows(signal.ticks, -signal.values[-1:], np.array([-self.level]))
