"""Guesses for the dynamics of one input, given its curve and its part of the output."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from robustid.estimation.problem import GAIN, Problem
from robustid.initialization.base import Regressors, ScoredValues, SearchStrategy, list_initial_states
from robustid.initialization.modal import search_formula
from robustid.initialization.steiglitz_mcbride import search_difference_equation
from robustid.models.linear.discrete import Discrete
from robustid.models.linear.transfer import Transfer
from robustid.models.parameter import Parameter
from robustid.models.plant import Path
from robustid.models.presample import OFFSET, PRESAMPLE_LEVEL
from robustid.numerics.arrays import Floats
from robustid.numerics.filters import apply_filter
from robustid.numerics.gram import solve_normal
from robustid.numerics.statistics import compute_quantile
from robustid.parametrization.constraints import select_values
from robustid.residuals.base import Values
from robustid.residuals.output_error import OutputError


def apply_input_curve(path: Path, values: Values, u: Floats, origin: float = 0.0) -> Floats:
    """The input of the path's dynamics, measured from its value at the input `origin`."""
    w = np.append(u, origin)
    w = w if path.curve is None else np.nan_to_num(path.curve.evaluate_at(w, values), posinf=0.0, neginf=0.0)
    return np.asarray(w[:-1] - w[-1])


@dataclass(frozen=True, eq=False)
class PathSearch:
    problem: Problem
    residuals: OutputError
    strategy: SearchStrategy
    index: int
    curve_values: Values
    y: Floats
    """NaN where it is not scored."""
    get_regressors: Regressors
    levels: Sequence[float]
    """The presample input levels to consider."""

    def search_dynamics(self, start: Values, errors: Floats | None) -> list[ScoredValues]:
        """Values of the dynamics, the curve's coefficients and the presample level, best first."""
        linear, curve, fixed = self._path.linear, self._path.curve, self.problem.constraints.fixed
        w = apply_input_curve(self._path, self.curve_values, self.residuals.inputs[self.index])
        coefficients = curve.coefficients if curve else ()
        curve_has_gain = bool(curve) and not any(map(fixed.get, coefficients)) and not linear.get_gain_exponents(fixed)
        if isinstance(linear, Discrete):
            results = self._search_discrete(linear, w, curve_has_gain)
        else:
            assert isinstance(linear, Transfer)
            results = self._search_transfer(linear.with_gain(GAIN) if curve_has_gain else linear, w, start, errors)
        for values, _ in results:
            gain = values.pop(GAIN, 1.0)
            values |= {name: gain * self.curve_values[name] for name in coefficients}
            values[self.problem.plant.level_names[self.index]] = self._invert_curve(values.pop(PRESAMPLE_LEVEL))
        return results

    @property
    def _path(self) -> Path:
        return self.residuals.plant.paths[self.index]

    @cached_property
    def _curve_levels(self) -> list[float]:
        """The output of the curve at `levels`."""
        return list(apply_input_curve(self._path, self.curve_values, np.array(self.levels)).tolist())

    def _search_transfer(self, linear: Transfer, w: Floats, start: Values, errors: Floats | None) -> list[ScoredValues]:
        constraints, record = self.problem.constraints, self.residuals.record
        searches_level = len(self.residuals.inputs) == 1 and len(list_initial_states(self.problem, self.residuals)) > 1
        record = record.with_signals(w, self.y, record.initial if searches_level else self._curve_levels[0])
        residuals = OutputError.from_record(linear.plant, record, self.residuals.samples.weighting)
        residuals = replace(residuals.with_rows(self.residuals.scored_rows), hold=self.residuals.hold, is_centered=True)
        # The curve may have a coefficient named GAIN too, so the free parameters come from the path's own dynamics.
        free = [p for p in constraints.free if p.name in self._path.linear.names]
        free += [Parameter(GAIN, transform="log", linear=True)] if GAIN in linear.names else []
        free.append(Parameter(OFFSET, linear=True))
        fixed, start = select_values(constraints.fixed, linear.names), select_values(start, linear.names)
        constraints = replace(constraints, free=tuple(free), fixed=fixed, redundant_groups=())
        subproblem = self.problem.derive_subproblem(residuals, constraints)
        guesses = search_formula(subproblem, residuals, self.strategy, start, errors, self.get_regressors)
        return [ScoredValues(dict(guess.values), guess.score or 0.0) for guess in guesses]

    def _search_discrete(self, block: Discrete, w: Floats, curve_has_gain: bool) -> list[ScoredValues]:
        fixed = self.problem.constraints.fixed
        keys = [name for name in block.numerator.names if curve_has_gain and fixed.get(name)]
        released = {name: value for name, value in fixed.items() if name not in keys}
        results = search_difference_equation(block, w, self.y, released, self.get_regressors, self.strategy)
        for values, _ in results:
            values[PRESAMPLE_LEVEL] = self._choose_level(block, values, w[:1024])
            values[GAIN] = (values[keys[0]] / fixed[keys[0]] or 1.0) if keys else 1.0
            values |= {name: values[name] / values[GAIN] for name in block.numerator.names}
        return results

    def _choose_level(self, block: Discrete, values: Values, w: Floats) -> float:
        """The one of `_curve_levels` that best explains the first samples."""
        levels, rows = np.array(self._curve_levels), np.flatnonzero(np.isfinite(self.y[: w.size]))
        if levels.size == 1 or rows.size < 3:
            return float(levels[-1])
        b = np.append(np.zeros(block.nk), block.numerator.get_coefficients(values))
        a = block.denominator.get_coefficients(values)
        errors = (self.y[: w.size] - apply_filter(b, a[1:], w - levels[:, None]))[:, rows]
        if (regressors := self.get_regressors(rows)).size:
            regressors = np.vstack([regressors, np.ones(rows.size)])
            errors -= solve_normal(regressors @ regressors.T, errors @ regressors.T, 1e-10) @ regressors
        errors = np.abs([row - compute_quantile(row, 0.5) for row in errors])
        scale = 3 * min(compute_quantile(row, 0.6) for row in errors) + 1e-150
        costs = np.log1p(np.square(errors / scale)).sum(axis=1) + np.arange(levels.size)  # ties favour the first
        return float(levels[costs.argmin()])

    def _invert_curve(self, curve_level: float) -> float:
        """The input, near the first one, at which the curve comes closest to `curve_level`."""
        if curve_level in self._curve_levels:
            return self.levels[self._curve_levels.index(curve_level)]
        if self._path.curve is None:
            return curve_level
        u = self.residuals.inputs[self.index]
        margin = np.ptp(u) or abs(u[0]) or 1.0
        grid = np.linspace(min(u.min() - margin, 0.0), max(u.max() + margin, 0.0), 2001)
        w = apply_input_curve(self._path, self.curve_values, grid)
        return float(grid[(np.abs(w - curve_level) / np.ptp(w) + 0.01 * np.abs(grid - u[0]) / np.ptp(grid)).argmin()])
