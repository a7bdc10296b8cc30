"""Validation of users' numbers and arrays, and their conversion to floats. `name` labels a value in errors."""

import math
import sys
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from robustid.errors import InputError
from robustid.numerics.arrays import Flags, Floats, Numbers
from robustid.numerics.time_grid import TimeGrid

_MAX_MAGNITUDE = 1e100


def to_float_or_nan(value: Any) -> float:
    try:
        return float(value)
    except TypeError, ValueError:
        return math.nan


def require_finite(value: Any, name: str) -> float:
    number = to_float_or_nan(value)
    if not math.isfinite(number):
        raise InputError(f"{name} must be a finite number, not {value!r}.")
    return number


def require_positive(value: Any, name: str) -> float:
    number = require_finite(value, name)
    if number <= 0:
        raise InputError(f"{name} must be positive, not {number:g}.")
    return number


def require_integer(value: Any, name: str, minimum: int, maximum: int = sys.maxsize) -> int:
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or not minimum <= value <= maximum:
        limits = f"of at least {minimum}" if maximum == sys.maxsize else f"from {minimum} to {maximum}"
        raise InputError(f"{name} must be a whole number {limits}, not {value!r}.")
    return int(value)


def to_real_array(values: ArrayLike, name: str) -> Floats:
    """Convert to floats, possibly sharing memory with `values`. Masked entries become NaN."""
    try:
        kind = np.asarray(values).dtype.kind
        if kind not in "cmM":
            return np.asarray(np.ma.filled(np.asanyarray(values, dtype=float), np.nan))
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold real numbers ({error}).") from None
    remedy = "" if kind == "c" else " Convert dates and durations to seconds."
    raise InputError(f"{name} must hold real numbers, not {np.asarray(values).dtype}.{remedy}")


def to_signal(values: ArrayLike, name: str) -> Floats:
    """Convert one channel to shape (N,). A single column or row is accepted."""
    array = to_real_array(values, name)
    if array.size == 0:
        raise InputError(f"{name} has no samples.")
    if array.ndim == 0 or array.size != max(array.shape):
        raise InputError(f"{name} must be one channel, of shape (N,) or (N, 1), not {array.shape}.")
    return array.reshape(-1)


def to_finite_signal(values: ArrayLike, name: str) -> Floats:
    signal = to_signal(values, name)
    if not np.isfinite(signal).all():
        first = np.isfinite(signal).argmin()
        raise InputError(f"{name} is {signal[first]} at sample {first + 1}. Every sample must be finite.")
    return signal


def to_channels(values: ArrayLike, name: str) -> Floats:
    """Convert to shape (N,) for one channel, and (N, channels) for several."""
    array = to_real_array(values, name)
    return array if array.ndim == 2 and min(array.shape) > 1 else to_signal(array, name)


def to_finite_inputs(u: ArrayLike, count: int) -> Floats:
    """Convert `count` inputs, given as columns, to shape (count, N)."""
    if count == 1:
        return to_finite_signal(u, "u")[None]
    array = to_real_array(u, "u")
    if array.ndim != 2 or array.shape[1] != count:
        raise InputError(f"The model has {count} inputs, so u must have shape (N, {count}), not {array.shape}.")
    return np.array([to_finite_signal(column, f"Input {k}") for k, column in enumerate(array.T, 1)])


def check_equally_long(u: Floats, y: Floats) -> None:
    if len(u) != len(y):
        raise InputError(f"u has {len(u)} samples but y has {len(y)}. They must be equally long.")


def clip_overflow(array: Floats, replacement: float = _MAX_MAGNITUDE) -> Floats:
    """Substitute ±`replacement` for finite values whose squares would overflow, such as a logger's 1.8e308."""
    if array.min(initial=0) >= -_MAX_MAGNITUDE and array.max(initial=0) <= _MAX_MAGNITUDE:
        return array
    is_too_large = np.abs(array) > _MAX_MAGNITUDE
    return (
        np.where(is_too_large & np.isfinite(array), np.copysign(replacement, array), array)
        if is_too_large.any()
        else array
    )


def make_readonly_view(array: Numbers) -> Numbers:
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


def make_readonly_copy(array: Numbers) -> Numbers:
    return make_readonly_view(np.array(array, order="C"))


def apply_mask(keep: ArrayLike, scored: Flags) -> Flags:
    """Return `keep & scored`, after checking that `keep` is a boolean mask that leaves some sample."""
    mask = np.asarray(keep)
    if mask.dtype != bool or mask.shape != scored.shape:
        raise InputError(
            f"A mask needs one True or False for each of the {scored.size} rows, "
            f"not {mask.dtype} of shape {mask.shape}."
        )
    if not (mask & scored).any():
        raise InputError("The mask leaves no sample to score. Check the condition and its units.")
    return make_readonly_copy(mask & scored)


def build_time_grid(count: int, dt: float | None, t: ArrayLike | None) -> TimeGrid:
    if dt is not None and t is None:
        return TimeGrid.from_step(count, require_positive(dt, "The sampling step dt"))
    if t is None or dt is not None:
        raise InputError("Give either the sampling step (dt) or the time stamps (t), and not both.")
    stamps = to_signal(t, "t")
    if stamps.size != count:
        raise InputError(f"t has {stamps.size} samples but the signals have {count}. They must be equally long.")
    if not np.isfinite(stamps).all():
        first = np.flatnonzero(~np.isfinite(stamps))[0]
        raise InputError(f"Sample {first + 1} has no time stamp. Fill it in or remove that row.")
    if (decreasing := np.flatnonzero(stamps[1:] < stamps[:-1])).size:
        k = decreasing[0]
        raise InputError(
            f"Time runs backwards at sample {k + 2}, from {stamps[k]:.12g} to {stamps[k + 1]:.12g}. Sort the "
            "rows by time or, if the clock restarts, use the column of total time or fit each run separately."
        )
    if count > 1 and stamps[0] == stamps[-1]:
        raise InputError(f"Time never advances: every stamp is {stamps[0]:.12g}. Check the time column.")
    return TimeGrid.from_stamps(stamps)
