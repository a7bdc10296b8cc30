"""The description of one unknown for a solver."""

from dataclasses import dataclass
from math import inf
from typing import Literal

INITIAL_CHARGE = "initial.charge"
"""The name of an input's integral at a record's first sample."""


@dataclass(frozen=True)
class Parameter:
    """An unknown and its bounds.

    A "log" parameter is optimized in the logarithm of its magnitude, so its unit does not matter; it may have either
    sign. If `linear`, the output is affine in the parameter, which therefore needs no initial guess.
    """

    name: str
    lower: float = -inf
    upper: float = inf
    transform: Literal["identity", "log"] = "identity"
    linear: bool = False
