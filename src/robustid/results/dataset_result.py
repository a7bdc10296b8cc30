"""The result of a fit on each of its records and spectra."""

from dataclasses import dataclass, field, replace

import numpy as np

from robustid.data.conditions import Hold, Initial
from robustid.data.record import Record
from robustid.data.spectrum import Spectrum
from robustid.estimation.initial_state import InitialStateEstimator
from robustid.estimation.residual_statistics import compute_error_scale
from robustid.estimation.user_form import UserEstimate
from robustid.models.parameter import INITIAL_CHARGE
from robustid.models.presample import OFFSET
from robustid.numerics.arrays import Flags, Floats, Indices, Numbers
from robustid.optimization.losses import OUTLIER_WEIGHT, Loss
from robustid.residuals.base import Values, Weighting
from robustid.residuals.frequency_error import FrequencyError
from robustid.residuals.output_error import NoiseLocation, OutputError
from robustid.results.scores import Scores, compute_scores, find_outliers


@dataclass(frozen=True, eq=False)
class DatasetResult:
    """One record or spectrum of a fit. The attributes from `hold` on apply only to a record."""

    label: str
    data: Record | Spectrum
    scores: Scores
    weighting: Weighting
    width: float
    """The kernel width: in the output's units, or as a fraction of the output under relative weighting."""
    residuals: Numbers = field(repr=False)
    """Measured minus simulated, for each row. NaN where it is not scored."""
    weights: Floats = field(repr=False)
    """From 0 to 1, for each row. 0 where it is not scored."""
    errors: Floats = field(repr=False)
    """The prediction errors to which the loss was applied."""
    hold: Hold | None = None
    initial: Initial | None = None
    """"rest", "steady", each input's presample level, or "estimate"."""
    resting_output: float | None = None
    polarity: int = 1
    noise_in: NoiseLocation | None = None
    fitted_rows: Flags | None = field(default=None, repr=False)
    """The rows of `output_error.record` that have `errors`."""
    output_error: OutputError | None = field(default=None, repr=False)
    values: Values = field(default_factory=dict, repr=False)
    """For `output_error`, in the solver's coordinates."""

    @property
    def outliers(self) -> Indices:
        """The rows that were rejected as outliers."""
        return np.flatnonzero(self.data.scored & (self.weights < OUTLIER_WEIGHT))

    @property
    def measured(self) -> Numbers:
        return self.data.y if isinstance(self.data, Record) else self.data.response


def build_dataset_results(user: UserEstimate) -> list[DatasetResult]:
    problem, loss = user.estimate.problem, user.estimate.problem.options.loss
    split = problem.residuals.split_errors(user.estimate.errors)
    results = []
    for member, data, errors in zip(problem.residuals.members, problem.specification.datasets, split, strict=True):
        fitted, width = member.residuals, user.estimate.width * member.noise_scale
        if isinstance(fitted, FrequencyError):
            results.append(_build_spectrum_part(member.label, fitted, errors, loss, width))
        else:
            assert isinstance(fitted, OutputError) and isinstance(data, Record)
            values = member.to_local(user.solver_values)
            results.append(_build_record_part(member.label, data, fitted, values, errors, loss, width))
    return results


def _build_spectrum_part(label: str, fitted: FrequencyError, errors: Floats, loss: Loss, width: float) -> DatasetResult:
    data = fitted.spectrum
    residuals, weights = np.full(len(data), np.nan, dtype=complex), np.zeros(len(data))
    real, imaginary = fitted.split_parts(errors)
    residuals[data.sorted_rows] = (real + 1j * imaginary) * fitted.divisors
    weights[data.sorted_rows] = np.minimum(*fitted.split_parts(loss.compute_weights(errors / width)))
    scores = _score_dataset(data.response, data.scored, residuals, weights, is_equation=False)
    return DatasetResult(label, data, scores, fitted.weighting, width, residuals, weights, errors)


def _build_record_part(
    label: str, data: Record, fitted: OutputError, values: Values, errors: Floats, loss: Loss, width: float
) -> DatasetResult:
    record, is_equation = fitted.record, fitted.noise_in == "equation"
    residuals, weights = np.full(len(record), np.nan), np.zeros(len(record))
    if is_equation:
        free_run, values, residuals[record.scored] = _simulate_equation(fitted, values)
        weights[record.scored] = 1.0  # a row whose equation is incomplete is no outlier
    else:
        free_run = replace(fitted, is_centered=False, allow_unstable=True)
        if fitted.scored_rows is record.scored and fitted.samples.weighting == "absolute":
            residuals[record.scored] = errors
        else:
            free_run = free_run.with_record(record)
            residuals[record.scored] = free_run.linearize_at(values)[0]
    weights[fitted.scored_rows] = loss.compute_weights(errors / width)
    if data.step_row is not None:
        residuals, weights = np.delete(residuals, data.step_row), np.delete(weights, data.step_row)
    resting_output = values[OFFSET] + free_run.compute_steady_output(values).level
    if (baseline := fitted.plant.baseline) is not None:
        resting_output += float(baseline.evaluate_at(np.array([values.get(INITIAL_CHARGE, 0.0)]), values)[0])
    scores = _score_dataset(data.y, data.scored, residuals, weights, is_equation)
    return DatasetResult(
        label, data, scores, fitted.samples.weighting, width, residuals, weights, errors, fitted.hold,
        free_run.get_initial(values), resting_output, fitted.plant.linear_blocks[0].polarity, fitted.noise_in,
        fitted.scored_rows, free_run, values,
    )  # fmt: skip


def _simulate_equation(fitted: OutputError, values: Values) -> tuple[OutputError, Values, Floats]:
    """The residuals, values and errors of its free run, which needs an initial state although its fit does not."""
    free_run = OutputError.from_record(fitted.plant, fitted.record)
    initial = "rest" if free_run.initial is None else free_run.initial
    free_run = replace(free_run, initial=initial, has_free_charge=fitted.has_free_charge)
    errors = free_run.linearize_at(values)[0]
    error_scale = compute_error_scale(errors)
    if not np.isfinite(error_scale):  # an unstable model
        return free_run, values, np.where(np.isfinite(errors), errors, np.inf)
    error_scale = max(1.2 * error_scale, 1e-9 * free_run.output_scale)
    best, values = InitialStateEstimator(free_run, values, error_scale, 1.0).estimate_state("rest")
    return best, values, errors if best.initial == initial else best.linearize_at(values)[0]


def _score_dataset(measured: Numbers, scored: Flags, residuals: Numbers, weights: Floats, is_equation: bool) -> Scores:
    """It also makes `residuals` and `weights` read-only, so that they cannot come to disagree with the scores."""
    residuals.flags.writeable = weights.flags.writeable = False
    rows = slice(None) if scored.all() else scored  # a slice makes no copy
    is_excluded = is_outlier = weights[rows] < OUTLIER_WEIGHT
    if is_equation and is_outlier.any():  # an outlier in the equation also displaces the outputs that follow it
        is_excluded = is_outlier | find_outliers(residuals[rows], 4 * compute_error_scale(residuals[rows]))
    scores = compute_scores(measured[rows], residuals[rows], is_excluded)
    return replace(scores, outliers=int(np.count_nonzero(is_outlier)))
