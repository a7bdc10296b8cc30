"""The immutable result of a fit."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from robustid.data.checks import require_integer
from robustid.data.conditions import Hold, Initial
from robustid.data.record import Record
from robustid.data.spectrum import Spectrum
from robustid.errors import InputError
from robustid.estimation.initial_state import STATE_SAMPLES
from robustid.models.model import Model
from robustid.numerics.arrays import Complexes, Floats, Indices, Numbers
from robustid.optimization.losses import LossName
from robustid.residuals.output_error import NoiseLocation
from robustid.results.covariance import Covariance
from robustid.results.dataset_result import DatasetResult
from robustid.results.propagation import Band, Function, compile_formula, compute_t_quantile, propagate_covariance
from robustid.results.scores import Scores
from robustid.results.summary import DatasetSummary, Noise, Timing, get_first_record, summarize_dataset
from robustid.results.validation import Validation, validate_model

if TYPE_CHECKING:
    import pandas as pd


def _build_frame(names: list[str], matrix: Floats) -> pd.DataFrame:
    import pandas as pd

    return pd.DataFrame(matrix, index=names, columns=names)


class Candidate(NamedTuple):
    """One row of a comparison."""

    model: Model
    """Without values, ready to fit again."""
    unknowns: int
    rmse: float
    median_error: float
    score: float
    """How much worse it is than the best, in χ² with a penalty for each parameter. Below about 6 is a tie."""
    note: str = ""


@dataclass(frozen=True, eq=False, repr=False)
class FitResult:
    """A fitted model, how well it fits, and how far to trust it. Check `converged` and read `warnings`.

    Of several datasets, `hold`, `initial`, `noise_in`, `resting_output` and `width` are those of the first, and
    `residuals`, `weights` and `outliers` run through all in turn. Values are in the first record's units.

    Attributes:
        model: With every value set, and the first record's offset and polarity.
        structure: The model as it was given or selected, without the fitted values.
        params: Every parameter by name, fixed ones and offsets included.
        stderr: The standard errors: zero for a fixed parameter, and infinite for an undetermined one.
        factored_covariance: Of `params`, in their order.
        units: Of each parameter whose unit follows from those of the columns.
        fixed: The names of the fixed parameters, key terms included.
        scale: In words, what normalizes each gain that a curve shares with the dynamics.
        ranges: Where the data supports the model: for each input, and the argument of an "output curve" or "baseline".
        converged: Whether the solver met its tolerance.
        warnings: What to know before trusting the fit, each with its remedy.
        scores: Over all the records or, if there is none, all the spectra.
        loss: The name of the loss.
        stated_noise: The `noise_in` that was given, if any.
        parts: The result on each dataset. Empty in a fit that was loaded from a file.
        comparison: If the model was selected among others: all of them, best first.
        saved_summaries: In place of `parts`, in a fit that was loaded from a file.
    """

    model: Model
    structure: Model
    params: dict[str, float]
    stderr: Mapping[str, float]
    factored_covariance: Covariance = field(repr=False)
    units: Mapping[str, str]
    fixed: frozenset[str]
    scale: tuple[str, ...]
    ranges: Mapping[str, tuple[float, float]]
    converged: bool
    warnings: tuple[str, ...]
    scores: Scores
    loss: LossName
    stated_noise: NoiseLocation | None
    parts: tuple[DatasetResult, ...] = field(repr=False)
    comparison: tuple[Candidate, ...] = field(default=(), repr=False)
    saved_summaries: tuple[DatasetSummary, ...] = field(default=(), repr=False)

    @cached_property
    def summaries(self) -> tuple[DatasetSummary, ...]:
        """For each dataset, what is known of it apart from its samples."""
        return self.saved_summaries or tuple(map(summarize_dataset, self.parts))

    @property
    def _conditions(self) -> DatasetResult | Timing | None:
        """Of the first dataset. `parts` is preferred, because computing `summaries` fits a noise distribution."""
        return self.parts[0] if self.parts else self.saved_summaries[0].timing

    def require_parts(self) -> tuple[DatasetResult, ...]:
        """Return `parts`. Raises InputError for a loaded fit, which has none."""
        if not self.parts:
            raise InputError("A saved fit holds no samples. Use validate(record), whose result has the residuals.")
        return self.parts

    @property
    def rmse(self) -> float:
        """Of the free run over every scored sample, in the output's units."""
        return self.scores.rmse

    @property
    def fit_percent(self) -> float:
        """100·(1 − `rmse` / the output's standard deviation)."""
        return self.scores.fit_percent

    @property
    def hold(self) -> Hold | None:
        """The input between samples, stated or estimated. None for a spectrum."""
        return self._conditions.hold if self._conditions else None

    @property
    def initial(self) -> Initial | None:
        """The initial state, in the form that `Record` takes. None for a spectrum."""
        return self._conditions.initial if self._conditions else None

    @property
    def resting_output(self) -> float | None:
        """The steady output before the record. None for a spectrum."""
        return self._conditions.resting_output if self._conditions else None

    @property
    def polarity(self) -> int:
        """−1 if a circuit's current is positive where it lowers the voltage, and otherwise 1."""
        return self.model.plant.linear_blocks[0].polarity

    @property
    def noise_in(self) -> NoiseLocation | None:
        """Where the noise enters: "output" or "equation". None for a spectrum."""
        return self._conditions.noise_in if self._conditions else None

    @property
    def width(self) -> float:
        """The kernel width: in the output's units, or as a fraction of the output under relative weighting."""
        return (self.parts or self.saved_summaries)[0].width

    @property
    def residuals(self) -> Numbers:
        """Measured minus simulated, of shape (row,): NaN where not scored. Raises InputError for a loaded fit."""
        return _join_arrays([part.residuals for part in self.require_parts()])

    @property
    def weights(self) -> Floats:
        """From 0 to 1, of shape (row,): 0 where not scored. Raises InputError for a loaded fit."""
        return _join_arrays([part.weights for part in self.require_parts()])

    @property
    def outliers(self) -> Indices:
        """The rows that were rejected as outliers."""
        datasets = [(len(part.data), part.outliers) for part in self.parts]
        datasets = datasets or [(summary.source.rows, summary.noise.rows) for summary in self.saved_summaries]
        starts = np.cumsum([0, *(row_count for row_count, _ in datasets)])
        return np.concatenate([start + rows for start, (_, rows) in zip(starts, datasets, strict=False)])

    @property
    def noise(self) -> Noise:
        """The residuals' distribution and the outliers' times, for the first dataset."""
        return self.summaries[0].noise

    @property
    def dt(self) -> float | None:
        """The first record's sampling step, if it is uniform."""
        first = get_first_record(self.summaries)
        return first.timing.dt if first and first.timing else None

    @property
    def covariance(self) -> pd.DataFrame:
        """Of the free parameters. NaN for one that the data does not determine."""
        return _build_frame(*self.factored_covariance.compute_matrix(list(self.params)))

    @property
    def correlation(self) -> pd.DataFrame:
        """`covariance`, scaled to a diagonal of 1."""
        return _build_frame(*self.factored_covariance.compute_correlation(list(self.params)))

    def interval(self, level: float = 0.95) -> dict[str, tuple[float, float]]:
        """Return (low, high) for each parameter, at a confidence `level` between 0 and 1 (or raise InputError)."""
        factor = compute_t_quantile(level, self.factored_covariance.degrees_of_freedom)
        margins = {name: factor * stderr for name, stderr in self.stderr.items()}
        return {name: (value - margins[name], value + margins[name]) for name, value in self.params.items()}

    def derived(self, formula: str, level: float = 0.95) -> Band[float]:
        """Return the value of a `formula` of the parameters, such as "R1*C1", with its interval at `level`.

        Raises:
            InputError: The formula cannot be read, names no parameter, or has no finite value.
        """
        band = self._compute_band(compile_formula(formula, self.params), level)
        if not np.isfinite(band.value[0]):
            raise InputError(f"{formula!r} has no finite value at the fitted parameters.")
        return Band(*(float(entry[0]) for entry in band))

    def band(self, u: ArrayLike, *, level: float = 0.95, **conditions: Any) -> Band[Floats]:
        """Return the noise-free output with its interval at `level`, each of shape (sample,).

        The input `u`, the `conditions` (such as `dt`) and the exceptions are those of the model's `simulate`.
        """
        return self._compute_band(lambda values: self._build_model(values).simulate(u, **conditions), level)

    @cached_property
    def operating_point(self) -> tuple[float, ...]:
        """The middle of each input's range or, if a curve is flat there, a steady input at which it is not."""
        low, high = np.reshape(list(self.ranges.values())[: len(self.model.plant.input_labels)], (-1, 2)).T
        points = low + np.array([[0.5], [0.75], [0.25], [0.9], [0.1]]) * (high - low)
        if not self.model.plant.curves:
            return tuple(points[0].tolist())
        frequency = math.sqrt(math.prod(self.summaries[0].band))

        def compute_min_gain(at: Floats) -> float:
            return float(min(abs(self._compute_response(self.params, at, k, frequency)[0]) for k in range(at.size)))

        gains = [compute_min_gain(point) for point in points]
        return tuple(points[np.argmax(np.array(gains) >= 0.2 * max(gains))].tolist())

    @np.errstate(all="ignore")  # a gain of zero has no logarithm, and no phase
    def frequency_band(
        self, frequency: ArrayLike, *, level: float = 0.95, at: ArrayLike | None = None, input: int = 1
    ) -> tuple[Band[Floats], Band[Floats]]:
        """Return the gain, and the phase in degrees, with their intervals.

        Args:
            frequency: In Hz, of shape (point,).
            level: The confidence level, between 0 and 1.
            at: The steady input at which a model with curves is linearized. By default, `operating_point`.
            input: The input's number, from 1.

        Raises:
            InputError: An argument is out of range.
        """
        index = require_integer(input, "input", 1, len(self.model.plant.input_labels)) - 1
        at = self.operating_point if at is None else at
        compute_response = partial(self._compute_response, at=at, index=index, frequency=frequency)
        response = compute_response(self.params)
        gain, phase = np.abs(response), np.degrees(np.unwrap(np.angle(response)))
        log_gain = self._compute_band(lambda x: np.log(np.abs(compute_response(x))), level)
        gain_band = Band(gain, gain * log_gain.stderr, np.exp(log_gain.low), np.exp(np.minimum(log_gain.high, 700)))
        phase_band = self._compute_band(lambda x: phase + np.angle(compute_response(x) / response, deg=True), level)
        return gain_band, phase_band

    def _compute_band(self, function: Function, level: float) -> Band[Floats]:
        return propagate_covariance(function, self.params, self.factored_covariance, level)

    def _compute_response(
        self, values: Mapping[str, float], at: ArrayLike, index: int, frequency: ArrayLike
    ) -> Complexes:
        local = self._build_model(values).linearised(at)
        block = local.plant.linear_blocks[index].to_standalone(local.params)
        return np.atleast_1d(block.frequency_response(frequency, self.dt))

    def _build_model(self, values: Mapping[str, float]) -> Model:
        offset = next((value for name, value in values.items() if name not in self.model.names), 0.0)
        return self.model.with_params(**{name: values[name] for name in self.model.names}, offset=offset)

    def gain(self, at: ArrayLike) -> float | tuple[float, ...]:
        """Return the slope of the steady output at the steady input `at`: one for each input, if there are several."""
        return self.model.gain(at)

    def linearised(self, at: ArrayLike) -> Model:
        """Return the linear model that agrees with the fitted one near the steady input `at`, without any baseline."""
        return self.model.linearised(at)

    def validate(self, data: Record | Spectrum, *, state_samples: int = STATE_SAMPLES) -> Validation:
        """Return free-run scores on other data, in the model's units. No parameter is refitted.

        Args:
            data: Another record or spectrum, or another window of a fitted record.
            state_samples: The number of leading outputs from which an unstated initial state is estimated.

        Raises:
            InputError: The data's inputs, units or sampling step do not suit the model, or its response overflows.
        """
        first = get_first_record(self.summaries)
        return validate_model(self.model, data, state_samples, first, self.ranges, self.parts)


def _join_arrays(arrays: list[Numbers]) -> Numbers:
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)
