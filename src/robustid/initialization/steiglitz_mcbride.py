"""Guesses for a difference equation, by Steiglitz–McBride iteration on an output whose outliers it replaces."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from robustid.initialization.base import Regressors, ScoredValues, SearchStrategy
from robustid.models.linear.discrete import Discrete, LagPolynomial
from robustid.numerics.arrays import Flags, Floats, Indices
from robustid.numerics.filters import apply_filter, compute_spectral_radius
from robustid.numerics.gram import solve_least_squares
from robustid.numerics.statistics import compute_quantile, compute_robust_scale, select_quasirandom
from robustid.optimization.losses import CAUCHY
from robustid.optimization.regression import compute_robust_weights
from robustid.residuals.base import Values


class _Window(NamedTuple):
    """A part of the record, with both signals measured from their medians."""

    u: Floats
    y: Floats
    """Clipped, and interpolated where it is missing."""
    is_present: Flags
    rows: Indices
    """Those that the regressions use."""
    regressors: Floats
    """A constant, and the caller's."""


def search_difference_equation(
    block: Discrete, u: Floats, y: Floats, fixed: Values, get_regressors: Regressors,
    strategy: SearchStrategy,
) -> list[ScoredValues]:  # fmt: skip
    """Best first. `y` is NaN where it is not scored, and may contain any multiple of the regressors."""
    if strategy.distrusts_rare_levels or strategy.flips_signs:
        present = y[np.isfinite(y)]
        y = np.where(np.abs(y - compute_quantile(present, 0.5)) <= 2 * compute_robust_scale(present), y, np.nan)
    length = max(1 << 12 if strategy.breadth == 1 else 1 << 17, 8 * (block.nk + len(block.names)))
    window = _select_window(u, y, length, get_regressors)
    prefilters = _generate_prefilters(block.na, window.y.size, strategy)
    results = [_iterate_prefilter(block, window, fixed, a, strategy) for a in prefilters]
    results = sorted((result for result in results if np.isfinite(result.score)), key=lambda result: result.score)
    return results[:1] + [result for previous, result in pairwise(results) if result.score > previous.score + 2.0]


def _select_window(u: Floats, y: Floats, length: int, get_regressors: Regressors) -> _Window:
    """The one with the most input variance and the fewest missing outputs."""
    is_present = np.isfinite(y)
    starts = np.unique(np.minimum(np.arange(0, u.size, length), max(u.size - length, 0)))
    parts = [slice(start, start + length) for start in starts]
    part = max(parts, key=lambda part: (u[part][::8].var() + 1e-300) * is_present[part][::7].mean() ** 2)
    if not is_present[part].any():
        part = slice(max(is_present.argmax() - length // 2, 0), is_present.argmax() + length // 2)
    u, y, is_present = u[part], y[part], is_present[part]
    all_rows, present_rows = np.arange(u.size), np.flatnonzero(is_present)
    median, limit = compute_quantile(y[present_rows], 0.5), 20 * compute_robust_scale(y[present_rows])
    y = np.interp(all_rows, present_rows, np.clip(y[present_rows] - median, -limit, limit))
    rows = present_rows[select_quasirandom(present_rows.size, 1024)]
    regressors = np.vstack([np.ones(y.size), get_regressors(part.start + all_rows)])
    return _Window(u - compute_quantile(u, 0.5), y, is_present, rows, regressors)


def _generate_prefilters(order: int, length: int, strategy: SearchStrategy) -> Iterator[Floats]:
    """Initial denominators, without their leading 1."""
    if strategy.breadth == 1 or not order:
        poles = (0.5, 0.97) if strategy.distrusts_rare_levels else (0.0, 0.85)
        for pole in poles if order else poles[:1]:
            yield np.atleast_1d(np.poly([pole] * min(order, 2) + [0.0] * (order - 2)))[1:]
        return
    rng = np.random.default_rng(strategy.seed)
    for _ in range(6 + 2 * min(order, 6)):
        pair_count = rng.integers(order // 2 + 1)
        rates = np.exp(rng.uniform(np.log(min(10 / length, 0.5)), np.log(3.0), order - pair_count))
        pairs = np.exp(rates[:pair_count] * (1j - rng.uniform(0.05, 0.7, pair_count)))
        real = np.exp(-rates[pair_count:]) * np.where(rng.random(order - 2 * pair_count) < 0.15, -1, 1)
        yield np.real(np.poly([*pairs, *pairs.conj(), *real]))[1:]


def _build_regressors(polynomial: LagPolynomial, x: Floats, rows: Indices) -> Floats:
    """What each parameter of `polynomial` multiplies, at `rows` of a signal that was zero before its start."""
    lags = polynomial.delay + polynomial.monic + np.arange(len(polynomial.names))
    return np.asarray(polynomial.mixing.T @ np.append(x, 0.0).take(np.maximum(rows - lags[:, None], -1)))


def _iterate_prefilter(
    block: Discrete, window: _Window, fixed: Values, a: Floats, strategy: SearchStrategy
) -> ScoredValues:
    """From the denominator `a`, alternate between the prefiltered equation and a regression for the output error."""
    rows, na, length = window.rows, block.na, window.y.size
    state = replace(block.denominator, monic=False)
    signals = np.vstack([window.y, window.u, np.arange(length) == 0])  # the impulse spans the initial state's response
    is_complete = window.is_present.take(np.maximum(rows - np.arange(na + 1)[:, None], 0)).all(axis=0)
    weights = np.where(is_complete, 1.0, 0.0) + 1e-6
    best, stall_count = ScoredValues({}, np.inf), 0
    max_stalls = max(strategy.breadth, min(na // 2, 3))  # resonances are found one after another
    for iteration in range(6 * max_stalls):
        filtered = apply_filter(np.ones(1), a, signals)
        values = _solve_equation(block, window, fixed, filtered, weights, reweighting_count=0 if iteration else 2)
        a = block.denominator.mixing @ values[:na]
        may_reflect = not strategy.growth and fixed.keys().isdisjoint(block.denominator.names)
        if may_reflect and 1 < compute_spectral_radius(a) < np.inf:
            poles = np.roots(np.append(1.0, a))
            a = np.real(np.poly(np.where(np.abs(poles) > 1, 1 / poles.conj(), poles)))[1:]
            values[:na] = block.denominator.mixing @ a

        # For this denominator, the output error is linear in the gain, the initial state and the regressors.
        response, impulse = apply_filter(np.ones(1), a, signals[1:])
        b = np.append(np.zeros(block.nk), block.numerator.mixing @ values[na:])
        response = apply_filter(b, np.empty(0), response[None])[0]
        if not abs(response[-1]) + abs(impulse[-1]) < 1e100:
            break
        regressors = np.vstack([response, _build_regressors(state, impulse, np.arange(length)), window.regressors])
        if iteration == 0:
            weights, _ = compute_robust_weights(window.y[rows])
        solution = _solve_accurately(regressors[:, rows], window.y[rows], weights)
        errors = window.y - solution @ regressors
        weights, scale = compute_robust_weights(errors[rows])
        score = 2 * window.is_present.sum() * (np.log(scale) + np.log1p(np.square(5 * errors[rows] / scale)).mean())
        stall_count = stall_count + 1 if score > best.score - 0.02 * length else 0
        if score < best.score:
            if fixed.keys().isdisjoint(block.numerator.names):
                values[na:] *= solution[0]
            best = ScoredValues(dict(zip(block.names, values.tolist(), strict=True)), float(score))
        if stall_count >= max_stalls:
            break
        # Outliers and gaps are replaced by the prediction, so that the prefilter does not spread them.
        signals[0] = window.y - errors * (1 - window.is_present * CAUCHY.compute_weights(errors / scale))
    return best


def _solve_equation(
    block: Discrete, window: _Window, fixed: Values, filtered: Floats, weights: Floats, reweighting_count: int
) -> Floats:
    """The values of `block.names` that minimize the equation error of the `filtered` output, input and impulse."""
    y, u, impulse = filtered
    rows, state = window.rows, replace(block.denominator, monic=False)
    is_free = np.array([name not in fixed for name in block.names])
    values = np.array([fixed.get(name, 0.0) for name in block.names])
    lagged = np.vstack([-_build_regressors(block.denominator, y, rows), _build_regressors(block.numerator, u, rows)])
    regressors = np.vstack([lagged[is_free], _build_regressors(state, impulse, rows), window.regressors[:, rows]])
    target = y[rows] - values[~is_free] @ lagged[~is_free]
    solution = _solve_accurately(regressors, target, weights)
    for _ in range(reweighting_count):
        robust_weights, _ = compute_robust_weights(target - solution @ regressors)
        solution = _solve_accurately(regressors, target, weights * robust_weights)
    values[is_free] = solution[: np.count_nonzero(is_free)]
    return values


def _solve_accurately(regressors: Floats, target: Floats, weights: Floats) -> Floats:
    """Lagged signals are too nearly collinear for the normal equations."""
    return solve_least_squares((regressors * np.sqrt(weights)).T, target * np.sqrt(weights))
