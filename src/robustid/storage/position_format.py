"""The file format of a tracker's stream, and of its position in the files that it has read."""

from typing import Literal

from msgspec import Struct, field

from robustid.online.position import LegacyFingerprint, SourceSummary, StreamPosition
from robustid.online.stream import Stream
from robustid.storage.arrays import pack_array, unpack_array
from robustid.storage.model_format import check_field


class SavedStream(Struct):
    needs_uniform_steps: bool = field(name="discrete")
    step: float | None
    sample_count: int = field(default=0, name="count")
    last_inputs: list[float] | None = field(default=None, name="inputs")
    time: float | None = None


class SavedFingerprint(Struct):
    prefix_digest: str = field(name="opening_digest")
    last_outputs: list[float | None]


class SavedSourceSummary(Struct):
    name: str
    time_kind: Literal["none", "elapsed", "time_of_day", "date"]
    start_time: float
    end_time: float
    time_shift: float
    row_count: int
    digests: dict[int, str]
    legacy: SavedFingerprint | None = None


class SavedPosition(Struct):
    sources: list[SavedSourceSummary]
    tail: bytes
    clock_start_time: float
    time_shift: float


def encode_stream(stream: Stream) -> SavedStream:
    return SavedStream(stream.needs_uniform_steps, stream.step, stream.sample_count, stream.last_inputs, stream.time)


def decode_stream(saved: SavedStream, expected: Stream, input_count: int) -> Stream:
    """`expected` is the stream of a new tracker with the same model and settings."""
    is_discrete = saved.needs_uniform_steps
    check_field(is_discrete == expected.needs_uniform_steps, "tracker.stream.discrete", "does not match the model")
    is_step_inferred = is_discrete and not expected.step and (saved.step or 0) > 0
    check_field(saved.step == expected.step or is_step_inferred, "tracker.stream.step", "does not match dt")
    has_all_inputs = saved.last_inputs is None or len(saved.last_inputs) == input_count
    check_field(has_all_inputs, "tracker.stream.inputs", "has the wrong length")
    return Stream(is_discrete, saved.step, saved.sample_count, saved.last_inputs, saved.time)


def encode_position(position: StreamPosition) -> SavedPosition:
    sources = list(map(_encode_source, position.sources))
    return SavedPosition(sources, pack_array(position.tail), position.clock_start_time, position.time_shift)


def _encode_source(source: SourceSummary) -> SavedSourceSummary:
    legacy = SavedFingerprint(source.legacy.prefix_digest, source.legacy.last_outputs) if source.legacy else None
    return SavedSourceSummary(
        source.name, source.time_kind, source.start_time, source.end_time, source.time_shift, source.row_count,
        source.digests, legacy,
    )  # fmt: skip


def decode_position(saved: SavedPosition, input_count: int) -> StreamPosition:
    tail = unpack_array(saved.tail, -1, input_count + 2)
    return StreamPosition(list(map(_decode_source, saved.sources)), tail, saved.clock_start_time, saved.time_shift)


def _decode_source(saved: SavedSourceSummary) -> SourceSummary:
    legacy = LegacyFingerprint(saved.legacy.prefix_digest, saved.legacy.last_outputs) if saved.legacy else None
    row_counts = list(saved.digests) if legacy is None else [len(legacy.last_outputs) + 1]
    is_consistent = row_counts and min(row_counts) > 0 and max(row_counts) <= saved.row_count
    check_field(is_consistent, "tracker.position.sources", "has inconsistent row counts")
    return SourceSummary(
        saved.name, saved.time_kind, saved.start_time, saved.end_time, saved.time_shift, saved.row_count,
        saved.digests, legacy,
    )  # fmt: skip
