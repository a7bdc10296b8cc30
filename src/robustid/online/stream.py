"""Validation of a stream's time stamps, and filling of its missing inputs."""

from dataclasses import dataclass

import numpy as np

from robustid.errors import InputError
from robustid.numerics.arrays import Flags, Floats

_MAX_JITTER = 0.4  # steps: below half a step, a late sample cannot be confused with a missing one


@dataclass(eq=False)
class Stream:
    """What is needed of the samples received so far to validate the next ones."""

    needs_uniform_steps: bool
    step: float | None
    sample_count: int = 0
    last_inputs: list[float] | None = None
    """The last finite value of each input."""
    time: float | None = None
    """The last time stamp, or None if the samples have none."""

    def is_valid_next_time(self, time: float) -> bool:
        """Return whether `accept_times` would accept `time` as the next stamp."""
        if self.time is None:
            return True
        if self.needs_uniform_steps and self.step:
            return abs(time - self.time - self.step) < _MAX_JITTER * self.step
        return time >= self.time

    def accept_times(self, t: Floats | None) -> None:
        """Validate the next samples' stamps `t`, and store the last. On an `InputError` the stream is unchanged."""
        if self.sample_count and (t is None) != (self.time is None):
            raise InputError("Pass the time t with every sample, or with none.")
        if t is None and self.step is None and not self.needs_uniform_steps:
            raise InputError("Pass the sampling step dt to the tracker, or the time t with each sample.")
        if t is None or not t.size:
            return
        steps = np.diff(t if self.time is None else np.append(self.time, t))
        is_valid = np.isfinite(t)
        is_valid[t.size - steps.size :] &= steps >= 0
        if not is_valid.all():
            index = int(np.argmin(is_valid))
            raise InputError(
                f"The time of sample {self.sample_count + index + 1}, {t[index]:g}, is not finite or is less than the "
                "previous time."
            )
        if self.needs_uniform_steps and steps.size:
            step = self.step or float(steps[0])
            if (is_uneven := ~(np.abs(steps - step) < _MAX_JITTER * step)).any():
                raise InputError(
                    f"A discrete model needs evenly spaced samples, but a step of {steps[is_uneven][0]:g} follows "
                    f"steps of {step:g}. Pass a missing sample as NaN, or use a formula in s."
                )
            self.step = step
        self.time = float(t[-1])

    def prepare_samples(self, samples: Floats, first_index: int) -> Floats:
        """In place, hold missing inputs and, if stamps are unused, replace the times by indices from `first_index`."""
        if self.needs_uniform_steps or self.time is None:
            samples[:, 0] = np.arange(first_index, first_index + len(samples))
        if not (is_finite := np.isfinite(samples[:, 1:-1])).all():
            hold_inputs(samples, ~is_finite, np.array(self.last_inputs or [0.0] * is_finite.shape[1]))
        self.last_inputs = samples[-1, 1:-1].tolist()
        return samples


def hold_inputs(samples: Floats, is_missing: Flags, previous_inputs: Floats) -> Floats:
    """In place, replace each input marked in `is_missing` by its last value, and that sample's output by NaN."""
    last_valid_rows = np.maximum.accumulate(~is_missing * np.arange(1, len(samples) + 1)[:, None])
    samples[:, 1:-1] = np.take_along_axis(np.vstack([previous_inputs, samples[:, 1:-1]]), last_valid_rows, axis=0)
    samples[is_missing.any(axis=1), -1] = np.nan
    return samples
