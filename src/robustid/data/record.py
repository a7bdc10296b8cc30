"""A measured input and output in time."""

import math
from collections.abc import Sequence
from copy import copy as shallow_copy
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from robustid.data.checks import (
    apply_mask,
    build_time_grid,
    check_equally_long,
    clip_overflow,
    make_readonly_copy,
    make_readonly_view,
    require_finite,
    to_channels,
    to_signal,
)
from robustid.data.conditions import Hold, Initial, parse_hold, parse_initial
from robustid.data.origin import Origin, format_count, list_roles
from robustid.data.spikes import SpikeDetector, find_isolated_spikes
from robustid.errors import InputError
from robustid.numerics.arrays import Flags, Floats, Indices
from robustid.numerics.time_grid import TimeGrid


class Record:
    """Input and output samples of one experiment. NaN marks a missing sample. The arrays are read-only.

    Args:
        y: The output, of shape (N,), or (N, outputs) for several. A DataFrame supplies their names.
        u: The input, of shape (N,), or (N, inputs) for several. A DataFrame supplies their names.
        dt: The sampling step. Its unit is the time unit of any fitted model.
        t: Time stamps of shape (N,), in place of `dt`. They may be uneven and may repeat, but must not decrease.
        step: In place of `u`, for a step test that logged no input: the input from `step_time` on. It was zero before.
        step_time: The time of that step, by default the first stamp. It may precede the record.
        hold: The input between samples: held until the next sample ("zoh"), interpolated ("linear"), or logged at the
            end of the interval in which it acted ("backward"). If None, a fit selects it.
        initial: The input before the first sample: "rest" (zero), "steady" (its first value), a level, one level for
            each input, or "estimate". If None, a fit selects it.
        origin: The source file, columns and units, which `read` sets.
        copy: False shares memory with the given arrays, which then must not change.

    Attributes:
        hold, initial, origin, step_time: As given, or as implied by `step`.
        time_grid: The sample times in units of the typical step.

    Raises:
        InputError: Unless exactly one of `u` and `step`, and one of `dt` and `t`, is given. Also if the arrays are
            not real or differ in length, time decreases, or `hold` or `initial` is invalid.
    """

    def __init__(
        self,
        *,
        y: ArrayLike,
        u: ArrayLike | None = None,
        dt: float | None = None,
        t: ArrayLike | None = None,
        step: float | None = None,
        step_time: float | None = None,
        hold: Hold | None = None,
        initial: Initial | None = None,
        origin: Origin | None = None,
        copy: bool = True,
    ) -> None:
        make_readonly = make_readonly_copy if copy else make_readonly_view
        if (u is None) == (step is None) or (step is None and step_time is not None):
            raise InputError("Give either the input u, or a constant input (step) with an optional step_time.")
        self._y = make_readonly(clip_overflow(to_channels(y, "y")))
        if u is not None:
            self._u = make_readonly(clip_overflow(to_channels(u, "u"), math.inf))
            check_equally_long(self._u, self._y)
        self.time_grid: TimeGrid = build_time_grid(len(self._y), dt, t)
        self._t = None if t is None else make_readonly(to_signal(t, "t"))
        self.hold = None if hold is None else parse_hold(hold)
        self.initial = None if initial is None else parse_initial(initial)
        self.origin = origin or Origin(names=_get_column_names("input", u) | _get_column_names("output", y))
        is_finite = np.isfinite(self._y)
        self._scored = make_readonly_copy(is_finite if is_finite.ndim == 1 else np.asarray(is_finite.any(axis=1)))
        self.step_time: float | None = None
        if step is not None:
            self._apply_step(require_finite(step, "step"), self.t[0] if step_time is None else step_time)

    def _apply_step(self, level: float, time: float) -> None:
        self.step_time = require_finite(time, "step_time")
        if self.step_time >= self.t[-1]:
            raise InputError(
                f"The step at time {time:g} comes after the record, which runs from {self.t[0]:g} to {self.t[-1]:g}."
            )
        self.hold, self.initial = "zoh", self.initial or "rest"
        initial_level = self.initial if isinstance(self.initial, float) else 0.0
        self._u = make_readonly_copy(
            np.where(self.t >= self.step_time - self.time_grid.tolerance * self.time_grid.step, level, initial_level)
        )
        self.origin = self.origin.with_note(f"input stated as {level:g} from time {time:g}")

    @property
    def t(self) -> Floats:
        """The time stamps, of shape (N,). They start at 0 if the record was given `dt`."""
        return self.time_grid.ticks * self.time_grid.step if self._t is None else self._t

    @property
    def u(self) -> Floats:
        """The input, of shape (N,), or (N, inputs) for several."""
        return self._u

    @property
    def y(self) -> Floats:
        """The output, of shape (N,), or (N, outputs) for several."""
        return self._y

    @property
    def dt(self) -> float | None:
        """The sampling step, or None if sampling is uneven."""
        return self.time_grid.step if self.time_grid.is_uniform else None

    @property
    def scored(self) -> Flags:
        """A mask of shape (N,): the samples that a fit or a validation compares with the model."""
        return self._scored

    @property
    def input_names(self) -> tuple[str, ...]:
        """The inputs' column names or, if they have none, "u" for one input and "u1", "u2", … for several."""
        return self._get_channel_names("input", "u", self._u)

    def each_output(self) -> dict[str, Record]:
        """Split the record by output.

        Returns:
            For each output's name, a record with all the inputs and that output alone.
        """
        names, records = self._get_channel_names("output", "y", self._y), {}
        for index, name in enumerate(names):
            y = make_readonly_view(self._y.reshape(len(self), -1)[:, index])
            records[name] = record = self._replace_scored(self._scored & np.isfinite(y))
            record._y, record.origin = y, self.origin.select_channels("output", len(names), [index])
        return records

    def with_inputs(self, names: Sequence[str]) -> Record:
        """Reorder the inputs by name.

        Args:
            names: The input names in the required order.

        Returns:
            The reordered copy, or this record if `names` is not a permutation of `input_names`.
        """
        current_names = self.input_names
        if tuple(names) == current_names or sorted(names) != sorted(current_names):
            return self
        indices = [current_names.index(name) for name in names]
        record = self._replace_input(
            self._u[:, indices], self.origin.select_channels("input", len(current_names), indices)
        )
        if isinstance(self.initial, tuple) and len(self.initial) == len(indices):
            record.initial = tuple(self.initial[k] for k in indices)
        return record

    def _get_channel_names(self, kind: str, letter: str, channels: Floats) -> tuple[str, ...]:
        count = channels.size // len(self)
        names = tuple(self.origin.names.get(role, "") for role in list_roles(kind, count))
        if len(set(names)) == count and all(name and not name.isdecimal() for name in names):
            return names
        return (letter,) if count == 1 else tuple(f"{letter}{k}" for k in range(1, count + 1))

    @cached_property
    def filled_inputs(self) -> Floats:
        """The inputs, of shape (inputs, N), with missing samples filled in according to `hold`.

        Raises:
            InputError: If every sample of an input is missing.
        """
        rows = np.ascontiguousarray(self._u.reshape(len(self), -1).T)
        return rows if np.isfinite(rows).all() else np.array([self._fill_missing(row) for row in rows])

    def _fill_missing(self, u: Floats) -> Floats:
        is_finite = np.isfinite(u)
        if not is_finite.any():
            raise InputError("Every sample of the input is missing. Check the input column.")
        if self.hold == "linear":
            return np.where(is_finite, u, np.interp(self.t, self.t[is_finite], u[is_finite]))
        if self.hold == "backward":
            return _fill_forward(u[::-1])[::-1]
        return _fill_forward(u)

    def with_conditions(self, hold: Hold | None, initial: Initial | None) -> Record:
        """Replace the assumptions about the input. They are not validated.

        Args:
            hold: As in `Record`.
            initial: As in `Record`.

        Returns:
            A copy that shares the samples.
        """
        record = shallow_copy(self)
        if hold != self.hold:  # missing inputs are filled according to the hold
            record.__dict__.pop("filled_inputs", None)
        record.hold, record.initial = hold, initial
        return record

    def with_signals(self, u: Floats, y: Floats, initial: Initial | None) -> Record:
        """Replace the input and output, keeping the time stamps and the scored mask.

        Args:
            u: Shape (M,) or (M, inputs), with M ≤ N. It is padded with zeros.
            y: Shape (M,). It is padded with NaN.
            initial: As in `Record`.

        Returns:
            A copy with an empty `origin`.
        """
        record = self._replace_input(np.concatenate([u, np.zeros((len(self) - len(u), *u.shape[1:]))]), Origin())
        record._y, record.initial = np.append(y, np.full(len(self) - y.size, np.nan)), initial
        return record

    def _replace_input(self, u: Floats, origin: Origin) -> Record:
        record = shallow_copy(self)
        record.__dict__.pop("filled_inputs", None)
        record._u, record.origin = make_readonly_view(u), origin
        return record

    @property
    def step_row(self) -> int | None:
        """The index at which `step_time` falls between the stamps, or None if there is no step or it has a stamp."""
        if self.step_time is None:
            return None
        t = self.t
        row = int(np.searchsorted(t, self.step_time))
        is_sampled = (
            np.abs(t[max(row - 1, 0) : row + 1] - self.step_time).min()
            <= self.time_grid.tolerance * self.time_grid.step
        )
        return None if is_sampled else row

    def with_step_row(self) -> Record:
        """Give `step_time` a sample of its own, so that a simulation applies the step at the right time.

        Returns:
            A copy with an unscored row inserted at `step_row`, or this record if that is None.
        """
        if self.step_time is None or (row := self.step_row) is None:
            return self
        t, u, y = (
            np.insert(array, row, value, axis=0)
            for array, value in ((self.t, self.step_time), (self._u, self._u[-1]), (self._y, np.nan))
        )
        extended = Record(t=t, u=u, y=y, hold=self.hold, initial=self.initial, origin=self.origin)
        return extended._replace_scored(np.insert(self._scored, row, False))

    def find_input_spikes(self, find: SpikeDetector = find_isolated_spikes) -> Indices:
        """Find spikes in the inputs.

        Args:
            find: Maps one input, of shape (N,), to the indices of its spikes.

        Returns:
            The sorted indices of the rows in which any input has a spike.

        Raises:
            InputError: If every sample of an input is missing.
        """
        return np.unique(np.concatenate([find(u) for u in self.filled_inputs]))

    def repaired(self, find: SpikeDetector = find_isolated_spikes) -> Record:
        """Fill in each input spike as if it were a missing sample.

        Args:
            find: Maps one input, of shape (N,), to the indices of its spikes.

        Returns:
            The repaired copy. Its `origin.notes` give the number of spikes.

        Raises:
            InputError: If every sample of an input is missing.
        """
        u, count = self._u.copy(), 0
        for column, filled in zip(u.reshape(len(self), -1).T, self.filled_inputs, strict=True):
            spikes = find(filled)
            column[spikes] = np.nan
            column[spikes], count = self._fill_missing(column)[spikes], count + spikes.size
        return self._replace_input(u, self.origin.with_note(f"{format_count(count, 'spike')} in the input repaired"))

    def where(self, keep: ArrayLike) -> Record:
        """Restrict the scored samples by a mask. The whole input still drives a model.

        Args:
            keep: Booleans of shape (N,).

        Returns:
            A copy that is scored only where `keep` is true.

        Raises:
            InputError: If `keep` is not such a mask, or leaves no scored sample.
        """
        return self._replace_scored(apply_mask(keep, self._scored))

    def window(self, start: float | None = None, end: float | None = None) -> Record:
        """Restrict the scored samples to a time interval. The whole input still drives a model.

        Args:
            start: The first time, inclusive, in the unit of `t`. None sets no limit.
            end: The last time, inclusive. None sets no limit.

        Returns:
            A copy that is scored only in the interval.

        Raises:
            InputError: If a limit is not finite, or the interval has no scored sample.
        """
        inside = self._build_time_mask(start, end)
        if not (inside & self._scored).any():
            raise InputError(
                f"No sample with an output lies in that window. The record runs from {self.t[0]:g} to {self.t[-1]:g}."
            )
        return self.where(inside)

    def without(self, start: float | None = None, end: float | None = None) -> Record:
        """Exclude a time interval from the scored samples. The whole input still drives a model.

        Args:
            start: The first time, inclusive, in the unit of `t`. None sets no limit.
            end: The last time, inclusive. None sets no limit.

        Returns:
            A copy that is not scored in the interval.

        Raises:
            InputError: If a limit is not finite, or no scored sample remains.
        """
        return self.where(~self._build_time_mask(start, end))

    def _build_time_mask(self, start: float | None, end: float | None) -> Flags:
        first = -math.inf if start is None else require_finite(start, "The start")
        last = math.inf if end is None else require_finite(end, "The end")
        tolerance = self.time_grid.tolerance * self.time_grid.step
        return (self.t >= first - tolerance) & (self.t <= last + tolerance)

    def split(self, holdout: float) -> tuple[Record, Record]:
        """Split the scored samples into estimation data and validation data.

        Args:
            holdout: The fraction of the scored samples, between 0 and 1, to reserve at the end for validation.

        Returns:
            The estimation record and the validation record. Both keep the whole input.

        Raises:
            InputError: If either would have no scored sample.
        """
        rows = np.flatnonzero(self._scored)
        training_count = rows.size - round(require_finite(holdout, "holdout") * rows.size)
        if not 0 < training_count < rows.size:
            raise InputError(
                f"A holdout of {holdout:g} leaves nothing to fit or nothing to test among {rows.size} samples. "
                "Give a fraction between 0 and 1, such as 0.25."
            )
        is_training = np.arange(len(self)) < rows[training_count]
        return self._replace_scored(self._scored & is_training), self._replace_scored(self._scored & ~is_training)

    def _replace_scored(self, scored: Flags) -> Record:
        record = shallow_copy(self)
        record._scored = scored
        scored.flags.writeable = False
        return record

    def __len__(self) -> int:
        return len(self._y)

    def __repr__(self) -> str:
        sampling = "uneven steps" if self.dt is None else f"dt={self.dt:g}"
        return f"<Record of {len(self)} samples, {sampling}, {np.count_nonzero(self._scored)} scored>"


def _fill_forward(u: Floats) -> Floats:
    """Replace each non-finite value by the previous finite one, or by the first if there is none."""
    is_finite = np.isfinite(u)
    return u[np.maximum.accumulate(np.where(is_finite, np.arange(is_finite.size), is_finite.argmax()))]


def _get_column_names(kind: str, frame: object) -> dict[str, str]:
    names = [str(name) for name in getattr(frame, "columns", ())]
    return dict(zip(list_roles(kind, len(names)), names, strict=True))
