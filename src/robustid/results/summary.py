"""What is kept of a fit on one dataset without its samples, as in a saved file."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from robustid.data.conditions import Hold, Initial
from robustid.data.record import Record
from robustid.data.sampling import describe_sampling
from robustid.data.stable import MIN_FIT_SAMPLES, Stable
from robustid.estimation.initial_state import STATE_SAMPLES
from robustid.numerics.arrays import Floats, Indices
from robustid.numerics.statistics import MAD_TO_SIGMA, compute_quantile, compute_variance_inflation, subsample_evenly
from robustid.residuals.base import Weighting
from robustid.residuals.output_error import NoiseLocation
from robustid.results.dataset_result import DatasetResult
from robustid.results.scores import Scores


@dataclass(frozen=True, eq=False)
class Noise:
    """For a spectrum, times are frequencies in Hz."""

    law: Stable | None
    """The distribution of the prediction errors. None if there are too few, or they are all equal."""
    rows: Indices
    """Of the outliers."""
    times: Floats
    stretches: Floats
    """For each run of outliers: its first time, its last time, its sample count and its largest error."""


@dataclass(frozen=True)
class Source:
    name: str
    rows: int
    columns: dict[str, str]
    units: dict[str, str]
    sampling: list[str]
    notes: list[str]


@dataclass(frozen=True)
class Timing:
    """A record's conditions, stated or estimated."""

    inputs: tuple[str, ...]
    dt: float | None
    hold: Hold
    initial: Initial
    stated: list[str]
    """Which of "hold" and "initial" the record stated."""
    noise_in: NoiseLocation
    polarity: int
    resting_output: float
    error_scale: float
    """Of the free-run errors, or of the first ones if they are larger."""
    variance_inflation: float


@dataclass(frozen=True, eq=False)
class DatasetSummary:
    label: str
    source: Source
    band: tuple[float, float]
    """The frequencies that the data covers, in Hz."""
    scores: Scores
    weighting: Weighting
    width: float
    noise: Noise
    timing: Timing | None
    """None for a spectrum."""


def get_first_record(summaries: Iterable[DatasetSummary]) -> DatasetSummary | None:
    return next((summary for summary in summaries if summary.timing), None)


def summarize_dataset(part: DatasetResult) -> DatasetSummary:
    data, origin = part.data, part.data.origin
    sampling = describe_sampling(data)
    source = Source(origin.name, len(data), dict(origin.columns), dict(origin.units), sampling, list(origin.notes))
    if isinstance(data, Record):
        times, timing = data.t, _summarize_timing(part, data)
        nyquist = 0.5 / data.time_grid.step
        band = nyquist / max(data.time_grid.span, 4), nyquist
    else:
        times, timing = data.frequency, None
        band = float(times[data.scored].min()), float(times[data.scored].max())
    noise = _summarize_noise(part, times)
    return DatasetSummary(part.label, source, band, part.scores, part.weighting, float(part.width), noise, timing)


def _summarize_noise(part: DatasetResult, times: Floats) -> Noise:
    rows = part.outliers
    starts = np.flatnonzero(np.diff(rows, prepend=-2) > 1)
    counts = np.diff(starts, append=rows.size)
    largest = np.maximum.reduceat(np.abs(part.residuals[rows]), starts) if rows.size else np.empty(0)
    runs = np.column_stack([times[rows[starts]], times[rows[starts + counts - 1]], counts, largest])
    sample = subsample_evenly(part.errors, 100_000)
    law = Stable.fit(sample) if sample.size >= MIN_FIT_SAMPLES and np.ptp(sample) > 0 else None
    return Noise(law, rows, times[rows], runs)


def _summarize_timing(part: DatasetResult, record: Record) -> Timing:
    assert part.output_error and part.hold and part.noise_in
    assert part.initial is not None and part.resting_output is not None
    errors = part.residuals[record.scored]
    sigma = MAD_TO_SIGMA * part.scores.median_error
    leading_scale = compute_quantile(np.abs(errors[:STATE_SAMPLES]), 0.7)
    if np.isfinite(sigma + leading_scale):
        scale, inflation = max(sigma, leading_scale), compute_variance_inflation(errors.clip(-3 * sigma, 3 * sigma))
    else:  # an unstable model
        scale, inflation = part.width, 1.0
    stated = [name for name in ("hold", "initial") if getattr(record, name) is not None]
    return Timing(
        part.output_error.record.input_names, record.dt, part.hold, part.initial, stated, part.noise_in, part.polarity,
        float(part.resting_output), float(scale), float(inflation),
    )  # fmt: skip
