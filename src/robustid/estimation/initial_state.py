"""The initial state of a fitted model on another record, estimated from that record's first samples alone."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from robustid.data.conditions import Initial
from robustid.estimation.objective import RobustCost
from robustid.models.composition import Series
from robustid.models.parameter import INITIAL_CHARGE
from robustid.models.static.baselines import Integral
from robustid.numerics.arrays import Floats
from robustid.numerics.statistics import compute_quantile
from robustid.optimization.losses import CAUCHY
from robustid.optimization.solver import ParameterSpace, Quadratic, minimize_batch
from robustid.residuals.base import Values
from robustid.residuals.output_error import OutputError
from robustid.thresholds import INITIAL_STATE

STATE_SAMPLES = 50


class State(NamedTuple):
    """An initial state: its form is in `residuals`, and its parameters are among `values`."""

    residuals: OutputError
    values: dict[str, float]


class InitialStateEstimator:
    """`error_scale` and `variance_inflation` describe the model's errors where its state is known."""

    def __init__(
        self, residuals: OutputError, values: Values, error_scale: float, variance_inflation: float,
        sample_count: int = STATE_SAMPLES,
    ) -> None:  # fmt: skip
        is_leading = np.isfinite(residuals.record.y)
        is_leading[np.flatnonzero(is_leading)[sample_count:]] = False
        self._whole, self._leading = residuals, residuals.with_rows(is_leading)
        self._values = dict(values)
        self._width = 2.4 * error_scale
        self._inflation = min(variance_inflation, sample_count)
        self._cost_unit = max(np.count_nonzero(is_leading) / STATE_SAMPLES, 1.0)

    def estimate_state(self, default: Initial, charge_range: tuple[float, float] | None = None) -> State:
        """The simplest state that explains the samples, unless the record states one."""
        stated, baseline = self._whole.record.initial, self._whole.plant.baseline
        initials: list[Initial] = [default, "rest", "steady"] if stated in (None, "estimate") else [stated]
        candidates = [State(replace(self._leading, initial=initial), self._values) for initial in initials]
        best = candidates[0]
        if stated == "estimate" or self._compute_cost(best) >= INITIAL_STATE.adequate_cost:
            for candidate in candidates[1:]:
                best = self._choose_state(best, candidate, INITIAL_STATE.level_penalty)
            if charge_range is not None and baseline is not None and isinstance(baseline.source, Integral):
                charged = (self._fit_charge(candidate.residuals, charge_range) for candidate in candidates)
                best = self._choose_state(best, min(charged, key=self._compute_cost), INITIAL_STATE.free_state_penalty)
            if stated in (None, "estimate"):
                penalty = 0.0 if stated == "estimate" else INITIAL_STATE.free_state_penalty
                best = self._choose_state(best, self._fit_free_state(best), penalty)
        return State(replace(best.residuals, samples=self._whole.samples), best.values)

    def _compute_errors(self, state: State) -> Floats:
        return np.nan_to_num(state.residuals.linearize_at(state.values, (), self._width)[0], nan=np.inf)

    def _compute_cost(self, state: State) -> float:
        return float(CAUCHY.compute_terms(self._compute_errors(state) / self._width).loss.sum()) / self._cost_unit

    def _choose_state(self, best: State, candidate: State, penalty: float) -> State:
        return candidate if self._compute_cost(candidate) + penalty < self._compute_cost(best) else best

    def _fit_charge(self, residuals: OutputError, limits: tuple[float, float]) -> State:
        residuals = replace(residuals, has_free_charge=True)
        grid = (State(residuals, self._values | {INITIAL_CHARGE: charge}) for charge in np.linspace(*limits, 41))
        values = self._fit_state(*min(grid, key=self._compute_cost)).values
        return State(residuals, values | {INITIAL_CHARGE: float(np.clip(values[INITIAL_CHARGE], *limits))})

    def _fit_free_state(self, start: State) -> State:
        free = start.residuals.with_free_state(self._values)
        levels = dict(zip(free.plant.level_names, free.inputs[:, 0].tolist(), strict=True))
        return self._fit_state(free, {p.name: 0.0 for p in free.nuisance_parameters} | start.values | levels)

    def _fit_state(self, residuals: OutputError, values: dict[str, float]) -> State:
        """So few samples need a prior: the unknown inputs are about as large as the measured ones."""
        plant, steady = residuals.plant, replace(self._whole, initial="steady")
        sizes: dict[str, float] = {}
        for k, unknown in enumerate(plant.build_presample_inputs(residuals.presample_times)):
            curve_output = steady.simulate_block(Series(plant.get_input_blocks(k)), values)
            sizes |= dict.fromkeys(unknown.names, _compute_size(curve_output))
            sizes[plant.level_names[k]] = _compute_size(steady.inputs[k])
        space = ParameterSpace.from_parameters(residuals.nuisance_parameters, [])
        space = replace(space, hessian_scaling=1e-3 / residuals.measured.size)
        precision = np.array([0.1 * self._inflation / sizes[n] ** 2 if sizes.get(n) else 0.0 for n in space.names])
        mean = point = np.array([[values[name] for name in space.names]])
        for _ in range(3):
            errors = self._compute_errors(State(residuals, values))
            width = max(self._width, 2 * compute_quantile(np.abs(errors), 0.9))
            cost = RobustCost(residuals, width, CAUCHY, space.names, values)
            objective = partial(_add_prior, cost, mean, precision * (self._width / width) ** 2)
            point = minimize_batch(objective, space, point, 1e-3, 20)[0].points
            values = values | space.to_values(point[0])
            if width == self._width:
                break
        return State(residuals, values)


def _compute_size(signal: Floats) -> float:
    return float(np.ptp(signal) or abs(signal[0]))


def _add_prior(cost: RobustCost, mean: Floats, precision: Floats, points: Floats) -> Quadratic:
    _, value, gradient, hessian, chi_squared_cost = cost(points)
    deviation = points - mean
    value += 0.5 * (precision * deviation**2).sum(axis=1)
    return Quadratic(points, value, gradient + precision * deviation, hessian + np.diag(precision), chi_squared_cost)
