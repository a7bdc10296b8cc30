"""The file format of the default tracking method's state."""

import numpy as np
from msgspec import Struct, field, structs

from robustid.data.conditions import Hold, Initial
from robustid.errors import InputError
from robustid.models.model import Model
from robustid.models.presample import OFFSET
from robustid.models.protocols import InfeasibleValuesError
from robustid.online.adaptive.engine import AdaptiveEngine, AdaptiveState
from robustid.online.adaptive.input_gate import InputGate
from robustid.online.adaptive.input_history import InputHistory
from robustid.online.adaptive.linearization import Linearization
from robustid.online.adaptive.newton_filter import STATISTIC_COUNT, FilterState
from robustid.online.tracker import Tracker
from robustid.residuals.output_error import NoiseLocation
from robustid.storage.arrays import pack_array, unpack_array
from robustid.storage.fit_format import Count, SavedFit, decode_fit, encode_fit
from robustid.storage.model_format import SavedModel, check_field, decode_model, encode_model, has_same_dynamics
from robustid.storage.position_format import SavedStream


class SavedSettings(Struct):
    """Keyword arguments of `Tracker`."""

    dt: float | None = None
    memory: float | None = None
    memory_samples: float | None = None
    horizon: float | None = None
    hold: Hold | None = None
    initial: Initial | None = None
    noise_in: NoiseLocation | None = None


class SavedInputHistory(Struct, array_like=True, forbid_unknown_fields=True):
    edges: bytes
    row_count: int
    means: bytes


class SavedFilterState(Struct, array_like=True, forbid_unknown_fields=True):
    shift: bytes
    inverse_hessian: bytes
    recent_hessian: bytes
    statistics: bytes


class SavedInputGate(Struct, array_like=True, forbid_unknown_fields=True):
    limits: bytes
    pending: bytes


class SavedRecursion(Struct):
    """A `Linearization`, and the state that is relative to it."""

    model: SavedModel
    values: dict[str, float]
    free_names: tuple[str, ...] = field(name="free")
    hold: Hold
    noise_in: NoiseLocation
    start_time: float = field(name="origin")
    tick_length: float = field(name="tick")
    step: float
    is_uniform: bool = field(name="even")
    horizon: float
    histories: list[SavedInputHistory] = field(name="pasts")
    filter_state: SavedFilterState = field(name="belief")
    trust_radius: bytes = field(name="reach")
    input_gate: SavedInputGate = field(name="guard")


class SavedAdaptiveEngine(Struct, tag="default"):
    settings: SavedSettings = field(name="options")
    start: dict[str, float]
    prior: tuple[SavedModel, SavedFit] | None
    has_stamps: bool = field(name="stamped")
    next_batch_fit: Count | None = field(name="next_fit")
    schedule: tuple[Count, Count, Count]
    """The sample counts of the last linearization, and of the earliest and the latest next one."""
    prediction_and_weight: bytes = field(name="last")
    no_estimate_reason: str = field(name="obstacle")
    recursion: SavedRecursion | None
    buffer: bytes = field(name="kept")


def encode_adaptive_engine(engine: AdaptiveEngine) -> SavedAdaptiveEngine:
    state, settings = engine.state, engine.settings
    return SavedAdaptiveEngine(
        settings=SavedSettings(
            settings.dt, settings.memory, settings.memory_samples, settings.horizon, settings.hold, settings.initial,
            settings.noise_in,
        ),
        start=dict(engine.start),
        prior=(encode_model(engine.prior.model), encode_fit(engine.prior)) if engine.prior else None,
        has_stamps=engine.has_stamps,
        next_batch_fit=state.next_batch_fit,
        schedule=(state.last_linearization, state.earliest_relinearization, state.latest_relinearization),
        prediction_and_weight=pack_array([state.prediction, state.weight]),
        no_estimate_reason=state.no_estimate_reason,
        recursion=_encode_recursion(state),
        buffer=b"".join(map(pack_array, state.buffer)),
    )  # fmt: skip


def _encode_recursion(state: AdaptiveState) -> SavedRecursion | None:
    linearization, filter_state, gate = state.linearization, state.filter_state, state.input_gate
    if linearization is None or filter_state is None or gate is None:
        return None
    arrays = filter_state.shift, filter_state.inverse_hessian, filter_state.recent_hessian, filter_state.statistics
    return SavedRecursion(
        model=encode_model(linearization.model),
        values=linearization.values,
        free_names=linearization.free_names,
        hold=linearization.hold,
        noise_in=linearization.noise_in,
        start_time=linearization.start_time,
        tick_length=linearization.tick_length,
        step=linearization.step,
        is_uniform=linearization.is_uniform,
        horizon=linearization.horizon,
        histories=[
            SavedInputHistory(pack_array(history.edges), len(history.means), pack_array(history.means))
            for history in linearization.histories
        ],
        filter_state=SavedFilterState(*map(pack_array, arrays)),
        trust_radius=pack_array(state.trust_radius),
        input_gate=SavedInputGate(pack_array(gate.limits), pack_array(gate.pending)),
    )


def decode_adaptive_tracker(
    model: Model, saved: SavedAdaptiveEngine, stream: SavedStream, sample_count: int, input_count: int
) -> Tracker:
    """Return a tracker whose engine is restored, and consistent with `stream`."""
    tracker = Tracker(model, **structs.asdict(saved.settings), start=saved.start)
    engine = tracker.engine
    assert isinstance(engine, AdaptiveEngine)
    engine.prior = decode_fit(*saved.prior) if saved.prior else None
    engine.has_stamps, engine.state = saved.has_stamps, _decode_state(saved, sample_count, input_count)
    _check_sample_counts(engine, stream)
    if engine.prior is not None:
        check_field(has_same_dynamics(engine.prior.model, model), "tracker.engine.prior", "is of another model")
    if engine.state.linearization is not None:
        _check_linearization(engine, engine.state.linearization)
    return tracker


def _decode_state(saved: SavedAdaptiveEngine, sample_count: int, input_count: int) -> AdaptiveState:
    state = AdaptiveState(
        sample_count, next_batch_fit=saved.next_batch_fit, no_estimate_reason=saved.no_estimate_reason
    )
    state.buffer = [unpack_array(saved.buffer, -1, input_count + 2)] if saved.buffer else []
    state.last_linearization, state.earliest_relinearization, state.latest_relinearization = saved.schedule
    state.prediction, state.weight = unpack_array(saved.prediction_and_weight, 2).tolist()
    if (recursion := saved.recursion) is not None:
        size, filter_state, gate = len(recursion.free_names), recursion.filter_state, recursion.input_gate
        state.linearization = _decode_linearization(recursion)
        state.filter_state = FilterState(
            shift=unpack_array(filter_state.shift, size),
            inverse_hessian=unpack_array(filter_state.inverse_hessian, size, size),
            recent_hessian=unpack_array(filter_state.recent_hessian, size, size),
            statistics=unpack_array(filter_state.statistics, STATISTIC_COUNT),
        )
        state.trust_radius = unpack_array(recursion.trust_radius, size)
        state.input_gate = InputGate(
            limits=unpack_array(gate.limits, 2, input_count), pending=unpack_array(gate.pending, -1, input_count + 3)
        )
    return state


def _decode_linearization(saved: SavedRecursion) -> Linearization:
    return Linearization(
        model=decode_model(saved.model),
        values=saved.values,
        free_names=saved.free_names,
        hold=saved.hold,
        noise_in=saved.noise_in,
        start_time=saved.start_time,
        tick_length=saved.tick_length,
        step=saved.step,
        is_uniform=saved.is_uniform,
        horizon=saved.horizon,
        histories=tuple(map(_decode_history, saved.histories)),
    )


def _decode_history(saved: SavedInputHistory) -> InputHistory:
    edges = unpack_array(saved.edges)
    return InputHistory(edges, unpack_array(saved.means, saved.row_count, edges.size - 1))


def _check_sample_counts(engine: AdaptiveEngine, stream: SavedStream) -> None:
    state = engine.state
    buffer_size = sum(map(len, state.buffer))
    is_count_valid = max(state.last_linearization, buffer_size) <= state.sample_count < state.next_event < np.inf
    check_field(is_count_valid, "tracker.samples", "contradicts the engine's schedule")
    check_field(bool(buffer_size) == bool(state.sample_count), "tracker.engine.kept", "contradicts tracker.samples")
    has_stamps = stream.time is not None and not stream.needs_uniform_steps
    is_consistent = not stream.sample_count or engine.has_stamps == has_stamps
    check_field(is_consistent, "tracker.engine.stamped", "contradicts stream.time")
    if buffer_size:
        # The stream is ahead of the engine only if `run` was interrupted.
        last_time, count_lead = state.buffer[0][-1, 0], stream.sample_count - state.sample_count
        time_lead = (stream.time or 0.0) - last_time if has_stamps else count_lead
        is_index_valid = has_stamps or last_time == state.sample_count - 1
        is_aligned = np.sign(time_lead) == np.sign(count_lead) >= 0 and is_index_valid
        check_field(is_aligned, "tracker.stream", "contradicts tracker.samples or the engine's last sample")


def _check_linearization(engine: AdaptiveEngine, linearization: Linearization) -> None:
    key, buffer, free_names = "tracker.engine.recursion", engine.state.buffer, linearization.free_names
    check_field(has_same_dynamics(linearization.model, engine.model), f"{key}.model", "is not the tracker's model")
    required_names = {*linearization.model.names, *free_names, OFFSET}
    check_field(linearization.values.keys() >= required_names, f"{key}.values", "lacks a parameter")
    check_field(len(set(free_names)) == len(free_names), f"{key}.free", "repeats a parameter")
    is_positive = min(linearization.tick_length, linearization.step, linearization.horizon) > 0
    check_field(is_positive, key, "has a tick, step or horizon that is not positive")
    is_grid_valid = (
        linearization.is_uniform != engine.has_stamps
        and linearization.tick_length == (linearization.step if engine.has_stamps else 1)
        and (not buffer or linearization.start_time <= buffer[0][0, 0])
    )
    check_field(is_grid_valid, key, "has a time grid that contradicts the samples")
    # Resuming begins with this replay, so a state on which it fails cannot be used.
    try:
        predictor = linearization.create_predictor()
        if buffer:
            predictor(buffer[0])
    except InfeasibleValuesError:
        raise InputError(f"The model cannot be simulated with the values in {key}.") from None
