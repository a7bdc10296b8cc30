"""Schedules the default method's batch fits, filter updates and relinearizations.

Each of these events occurs at a sample index that depends only on the stream, so chunking does not affect results.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from robustid.errors import InputError
from robustid.fit_type import Fit
from robustid.models.model import Model
from robustid.models.presample import OFFSET
from robustid.models.protocols import InfeasibleValuesError
from robustid.numerics.arrays import Floats
from robustid.numerics.threads import limit_blas_threads
from robustid.online.adaptive.batch_fit import fit_samples
from robustid.online.adaptive.charge_knots import extend_knots, get_extendable_curve
from robustid.online.adaptive.initialization import initialize_from_prior, linearize_fit
from robustid.online.adaptive.input_gate import InputGate
from robustid.online.adaptive.linearization import Linearization, Predictor
from robustid.online.adaptive.newton_filter import FilterState
from robustid.online.adaptive.options import OPTIONS
from robustid.online.settings import TrackerSettings

_MIN_CHUNK_SAMPLES, _MAX_CHUNK_SAMPLES = 512, 1 << 13
_MAX_BUFFER_CHUNKS = 256


@dataclass(eq=False)
class AdaptiveState:
    """Everything that changes along a stream. Events are scheduled by the value of `sample_count`."""

    sample_count: int = 0
    buffer: list[Floats] = field(default_factory=list)
    """The samples since the end of the linearization's input history, in chunks."""
    linearization: Linearization | None = None
    """None while there is no estimate, as are `filter_state` and `input_gate`."""
    filter_state: FilterState | None = None
    input_gate: InputGate | None = None
    trust_radius: Floats = field(default_factory=lambda: np.empty(0))
    """For each free parameter, the shift that triggers relinearization."""
    next_batch_fit: int | None = OPTIONS.min_fit_samples
    """None after the final batch fit."""
    last_linearization: int = 0
    earliest_relinearization: int = 0
    latest_relinearization: int = 0
    prediction: float = np.nan
    """Of the last sample, as is `weight`."""
    weight: float = np.nan
    no_estimate_reason: str = ""

    @property
    def next_event(self) -> float:
        """The sample count of the next scheduled batch fit or relinearization."""
        return min(self.next_batch_fit or np.inf, self.latest_relinearization if self.linearization else np.inf)

    def discard_estimate(self) -> None:
        self.linearization, self.filter_state, self.input_gate = None, None, None
        self.next_batch_fit = self.sample_count + OPTIONS.min_fit_samples


@dataclass(eq=False)
class AdaptiveEngine:
    """Runs the default method on one stream."""

    model: Model
    """Its set values are the fixed parameters."""
    settings: TrackerSettings
    start: Mapping[str, float]
    prior: Fit | None = None
    """A fit that replaces the batch fits. The first sample consumes it."""
    has_stamps: bool = False
    """Whether the samples' time column holds time stamps, rather than indices."""
    state: AdaptiveState = field(default_factory=AdaptiveState)
    _predictor: Predictor | None = None
    """It has processed the buffer. If None, it is rebuilt from `state`."""

    def __post_init__(self) -> None:
        self.model.plant.check_time_response()
        sample_count = 1 << (OPTIONS.fit_samples_per_parameter * len(self.free_names)).bit_length()
        self.state.next_batch_fit = max(OPTIONS.min_fit_samples, sample_count)
        self.state.no_estimate_reason = f"The first batch fit needs {self.state.next_batch_fit} samples."

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_predictor": None}  # a closure can be neither copied nor pickled

    @property
    def sample_count(self) -> int:
        return self.state.sample_count

    @cached_property
    def free_names(self) -> tuple[str, ...]:
        return tuple(name for name in (*self.model.names, OFFSET) if name not in self.model.params)

    def get_estimates(self) -> dict[str, float]:
        """Return the free parameters. Without an estimate, they are the prior's or the start values, or NaN."""
        linearization, filter_state = self.state.linearization, self.state.filter_state
        if linearization is None or filter_state is None:
            initial_values = self.prior.model.params if self.prior else self.start
            return {name: initial_values.get(name, np.nan) for name in self.free_names}
        point = linearization.apply_shift(filter_state.shift).tolist()
        values = linearization.values | dict(zip(linearization.free_names, point, strict=True))
        return {name: values[name] for name in self.free_names}

    def get_stderr(self) -> dict[str, float]:
        linearization, filter_state = self.state.linearization, self.state.filter_state
        if linearization is None or filter_state is None:
            return {name: self.prior.stderr.get(name, np.inf) if self.prior else np.inf for name in self.free_names}
        stderr = dict(zip(linearization.free_names, filter_state.stderr.tolist(), strict=True))
        return {name: stderr.get(name, 0.0) for name in self.free_names}

    def process_samples(self, samples: Floats, history: Floats | None = None) -> None:
        """Update the estimate with `samples`, whose inputs are finite.

        `history`, of shape (2 * parameter + 2, sample), receives the estimates, their standard errors, the prediction
        and the kernel weight.
        """
        state, start = self.state, 0
        if state.linearization is None and self.prior is not None and len(samples):
            self._initialize_from_prior(self.prior, samples[0])
        while start < len(samples):
            results, has_left_trust_region = self._process_chunk(samples[start : start + self._choose_chunk_size()])
            end = start + results.shape[1]
            if history is not None:
                self._write_history(results, history[:, start:end])
            self._resolve_withheld_inputs()
            if state.sample_count == state.next_batch_fit:
                self._run_batch_fit()
            is_due = has_left_trust_region or state.sample_count == state.latest_relinearization
            if is_due and state.linearization is not None and state.last_linearization < state.sample_count:
                self._relinearize_model(state.linearization)
            if history is not None and state.last_linearization == state.sample_count:
                history[:-2, end - 1] = [*self.get_estimates().values(), *self.get_stderr().values()]
            start = end

    def _choose_chunk_size(self) -> int:
        """Predictions beyond a relinearization are wasted, so chunks grow with the age of the linearization."""
        state = self.state
        size = max(state.sample_count - state.last_linearization, _MIN_CHUNK_SAMPLES)
        return int(min(state.next_event - state.sample_count, _MAX_CHUNK_SAMPLES, size))

    def _process_chunk(self, raw_chunk: Floats) -> tuple[Floats, bool]:
        """Screen, filter and buffer a prefix of `raw_chunk`. Return what `FilterState.process_samples` returns."""
        state, gate, chunk = self.state, self.state.input_gate, raw_chunk
        if gate is not None:
            chunk = gate.screen_samples(chunk, self._get_previous_sample(chunk), state.sample_count, self._gate_delay)
        results, has_left_trust_region = self._update_filter(chunk)
        count, (state.prediction, state.weight) = results.shape[1], results[-2:, -1].tolist()
        state.buffer.append(chunk[:count].copy())
        if gate is not None and chunk is not raw_chunk:
            gate.withhold_samples(raw_chunk[:count], state.sample_count)
        state.sample_count += count
        return results, has_left_trust_region

    def _update_filter(self, chunk: Floats) -> tuple[Floats, bool]:
        state = self.state
        if state.linearization is None or state.filter_state is None:
            return np.full((2, len(chunk)), np.nan), False
        if self._predictor is None:
            self._predictor = state.linearization.create_predictor()
            if state.buffer:
                self._predictor(self._merge_buffer())
        if len(state.buffer) > _MAX_BUFFER_CHUNKS:
            self._merge_buffer()
        age_steps = self._compute_age_steps(np.append(self._get_previous_sample(chunk)[0], chunk[:, 0]))
        min_count = state.earliest_relinearization - state.sample_count
        return state.filter_state.process_samples(
            self._predictor(chunk), chunk[:, -1].copy(), age_steps, state.trust_radius, min_count
        )

    def _write_history(self, results: Floats, history: Floats) -> None:
        """Convert the filter's shifts and variances in `results` to values and standard errors in `history`."""
        linearization, size = self.state.linearization, len(self.free_names)
        history[-2:] = results[-2:]
        for row, (name, value) in enumerate(self.get_estimates().items()):
            if linearization is not None and name in linearization.free_names:
                index, (lower, upper) = linearization.free_names.index(name), linearization.bounds
                np.clip(results[index] + linearization.point[index], lower[index], upper[index], out=history[row])
                np.sqrt(np.abs(results[len(linearization.free_names) + index]), out=history[size + row])
            else:
                history[row], history[size + row] = value, np.inf if linearization is None else 0.0

    def _merge_buffer(self) -> Floats:
        self.state.buffer = [np.concatenate(self.state.buffer)]
        return self.state.buffer[0]

    def _get_previous_sample(self, chunk: Floats) -> Floats:
        """Return the sample before `chunk` or, at the start of the stream, its first."""
        return np.asarray(self.state.buffer[-1][-1] if self.state.buffer else chunk[0])

    def _compute_age_steps(self, times: Floats) -> Floats:
        """Return the intervals between consecutive `times`, in memories."""
        settings = self.settings
        if settings.memory is None:
            return np.full(times.size - 1, 1 / (settings.memory_samples or np.inf))
        return np.diff(times) * ((1.0 if self.has_stamps else settings.dt or 1.0) / settings.memory)

    @property
    def _gate_delay(self) -> int:
        return OPTIONS.gate_delay + (self.state.linearization.input_lag if self.state.linearization else 0)

    def _resolve_withheld_inputs(self) -> None:
        state, gate, linearization = self.state, self.state.input_gate, self.state.linearization
        if linearization is None or gate is None:
            return
        while gate.is_decision_due(state.sample_count, self._gate_delay):
            with suppress(InfeasibleValuesError):  # inputs that the model cannot simulate stay rejected
                restored = gate.resolve_pending(
                    self._merge_buffer(), state.sample_count, lambda rows: linearization.create_predictor()(rows)[0]
                )
                if restored is not None:
                    state.buffer, self._predictor = [restored], None

    def _initialize_from_prior(self, prior: Fit, first_sample: Floats) -> None:
        state, settings = self.state, self.settings
        step = settings.dt or prior.dt or 0.5 / prior.summaries[0].band[1]  # the band ends at the Nyquist frequency
        linearization = linearize_fit(prior, first_sample, settings.initial, settings, step, has_stamps=self.has_stamps)
        state.filter_state, state.next_batch_fit = initialize_from_prior(linearization, prior), None
        input_ranges = np.transpose(list(prior.ranges.values())[: len(linearization.histories)])
        state.input_gate = InputGate.from_inputs(np.vstack([input_ranges, first_sample[1:-1]]))
        self._set_linearization(linearization, linearization.create_predictor())
        self.prior = None

    @limit_blas_threads()
    def _run_batch_fit(self) -> None:
        """Restart the recursion from a fit of the buffer. A failed fit is retried later, on more samples."""
        state, samples = self.state, self._merge_buffer()[-OPTIONS.max_fit_samples :]
        state.next_batch_fit = state.sample_count + min(state.sample_count, OPTIONS.max_fit_samples // 2)
        if state.linearization is None:
            state.buffer = [samples]
        settings = self.settings
        if len(samples) < state.sample_count:
            if not np.ptp(samples[:, 1:-1], axis=0).any():  # no excitation
                return
            settings = replace(settings, initial=None)  # it describes the start of the stream, not of this window
        age_steps = self._compute_age_steps(samples[:, 0])
        try:
            batch = fit_samples(self.model, self.start, settings, samples, age_steps, has_stamps=self.has_stamps)
        except (InputError, np.linalg.LinAlgError) as error:
            state.no_estimate_reason = str(error)
            return
        state.buffer, state.filter_state = [batch.samples], batch.filter_state
        state.input_gate = InputGate.from_inputs(batch.samples[:, 1:-1], state.input_gate)
        self._set_linearization(batch.linearization, batch.predictor)
        if batch.is_final:
            state.next_batch_fit = None
        elif batch.is_well_determined:  # refit after the stream has quadrupled, rather than doubled
            state.next_batch_fit = max(
                min(4 * state.sample_count, OPTIONS.sufficient_fit_samples), state.next_batch_fit
            )

    @limit_blas_threads()
    def _relinearize_model(self, linearization: Linearization) -> None:
        """Compress old samples, and linearize at the estimate. Backtrack if the model cannot be simulated there."""
        state, filter_state, samples = self.state, self.state.filter_state, self._merge_buffer()
        assert filter_state is not None
        if not np.isfinite(filter_state.shift).all() or not (np.diagonal(filter_state.inverse_hessian) >= 0).all():
            state.discard_estimate()
            return
        buffer_size = linearization.min_buffer_samples if state.next_batch_fit is None else OPTIONS.max_fit_samples
        if (old_count := len(samples) - buffer_size) > 0:
            linearization = linearization.with_history(samples[: old_count + 1])
            state.buffer = [samples[old_count:].copy()]
        full_step = linearization.apply_shift(filter_state.shift) - linearization.point
        for fraction in OPTIONS.backtracking_fractions:
            candidate = linearization.with_point(linearization.point + fraction * full_step)
            try:
                predictor = candidate.create_predictor()
                predictor(state.buffer[0])
            except InfeasibleValuesError:
                continue
            filter_state.shift[:] = 0.0
            self._set_linearization(candidate, predictor)
            return
        state.discard_estimate()

    def _set_linearization(self, linearization: Linearization, predictor: Predictor) -> None:
        """`predictor` belongs to `linearization`, and has processed the buffer."""
        state, extended = self.state, linearization
        assert state.filter_state is not None
        if state.buffer:
            extended, state.filter_state = extend_knots(linearization, state.filter_state, self._merge_buffer())
        state.linearization, self._predictor = extended, predictor if extended is linearization else None
        state.trust_radius = _compute_trust_radius(extended, state.filter_state)
        self._schedule_relinearization(extended)

    def _schedule_relinearization(self, linearization: Linearization) -> None:
        state, count, max_interval = self.state, self.state.sample_count, OPTIONS.max_relinearization_interval
        memory_samples = self.settings.memory_samples or (self.settings.memory or np.inf) / linearization.step
        min_interval = min(memory_samples, count, max_interval) / OPTIONS.max_relinearizations_per_memory
        # Knots are extended only at a linearization, which must come before the charge has crossed their margin.
        interval = count // 10 if get_extendable_curve(linearization) else count
        state.last_linearization = count
        state.earliest_relinearization = count + int(max(min_interval, OPTIONS.min_relinearization_interval))
        state.latest_relinearization = count + min(max(interval, 2 * OPTIONS.min_fit_samples), max_interval)


def _compute_trust_radius(linearization: Linearization, filter_state: FilterState) -> Floats:
    """Return the shift of each free parameter up to which `linearization` is accurate."""
    model, is_nonlinear = linearization.model, linearization.is_nonlinear
    scales, sensitivities = np.abs(linearization.point), filter_state.rms_sensitivities
    is_model_parameter = np.array([name in model.names for name in linearization.free_names])
    # A pole near the unit circle is far more sensitive than its magnitude suggests. So cap a nonlinear parameter's
    # scale at the change that would move the output by twice the response, which the linear parameters measure.
    response_scale = (scales * sensitivities)[is_model_parameter & ~is_nonlinear].sum()
    is_capped = is_nonlinear * sensitivities * response_scale > 0
    scales = np.minimum(scales, np.where(is_capped, 2 * response_scale / sensitivities, np.inf))
    relative_radius = np.where(is_nonlinear, OPTIONS.nonlinear_trust_radius, OPTIONS.linear_trust_radius)
    radius = np.maximum(relative_radius * scales, OPTIONS.min_trust_radius_stderrs * filter_state.stderr)
    # The offset and the input levels never trigger it, nor does any parameter of an ARX regression.
    radius[~is_model_parameter | (linearization.noise_in == "equation" and not model.plant.curves)] = np.inf
    return np.asarray(radius)
