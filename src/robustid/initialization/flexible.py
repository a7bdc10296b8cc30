"""Input curves, and each input's part of the output, from a regression in which fixed modes replace the dynamics."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from robustid.initialization.delay_scan import find_correlation_peaks
from robustid.initialization.static import build_flexible_curve, fit_curve
from robustid.initialization.subsample import Subsample
from robustid.models.linear.discrete import Discrete
from robustid.models.linear.transfer import Transfer
from robustid.models.linear_block import LinearBlock
from robustid.models.static.curves import Curve
from robustid.numerics.arrays import Floats, Indices
from robustid.numerics.mode_bank import ModeBank, Modes
from robustid.optimization.regression import solve_weighted
from robustid.residuals.base import Values
from robustid.residuals.output_error import OutputError


class FlexibleDynamics:
    """Modes one e-fold apart and, for a discrete `linear`, a few FIR taps, all delayed by `lag` steps and from rest.

    `slowest` is the longest time constant, as a fraction of the record.
    """

    def __init__(self, residuals: OutputError, linear: LinearBlock, lag: float, slowest: float = 2.0) -> None:
        self._grid, self._lag = residuals.excitation[0], lag
        self._hold = residuals.hold if linear.is_continuous else "zoh"
        rates = np.exp(np.arange(np.log(3.0), min(-np.log(slowest * self._grid.span), 0.0), -1.0))
        self._modes = Modes(-rates, np.empty(0, complex), 0.0)
        tap_count = 0 if linear.is_continuous else min(len(linear.names), 12)
        self._tap_lags = int(lag) + 1 + np.arange(tap_count)[:, None]

    def compute_states(self, u: Floats, rows: Indices) -> Floats:
        return np.vstack([self._read_modes(u, np.eye(self._modes.size)[:-1], rows), self._read_taps(u, rows)])

    def compute_response(self, u: Floats, weights: Floats) -> Floats:
        rows, count = np.arange(u.size), self._modes.size - 1
        modal = self._read_modes(u, np.append(weights[:count], 0.0)[None], rows)[0]
        return np.asarray(modal + weights[count:] @ self._read_taps(u, rows))

    def _read_taps(self, u: Floats, rows: Indices) -> Floats:
        return np.where(rows < self._tap_lags, 0.0, u.take(rows - self._tap_lags, mode="clip"))

    def _read_modes(self, u: Floats, weights: Floats, rows: Indices) -> Floats:
        bank = ModeBank(self._modes, hold=self._hold, lag=self._lag, tolerance=self._grid.tolerance)
        return bank.process_chunk(self._grid.ticks, u, weights, rows)


def get_known_lag(residuals: OutputError, linear: LinearBlock, known: Values) -> float | None:
    """The shortest dead time of `linear` in steps, or None if it depends on a value that is not `known`."""
    if not isinstance(linear, Transfer):
        return linear.nk if isinstance(linear, Discrete) else 0.0
    if not linear.formula.delays <= known.keys():
        return None
    return max(min(branch.compute_delay(known) for branch in linear.formula.branches), 0.0) / residuals.scales.step


class Decomposition(NamedTuple):
    values: dict[str, float]
    """Of the curves."""
    lags: Sequence[float] = ()
    responses: Sequence[Floats] = ()
    """Each input's part of the output at every row, if there are several inputs."""


def decompose_output(
    residuals: OutputError, subsample: Subsample, fixed: Values, known: Values, regressors: Floats,
    levels: Sequence[float],
) -> Decomposition:  # fmt: skip
    """`known` may have dead times. `regressors` are at the rows of `subsample`. `levels` are the presample inputs."""
    paths = residuals.plant.paths
    regressors = np.vstack([np.ones(subsample.y.size), regressors]) * subsample.scaling
    bases = [_evaluate_linear_basis(paths[k].curve, u, levels[k], fixed) for k, u in enumerate(residuals.inputs)]

    def compute_states(k: int, lag: float, function_count: int | None = None) -> Floats:
        dynamics = FlexibleDynamics(residuals, paths[k].linear, lag)
        states = [dynamics.compute_states(w, subsample.rows) for w in bases[k][:function_count]]
        return np.array(states) * subsample.scaling

    # For each input in turn, choose the dead time and the basis function from which the alternation starts.
    known_lags = [get_known_lag(residuals, path.linear, known) for path in paths]
    lags, functions = [lag or 0.0 for lag in known_lags], [0] * len(paths)
    states = [compute_states(k, lag) for k, lag in enumerate(lags)]
    for k in range(len(paths)):
        other_states = (states[j][functions[j]] for j in range(len(paths)) if j != k)
        find_best = partial(_find_best_function, subsample, np.vstack([regressors, *other_states]))
        if known_lags[k] is None:
            peaks = (max(peak - 1, 0.0) for w in bases[k][:2] for peak in find_correlation_peaks(residuals, w))
            grid = {0.0, *peaks, *np.geomspace(2, max(residuals.excitation[0].span / 4, 2), 8).round().tolist()}
            lags[k] = min(sorted(grid), key=lambda lag: find_best(compute_states(k, lag, 2))[0])
            states[k] = compute_states(k, lags[k])
        functions[k] = find_best(states[k])[1]

    combinations, filter_weights = _solve_bilinear(subsample, regressors, states, functions)
    values, responses = dict[str, float](), []
    for k, (path, u) in enumerate(zip(paths, residuals.inputs, strict=True)):
        w = combinations[k] @ bases[k]
        if path.curve:
            values |= _convert_combination(path.curve, u, combinations[k], w, fixed)
        if len(paths) > 1:
            responses.append(FlexibleDynamics(residuals, path.linear, lags[k]).compute_response(w, filter_weights[k]))
    return Decomposition(values, lags, responses)


def _evaluate_linear_basis(curve: Curve | None, u: Floats, level: float, fixed: Values) -> Floats:
    """Functions of `u`, as rows, of which `curve` is exactly or nearly a linear combination. All are 0 at `level`."""
    u = np.append(u, level)
    if curve is None:
        basis = u[None]
    elif curve.shape_names:
        basis = np.vstack([u, build_flexible_curve(u).evaluate_basis(u)[1:]])
    else:
        basis = curve.evaluate_basis(u)[[fixed.get(name) != 0 for name in curve.coefficients]]
    basis = np.nan_to_num(basis, posinf=0.0, neginf=0.0)
    return basis[:, :-1] - basis[:, -1:]


def _convert_combination(curve: Curve, u: Floats, combination: Floats, w: Floats, fixed: Values) -> dict[str, float]:
    """The values of `curve` for w = `combination` of its linear basis.

    They are scaled to match a fixed coefficient, or else to give a rising curve with coefficients of norm 1.
    """
    if curve.shape_names:
        known = {name: value for name, value in fixed.items() if name in curve.shape_names}
        values = known | fit_curve(curve, u, w, known)[0]
    else:
        remaining = iter(combination.tolist())
        values = {name: 0.0 if fixed.get(name) == 0 else next(remaining) for name in curve.coefficients}
    coefficients, rise = curve.get_coefficients(values), w[u.argmax()] - w[u.argmin()]
    key = next((name for name in curve.coefficients if fixed.get(name) and values[name]), None)
    gain = float(np.copysign(np.linalg.norm(coefficients), rise) if key is None else values[key] / fixed[key])
    coefficients = coefficients / gain if gain else np.eye(coefficients.size)[0]
    values.update(zip(curve.coefficients, coefficients.tolist(), strict=True))
    return {name: fixed.get(name, values[name]) for name in curve.names}


def _find_best_function(subsample: Subsample, regressors: Floats, states: Floats) -> tuple[float, int]:
    """The least weighted squared error of any one of the first three basis functions, and its index."""
    errors = (_solve_groups([s, regressors], subsample.target, subsample.weights)[1] for s in states[:3])
    return min((float(subsample.weights @ error**2), k) for k, error in enumerate(errors))


def _solve_bilinear(
    subsample: Subsample, regressors: Floats, states: Sequence[Floats], functions: Sequence[int]
) -> tuple[list[Floats], list[Floats]]:
    """Each input's combination of basis functions and its filter weights, by alternating least squares.

    An input's `states` have shape (basis function, filter, sample). `functions` index the initial basis functions.
    """
    combinations = [np.eye(len(s))[k] for s, k in zip(states, functions, strict=True)]
    weights, scale = subsample.weights, np.inf
    for _ in range(12):
        by_filter = [np.tensordot(c, s, 1) for c, s in zip(combinations, states, strict=True)]
        filter_weights, _ = _solve_groups([*by_filter, regressors], subsample.target, weights)
        by_function = [h @ s for h, s in zip(filter_weights, states, strict=True)]
        combinations, errors = _solve_groups([*by_function, regressors], subsample.target, weights)
        previous_scale = scale
        weights, scale = subsample.update_weights(errors)
        if scale > 0.97 * previous_scale:
            break
    return combinations, filter_weights


def _solve_groups(groups: Sequence[Floats], target: Floats, weights: Floats) -> tuple[list[Floats], Floats]:
    """The coefficients of every group of regressors but the last, and the errors."""
    regressors = np.vstack(groups)
    solution = solve_weighted(regressors, target, weights, 1e-7)
    return np.split(solution, np.cumsum([len(group) for group in groups[:-1]]))[:-1], target - solution @ regressors
