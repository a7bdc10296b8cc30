"""A fit as the dictionary that `--json` prints. Its keys are a released interface."""

import math
from collections.abc import Sequence
from dataclasses import asdict, fields
from typing import Any

from robustid.models.notation import format_options
from robustid.report.curves import tabulate_curves
from robustid.results.fit_result import FitResult
from robustid.results.summary import DatasetSummary
from robustid.results.validation import Validation

_CURVE_POINT_COUNT = 41
_TIMING_KEYS = ("noise_in", "hold", "initial", "resting_output", "polarity")


def summarize_fit(
    fit: FitResult, validation: Validation | None = None, at: Sequence[float] | None = None
) -> dict[str, Any]:
    """Return the JSON object for `fit`, with its `validation` and its linearization `at` a steady input if given.

    A non-finite number, such as the standard error of an undetermined parameter, becomes None.
    """
    datasets = list(map(_summarize_dataset, fit.summaries))
    entries = {
        "model": str(fit.model),
        "converged": fit.converged,
        "params": fit.params,
        "stderr": dict(fit.stderr),
        "units": dict(fit.units),
        "fixed": sorted(fit.fixed),
        "scale": list(fit.scale),
        "ranges": dict(fit.ranges),
        "curves": {name: table._asdict() for name, table in tabulate_curves(fit, _CURVE_POINT_COUNT).items()},
        **(datasets[0] if len(datasets) == 1 else {"parts": datasets}),
        **asdict(fit.scores),
        "loss": fit.loss,
        "correlation": _tabulate_correlation(fit),
        "warnings": list(fit.warnings),
    }
    if fit.comparison:
        entries["comparison"] = [
            candidate._asdict() | {"model": str(candidate.model), "options": format_options(candidate.model)}
            for candidate in fit.comparison
        ]
    if at is not None:
        linear_model = fit.linearised(at)
        entries["operating_point"] = {
            "at": at,
            "gain": fit.gain(at),
            "model": str(linear_model),
            "params": dict(linear_model.params),
        }
    if validation is not None:
        entries["validation"] = summarize_validation(validation)
    return {key: _replace_non_finite(value) for key, value in entries.items()}


def summarize_validation(validation: Validation) -> dict[str, Any]:
    """Return the JSON object for `validation`: the fields in its `repr`, which excludes the per-sample arrays."""
    return {
        field.name: _replace_non_finite(getattr(validation, field.name)) for field in fields(validation) if field.repr
    }


def _tabulate_correlation(fit: FitResult) -> dict[str, dict[str, float]]:
    names, matrix = fit.factored_covariance.compute_correlation(list(fit.params))
    return {name: dict(zip(names, row, strict=True)) for name, row in zip(names, matrix.tolist(), strict=True)}


def _summarize_dataset(summary: DatasetSummary) -> dict[str, Any]:
    source, noise, timing = summary.source, summary.noise, summary.timing
    entries = {
        "read": {
            "source": source.name,
            "rows": source.rows,
            "columns": source.columns,
            "units": source.units,
            "notes": source.sampling + source.notes,
        },
        **asdict(summary.scores),
        "weighting": summary.weighting,
        "width": summary.width,
        "noise": noise.law and asdict(noise.law),
    }
    if timing is None:
        return entries | {"outlier_frequencies": noise.times.tolist()}
    return entries | {key: getattr(timing, key) for key in _TIMING_KEYS} | {"outlier_times": noise.times.tolist()}


def _replace_non_finite(value: Any) -> Any:
    """Recursively replace NaN and infinities, which JSON cannot represent, with None."""
    if isinstance(value, dict):
        return {key: _replace_non_finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_replace_non_finite, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value
