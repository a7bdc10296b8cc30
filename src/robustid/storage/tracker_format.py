"""The file format of a tracker."""

from dataclasses import astuple
from typing import Any, Literal

import numpy as np
from msgspec import Struct, field

from robustid.errors import InputError
from robustid.models.model import Model
from robustid.online.adaptive.engine import AdaptiveEngine
from robustid.online.gradient import LmsSgd, MccSga
from robustid.online.hierarchical import HierarchicalSg
from robustid.online.published import PublishedEngine
from robustid.online.tracker import Tracker
from robustid.storage.adaptive_format import SavedAdaptiveEngine, decode_adaptive_tracker, encode_adaptive_engine
from robustid.storage.arrays import pack_array, unpack_array
from robustid.storage.fit_format import Count
from robustid.storage.model_format import SavedModel, check_field, decode_model
from robustid.storage.position_format import (
    SavedPosition,
    SavedStream,
    decode_position,
    decode_stream,
    encode_position,
    encode_stream,
)

type _MethodName = Literal["MccSga", "LmsSgd", "HierarchicalSg"]

# Each method's class, and the JSON keys of its public keyword arguments in order.
_METHODS: dict[_MethodName, tuple[type[MccSga | LmsSgd | HierarchicalSg], tuple[str, ...]]] = {
    "MccSga": (MccSga, ("step", "width")),
    "LmsSgd": (LmsSgd, ("step",)),
    "HierarchicalSg": (HierarchicalSg, ("innovations", "forgetting", "width")),
}


class SavedPublishedEngine(Struct, tag="published"):
    method: _MethodName
    settings: dict[str, Any]
    dt: float | None
    state: list[bytes]
    """The arrays of `Recursion.state`."""


class SavedTracker(Struct):
    sample_count: Count = field(name="samples")
    estimate: dict[str, float | None]
    """For people who open the file. Loading only checks it against the state."""
    stream: SavedStream
    engine: SavedAdaptiveEngine | SavedPublishedEngine
    position: SavedPosition
    provisional_row: bytes | None
    """It is not included in `sample_count`."""


def encode_tracker(tracker: Tracker) -> SavedTracker:
    tracker.flush(keep_provisional=True)
    engine, row = tracker.engine, tracker.provisional_row
    return SavedTracker(
        sample_count=engine.sample_count,
        estimate={**engine.model.params, **engine.get_estimates()},
        stream=encode_stream(tracker.stream),
        engine=encode_adaptive_engine(engine) if isinstance(engine, AdaptiveEngine) else _encode_published(engine),
        position=encode_position(tracker.position),
        provisional_row=None if row is None else pack_array(row),
    )


def _encode_published(engine: PublishedEngine) -> SavedPublishedEngine:
    for name, (method_type, keys) in _METHODS.items():
        if type(engine.method) is method_type:
            settings = dict(zip(keys, astuple(engine.method), strict=True))
            return SavedPublishedEngine(name, settings, engine.dt, list(map(pack_array, engine.recursion.state)))
    raise InputError(f"A tracker with the custom method {engine.method!r} cannot be saved, since a file holds no code.")


def decode_tracker(saved_model: SavedModel, saved: SavedTracker) -> Tracker:
    """Raises `InputError` if a field is out of range, or contradicts another."""
    model, input_count = decode_model(saved_model), len(saved_model.paths)
    if isinstance(saved.engine, SavedPublishedEngine):
        tracker = _decode_published(model, saved.engine, saved.sample_count)
    else:
        tracker = decode_adaptive_tracker(model, saved.engine, saved.stream, saved.sample_count, input_count)
    tracker.stream = decode_stream(saved.stream, tracker.stream, input_count)
    _check_estimate(tracker.params, saved.estimate)
    tracker.position = decode_position(saved.position, input_count)
    if saved.provisional_row is not None:
        tracker.provisional_row = unpack_array(saved.provisional_row, input_count + 2).tolist()
    return tracker


def _decode_published(model: Model, saved: SavedPublishedEngine, sample_count: int) -> Tracker:
    method_type, _ = _METHODS[saved.method]
    tracker = Tracker(model, dt=saved.dt, method=method_type(**saved.settings))
    assert isinstance(tracker.engine, PublishedEngine)
    for array, content in zip(tracker.engine.recursion.state, saved.state, strict=True):
        array[...] = unpack_array(content, *array.shape)
    tracker.engine.sample_count = sample_count
    return tracker


def _check_estimate(params: dict[str, float], saved_estimate: dict[str, float | None]) -> None:
    actual = np.array([params.get(name) for name in saved_estimate], dtype=float)
    expected = np.array(list(saved_estimate.values()), dtype=float)
    is_equal = np.isclose(actual, expected, rtol=1e-9, atol=0) | (~np.isfinite(actual) & np.isnan(expected))
    check_field(is_equal.all(), "tracker.estimate", "contradicts the tracker's state")
