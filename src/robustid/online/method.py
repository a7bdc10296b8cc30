"""The interface between `Tracker` and a published method."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol, runtime_checkable

import numpy as np

from robustid.data.checks import require_finite
from robustid.errors import DivergenceError, InputError, build_name_error
from robustid.models.model import Model
from robustid.numerics.arrays import Floats

DIVERGENCE_RATIO = 1e16
"""A prediction this many times larger than any output has lost all its significant digits."""


class Recursion(Protocol):
    """The state of a method on one stream. Its samples are rows of (u, y), evenly spaced."""

    names: tuple[str, ...]
    estimate: Floats
    """In the order of `names`."""

    @property
    def step_bound(self) -> float | None:
        """See `Tracker.step_bound`."""

    @property
    def state(self) -> Sequence[Any]:
        """Every array that changes along the stream. Their order and layout are part of the file format."""

    def process_samples(self, samples: Floats, history: Floats) -> int:
        """Write the estimate after each sample to a row of `history`. Return the count before any divergence."""

    def build_divergence_error(self, sample_number: int, remaining_samples: Floats) -> DivergenceError:
        """`sample_number` counts from 1. `remaining_samples` were passed to the tracker, but not yet to this object."""


@runtime_checkable
class Method(Protocol):
    """The immutable settings of a method."""

    def create_recursion(self, model: Model, dt: float | None, start: Mapping[str, float]) -> Recursion:
        """Return the initial state for a new stream, or raise `InputError` if the method cannot track `model`."""


def build_start_vector(free_names: Sequence[str], start: Mapping[str, float], default: float) -> Floats:
    """Validate `start`, and return its values in the order of `free_names`, with `default` for the missing ones."""
    if not free_names:
        raise InputError("Every parameter is fixed, so there is nothing to track. Pass the model without its values.")
    for name in start:
        if name not in free_names:
            raise build_name_error("free parameter", name, free_names)
    return np.array([require_finite(start.get(name, default), f"start[{name!r}]") for name in free_names])
