"""Dead times to search at. The cost has a narrow valley in each, which a descent cannot find from afar."""

from collections.abc import Callable

import numpy as np

from robustid.errors import InputError
from robustid.estimation.delays import compute_delay_steps, shift_delay
from robustid.estimation.problem import Problem
from robustid.models.parameter import Parameter
from robustid.numerics.arrays import Floats
from robustid.numerics.statistics import compute_quantile
from robustid.residuals.base import Values
from robustid.residuals.output_error import OutputError
from robustid.thresholds import SEARCH

type DelayCosts = Callable[[Values], tuple[float, float]]
"""At given dead times: the least cost of any linear system, and that of the best random point."""


def scan_delays(problem: Problem, residuals: OutputError, known: Values, get_costs: DelayCosts) -> list[Values]:
    """Values for the dead-time parameters that are not `known`, scanned one at a time."""
    if not (unknown := [parameter for parameter in problem.free_delays if parameter.name not in known]):
        return [{}]
    longest = SEARCH.max_delay * residuals.scales.duration / residuals.scales.step
    geometric = np.geomspace(0.5, longest, int(np.log(max(longest, 2)) / np.log(1.5)) + 1)
    peaks = np.add.outer(find_correlation_peaks(residuals, residuals.inputs[0]), [-3.0, -1.0, 0.0])
    delays = np.concatenate([geometric, np.linspace(0, longest, 13), np.maximum(peaks.ravel(), 0)])
    grids = {parameter.name: _build_grid(problem, parameter, delays, known) for parameter in unknown}
    candidates: list[Values] = [{name: float(grid[0]) for name, grid in grids.items()}]
    pass_count = 1 if len(grids) == 1 else 2
    for name in list(grids) * pass_count:
        candidates = _scan_grid(candidates[0], name, grids[name], get_costs)
    return candidates


def _scan_grid(others: Values, name: str, grid: Floats, get_costs: DelayCosts) -> list[Values]:
    """The best values by each cost, after three bisections."""
    costs = {value: get_costs({**others, name: value}) for value in grid.tolist()}
    for _ in range(3):
        values = sorted(costs)
        for best in set(np.argmin([costs[value] for value in values], axis=0).tolist()):
            middles = ((values[best] + neighbour) / 2 for neighbour in values[max(best - 1, 0) : best + 2])
            costs |= {middle: get_costs({**others, name: middle}) for middle in middles if middle not in costs}
    values = sorted(costs)
    flexible, screened = np.array([costs[value] for value in values]).T
    # A flexible system can add delay but not remove it, so the true delay is the last that it fits well.
    last = np.flatnonzero(flexible <= 1.03 * flexible.min())[-1]
    return [{**others, name: values[k]} for k in dict.fromkeys([screened.argmin(), flexible.argmin(), last])]


def _build_grid(problem: Problem, parameter: Parameter, delays: Floats, known: Values) -> Floats:
    """Rising values of `parameter`, within its bounds, that give about `delays` steps of dead time."""
    values = {p.name: 1.0 if p.transform == "log" else 0.0 for p in problem.constraints.free} | dict(known)
    name = parameter.name
    delay, derivative = compute_delay_steps(problem, values, parameter)
    if not (delay if parameter.transform == "log" else derivative) > 0:
        raise InputError(f"The model is not causal for positive {name}. Write a dead time as exp(-{name}*s).")
    grid = np.array([shift_delay(problem, values, parameter, steps - delay) for steps in delays])
    if np.isfinite(parameter.upper - parameter.lower):
        grid = np.append(grid, np.linspace(parameter.lower, parameter.upper, 9))
    return np.unique(grid[grid != 0] if parameter.transform == "log" else grid)


def find_correlation_peaks(residuals: OutputError, u: Floats) -> list[float]:
    """The lags, in steps, at which the output and its changes correlate most with the changes of `u`."""
    ticks = residuals.excitation[0].ticks
    grid = np.arange(min(residuals.excitation[0].span, 1 << 17) + 1)
    median, limit = compute_quantile(residuals.measured, 0.5), 3 * residuals.output_scale
    y = np.interp(grid, ticks[residuals.scored_rows[: u.size]], residuals.measured.clip(median - limit, median + limit))
    length, max_lag = 1 << (2 * grid.size).bit_length(), int(SEARCH.max_delay * grid.size)
    changes = np.fft.rfft(np.diff(np.interp(grid, ticks, u)), length).conj()
    correlations = np.fft.irfft(changes * np.fft.rfft([np.diff(y), y[1:] - y.mean()], length))
    return [float(lag) for lag in np.abs(correlations[:, : max_lag + 1]).argmax(axis=1)]
