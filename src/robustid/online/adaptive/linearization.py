"""A model's prediction and parameter sensitivities on a stream, at fixed parameter values."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np

from robustid.data.conditions import Hold
from robustid.models.composition import Parallel, Series
from robustid.models.linear.discrete import Discrete
from robustid.models.linear.response import to_numpy_scalars
from robustid.models.linear.transfer import Transfer
from robustid.models.linear_block import LinearBlock
from robustid.models.model import Model
from robustid.models.parameter import INITIAL_CHARGE
from robustid.models.protocols import Block, Signal, SimulationContext
from robustid.numerics.arrays import Flags, Floats
from robustid.numerics.threads import limit_blas_threads
from robustid.numerics.time_grid import TimeGrid
from robustid.online.adaptive.input_history import InputHistory, WarmStartedBlock
from robustid.online.adaptive.options import OPTIONS
from robustid.residuals.equation_error import build_equation_sides
from robustid.residuals.output_error import NoiseLocation

type Predictor = Callable[[Floats], Floats]
"""A stateful map from the next samples to the prediction and its derivatives, of shape (1 + parameter, sample)."""

# The modes must stay accurate until the next linearization: for this many ticks, plus a multiple of the history.
_MIN_SPAN, _HISTORY_SPAN_FACTOR = float(1 << 20), 16


class _StreamGrid(TimeGrid):
    """A time grid whose future samples are unknown."""

    def compute_min_interval(self, lag: float) -> float:
        if not self.is_uniform:
            return 0.01  # assumed, since the shortest step is yet to come
        interval = -lag % 1
        return max(interval, 1e-9) if interval > self.tolerance else 1.0


@dataclass(frozen=True, eq=False)
class Linearization:
    """A model at fixed values, and the input history that sets its state. A tick is one typical sampling step."""

    model: Model
    values: dict[str, float]
    """The model's parameters, the offset, and the input levels before the stream."""
    free_names: tuple[str, ...]
    hold: Hold
    noise_in: NoiseLocation
    start_time: float
    """The value of the samples' time column at tick 0."""
    tick_length: float
    """One tick in the unit of that column: `step` if it holds time stamps, and 1 if it holds indices."""
    step: float
    """One tick in the model's time unit."""
    is_uniform: bool
    horizon: float
    """In ticks."""
    histories: tuple[InputHistory, ...]
    """One for each input."""

    @cached_property
    def point(self) -> Floats:
        """The values of the free parameters."""
        return np.array([self.values[name] for name in self.free_names])

    @cached_property
    def bounds(self) -> tuple[Floats, Floats]:
        """The lower and upper bounds of the free parameters until the next linearization."""
        parameters = {parameter.name: parameter for parameter in self.model.plant.parameters}
        lower, upper = np.full((2, len(self.free_names)), [[-np.inf], [np.inf]])
        for index, name in enumerate(self.free_names):
            if (parameter := parameters.get(name)) is None:
                continue
            low, high, value = -np.inf, np.inf, self.values[name]
            if parameter.transform == "log" and not parameter.linear and value != 0:
                low, high = sorted([value / OPTIONS.max_step_factor, OPTIONS.max_step_factor * value])
            lower[index], upper[index] = max(low, parameter.lower), min(high, parameter.upper)
        return lower, upper

    @cached_property
    def is_nonlinear(self) -> Flags:
        """For each free parameter, whether the prediction is nonlinear in it."""
        names = {parameter.name for parameter in self.model.plant.parameters if not parameter.linear}
        return np.array([name in names and self.noise_in == "output" for name in self.free_names])

    @cached_property
    def input_lag(self) -> int:
        """An upper bound on the samples that pass before an input affects the output."""
        lag, values = 0.0, to_numpy_scalars(self.values)
        for linear in self.model.plant.linear_blocks:
            if isinstance(linear, Discrete):
                lag += linear.na + linear.numerator.depth
            elif isinstance(linear, Transfer):
                lag += max(branch.compute_delay(values) for branch in linear.formula.branches) / self.step
        return math.ceil(min(lag, OPTIONS.max_input_lag))

    @property
    def min_buffer_samples(self) -> int:
        """How many of the latest samples must stay uncompressed."""
        return OPTIONS.history_cells_per_octave + 2 * self.input_lag

    def apply_shift(self, shift: Floats) -> Floats:
        """Return `point + shift`, clipped to `bounds`."""
        return np.minimum(np.maximum(self.point + shift, self.bounds[0]), self.bounds[1])

    def with_point(self, point: Floats) -> Linearization:
        return replace(self, values=self.values | dict(zip(self.free_names, point.tolist(), strict=True)))

    @limit_blas_threads()
    def create_predictor(self) -> Predictor:
        """Return a predictor that expects the samples from the end of `histories` on.

        Raises:
            InfeasibleValuesError: The model cannot be simulated at `values`. The predictor may raise it too.
        """
        plant, is_equation_error = self.model.plant, self.noise_in == "equation"
        block: Block
        if is_equation_error:
            block = Parallel(build_equation_sides(plant, 0.0, plant.get_additive_blocks()))
        else:
            paths = (
                replace(path, linear=cast(LinearBlock, WarmStartedBlock(path.linear, history)))
                for path, history in zip(plant.paths, self.histories, strict=True)
            )
            block = replace(plant, paths=tuple(paths)).build_block()
        step_block = block.create_stepper(self._create_context())

        def predict_outputs(samples: Floats) -> Floats:
            rows = np.ascontiguousarray(step_block(self._to_signal(samples)).select_derivatives(self.free_names)[:, 0])
            if is_equation_error:  # the block gives the one-step prediction minus the output
                rows[0] += samples[:, -1]
            return rows

        return predict_outputs

    def compute_baseline_argument(self, samples: Floats) -> Floats:
        """Return the charge or the time at each of `samples`, which start at the end of `histories`."""
        assert self.model.plant.baseline is not None
        step_source = self.model.plant.baseline.source.create_stepper(self._create_context())
        return np.asarray(step_source(self._to_signal(samples)).rows[0])

    def with_history(self, samples: Floats) -> Linearization:
        """Return a copy whose histories extend to the time of the last of `samples`."""
        plant, context, signal = self.model.plant, self._create_context(), self._to_signal(samples)
        values = dict(self.values)
        if plant.baseline is not None:
            values[INITIAL_CHARGE] = float(self.compute_baseline_argument(samples)[-1])
        if self.noise_in == "equation":  # its regressors lie within the buffer, so it needs no history
            return replace(self, values=values)
        histories = []
        for index, (path, history) in enumerate(zip(plant.paths, self.histories, strict=True)):
            linear_input = Series(plant.get_input_blocks(index)).create_stepper(context)(signal)
            # A difference equation needs the sample values themselves, which are the cell means under "zoh".
            path_context = context if path.linear.is_continuous else replace(context, hold="zoh")
            histories.append(history.with_signal(linear_input, path_context, self.horizon))
        return replace(self, values=values, histories=tuple(histories))

    def _create_context(self) -> SimulationContext:
        span = min(_MIN_SPAN + _HISTORY_SPAN_FACTOR * self.histories[0].edges[-1], self.horizon)
        grid = _StreamGrid(np.array([0.0, span]), self.step, self.is_uniform, 1e-9 if self.is_uniform else 1e-6)
        return SimulationContext(
            grid, self.hold, self.values, self.free_names, OPTIONS.simulation_tolerance, allow_unstable=False
        )

    def _to_signal(self, samples: Floats) -> Signal:
        ticks = (samples[:, 0] - self.start_time) / self.tick_length
        return Signal.from_inputs(ticks, np.ascontiguousarray(samples[:, 1:].T))
