"""How well a free-run simulation matches the measured output."""

from dataclasses import dataclass

import numpy as np

from robustid.estimation.residual_statistics import compute_systematic_width
from robustid.numerics.arrays import Flags, Numbers
from robustid.numerics.statistics import compute_abs_quantile, subsample_evenly
from robustid.optimization.losses import CORRENTROPY, OUTLIER_WEIGHT


@dataclass(frozen=True)
class Scores:
    """Errors are in the output's units. A fit percentage is 100·(1 − RMSE / the output's standard deviation).

    Attributes:
        samples: The number of scored samples.
        rmse, fit_percent: Over all of them.
        median_error: The median absolute error.
        outliers: The number that were rejected as outliers.
        inlier_rmse, inlier_fit_percent: Over the others.
    """

    samples: int
    rmse: float
    fit_percent: float
    median_error: float
    outliers: int
    inlier_rmse: float
    inlier_fit_percent: float


def compute_scores(measured: Numbers, errors: Numbers, is_outlier: Flags) -> Scores:
    overall = _compute_rmse_and_percent(measured, errors)
    inlier = _compute_rmse_and_percent(measured[~is_outlier], errors[~is_outlier]) if is_outlier.any() else overall
    median = 2 * float(np.median(np.abs(errors) / 2, overwrite_input=True))  # the sum of two may overflow
    return Scores(errors.size, *overall, median, int(np.count_nonzero(is_outlier)), *inlier)


def _compute_rmse_and_percent(measured: Numbers, errors: Numbers) -> tuple[float, float]:
    if not errors.size:
        return np.nan, np.nan
    rmse, deviation = _compute_rms(errors), _compute_rms(measured - measured.mean())
    return rmse, 100 * (1 - rmse / deviation) if (measured != measured[0]).any() else np.nan


def _compute_rms(x: Numbers) -> float:
    peak = float(np.abs(x).max())  # the square of a logger's overflow code would overflow
    return peak * float(np.linalg.norm(x / peak) / np.sqrt(x.size)) if peak else 0.0


def find_outliers(errors: Numbers, min_width: float) -> Flags:
    """The errors that are far beyond both `min_width` and their own systematic part."""
    errors = np.abs(errors) if np.iscomplexobj(errors) else errors
    rows = subsample_evenly(np.arange(errors.size), 1024)
    width = max(min_width, compute_systematic_width(errors, rows), 2 * compute_abs_quantile(errors[rows]), 1e-300)
    return CORRENTROPY.compute_weights(errors / width) < OUTLIER_WEIGHT
