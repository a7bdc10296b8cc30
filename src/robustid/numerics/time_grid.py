"""Sample times in ticks: units of the typical sampling step."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from robustid.numerics.arrays import Floats

_EPS = float(np.finfo(float).eps)
_MIN_INTERVAL = 1e-9
_BLOCK_SIZE = 1 << 14


@dataclass(frozen=True, eq=False)
class TimeGrid:
    """Sample k is taken `ticks[k] * step` after the first. On a uniform grid the ticks are exact integers."""

    ticks: Floats
    step: float
    is_uniform: bool
    tolerance: float
    """Ticks that differ by less than this differ only by rounding."""

    @classmethod
    def from_step(cls, count: int, step: float) -> TimeGrid:
        return cls(np.arange(count, dtype=float), step, is_uniform=True, tolerance=max(1e-12, 4 * _EPS * count))

    @classmethod
    def from_stamps(cls, t: Floats) -> TimeGrid:
        """Build the grid of finite, non-decreasing stamps `t`. Stamps that are uniform up to rounding count as such."""
        span = float(t[-1] - t[0])
        if span == 0:
            return cls(np.zeros(t.size), 1.0, is_uniform=t.size == 1, tolerance=1e-12)
        rounding = 4 * _EPS * max(abs(t[0]), abs(t[-1]))
        uniform = cls.from_step(t.size, span / (t.size - 1))
        ramp, tolerance = uniform.ticks[:_BLOCK_SIZE] * uniform.step, rounding + 1e-7 * uniform.step

        def is_block_uniform(first: int) -> bool:
            starts, expected = t[first : first + _BLOCK_SIZE] - ramp[: t.size - first], t[0] + first * uniform.step
            return bool(max(starts.max() - expected, expected - starts.min()) <= tolerance)

        if all(map(is_block_uniform, range(0, t.size, _BLOCK_SIZE))):
            return uniform
        steps = np.diff(t)
        step = float(np.median(steps[steps > 0]))
        return cls((t - t[0]) / step, step, is_uniform=False, tolerance=max(1e-12, rounding / step))

    @property
    def span(self) -> float:
        """Length of the record in ticks, at least one."""
        return max(float(self.ticks[-1] - self.ticks[0]), 1.0)

    @cached_property
    def _min_step(self) -> float:
        return 1.0 if self.is_uniform else self._find_min_positive(np.diff(self.ticks))

    def compute_min_interval(self, lag: float) -> float:
        """Return the shortest time in ticks from an input sample to a later output that is delayed by `lag` ticks."""
        min_interval = self._min_step
        if lag > 0:
            output_ticks = (self.ticks[-1:] if self.is_uniform else self.ticks) - lag
            output_ticks = output_ticks[output_ticks > self.ticks[0]]
            previous = np.searchsorted(self.ticks, output_ticks + self.tolerance, side="right") - 1
            min_interval = min(min_interval, self._find_min_positive(output_ticks - self.ticks[previous]))
        return max(min_interval, _MIN_INTERVAL)

    def _find_min_positive(self, intervals: Floats) -> float:
        return float(intervals.min(initial=1.0, where=intervals > self.tolerance))
