"""The input between a record's samples (`hold`) and before its first sample (`initial`)."""

import math
from typing import Literal, get_args

import numpy as np

from robustid.data.checks import to_finite_signal, to_float_or_nan
from robustid.errors import InputError, build_name_error
from robustid.numerics.arrays import Floats

Hold = Literal["zoh", "linear", "backward"]
"""Between t[k-1] and t[k] the input is u[k-1], a ramp from u[k-1] to u[k], or u[k]."""
NamedInitial = Literal["rest", "steady", "estimate"]
type Initial = NamedInitial | float | tuple[float, ...]

HOLDS: tuple[Hold, ...] = get_args(Hold)


def parse_hold(hold: object) -> Hold:
    for valid in HOLDS:
        if hold == valid:
            return valid
    raise build_name_error("hold", hold, HOLDS)


def compute_interval_means(u: Floats, hold: Hold) -> Floats:
    """Return the mean input over each sampling interval: one value fewer than `u` along its last axis."""
    match hold:
        case "zoh":
            return u[..., :-1]
        case "backward":
            return u[..., 1:]
        case "linear":
            return (u[..., :-1] + u[..., 1:]) / 2


def parse_initial(initial: object) -> Initial:
    """Validate a name, an input level, or a sequence of levels."""
    names: tuple[NamedInitial, ...] = get_args(NamedInitial)
    if isinstance(initial, list | tuple) or getattr(initial, "shape", ()) != ():
        return tuple(to_finite_signal(np.asarray(initial), "initial").tolist())
    for valid in names:
        if initial == valid:
            return valid
    if math.isfinite(level := to_float_or_nan(initial)):
        return level
    error = build_name_error("initial state", initial, names)
    raise InputError(f"{error} Or give the input's level before the record, as a number.")


def get_presample_levels(initial: Initial, first_inputs: Floats) -> tuple[float, ...] | None:
    """Return the level of each input before the record, or None if the levels must be estimated."""
    if isinstance(initial, str):
        return {"rest": (0.0,) * first_inputs.size, "steady": tuple(first_inputs.tolist())}.get(initial)
    if not isinstance(initial, tuple):
        return (initial,) * first_inputs.size
    if len(initial) != first_inputs.size:
        raise InputError(f"initial has {len(initial)} levels. Give one for each of the {first_inputs.size} inputs.")
    return initial
