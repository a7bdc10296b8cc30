"""The file format of a fit. JSON has no infinity or NaN, so null stands for a number that is not finite.

Structs that mirror a dataclass are converted by position, so the two must list their fields in the same order.
"""

import math
from dataclasses import astuple
from typing import Annotated, Any

import numpy as np
from msgspec import Meta, Struct, field, structs

from robustid.data.conditions import Hold, Initial
from robustid.data.stable import Stable
from robustid.fit_type import Fit
from robustid.models.model import Model
from robustid.models.presample import OFFSET
from robustid.optimization.losses import LossName
from robustid.residuals.base import Weighting
from robustid.residuals.output_error import NoiseLocation
from robustid.results.covariance import Covariance
from robustid.results.fit_result import Candidate
from robustid.results.scores import Scores
from robustid.results.summary import DatasetSummary, Noise, Source, Timing
from robustid.storage.model_format import SavedModel, check_field, decode_model, encode_model, has_same_dynamics

type Number = float | None
type Magnitude = Annotated[float, Meta(ge=0)] | None
type Count = Annotated[int, Meta(ge=0, le=1 << 53)]


class SavedScores(Struct):
    samples: Annotated[int, Meta(ge=1, le=1 << 53)]
    rmse: Magnitude
    fit_percent: Number
    median_error: Magnitude
    outliers: Count
    inlier_rmse: Magnitude
    inlier_fit_percent: Number


class SavedStable(Struct):
    alpha: float
    beta: float = 0.0
    scale: float = 1.0
    loc: float = 0.0


class SavedNoise(Struct):
    law: SavedStable | None
    rows: list[Count]
    times: list[float]
    stretches: list[tuple[float, float, float, Number]]


class SavedSource(Struct):
    name: str
    row_count: int = field(name="rows")
    columns: dict[str, str]
    units: dict[str, str]
    sampling: list[str]
    notes: list[str]


class SavedTiming(Struct):
    input_names: tuple[str, ...] = field(name="inputs")
    dt: float | None
    hold: Hold
    initial: Initial
    specified_conditions: list[str] = field(name="stated")
    noise_in: NoiseLocation
    polarity: int
    steady_state_output: float = field(name="resting_output")
    error_scale: float = field(name="error")
    variance_inflation: float = field(name="correlation")


class SavedDataset(Struct):
    label: str
    source: SavedSource
    band: tuple[float, float]
    scores: SavedScores
    weighting: Weighting
    width: Annotated[float, Meta(ge=0)]
    timing: SavedTiming | None
    """None for a spectrum."""
    noise: SavedNoise


class SavedCandidate(Struct):
    model: SavedModel
    parameter_count: int = field(name="unknowns")
    rmse: Number
    median_error: Number
    score: Number
    note: str


class SavedFit(Struct):
    params: dict[str, float]
    stderr: dict[str, Number]
    units: dict[str, str]
    fixed: list[str]
    scale: tuple[str, ...]
    ranges: dict[str, tuple[float, float]]
    converged: bool
    warnings: tuple[str, ...]
    scores: SavedScores
    loss: LossName
    specified_noise_in: NoiseLocation | None = field(name="stated_noise")
    structure: SavedModel
    covariance_factor: list[list[float]]
    null_space: list[list[float]] = field(name="unseen_directions")
    degrees_of_freedom: Annotated[float, Meta(gt=0)]
    datasets: list[SavedDataset] = field(name="measurements")
    comparison: list[SavedCandidate]


def encode_fit(fit: Fit) -> SavedFit:
    covariance = fit.factored_covariance
    return SavedFit(
        params=fit.params,
        stderr=dict(fit.stderr),
        units=dict(fit.units),
        fixed=sorted(fit.fixed),
        scale=fit.scale,
        ranges=dict(fit.ranges),
        converged=fit.converged,
        warnings=fit.warnings,
        scores=SavedScores(*astuple(fit.scores)),
        loss=fit.loss,
        specified_noise_in=fit.stated_noise,
        structure=encode_model(fit.structure),
        covariance_factor=covariance.factor.tolist(),
        null_space=covariance.null_space.tolist(),
        degrees_of_freedom=covariance.degrees_of_freedom,
        datasets=list(map(_encode_dataset, fit.summaries)),
        comparison=[SavedCandidate(encode_model(candidate.model), *candidate[1:]) for candidate in fit.comparison],
    )


def _encode_dataset(summary: DatasetSummary) -> SavedDataset:
    noise = summary.noise
    law = SavedStable(*astuple(noise.law)) if noise.law else None
    return SavedDataset(
        label=summary.label,
        source=SavedSource(*astuple(summary.source)),
        band=summary.band,
        scores=SavedScores(*astuple(summary.scores)),
        weighting=summary.weighting,
        width=summary.width,
        timing=SavedTiming(*astuple(summary.timing)) if summary.timing else None,
        noise=SavedNoise(law, noise.rows.tolist(), noise.times.tolist(), noise.stretches.tolist()),
    )


def decode_fit(saved_model: SavedModel, saved: SavedFit) -> Fit:
    """Raises `InputError` if a field is out of range, or contradicts another."""
    model, structure = decode_model(saved_model), decode_model(saved.structure)
    _check_parameters(model, structure, saved)
    _check_datasets(len(saved_model.paths), saved)
    factor, null_space = (np.array(rows, dtype=float) for rows in (saved.covariance_factor, saved.null_space))
    return Fit(
        model=model,
        structure=structure,
        params=saved.params,
        stderr={name: _decode_number(value, math.inf) for name, value in saved.stderr.items()},
        factored_covariance=Covariance(factor, null_space, saved.degrees_of_freedom),
        units=saved.units,
        fixed=frozenset(saved.fixed),
        scale=saved.scale,
        ranges=saved.ranges,
        converged=saved.converged,
        warnings=saved.warnings,
        scores=_decode_scores(saved.scores),
        loss=saved.loss,
        stated_noise=saved.specified_noise_in,
        parts=(),
        saved_summaries=tuple(map(_decode_dataset, saved.datasets)),
        comparison=tuple(map(_decode_candidate, saved.comparison)),
    )


def _decode_number(value: Any, null_value: float = math.nan) -> Any:
    return null_value if value is None else value


def _decode_scores(saved: SavedScores) -> Scores:
    return Scores(*map(_decode_number, structs.astuple(saved)))


def _decode_candidate(saved: SavedCandidate) -> Candidate:
    rmse, median_error = _decode_number(saved.rmse), _decode_number(saved.median_error)
    score = _decode_number(saved.score, math.inf)
    return Candidate(decode_model(saved.model), saved.parameter_count, rmse, median_error, score, saved.note)


def _decode_noise(saved: SavedNoise) -> Noise:
    law = Stable(*structs.astuple(saved.law)) if saved.law else None
    stretches = np.array(saved.stretches, dtype=float).reshape(-1, 4)
    return Noise(law, np.array(saved.rows, dtype=np.intp), np.array(saved.times), stretches)


def _decode_dataset(saved: SavedDataset) -> DatasetSummary:
    return DatasetSummary(
        saved.label,
        Source(*structs.astuple(saved.source)),
        saved.band,
        _decode_scores(saved.scores),
        saved.weighting,
        saved.width,
        _decode_noise(saved.noise),
        Timing(*structs.astuple(saved.timing)) if saved.timing else None,
    )


def _check_parameters(model: Model, structure: Model, saved: SavedFit) -> None:
    offsets = [value for name, value in saved.params.items() if name not in model.names]
    expected = {name: saved.params.get(name) for name in model.names}
    if offsets:  # the model has the first record's
        expected[OFFSET] = offsets[0]
    for name, value in expected.items():
        model_value = model.params.get(name)
        is_equal = value is not None and value == model_value
        check_field(is_equal, f"fit.params.{name}", f"is {value}, but model.params.{name} is {model_value}")
    has_records = any(dataset.timing for dataset in saved.datasets)
    check_field(bool(offsets) == has_records, "fit.params", "must have an offset if and only if a record was fitted")
    check_field(has_same_dynamics(structure, model), "fit.structure", "does not match the model")
    check_field(saved.stderr.keys() == saved.params.keys(), "fit.stderr", "does not match fit.params")
    for key, rows in (("covariance_factor", saved.covariance_factor), ("unseen_directions", saved.null_space)):
        is_matrix = len(rows) == len(saved.params) and len(set(map(len, rows))) <= 1
        check_field(is_matrix, f"fit.{key}", "does not have one full row for each parameter")
    for name, row in zip(saved.params, saved.covariance_factor, strict=True):
        stderr = saved.stderr[name]
        is_equal = stderr is None or math.isclose(stderr, math.hypot(*row), rel_tol=1e-6, abs_tol=1e-150)
        check_field(is_equal, f"fit.stderr.{name}", "contradicts fit.covariance_factor")


def _check_datasets(input_count: int, saved: SavedFit) -> None:
    check_field(saved.datasets, "fit.measurements", "is empty")
    is_ordered = all(low <= high for low, high in saved.ranges.values())
    check_field(is_ordered, "fit.ranges", "has a lower limit above its upper limit")
    for dataset in saved.datasets:
        noise, timing = dataset.noise, dataset.timing
        check_field(0 < dataset.band[0] <= dataset.band[1], "fit.measurements.band", "is not a range of frequencies")
        rows_exist = len(noise.rows) == len(noise.times) and all(row < dataset.source.row_count for row in noise.rows)
        check_field(rows_exist, "fit.measurements.noise.rows", "does not match noise.times and source.rows")
        if timing is None:
            continue
        level_count = len(timing.initial) if isinstance(timing.initial, tuple) else input_count
        has_all_inputs = len(timing.input_names) == level_count == input_count <= len(saved.ranges)
        check_field(has_all_inputs, "fit.measurements.timing", "or fit.ranges does not match the model's inputs")
        is_in_range = (timing.dt is None or timing.dt > 0) and timing.error_scale >= 0 and timing.variance_inflation > 0
        check_field(is_in_range, "fit.measurements.timing", "has a dt, error or correlation that is not positive")
