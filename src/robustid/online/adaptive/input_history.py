"""A stream's input history in bounded storage, from which a model with new parameter values rebuilds its state."""

import math
from dataclasses import dataclass, field

import numpy as np

from robustid.data.conditions import compute_interval_means
from robustid.models.linear.discrete import Discrete
from robustid.models.linear_block import LinearBlock
from robustid.models.protocols import Signal, SimulationContext, Stepper
from robustid.numerics.arrays import Floats
from robustid.numerics.filters import compute_spectral_radius
from robustid.online.adaptive.options import OPTIONS


@dataclass(frozen=True, eq=False)
class InputHistory:
    """The input of one linear block, as means over cells whose length grows with their age.

    The input depends on the parameters p of the input curve, so it is stored as the affine function
    `means[0] + p @ means[1:]`, which can be evaluated at later estimates.
    """

    edges: Floats = field(default_factory=lambda: np.zeros(1))
    """The cell boundaries in ticks, of shape (cell + 1,)."""
    means: Floats = field(default_factory=lambda: np.zeros((0, 0)))
    """Shape (1 + parameter, cell)."""

    def with_signal(self, signal: Signal, context: SimulationContext, horizon: float) -> InputHistory:
        """Return the history to the end of `signal`, which starts at the last edge. `horizon` is in ticks."""
        rows = signal.rows.copy()
        for name, derivative in zip(signal.parameter_names, signal.rows[1:], strict=True):
            rows[0] -= context.values[name] * derivative
        means = compute_interval_means(rows, context.hold)
        edges = np.append(self.edges[:-1], signal.ticks)
        areas = np.hstack([self.means.reshape(len(rows), -1), means]) * np.diff(edges)
        ages = edges[-1] - edges[:-1]
        # Cells that share an index on a grid of spacing 2**octave are merged, and so are all beyond the horizon.
        octaves = np.frexp(1 + ages / OPTIONS.history_cells_per_octave)[1] - 1
        cell_indices = np.where(ages > horizon, -1.0, np.floor(np.ldexp(edges[:-1] + 1e-6, -octaves)))
        cell_starts = np.flatnonzero(np.diff(cell_indices, prepend=-2.0))
        merged_edges = np.append(edges[cell_starts], edges[-1])
        merged_areas = np.add.reduceat(areas, cell_starts, axis=1)
        return InputHistory(merged_edges, merged_areas / np.maximum(np.diff(merged_edges), 1e-300))


@dataclass(frozen=True, eq=False)
class WarmStartedBlock:
    """A linear block that replays `history` before its first chunk, to initialize its state and sensitivities."""

    linear: LinearBlock
    history: InputHistory

    def create_stepper(self, context: SimulationContext) -> Stepper:
        step_linear, needs_replay = self.linear.create_stepper(context), self.history.means.size > 0

        def step_block(signal: Signal) -> Signal:
            nonlocal needs_replay
            if needs_replay:
                (ticks, rows), needs_replay = self._expand_history(context), False
                for name, derivative in zip(signal.parameter_names, rows[1:], strict=True):
                    rows[0] += context.values[name] * derivative
                step_linear(Signal.from_rows(ticks, rows, signal.presample, signal.parameter_names))
            return step_linear(signal)

        return step_block

    def _expand_history(self, context: SimulationContext) -> tuple[Floats, Floats]:
        """Return the ticks and the rows of a signal that is constant over each cell."""
        edges, means = self.history.edges, self.history.means
        if not isinstance(self.linear, Discrete):
            if context.hold == "zoh":
                return edges[:-1], means.copy()
            return edges.repeat(2)[1:-1], means.repeat(2, axis=1)  # two samples at one time make a step
        denominator = self.linear.denominator.get_coefficients(context.values)
        radius = min(max(compute_spectral_radius(denominator[1:]), 0.5), 1 - 1e-12)
        replay_count = min(OPTIONS.replay_time_constants // -math.log(radius), OPTIONS.max_replay_samples)
        ticks = np.arange(max(edges[-1] - replay_count, 0.0), edges[-1])
        rows = means.take(np.searchsorted(edges, ticks, side="right") - 1, axis=1)
        if ticks.size == OPTIONS.max_replay_samples and abs(np.polyval(denominator, radius)) < 1e-9:
            # A real pole this slow has not forgotten the input before the replay. Add that as one equivalent impulse.
            older_edges = np.minimum(edges, ticks[0])
            ages = ticks[0] - (older_edges[1:] + older_edges[:-1]) / 2
            rows[:, 0] += means @ (np.diff(older_edges) * radius**ages)
        return ticks, rows
