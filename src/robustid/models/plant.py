"""The block structure of every model: y = offset + baseline + g(Σ G·f(u)), with one term for each input."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from robustid.models.composition import Deviation, Parallel, Series
from robustid.models.linear_block import LinearBlock
from robustid.models.parameter import Parameter
from robustid.models.presample import PRESAMPLE_LEVEL, InputSelector, Offset, PresampleInputs
from robustid.models.protocols import Block, Signal, SimulationContext, Stepper
from robustid.models.static.curves import Curve

type PresampleTimes = tuple[tuple[float, ...], ...]
"""For each input, the start of each unknown presample segment, in ticks before the record, earliest first."""


@dataclass(frozen=True, eq=False)
class Path:
    """One input's term G·f(u). `label` is the input's name, or empty if it is the only input."""

    label: str
    curve: Curve | None
    linear: LinearBlock

    def qualify_name(self, name: str) -> str:
        return f"{self.label}.{name}" if self.label else name


@dataclass(frozen=True, eq=False)
class Plant:
    """The paths of all inputs, the output curve g, and the baseline."""

    paths: tuple[Path, ...]
    output: Curve | None = None
    baseline: Curve | None = None
    reference: tuple[float, ...] = ()
    """Input levels. If given, their steady-state response is subtracted from the output curve's argument."""

    @cached_property
    def input_labels(self) -> tuple[str, ...]:
        """One for each input. A single input has an empty label."""
        return tuple(path.label for path in self.paths)

    @cached_property
    def linear_blocks(self) -> tuple[LinearBlock, ...]:
        return tuple(path.linear for path in self.paths)

    @cached_property
    def curves(self) -> tuple[Curve, ...]:
        curves = (*(path.curve for path in self.paths), self.output, self.baseline)
        return tuple(curve for curve in curves if curve is not None)

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        parts = (*(part for path in self.paths for part in (path.linear, path.curve)), self.output, self.baseline)
        return tuple(parameter for part in parts if part is not None for parameter in part.parameters)

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(parameter.name for parameter in self.parameters)

    @cached_property
    def level_names(self) -> tuple[str, ...]:
        """The parameter name of each input's presample level."""
        return tuple(path.qualify_name(PRESAMPLE_LEVEL) for path in self.paths)

    @property
    def is_continuous(self) -> bool:
        """Whether the response depends on the time between samples."""
        return self.baseline is not None or any(path.linear.is_continuous for path in self.paths)

    @property
    def needs_uniform_steps(self) -> bool:
        return not all(path.linear.is_continuous for path in self.paths)

    def check_time_response(self) -> None:
        for path in self.paths:
            path.linear.check_time_response()

    def is_unstable(self, values: Mapping[str, float]) -> bool:
        return any(path.linear.is_unstable(values) for path in self.paths)

    def with_path(self, index: int, path: Path) -> Plant:
        return replace(self, paths=(*self.paths[:index], path, *self.paths[index + 1 :]))

    def with_linear(self, index: int, linear: LinearBlock) -> Plant:
        return self.with_path(index, replace(self.paths[index], linear=linear))

    def build_presample_inputs(self, times: PresampleTimes) -> tuple[PresampleInputs, ...]:
        return tuple(
            PresampleInputs(
                tuple(path.qualify_name(f"initial.input{k + 1}") for k in range(len(path_times))), path_times
            )
            for path, path_times in zip(self.paths, times or [()] * len(self.paths), strict=True)
        )

    def get_input_blocks(self, index: int) -> tuple[Block, ...]:
        """Return the blocks between the inputs and the dynamics of the path at `index`."""
        curve = self.paths[index].curve
        return InputSelector(index, self.level_names[index]), *([] if curve is None else [curve])

    def build_branches(self, times: PresampleTimes = ()) -> tuple[Block, ...]:
        """Return one block for each path, from the inputs to its term of the sum."""
        branches = []
        for index, (path, presample) in enumerate(zip(self.paths, self.build_presample_inputs(times), strict=True)):
            presample_blocks = [presample] if presample.names else []
            branches.append(Series((*self.get_input_blocks(index), *presample_blocks, path.linear)))
        return tuple(branches)

    def build_latent(self, times: PresampleTimes = ()) -> Block:
        """Return the block that computes the output curve's argument."""
        total = Parallel(self.build_branches(times))
        return _RelativeToReference(total, self) if self.reference else total

    def build_response(self, times: PresampleTimes = ()) -> Series:
        """Return the block that computes the output without the offset and the baseline."""
        return Series((self.build_latent(times), *([] if self.output is None else [self.output])))

    def build_block(self, times: PresampleTimes = (), *, is_centered: bool = False) -> Block:
        """Return the whole model as a block. If `is_centered`, the offset is the presample steady-state output."""
        response = self.build_response(times)
        return Parallel((Deviation(response.blocks) if is_centered else response, *self.get_additive_blocks()))

    def get_additive_blocks(self) -> tuple[Block, ...]:
        """Return the blocks of the offset and any baseline."""
        return Offset(), *([] if self.baseline is None else [Series((self.baseline.source, self.baseline))])

    def compute_steady_state(self, context: SimulationContext, levels: Sequence[float]) -> Signal:
        """Return an empty signal whose `presample` is the sum of the paths in steady state at the input `levels`."""
        wrt = [name for name in context.wrt if name not in self.level_names]
        steady_context = replace(
            context, values={**context.values, **dict(zip(self.level_names, levels, strict=True))}, wrt=wrt
        )
        return Parallel(self.build_branches()).create_stepper(steady_context)(Signal.create_empty(len(self.paths)))


@dataclass(frozen=True)
class _RelativeToReference:
    """The sum of the paths, minus its steady state at `plant.reference`."""

    total: Block
    plant: Plant

    def create_stepper(self, context: SimulationContext) -> Stepper:
        stepper = self.total.create_stepper(context)
        steady = self.plant.compute_steady_state(context, self.plant.reference)
        return lambda signal: (
            stepper(signal) + Signal.from_constant(signal.ticks, np.negative(steady.presample), steady.parameter_names)
        )
