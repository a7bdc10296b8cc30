"""A record's output minus the plant's free-run simulation."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Literal, Self, get_args

import numpy as np

from robustid.data.conditions import Hold, Initial, get_presample_levels
from robustid.data.record import Record
from robustid.errors import build_name_error
from robustid.models.composition import stream_block
from robustid.models.parameter import INITIAL_CHARGE, Parameter
from robustid.models.plant import Plant, PresampleTimes
from robustid.models.presample import OFFSET
from robustid.models.protocols import Block, DataScales, Signal, SimulationContext, StepScaling
from robustid.numerics.arrays import Flags, Floats
from robustid.numerics.statistics import compute_quantile, compute_robust_scale, subsample_evenly
from robustid.numerics.time_grid import TimeGrid
from robustid.residuals.base import Residuals, SteadyOutput, Values, Weighting
from robustid.residuals.cache import Chunk, Evaluation
from robustid.residuals.samples import Samples
from robustid.thresholds import CRITERION, SEARCH, SOLVER

NoiseLocation = Literal["output", "equation"]


def check_noise_location(location: object) -> None:
    if location not in get_args(NoiseLocation):
        raise build_name_error("noise location", location, get_args(NoiseLocation))


@dataclass(frozen=True, eq=False)
class OutputError(Residuals):
    """Output-error residuals of `samples` for a given `hold` and `initial` state."""

    plant: Plant
    samples: Samples
    hold: Hold = "zoh"
    initial: Initial | None = "rest"
    """None makes each input's presample level a parameter."""
    is_centered: bool = False
    """Whether the offset parameter is the steady output before the record, which decorrelates it from the gain."""
    presample_times: PresampleTimes = ()
    """Where further unknown inputs begin before the record, which frees the initial state."""
    has_free_charge: bool = False
    allow_unstable: bool = True
    """A robust loss can reject the growth of an unstable mode as outliers, so most initial guesses forbid it."""
    noise_in: ClassVar[NoiseLocation] = "output"

    @staticmethod
    def from_record(plant: Plant, record: Record, weighting: Weighting = "absolute") -> OutputError:
        """Under the conditions that `record` states, and otherwise from rest with a zero-order hold."""
        initial = "rest" if record.initial is None else record.initial
        samples = Samples(record, record.scored, weighting)
        return OutputError(plant, samples, record.hold or "zoh", None if initial == "estimate" else initial)

    def reset_conditions(self) -> OutputError:
        """The output error on every scored sample, with no estimated hold, initial state or noise model."""
        return replace(self.from_record(self.plant, self.record, self.samples.weighting), is_centered=self.is_centered)

    def with_rows(self, scored: Flags) -> Self:
        return replace(self, samples=replace(self.samples, scored=scored))

    def exclude_samples(self, is_excluded: Flags) -> Self:
        """`is_excluded` has one entry for each residual."""
        scored = self.scored_rows.copy()
        scored[scored.nonzero()] = ~is_excluded
        return self.with_rows(scored)

    def with_record(self, record: Record) -> Self:
        """On every scored sample of `record`, with absolute weighting."""
        return replace(self, samples=Samples(record, record.scored))

    def with_free_state(self, values: Values) -> Self:
        times = (block.get_presample_times(values, self.record.time_grid) for block in self.plant.linear_blocks)
        return replace(self, initial=None, presample_times=tuple(tuple(t.tolist()) for t in times))

    def permit_instability(self) -> Self:
        return self if self.allow_unstable else replace(self, allow_unstable=True)

    @property
    def record(self) -> Record:
        return self.samples.record

    @property
    def inputs(self) -> Floats:
        return self.samples.inputs

    @property
    def measured(self) -> Floats:
        return self.samples.measured

    @property
    def scored_rows(self) -> Flags:
        return self.samples.scored

    @property
    def traversal_count(self) -> float:
        return self.samples.traversal_count

    @cached_property
    def output_scale(self) -> float:
        return self.samples.output_scale

    @property
    def quantization_step(self) -> float:
        return self.samples.quantization_step

    @cached_property
    def scales(self) -> DataScales:
        samples, grid = self.samples, self.excitation[0]
        output_scale = samples.output_scale if samples.divisors is None else compute_robust_scale(samples.outputs)
        return DataScales(grid.step, grid.span * grid.step, samples.input_scales[0], output_scale or 1.0)

    @cached_property
    def prefix(self) -> Self | None:
        if self.measured.size < 4 * SEARCH.prefix_samples:
            return None
        first_change = (self.inputs != self.inputs[:, :1]).any(axis=0).argmax()
        rows = np.flatnonzero(self.scored_rows)
        count = np.searchsorted(rows, first_change) + SEARCH.prefix_samples
        if 4 * count > rows.size:
            return None
        return self.with_rows(self.scored_rows & (np.arange(len(self.record)) < rows[count]))

    @cached_property
    def alternate_hold(self) -> Self:
        """Under the other of "zoh" and "linear". It is kept, since two refiners evaluate it at the same values."""
        return replace(self, hold="linear" if self.hold == "zoh" else "zoh")

    @cached_property
    def known_levels(self) -> dict[str, float] | None:
        """The presample input levels by name, or None if they are parameters."""
        levels = None if self.initial is None else get_presample_levels(self.initial, self.inputs[:, 0])
        return None if levels is None else dict(zip(self.plant.level_names, levels, strict=True))

    @cached_property
    def nuisance_parameters(self) -> tuple[Parameter, ...]:
        names = list(self.plant.level_names if self.known_levels is None else ())
        names += (name for inputs in self.plant.build_presample_inputs(self.presample_times) for name in inputs.names)
        return tuple(map(Parameter, [*names, INITIAL_CHARGE] if self.has_free_charge else names))

    @cached_property
    def block(self) -> Block:
        return self.plant.build_block(self.presample_times, is_centered=self.is_centered)

    @cached_property
    def excitation(self) -> tuple[TimeGrid, Floats]:
        """The time grid and the inputs, from the first presample time to the last scored sample."""
        grid, u = self.record.time_grid, self.inputs
        lead = np.unique(np.negative([time for times in self.presample_times for time in times]))
        if not lead.size:
            return replace(grid, ticks=grid.ticks[: u.shape[1]]), u
        if is_uniform := self.plant.needs_uniform_steps:
            lead = np.arange(np.floor(lead[0]), 0.0)
        elif self.hold == "backward":  # each presample input is sampled just before its interval ends
            lead = np.append(lead[0], np.nextafter(np.append(lead[1:], -grid.tolerance / 2), -np.inf))
        grid = replace(grid, ticks=np.append(lead, grid.ticks[: u.shape[1]]), is_uniform=is_uniform)
        return grid, np.hstack([u[:, :1].repeat(lead.size, axis=1), u])

    def find_data_fault(self, parameter_count: int) -> str | None:
        y, levels = self.samples.outputs, (self.known_levels or {}).values()
        if y.size < parameter_count + 2:
            return (
                f"Too few samples: {y.size} with an output, for {parameter_count} free parameters. At least "
                f"{parameter_count + 2} are needed. Use a longer record or window, or fix some parameters."
            )
        if np.ptp(y) == 0:
            return f"The output is constant ({y[0]:g}) over all {y.size} valid samples. Check output= and the window."
        for name, low, high, level in zip(self.record.input_names, *self.samples.input_limits, levels, strict=False):
            if low == high == level:
                return (
                    f"Input {name!r} is constant ({level:g}) before and throughout the record. Check input=, or give "
                    "the level from which it was switched as initial=."
                )
        return None

    def compute_penalty(self, values: Values) -> float:
        penalty = CRITERION.free_level if self.has_free_charge else 0.0
        if self.hold == "backward":
            penalty += CRITERION.backward_hold
        elif self.hold == "linear":
            penalty += CRITERION.linear_hold_stepped if self.samples.has_stepped_input else CRITERION.linear_hold
        if self.initial is not None:
            return penalty + (CRITERION.steady_start if self.initial == "steady" else 0.0)
        unknown_count = len(self.inputs) - 1 + sum(map(len, self.presample_times))
        penalty += CRITERION.free_level + CRITERION.presample_input * unknown_count
        if self.record.initial == "estimate" or not values:
            return penalty
        # A presample level far outside the input's range probably compensates for model error.
        low, high = np.minimum(self.samples.input_limits[0], 0), np.maximum(self.samples.input_limits[1], 0)
        levels = np.array([values[name] for name in self.plant.level_names])
        excess = (levels - np.clip(levels, low, high)) / np.where(high > low, high - low, np.inf)
        return penalty + CRITERION.free_level * min(float(excess @ excess), 10.0)

    def get_initial(self, values: Values) -> Initial:
        """The initial state in the form of `Record.initial`."""
        if self.presample_times or self.initial is not None:
            return "estimate" if self.initial is None else self.initial
        levels = tuple(values[name] for name in self.plant.level_names)
        return levels[0] if len(levels) == 1 else levels

    def get_step_scalings(self) -> list[StepScaling]:
        steps = 2 * np.maximum(self.samples.input_scales, np.abs(self.inputs[:, 0]))
        levels = ({name: 1 / step} for name, step in zip(self.plant.level_names, steps, strict=True))
        return [*levels, {OFFSET: 0.1 / self.scales.output_scale}]

    def compute_offset_shifts(self, errors: Floats) -> dict[str, float]:
        if (divisors := self.samples.divisors) is not None:  # the offset matters most where the output is small
            errors = (errors * divisors)[divisors <= compute_quantile(divisors, 0.1)]
        return {OFFSET: compute_quantile(subsample_evenly(errors, 4096), 0.5)}

    def compute_steady_output(self, values: Values, wrt: Sequence[str] = ()) -> SteadyOutput:
        if self.known_levels is not None and not any(self.known_levels.values()) and not self.plant.curves:
            return SteadyOutput(0.0, {}, self.is_centered)
        return SteadyOutput(*self._simulate_presample(self.plant.build_response(), values, wrt), self.is_centered)

    def _simulate_presample(self, block: Block, values: Values, wrt: Sequence[str]) -> tuple[float, dict[str, float]]:
        """The steady output of `block` before the record, and its gradient."""
        signal = block.create_stepper(self.create_context(values, wrt))(Signal.create_empty(len(self.inputs)))
        return float(signal.presample[0]), dict(zip(signal.parameter_names, signal.presample[1:].tolist(), strict=True))

    def simulate_block(self, block: Block, values: Values) -> Floats:
        """The output of a block of the plant, at each row up to the last scored one."""
        chunks = stream_block(block.create_stepper, self.create_context(values), self.excitation[1])
        return np.hstack([signal.rows[0] for _, signal in chunks])[-self.inputs.shape[1] :]

    def create_context(self, values: Values, wrt: Sequence[str] = ()) -> SimulationContext:
        cache = self.samples.simulation_caches.setdefault(self.presample_times, {})
        values = {**values, **(self.known_levels or {})}
        return SimulationContext(self.excitation[0], self.hold, values, wrt, SOLVER.simulation_tolerances[1], cache)

    def _build_evaluation(self, values: Values, wrt: Sequence[str], noise_scale: float) -> Evaluation:
        samples = self.samples
        tolerance, coarsest = SOLVER.simulation_tolerances
        if any(block.is_continuous for block in self.plant.linear_blocks):
            # An error this small moves the estimate by a few hundredths of its standard error.
            negligible = 0.12 * noise_scale / (samples.output_range * math.sqrt(samples.outputs.size) or 1.0)
            negligible *= 1.0 if samples.divisors is None else samples.divisors.min() / samples.divisors.max()
            tolerance = min(max(negligible, tolerance), coarsest)
        offset = values[OFFSET] if self._is_offset_additive else 0.0
        key = {**values, OFFSET: values[OFFSET] - offset}, tuple(wrt)
        return Evaluation(key, tolerance, offset, lambda: self._subtract_prediction(values, wrt, tolerance))

    @property
    def _is_offset_additive(self) -> bool:
        return self.samples.divisors is None

    def _generate_prediction(self, context: SimulationContext) -> Iterator[tuple[slice, Signal]]:
        return stream_block(self.block.create_stepper, context, self.excitation[1])

    def _subtract_prediction(self, values: Values, wrt: Sequence[str], tolerance: float) -> Iterator[Chunk]:
        context = replace(self.create_context(values, wrt), tolerance=tolerance, allow_unstable=self.allow_unstable)
        lead_count, start = self.excitation[1].shape[1] - self.inputs.shape[1], 0
        for chunk, signal in self._generate_prediction(context):
            stack = signal.select_derivatives(wrt)[:, 0, max(lead_count - chunk.start, 0) :]
            rows = slice(max(chunk.start - lead_count, 0), max(chunk.stop - lead_count, 0))
            scored, y = self.scored_rows[rows], self.record.y[rows]
            if not scored.all():
                first = scored.argmax()  # a slice avoids the copy if only leading rows are unscored
                stack = stack[:, first:] if scored[first:].all() else stack.compress(scored, 1)
                y = y[scored]
            if self.samples.divisors is not None:
                divisors = self.samples.divisors[start : start + y.size]
                stack, y = stack / divisors, y / divisors
                start += y.size
            yield y - stack[0], stack[1:]
