"""Warnings about residuals that depend on the input: on its past (model error), or on its future (feedback)."""

from collections.abc import Iterator

import numpy as np

from robustid.initialization.flexible import FlexibleDynamics, get_known_lag
from robustid.numerics.arrays import Flags, Floats, Indices
from robustid.numerics.gram import solve_normal
from robustid.numerics.statistics import compute_chi_squared_limit, is_white, subsample_evenly
from robustid.optimization.losses import Loss
from robustid.residuals.output_error import OutputError
from robustid.results.dataset_result import DatasetResult
from robustid.thresholds import DIAGNOSTICS, SOLVER

_MIN_ROWS, _MAX_ROWS = 60, 2048
_INPUT_LAGS, _NOISE_LAGS = 6, 4


def check_input_dependence(
    part: DatasetResult, residuals: OutputError, fitted_rows: Flags, loss: Loss
) -> Iterator[str]:
    if part.errors.size < _MIN_ROWS or residuals.samples.has_constant_input or len(residuals.record) != len(part.data):
        return
    rows = np.flatnonzero(fitted_rows)
    influence = _compute_influence(subsample_evenly(part.errors, _MAX_ROWS) / part.width, loss)
    leading = _compute_influence(part.errors[:_MAX_ROWS] / part.width, loss)
    if np.abs(influence).mean() < SOLVER.min_mean_residual:
        return
    for name, u in zip(residuals.record.input_names, residuals.inputs, strict=True):
        if _has_feedback(u, rows[:_MAX_ROWS], leading, part):
            yield (
                f"Input {name!r} seems to have been under feedback: it depends on the output's noise, which can bias "
                "the fit. Use an open-loop test, or a record whose setpoint moves far more than the noise."
            )
            return
    fraction = _compute_explained_fraction(part, residuals, subsample_evenly(rows, _MAX_ROWS), influence)
    if fraction > DIAGNOSTICS.min_explained_fraction:
        yield (
            f"The residuals still depend on the input, which explains {fraction:.0%} of their variance, so the model "
            "lacks a term and its parameters may be biased. Add a lag, a dead time or a curve, or fit with no model "
            "to have one selected."
        )


def _compute_influence(x: Floats, loss: Loss) -> Floats:
    return x * loss.compute_weights(x)


def _get_prediction(part: DatasetResult, rows: Indices) -> Floats:
    return np.asarray(np.nan_to_num(part.measured[rows] - part.residuals[rows], posinf=0.0, neginf=0.0))


def _regress_out(y: Floats, regressors: Floats) -> Floats:
    """The residuals of `y`, or of each of its rows, on `regressors` and a constant."""
    y, regressors = (x - x.mean(axis=-1, keepdims=True) for x in (y, regressors))
    return np.asarray(y - solve_normal(regressors @ regressors.T, y @ regressors.T, 1e-9) @ regressors)


def _compute_z_scores(signals: Floats, x: Floats) -> Floats:
    """Of the correlation of each row of `signals` with `x`, robust to a changing variance."""
    products = (signals - signals.mean(axis=1, keepdims=True)) * (x - x.mean())
    return np.asarray(products.sum(axis=1) / np.sqrt(np.square(products).sum(axis=1) + 1e-300))


def _has_feedback(u: Floats, rows: Indices, influence: Floats, part: DatasetResult) -> bool:
    """A Granger test: whether the innovations of the noise predict those of the input."""
    lags, limit = np.arange(_INPUT_LAGS + 1)[:, None], DIAGNOSTICS.certain_sigmas
    inputs = u.take(rows - lags, mode="clip")
    noise = influence.take(np.arange(rows.size) - lags[: _NOISE_LAGS + 1], mode="clip")
    if not np.abs(_compute_z_scores(noise[:3], inputs[0] - inputs[1])).max() > DIAGNOSTICS.suspicious_sigmas - 1:
        return False
    innovation = _regress_out(inputs[0], inputs[1:])
    if not innovation.var() > 1e-4 * inputs[0].var():  # a smooth input
        return False
    past = _regress_out(noise[1:], inputs[1:])
    is_significant = np.abs(_compute_z_scores(past, innovation)).max() > limit
    if is_significant and np.abs(np.corrcoef(past, innovation)[-1, :-1]).max() > 0.15:
        return True
    # At lag 0, a missing feed-through term correlates too, but with the plant's own sign. A controller opposes that.
    predicted = _get_prediction(part, rows)
    present = _regress_out(noise[0], np.vstack([noise[1:], inputs[1:]]))
    plant_sign = np.sign((predicted[_INPUT_LAGS:] - predicted[:-_INPUT_LAGS])[1:] @ innovation[3 : 2 - _INPUT_LAGS])
    return bool(plant_sign * _compute_z_scores(present[None], innovation)[0] < -limit)


def _compute_explained_fraction(part: DatasetResult, residuals: OutputError, rows: Indices, influence: Floats) -> float:
    """By flexible dynamics on each input and its square, and by a cubic in the prediction. 0 if it may be chance."""
    predicted, paths = _get_prediction(part, rows), residuals.plant.paths
    is_negligible = influence.std() * part.width < DIAGNOSTICS.min_relative_residual * predicted.std()
    if is_negligible and part.noise_in != "equation":
        return 0.0
    level = (predicted - predicted.mean()) / (predicted.std() or 1.0)
    scales = residuals.samples.input_scales
    inputs = [(u - u[rows].mean()) / scale for u, scale in zip(residuals.inputs, scales, strict=True)]
    lags = [get_known_lag(residuals, path.linear, part.values) or 0.0 for path in paths]
    lagged_rows = (rows - np.c_[[0, 1, int(lag), int(lag) + 1]] for lag in lags)
    recent = np.vstack([u.take(indices, mode="clip") for u, indices in zip(inputs, lagged_rows, strict=True)])
    static = np.vstack([recent, recent**2, level**2, level**3])
    if not np.isfinite(static).all():
        return 0.0
    if is_white(influence) and np.abs(_compute_z_scores(static, influence)).max() < DIAGNOSTICS.suspicious_sigmas:
        return 0.0
    states = []
    for path, lag, u in zip(paths, lags, inputs, strict=True):
        dynamics = FlexibleDynamics(residuals, path.linear, lag, slowest=0.25)
        states += [dynamics.compute_states(w - w[0], rows) for w in (u, u * u)]
    regressors = np.vstack([static, *states])
    if len(regressors) > rows.size / 4:
        regressors = np.vstack([static, *(group[::3] for group in states)])[: rows.size // 4]
    return _compute_significant_fraction(influence, regressors)


def _compute_significant_fraction(y: Floats, regressors: Floats) -> float:
    """The adjusted R² of `y` on `regressors`, or 0 if a χ² test does not find it significant."""
    remainder = _regress_out(y, regressors)
    freedom = y.size - len(regressors)
    # Slow noise is easily mistaken for a response, so both sides are whitened by an AR(2) model of the remainder.
    past = np.array([remainder[1:-1], remainder[:-2]])
    a1, a2 = solve_normal(past @ past.T, past @ remainder[2:], 1e-9)
    stack = np.vstack([y, regressors])
    stack = stack[:, 2:] - a1 * stack[:, 1:-1] - a2 * stack[:, :-2]
    statistic = freedom * (stack[0].var() / (_regress_out(stack[0], stack[1:]).var() + 1e-300) - 1)
    limit = compute_chi_squared_limit(len(regressors), DIAGNOSTICS.certain_sigmas) * (1 + 4 * len(regressors) / y.size)
    return float(1 - remainder.var() / y.var() * y.size / freedom) if statistic >= limit else 0.0
