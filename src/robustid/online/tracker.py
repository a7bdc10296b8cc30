"""`Tracker`: recursive estimation of a model's parameters."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from robustid.data.checks import check_equally_long, require_finite, require_positive, to_channels, to_signal
from robustid.data.conditions import Hold, Initial, parse_hold, parse_initial
from robustid.data.origin import format_count
from robustid.errors import InputError
from robustid.fit_type import Fit
from robustid.models.model import Model
from robustid.models.presample import OFFSET
from robustid.models.system import to_model
from robustid.numerics.arrays import Flags, Floats
from robustid.online.adaptive.engine import AdaptiveEngine
from robustid.online.adaptive.options import OPTIONS
from robustid.online.method import Method, build_start_vector
from robustid.online.position import StreamPosition
from robustid.online.published import PublishedEngine
from robustid.online.settings import TrackerSettings
from robustid.online.stream import Stream
from robustid.optimization.losses import OUTLIER_WEIGHT
from robustid.residuals.equation_error import has_equation_form
from robustid.residuals.output_error import NoiseLocation, check_noise_location
from robustid.results.validation import is_different_step

_MAX_QUEUED_VALUES = 3 * 2048  # 2,048 samples of one input
_CHUNK_SAMPLES = 1 << 15


class History(dict[str, Floats]):
    """Each free parameter's estimate after every sample, by name. All arrays have shape (sample,).

    Attributes:
        stderr: The standard errors, by name. Only the default method sets these three attributes.
        prediction: Each output as predicted from the earlier samples, or NaN without an estimate.
        outlier: Whether each sample was rejected as an outlier.
    """

    stderr: dict[str, Floats]
    prediction: Floats
    outlier: Flags

    def slice_samples(self, samples: slice) -> History:
        """Return the part of a default method's history that the slice `samples` selects."""
        history = History({name: values[samples] for name, values in self.items()})
        history.stderr = {name: values[samples] for name, values in self.stderr.items()}
        history.prediction, history.outlier = self.prediction[samples], self.outlier[samples]
        return history


class Tracker:
    """Estimates a model's free parameters and its offset as samples arrive. It needs no initial guess and no tuning.

    Durations are in the model's time unit. Results do not depend on how samples are split between calls.

    Args:
        model: A formula in s or any model, whose set values stay fixed; or a fit, which is the initial estimate.
        dt: The sampling step. Without it, a continuous-time model needs the time `t` of each sample.
        memory: The time in which a sample's weight falls to 1/e: at least 16 steps. By default nothing is forgotten.
        memory_samples: The same as a number of samples, in place of `memory`.
        horizon: The time for which past input can affect a fractional model. By default, 1e9 steps.
        hold: The input between samples, as in `Record`. By default it is identified from the first samples.
        initial: The state before the first sample, as in `Record`. By default it is identified too.
        noise_in: "output" or "equation", as in `fit`. By default it is identified too.
        start: Initial guesses of free parameters, by name.
        method: `MccSga`, `LmsSgd` or `HierarchicalSg`, in place of the default. These take only `dt` and `start`.

    Raises:
        InputError: An argument is invalid or does not suit the model, or the model has no free parameter.
    """

    def __init__(
        self, model: Model | Fit | str, *, dt: float | None = None, memory: float | None = None,
        memory_samples: float | None = None, horizon: float | None = None, hold: Hold | None = None,
        initial: Initial | None = None, noise_in: NoiseLocation | None = None, start: Mapping[str, float] | None = None,
        method: Method | None = None,
    ) -> None:  # fmt: skip
        durations = {"dt": dt, "memory": memory, "memory_samples": memory_samples, "horizon": horizon}
        valid_durations: dict[str, Any] = {
            name: require_positive(value, name) for name, value in durations.items() if value is not None
        }
        settings = TrackerSettings(
            **valid_durations, hold=None if hold is None else parse_hold(hold),
            initial=None if initial is None else parse_initial(initial), noise_in=noise_in,
        )  # fmt: skip
        prior, start_values = model if isinstance(model, Fit) else None, dict(start or {})
        structure = to_model(model) if prior is None else _extract_structure(prior)
        self.engine: AdaptiveEngine | PublishedEngine
        if method is None:
            _check_settings(structure, settings, prior)
            self.engine = AdaptiveEngine(structure, settings, start_values, prior)
            build_start_vector(self.engine.free_names, start_values, 0.0)  # only to validate
        else:
            if settings != TrackerSettings(settings.dt):
                raise InputError("A published method takes only dt and start. Omit method to use the other arguments.")
            if prior is not None:
                free_names = (name for name in structure.names if name not in structure.params)
                start_values = {name: prior.params[name] for name in free_names} | start_values
            self.engine = PublishedEngine(structure, method, settings.dt, start_values)
        is_discrete = structure.plant.needs_uniform_steps
        self.stream = Stream(is_discrete, settings.dt or (prior.dt if prior and is_discrete else None))
        self.position = StreamPosition()
        self.provisional_row: list[float] | None = None
        """A sample (time or NaN, inputs, output) from an unterminated line. It counts as queued, and is saved apart
        from the state, so that a resumed run can replace it with the completed line."""
        self._input_count, self._is_published = len(structure.plant.input_labels), method is not None
        self._queue: list[float] = []

    @property
    def params(self) -> dict[str, float]:
        """The estimates and the fixed values, by name. Until there is an estimate: the values in `start`, or NaN.

        Raises:
            DivergenceError: A published method has diverged.
        """
        self.flush()
        return {**self.engine.model.params, **self.engine.get_estimates()}

    @property
    def stderr(self) -> dict[str, float]:
        """The standard error of each free parameter, by name. It is infinite until there is an estimate.

        Raises:
            InputError: The method is a published one.
        """
        return self._require_default_engine("stderr").get_stderr()

    @property
    def prediction(self) -> float:
        """The last output as predicted from the earlier samples, or NaN without an estimate.

        Raises:
            InputError: The method is a published one.
        """
        return self._require_default_engine("prediction").state.prediction

    @property
    def outlier(self) -> bool:
        """Whether the last sample was rejected as an outlier.

        Raises:
            InputError: The method is a published one.
        """
        return self._require_default_engine("outlier").state.weight < OUTLIER_WEIGHT

    @property
    def model(self) -> Model:
        """The model at the current estimate.

        Raises:
            InputError: There is no estimate yet. The message says why.
            DivergenceError: A published method has diverged.
        """
        params, engine = self.params, self.engine
        if not isinstance(engine, AdaptiveEngine):
            return engine.model.with_params(**params)
        if any(map(math.isnan, params.values())):
            raise InputError(
                f"There is no estimate after {format_count(self.samples, 'sample')}. {engine.state.no_estimate_reason}"
            )
        # A fitted model also has the knots and the polarity that the fit chose.
        fitted_model = (engine.state.linearization or engine.prior or engine).model
        return fitted_model.with_params(**params).with_units(engine.model.units)

    @property
    def samples(self) -> int:
        """The number of samples received, queued ones included."""
        queued_count = len(self._queue) // (self._input_count + 2) + (self.provisional_row is not None)
        return self.engine.sample_count + queued_count

    @property
    def step_bound(self) -> float | None:
        """For `MccSga` and `LmsSgd`, the largest `step` that is safe on the samples so far (Eq. 41). Otherwise None."""
        return self.engine.recursion.step_bound if isinstance(self.engine, PublishedEngine) else None

    def update(self, u: ArrayLike, y: float, t: float | None = None) -> None:
        """Add one sample. The default method queues it, and processes the queue when it is full or a result is read.

        Args:
            u: The input, or a sequence with one value for each input. NaN marks a missing value.
            y: The output, or NaN.
            t: The time, which must not decrease. Pass it with every sample or with none.

        Raises:
            InputError: `u` or `y` has the wrong shape, or `t` is invalid.
            DivergenceError: A published method has diverged.
        """
        engine, stream = self.engine, self.stream
        if self._is_published and t is None:
            engine.process_sample(u, y)  # type: ignore[union-attr]
            return
        if self.provisional_row is not None:
            self.flush()
        try:
            row = (t or 0.0, float(u), float(y)) if self._input_count == 1 else (t or 0.0, *map(float, u), float(y))  # type: ignore[arg-type]
            is_ordered = t is None or (
                stream.time is not None and stream.time <= t < math.inf and not stream.needs_uniform_steps
            )
        except TypeError, ValueError:
            row, is_ordered = (), False
        if len(row) != self._input_count + 2:
            inputs = "one number" if self._input_count == 1 else f"a list of {self._input_count} numbers"
            raise InputError(f"update takes {inputs} for u and one for y, not {u!r} and {y!r}. For arrays, use run.")
        if is_ordered and stream.sample_count and (t is None) == (stream.time is None):
            stream.time = t  # the common case avoids NumPy, whose overhead would dominate
        else:
            self._accept_times(None if t is None else np.array([require_finite(t, "t")]))
        stream.sample_count += 1
        self._queue += row
        if len(self._queue) >= _MAX_QUEUED_VALUES:
            self.flush()

    def run(self, u: ArrayLike, y: ArrayLike, t: ArrayLike | None = None) -> History:
        """Process many samples.

        Args:
            u: The input, of shape (sample,), or (sample, input) for several. NaN marks a missing value.
            y: The output, of shape (sample,). NaN marks a missing value.
            t: The times, of shape (sample,), which must not decrease. Pass them in every call or in none.

        Returns:
            Each free parameter's estimate after every sample, by name. For the default method it also has the
            attributes `stderr`, `prediction` and `outlier`.

        Raises:
            InputError: The shapes do not match, or `t` is invalid.
            DivergenceError: A published method has diverged.
        """
        inputs = to_channels(u, "u") if self._input_count > 1 else to_signal(u, "u")
        outputs = to_signal(y, "y")
        check_equally_long(inputs, outputs)
        if inputs.size != outputs.size * self._input_count:
            raise InputError(
                f"u has shape {inputs.shape}, but the model has {format_count(self._input_count, 'input')}. Pass one "
                "column for each."
            )
        times = None if t is None else to_signal(t, "t")
        if times is not None and times.size != outputs.size:
            raise InputError(f"t has {times.size} samples and y has {outputs.size}. They must be equally long.")
        self.flush()
        self._accept_times(times)
        self.stream.sample_count += outputs.size
        if isinstance(self.engine, PublishedEngine):
            return History(self.engine.process_samples(inputs, outputs))
        names = self.engine.free_names
        results = np.empty((2 * len(names) + 2, outputs.size))
        time_column = outputs if times is None else times  # without times, a placeholder that indices overwrite
        for start in range(0, outputs.size, _CHUNK_SAMPLES):
            chunk = slice(start, start + _CHUNK_SAMPLES)
            samples = np.column_stack([time_column[chunk], inputs[chunk], outputs[chunk]])
            self._process_samples(samples, results[:, chunk])
        history = History(zip(names, results, strict=False))
        history.stderr = dict(zip(names, results[len(names) :], strict=False))
        history.prediction, history.outlier = results[-2], results[-1] < OUTLIER_WEIGHT
        return history

    def has_same_settings(self, other: Tracker) -> bool:
        """Return whether the tracker `other` has the same model and settings, apart from `dt` and `initial`."""

        def get_settings(engine: AdaptiveEngine | PublishedEngine) -> object:
            if isinstance(engine, PublishedEngine):
                return engine.method
            return replace(engine.settings, dt=None, initial=None)

        return self.engine.model == other.engine.model and get_settings(self.engine) == get_settings(other.engine)

    def flush(self, *, keep_provisional: bool = False) -> None:
        """Process the samples that `update` has queued. Reading a result does this too.

        Args:
            keep_provisional: Whether to leave `provisional_row` unprocessed.

        Raises:
            InputError: The computation overflows on these samples.
        """
        if self.provisional_row is not None and not keep_provisional:
            (time, *inputs, output), self.provisional_row = self.provisional_row, None
            self.update(inputs if len(inputs) > 1 else inputs[0], output, None if math.isnan(time) else time)
        if self._queue:
            queue, self._queue = self._queue, []
            self._process_samples(np.array(queue).reshape(-1, self._input_count + 2), None)

    def _process_samples(self, samples: Floats, history: Floats | None) -> None:
        engine = self.engine
        assert isinstance(engine, AdaptiveEngine)
        try:
            with np.errstate(all="ignore"):
                engine.process_samples(self.stream.prepare_samples(samples, engine.sample_count), history)
        except OverflowError:
            raise InputError(
                f"The tracker overflowed after {format_count(engine.sample_count, 'sample')}. Check the magnitude of u "
                "and y, and the values in the model or the saved fit."
            ) from None

    def _accept_times(self, t: Floats | None) -> None:
        if isinstance(self.engine, AdaptiveEngine):
            self.stream.accept_times(t)
            self.engine.has_stamps = t is not None and not self.stream.needs_uniform_steps
        elif t is not None:
            raise InputError("A published method needs evenly spaced samples. Pass dt to the tracker, and omit t.")

    def _require_default_engine(self, attribute: str) -> AdaptiveEngine:
        """Flush the queue, and return the engine. `attribute` is what the caller needs it for."""
        if not isinstance(self.engine, AdaptiveEngine):
            raise InputError(f"A published method does not compute Tracker.{attribute}. Omit method for the default.")
        self.flush()
        return self.engine

    def __repr__(self) -> str:
        values = ", ".join(f"{name} = {value:.6g}" for name, value in self.params.items())
        return f"Tracker of {self.engine.model} after {format_count(self.samples, 'sample')}: {values}"


def _extract_structure(fit: Fit) -> Model:
    """Return the model of `fit`, with only its fixed values set."""
    if OFFSET not in fit.params or fit.hold is None:
        raise InputError(
            "A tracker can start only from a fit of records with one offset. Pass this fit's values as start instead."
        )
    return fit.model.without_values().with_params(**{name: fit.params[name] for name in fit.fixed})


def _check_settings(model: Model, settings: TrackerSettings, prior: Fit | None) -> None:
    plant, dt = model.plant, settings.dt
    if settings.memory is not None and settings.memory_samples is not None:
        raise InputError("Pass memory (a time) or memory_samples (a count), not both.")
    if settings.memory is not None and dt is None and not plant.is_continuous:
        raise InputError("For a discrete model, memory needs the sampling step dt. Pass dt, or memory_samples.")
    if dt is None and plant.needs_uniform_steps and plant.is_continuous:
        raise InputError("A discrete model combined with a baseline or a formula needs the sampling step dt.")
    memory_samples = settings.memory_samples or (settings.memory or math.inf) / (dt or 1e-300)
    if memory_samples < OPTIONS.min_memory_samples:
        raise InputError(
            f"The memory is {memory_samples:.3g} samples, and must be at least {OPTIONS.min_memory_samples}."
        )
    if settings.noise_in is not None:
        check_noise_location(settings.noise_in)
    if settings.noise_in == "equation" and not has_equation_form(plant):
        raise InputError("noise_in='equation' needs a discrete model. Use noise_in='output'.")
    if prior and prior.dt and dt and plant.needs_uniform_steps and is_different_step(prior.dt, dt):
        raise InputError(f"The discrete model was fitted at a step of {prior.dt:g}, not dt={dt:g}.")
