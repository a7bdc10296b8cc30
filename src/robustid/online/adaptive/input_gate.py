"""Withholds inputs that are far out of range, until later samples show whether they are spikes or real."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from robustid.data.spikes import OUT_OF_RANGE_FACTOR
from robustid.numerics.arrays import Flags, Floats
from robustid.online.adaptive.options import OPTIONS
from robustid.online.stream import hold_inputs


@dataclass(eq=False)
class InputGate:
    """In its methods, `sample_count` counts the samples processed, and `delay` is how many samples a decision waits."""

    limits: Floats
    """The lower and upper limit of each input, of shape (2, input)."""
    pending: Floats
    """The withheld samples, oldest first. Each row is the sample's index in the stream, then the sample."""

    @classmethod
    def from_inputs(cls, inputs: Floats, previous: InputGate | None = None) -> InputGate:
        """Set the limits from `inputs`, of shape (sample, input), and keep the samples that `previous` withholds."""
        return cls(_compute_limits(inputs), previous.pending if previous else np.empty((0, inputs.shape[1] + 3)))

    def screen_samples(self, samples: Floats, previous_sample: Floats, sample_count: int, delay: int) -> Floats:
        """Return the samples up to the next decision, with out-of-range inputs held and their outputs NaN.

        The result is `samples` itself if no decision is pending.
        """
        if not (is_outside := self._find_out_of_range(samples)).any() and not len(self.pending):
            return samples
        first_index = self.pending[0, 0] - sample_count if len(self.pending) else is_outside.any(axis=1).argmax()
        end = int(max(first_index + delay, 1))
        return hold_inputs(samples[:end].copy(), is_outside[:end], previous_sample[1:-1])

    def withhold_samples(self, raw_samples: Floats, sample_count: int) -> None:
        """Add the out-of-range rows of `raw_samples`, whose first has the index `sample_count`, to `pending`."""
        if (is_outside := self._find_out_of_range(raw_samples)).any():
            rows = np.flatnonzero(is_outside.any(axis=1))
            self.pending = np.vstack([self.pending, np.column_stack([sample_count + rows, raw_samples[rows]])])

    def is_decision_due(self, sample_count: int, delay: int) -> bool:
        return bool(len(self.pending) and sample_count - self.pending[0, 0] >= delay)

    def resolve_pending(self, buffer: Floats, sample_count: int, predict: Callable[[Floats], Floats]) -> Floats | None:
        """Decide on the oldest run of consecutive pending samples. `buffer` holds the latest screened samples.

        The run is real if it lasts until now, or if it explains the output. Then widen the limits, and return a copy
        of `buffer` with the run restored. Otherwise return None.
        """
        indices = self.pending[:, 0].astype(int)
        count = np.count_nonzero(indices - indices[0] == np.arange(indices.size))
        rows = indices[:count] - sample_count  # negative: counted from the end of the buffer
        withheld, self.pending = self.pending[:count, 1:], self.pending[count:]
        restored, held = buffer.copy(), buffer.copy()
        restored[rows], held[rows, -1] = withheld, withheld[:, -1]
        if rows[-1] < -1:
            restored_error, held_error = (
                np.nansum(np.abs(samples[:, -1] - predict(samples))[rows[0] :]) for samples in (restored, held)
            )
            if not restored_error < OPTIONS.gate_error_ratio * held_error:
                return None
        # Remove the margin to recover the observed range, and extend that.
        margin = (self.limits[1] - self.limits[0]) * OUT_OF_RANGE_FACTOR / (1 + 2 * OUT_OF_RANGE_FACTOR)
        self.limits = _compute_limits(np.vstack([self.limits[0] + margin, self.limits[1] - margin, withheld[:, 1:-1]]))
        return restored

    def _find_out_of_range(self, samples: Floats) -> Flags:
        inputs = samples[:, 1:-1]
        return np.asarray((inputs < self.limits[0]) | (inputs > self.limits[1]))


def _compute_limits(inputs: Floats) -> Floats:
    low, high = inputs.min(axis=0), inputs.max(axis=0)
    margin = OUT_OF_RANGE_FACTOR * np.where(high > low, high - low, np.abs(high))
    return np.array([low - margin, high + margin])
