"""Warnings about the samples: a poor fit, many outliers, and sensor faults."""

from collections.abc import Iterator

import numpy as np

from robustid.data.record import Record
from robustid.estimation.residual_statistics import count_transient_outliers
from robustid.numerics.arrays import Flags
from robustid.numerics.statistics import compute_abs_quantile, compute_quantile, subsample_evenly
from robustid.optimization.losses import OUTLIER_WEIGHT
from robustid.results.dataset_result import DatasetResult
from robustid.thresholds import DIAGNOSTICS


def check_scores(part: DatasetResult, is_correlated: bool) -> Iterator[str]:
    scores, percent = part.scores, part.scores.inlier_fit_percent
    if part.noise_in == "equation":  # the responses to its outliers can dominate an RMSE
        y = subsample_evenly(part.measured[part.data.scored], 4096)
        median_deviation = compute_abs_quantile(y - compute_quantile(y, 0.5), 0.5) or 1.0
        percent = max(percent, 100 * (1 - scores.median_error / median_deviation))
    if not percent >= (DIAGNOSTICS.min_fit_percent if is_correlated or part.noise_in == "equation" else 10.0):
        yield (
            f"The model explains little of the output (fit {percent:.0f}% without outliers). "
            "Check the columns, or try another model."
        )
    if scores.outliers > DIAGNOSTICS.max_outlier_fraction * scores.samples:
        yield (
            f"{scores.outliers / scores.samples:.0%} of the samples were rejected as outliers. Check that they are "
            "sensor faults, and not dynamics that the model lacks."
        )


def check_samples(part: DatasetResult, record: Record, fitted_rows: Flags) -> Iterator[str]:
    if part.noise_in == "output" and (excluded := np.flatnonzero(record.scored & ~fitted_rows)).size:
        is_clipped = np.isin(record.y[excluded], [record.y[record.scored].min(), record.y[record.scored].max()])
        for limit, count in zip(*np.unique(record.y[excluded[is_clipped]], return_counts=True), strict=True):
            yield f"The output was clipped at {limit:g} for {count} samples. They were given no weight."
        if (t := record.t[excluded[~is_clipped]]).size:
            yield f"The output was frozen for {t.size} samples, first at time {t[0]:g}. They were given no weight."
    if missing_count := np.count_nonzero(~np.isfinite(record.u.reshape(len(record), -1)).all(axis=1)):
        yield f"The input is missing in {missing_count} of {len(record)} samples, which were filled in."
    if part.noise_in == "output" and part.scores.outliers >= 5:
        rows = np.flatnonzero(part.data.scored)[: 1 << 16]
        is_outlier = part.weights[rows] < OUTLIER_WEIGHT
        if count := count_transient_outliers(part.measured[rows] - part.residuals[rows], is_outlier):
            yield (
                f"{count} of the {np.count_nonzero(is_outlier)} outliers lie in fast transients, so they may be "
                "dynamics that the model lacks. Add a faster term, direct feed-through or a dead time, or check that "
                "input and output were sampled together."
            )
