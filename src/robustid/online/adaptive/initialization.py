"""The recursion's initial linearization and filter state, from a batch fit."""

import numpy as np

from robustid.data.conditions import Initial, get_presample_levels
from robustid.fit_type import Fit
from robustid.models.presample import OFFSET
from robustid.numerics.arrays import Floats
from robustid.numerics.statistics import (
    MAD_TO_SIGMA,
    compute_quantile,
    compute_robust_scale,
    estimate_quantization_step,
)
from robustid.online.adaptive.input_history import InputHistory
from robustid.online.adaptive.linearization import Linearization
from robustid.online.adaptive.newton_filter import MIN_CURVATURE_RATIO, FilterState
from robustid.online.adaptive.options import OPTIONS
from robustid.online.settings import TrackerSettings
from robustid.optimization.losses import CORRENTROPY


def linearize_fit(
    fit: Fit, first_sample: Floats, initial: Initial | None, settings: TrackerSettings, step: float, *, has_stamps: bool
) -> Linearization:
    """Linearize at `fit`, with an empty history that ends at `first_sample`.

    If `initial` leaves the input levels before the stream unknown, they become free parameters of an output-error
    model. `step` is the typical sampling step, in the model's time unit.
    """
    level_names, first_inputs = fit.model.plant.level_names, first_sample[1:-1]
    known_levels = None if initial is None else get_presample_levels(initial, first_inputs)
    levels = first_inputs if known_levels is None else known_levels
    noise_in = settings.noise_in or fit.noise_in or "output"
    free_names = tuple(name for name in (*fit.model.names, OFFSET) if name not in fit.fixed)
    if known_levels is None and noise_in == "output":
        free_names += level_names
    horizon = OPTIONS.default_horizon if settings.horizon is None else max(settings.horizon / step, OPTIONS.min_horizon)
    return Linearization(
        model=fit.model,
        values={OFFSET: 0.0, **fit.model.params, **dict(zip(level_names, map(float, levels), strict=True))},
        free_names=free_names,
        hold=settings.hold or fit.hold or "zoh",
        noise_in=noise_in,
        start_time=float(first_sample[0]),
        tick_length=step if has_stamps else 1.0,
        step=step,
        is_uniform=not has_stamps,
        horizon=horizon,
        histories=(InputHistory(),) * len(level_names),
    )


def initialize_from_samples(
    linearization: Linearization, predictions: Floats, y: Floats, age_weights: Floats, width: float
) -> FilterState:
    """Return the filter state that holds the information of the samples that were just fitted.

    Args:
        linearization: At the fitted values.
        predictions: Its predictor's result on those samples.
        y: Their outputs.
        age_weights: Their weights after forgetting.
        width: The fit's kernel width, in the output's unit.
    """
    is_usable = np.isfinite(y - predictions[0]) & np.isfinite(predictions[1:]).all(axis=0) & (age_weights > 0)
    errors, gradients = (y - predictions[0])[is_usable], predictions[1:, is_usable]
    _, weights, curvatures = CORRENTROPY.compute_terms(errors / width)
    curvature_ratio = np.clip(curvatures.mean() / max(weights.mean(), 1e-3), MIN_CURVATURE_RATIO, 1.0)
    hessian_weights = age_weights[is_usable] * weights * curvature_ratio
    hessian = (gradients * hessian_weights) @ gradients.T
    output_scale = compute_robust_scale(predictions[0, is_usable]) or width

    # A weak prior keeps undetermined parameters from drifting. Its scale is a nonlinear parameter's own magnitude,
    # and otherwise the change that would move the output by ten times its scale.
    sensitivities = np.sqrt(np.diagonal(hessian) / max(hessian_weights.sum(), 1e-9))
    prior_scales = np.where(
        linearization.is_nonlinear & (linearization.point != 0),
        np.abs(linearization.point),
        10 * output_scale / np.where(sensitivities > 0, sensitivities, output_scale),
    )
    hessian += np.diag(np.square(0.5 * width / prior_scales) + 1e-12 * np.diagonal(hessian))
    norms = np.sqrt(np.diagonal(hessian))
    inverse = np.linalg.inv(hessian / np.outer(norms, norms)) / np.outer(norms, norms)

    error_scale = max(compute_quantile(np.abs(errors), 0.5), width / OPTIONS.max_width_ratio)
    return FilterState.from_inverse_hessian(
        (inverse + inverse.T) / 2,
        effective_count=max(hessian_weights.sum(), 1.0),
        error_scale=error_scale,
        width_ratio=max(width / error_scale, OPTIONS.min_width_ratio),
        min_width=max(estimate_quantization_step(y[is_usable]), OPTIONS.output_resolution * output_scale),
        mean_weight=max(weights.mean(), 0.1),
        mean_curvature=curvatures.mean(),
        influence_power=np.mean(np.square(weights * errors)),
    )


def initialize_from_prior(linearization: Linearization, fit: Fit) -> FilterState:
    """Return the filter state for a fit of other data, with its covariance inflated."""
    law, scores, names = fit.noise.law, fit.scores, linearization.free_names
    error_scale = max(law.scale if law else scores.median_error, 1e-6 * scores.inlier_rmse, 1e-150)
    effective_count, noise_std = min(scores.samples, OPTIONS.prior_fit_samples), MAD_TO_SIGMA * error_scale
    rows = [list(fit.params).index(name) for name in names if name in fit.params]
    inverse, factor = np.zeros((len(names), len(names))), fit.factored_covariance.factor[rows] / noise_std
    inverse[: len(rows), : len(rows)] = factor @ factor.T * scores.samples / effective_count

    # The offset and the input levels belong to the fitted record, so on a new stream they are only initial guesses.
    output_scale = max(scores.inlier_rmse / max(1 - scores.inlier_fit_percent / 100, 1e-9), error_scale)
    input_magnitudes = (max(map(abs, limits)) for limits in fit.ranges.values())
    extra_stderr = dict(zip(fit.model.plant.level_names, input_magnitudes, strict=False)) | {OFFSET: output_scale}
    extra_variances = np.square(np.array([extra_stderr.get(name, 0.0) for name in names]) / noise_std)
    inverse += np.diag(extra_variances + 1e-9 * np.diagonal(inverse))

    # A saved fit has no residuals, so the running means start from nominal values.
    return FilterState.from_inverse_hessian(
        inverse,
        effective_count=effective_count,
        error_scale=error_scale,
        width_ratio=float(np.clip(fit.width / error_scale, OPTIONS.min_width_ratio, OPTIONS.max_width_ratio)),
        min_width=OPTIONS.output_resolution * output_scale,
        mean_weight=0.8,
        mean_curvature=0.7,
        influence_power=0.7 * noise_std**2,
    )
