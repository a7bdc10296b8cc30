"""The scored samples of a record, with the statistics that all residuals on them share."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from robustid.data.record import Record
from robustid.numerics import statistics
from robustid.numerics.arrays import Flags, Floats
from robustid.residuals.base import Weighting

_BINS = 16


class Excitation(NamedTuple):
    level_count: int
    """How many sixteenths of its range the input spends over 1.5% of its time in."""
    traversal_count: float
    """How many times it crosses its range, counting the step from rest."""
    is_nearly_constant: bool
    """If so, its integral is nearly proportional to time."""


def measure_excitation(u: Floats) -> Excitation:
    low, high = np.quantile(statistics.subsample_evenly(u, 4096), [0.005, 0.995])
    if not high - low > u.std():  # short pulses, which the quantiles miss
        low, high = u.min(), u.max()
    if not high > low:
        return Excitation(1, 1.0, True)
    signals = u[: 1 << 16], statistics.subsample_evenly(u, 1 << 16)
    leading, overall = (np.clip((x - low) / (high - low) * _BINS, 0, _BINS - 0.5).astype(np.intp) for x in signals)
    level_count = int(np.count_nonzero(np.bincount(overall) > 0.015 * overall.size))
    traversal_count = 1 + np.abs(np.diff(leading)).sum() / _BINS * u.size / leading.size
    return Excitation(level_count, float(traversal_count), bool(u.std() < 0.5 * abs(u.mean())))


@dataclass(frozen=True, eq=False)
class Samples:
    record: Record
    scored: Flags
    weighting: Weighting = "absolute"
    simulation_caches: dict[object, dict[Any, Any]] = field(default_factory=dict, init=False)
    """The blocks' caches, for each time grid on which these samples are simulated."""

    @cached_property
    def outputs(self) -> Floats:
        return self.record.y if self.scored.all() else self.record.y[self.scored]

    @cached_property
    def inputs(self) -> Floats:
        """Shape (input, sample), up to the last scored sample."""
        return self.record.filled_inputs[:, : self.scored.size - int(self.scored[::-1].argmax())]

    @cached_property
    def divisors(self) -> Floats | None:
        """Of each residual, under relative weighting."""
        return statistics.compute_local_magnitude(self.outputs) if self.weighting == "relative" else None

    @cached_property
    def measured(self) -> Floats:
        """The outputs on the scale of the residuals, which is logarithmic under relative weighting."""
        return self.outputs if self.divisors is None else np.log(np.maximum(np.abs(self.outputs), 1e-3 * self.divisors))

    @cached_property
    def output_scale(self) -> float:
        return statistics.compute_robust_scale(self.measured)

    @cached_property
    def output_range(self) -> float:
        return statistics.compute_robust_range(self.measured)

    @cached_property
    def output_median(self) -> float:
        return statistics.compute_quantile(statistics.subsample_evenly(self.outputs, 1024), 0.5)

    @cached_property
    def quantization_step(self) -> float:
        return statistics.estimate_quantization_step(self.outputs) if self.divisors is None else 0.0

    @cached_property
    def input_limits(self) -> tuple[Floats, Floats]:
        return self.inputs.min(axis=1), self.inputs.max(axis=1)

    @cached_property
    def input_scales(self) -> list[float]:
        """Standard deviations, or the magnitude of a constant input."""
        limits = zip(self.inputs, *self.input_limits, strict=True)
        return [float(np.std(u)) if high > low else abs(float(low)) or 1.0 for u, low, high in limits]

    @property
    def has_constant_input(self) -> bool:
        return np.array_equal(*self.input_limits)

    @cached_property
    def has_stepped_input(self) -> bool:
        """Whether an input moves in jumps, unlike a smooth signal that is sampled well."""
        return any(np.square(np.diff(u, 2)).sum() > np.square(np.diff(u)).sum() for u in self.inputs[:, : 1 << 17])

    @cached_property
    def traversal_count(self) -> float:
        return sum(measure_excitation(u).traversal_count for u in self.inputs)
