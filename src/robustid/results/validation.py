"""Scoring a fitted model on data that it was not fitted to."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from robustid.data.checks import require_integer
from robustid.data.conditions import Initial
from robustid.data.origin import format_count
from robustid.data.record import Record
from robustid.data.spectrum import Spectrum
from robustid.data.spikes import SPIKE_DETECTORS
from robustid.errors import InputError
from robustid.estimation.initial_state import InitialStateEstimator
from robustid.io.conversion import Converted, convert_units
from robustid.models.linear.transfer import Transfer
from robustid.models.model import Model
from robustid.models.presample import OFFSET
from robustid.numerics.arrays import Floats, Indices, Numbers
from robustid.numerics.statistics import compute_abs_quantile
from robustid.refinement.input_spikes import describe_repair
from robustid.residuals.base import Values
from robustid.residuals.output_error import OutputError
from robustid.residuals.samples import Samples
from robustid.results.dataset_result import DatasetResult
from robustid.results.scores import Scores, compute_scores, find_outliers
from robustid.results.summary import DatasetSummary, Timing
from robustid.thresholds import DIAGNOSTICS

OUTPUT_RANGE, BASELINE_RANGE = "output curve", "baseline"

type Ranges = Mapping[str, tuple[float, float]]


@dataclass(frozen=True)
class Validation(Scores):
    """Free-run scores on validation data. They, `residuals` and `initial` are in the model's units."""

    residuals: Numbers = field(repr=False, compare=False)
    """Measured minus simulated, for each row. NaN where it is not scored."""
    outlying: Indices = field(repr=False, compare=False)
    """The rows of the outliers."""
    initial: Initial | None = None
    state_samples: int = 0
    """The number of leading samples from which `initial` was estimated."""
    warnings: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    """The unit conversions that were applied."""
    data: Record | Spectrum | None = field(default=None, repr=False, compare=False)
    """The data after those conversions."""


def validate_model(
    model: Model, data: Record | Spectrum, state_samples: int, first: DatasetSummary | None = None,
    ranges: Ranges | None = None, parts: Sequence[DatasetResult] = (),
) -> Validation:  # fmt: skip
    """For a fitted model, `first` is its first record, and `parts` are the datasets whose samples it still has."""
    validator = _Validator(model, require_integer(state_samples, "state_samples", 0), first, ranges or {}, parts)
    if not isinstance(data, Record | Spectrum):
        raise InputError(f"validate needs a Record or a Spectrum, not {type(data).__name__}. Use read() or Record().")
    if not data.scored.any():
        raise InputError("There is no sample with an output to validate against.")
    converted: Converted[Any] = convert_for_model(model, data, validator.timing)
    try:
        with np.errstate(all="ignore"):
            result = validator.score_dataset(converted.data)
    except (ArithmeticError, ValueError) as error:
        if isinstance(error, InputError):
            raise
        # The estimate of the initial state assumes decaying modes, and a response of representable size.
        is_unstable = model.plant.is_unstable(model.params)
        if not (is_unstable or isinstance(error, ArithmeticError)):
            raise
        cause = "is unstable" if is_unstable else "has a response that overflows or vanishes"
        raise InputError(f"The model {model!r} {cause}. Check its parameter values.") from None
    return replace(result, warnings=(*converted.warnings, *result.warnings), notes=converted.notes, data=converted.data)


@dataclass(frozen=True)
class _Validator:
    model: Model
    state_samples: int
    first: DatasetSummary | None
    ranges: Ranges
    parts: Sequence[DatasetResult]

    @property
    def timing(self) -> Timing | None:
        return self.first.timing if self.first else None

    def score_dataset(self, data: Record | Spectrum) -> Validation:
        if isinstance(data, Spectrum):
            if not isinstance(self.model, Transfer):
                raise InputError(f"A spectrum validates a formula or a circuit, not {self.model}. Use a record.")
            rows = data.sorted_rows
            errors = data.response[rows] - self.model.frequency_response(data.frequency[rows])
            return _build_validation(data.response, rows, errors, min_width=0.0)
        best, warnings = self._score_record(data), list[str]()
        for detect in SPIKE_DETECTORS:
            if (rows := data.find_input_spikes(detect)).size:
                repaired = data.repaired(detect)
                candidate = self._score_record(repaired)
                if _is_repair_valid(candidate, best, rows):
                    warnings.append(describe_repair(data, detect))
                    best, data = candidate, repaired
        return replace(best, warnings=(*best.warnings, *warnings))

    def _score_record(self, data: Record) -> Validation:
        record = get_driving_record(self.model, data, self.timing)
        for part in self.parts:  # another window of a fitted record keeps the fitted initial state
            if part.output_error and isinstance(part.data, Record) and part.data.time_grid is data.time_grid:
                residuals, values, state_samples = part.output_error.with_record(record), part.values, 0
                break
        else:
            residuals, values = self._estimate_state(record)
            state_samples = self.state_samples
        min_width = self.first.width if self.first and self.first.weighting == "absolute" else 0.0
        result = _build_validation(data.y, np.flatnonzero(data.scored), _simulate_errors(residuals, values), min_width)
        warnings = tuple(_check_ranges(record, self.ranges))
        return replace(result, initial=residuals.get_initial(values), state_samples=state_samples, warnings=warnings)

    def _estimate_state(self, record: Record) -> tuple[OutputError, Values]:
        """Conditions that `record` does not state default to those of the fitted record."""
        default, hold = (self.timing.initial, self.timing.hold) if self.timing else ("rest", "zoh")
        initial = default if record.initial is None or record.initial == "estimate" else record.initial
        initial = "steady" if initial == "estimate" else initial
        residuals = OutputError(self.model.plant, Samples(record, record.scored), record.hold or hold, initial)
        values = {OFFSET: 0.0, **self.model.require_values()}
        if not self.state_samples:
            return residuals, values
        if self.timing:
            scale, inflation = self.timing.error_scale, self.timing.variance_inflation
        else:  # the model was not fitted, so use its errors where the initial state has decayed
            second_half = np.array_split(_simulate_errors(residuals, values), 2)[-1]
            scale, inflation = compute_abs_quantile(second_half, 0.7), 1.0
        scale = max(scale, 1e-6 * residuals.output_scale) or 1.0
        estimator = InitialStateEstimator(residuals, values, scale, inflation, self.state_samples)
        return estimator.estimate_state(initial, self.ranges.get(BASELINE_RANGE))


def _simulate_errors(residuals: OutputError, values: Values) -> Floats:
    errors = residuals.linearize_at(values)[0]
    if not np.isfinite(errors).all():
        raise InputError("The model is unstable, and its response to this record overflows. Use a shorter one.")
    return errors


def _is_repair_valid(repaired: Validation, given: Validation, rows: Indices) -> bool:
    """Smaller errors do not show it alone, because a model can miss a real pulse by more than its size."""
    following = np.abs(repaired.residuals.take(np.add.outer(rows, [0, 1, 2]), mode="clip"))
    is_explained = np.mean(following > 5 * repaired.median_error) < 0.5 and repaired.inlier_fit_percent > 0
    gain = np.nansum(np.abs(given.residuals) - np.abs(repaired.residuals))
    return bool(is_explained and gain > 20 * repaired.median_error)


def _build_validation(measured: Numbers, rows: Indices, errors: Numbers, min_width: float) -> Validation:
    residuals = np.full(measured.size, np.nan, errors.dtype)
    residuals[rows] = errors
    is_outlier = find_outliers(errors, min_width)
    scores = compute_scores(measured[rows], errors, is_outlier)
    return Validation(**asdict(scores), residuals=residuals, outlying=rows[is_outlier])


def _check_ranges(record: Record, ranges: Ranges) -> Iterator[str]:
    inputs = record.filled_inputs[:, record.scored]
    for name, u, (low, high) in zip(record.input_names, inputs, ranges.values(), strict=False):
        margin = DIAGNOSTICS.range_margin * (high - low or abs(high))
        fraction = np.mean((u < low - margin) | (u > high + margin))
        if fraction > 0.01:
            yield (
                f"In {fraction:.0%} of the validation samples, input {name!r} is outside the fitted range, {low:.4g} "
                f"to {high:.4g}: it runs from {u.min():.4g} to {u.max():.4g}. The model is extrapolating there. Fit "
                "it to a record that covers that range."
            )


def convert_for_model[Data: (Record, Spectrum)](model: Model, data: Data, fitted: Timing | None) -> Converted[Data]:
    """Return `data` in the units of `model`. `fitted` describes the record that it was fitted to, if any.

    Raises:
        InputError: A unit cannot be converted, or `model` is discrete and was fitted at another sampling step.
    """
    converted = convert_units(data, model.units, get_input_names(model, fitted))
    check_step(model, converted.data, fitted)
    return converted


def get_input_names(model: Model, fitted: Timing | None) -> Sequence[str]:
    """Return the column names by which a record's inputs are matched to those of `model`."""
    return fitted.inputs if fitted else list(model.plant.input_labels)


def check_step(model: Model, data: Record | Spectrum, fitted: Timing | None) -> None:
    """Raise an `InputError` if `model` is discrete and `data` has another sampling step than `fitted`."""
    steps = [source.dt for source in (fitted, data) if isinstance(source, Record | Timing) and source.dt]
    if model.plant.needs_uniform_steps and len(steps) == 2 and is_different_step(*steps):
        raise InputError(
            f"The discrete model was fitted at a step of {steps[0]:g}, and this record's is {steps[1]:g}. Resample the "
            "record, or fit a formula in s."
        )


def is_different_step(fitted: float, other: float) -> bool:
    return abs(other / fitted - 1) > 0.01


def get_driving_record(model: Model, record: Record, fitted: Timing | None) -> Record:
    return match_inputs(record, get_input_names(model, fitted))


def match_inputs(record: Record, names: Sequence[str]) -> Record:
    """The record as it drives a model whose inputs have these `names`."""
    if record.y.ndim > 1:
        raise InputError("The record has several outputs. Fit them all with fit_each, or take one from .each_output().")
    if len(record.input_names) != len(names):
        raise InputError(
            f"The model has {format_count(len(names), 'input')}, and the record has {len(record.input_names)}. Give "
            "one model for each input, or one for them all."
        )
    return record.with_inputs(names).with_step_row()
