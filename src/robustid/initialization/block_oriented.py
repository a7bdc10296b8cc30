"""Guesses for a plant with curves, a baseline, a difference equation or several inputs, on one record.

The curves come first. Then the dynamics of each input are searched for alone, given all the rest.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from robustid.estimation.estimate import Estimate, InitialGuess, initialize_offsets
from robustid.estimation.problem import Problem
from robustid.initialization.base import Regressors, ScoredValues, SearchStrategy, list_initial_states
from robustid.initialization.flexible import Decomposition, FlexibleDynamics, decompose_output, get_known_lag
from robustid.initialization.single_path import PathSearch, apply_input_curve
from robustid.initialization.static import fit_curve
from robustid.initialization.subsample import Subsample, compute_search_weights, draw_subsample
from robustid.models.presample import OFFSET
from robustid.models.protocols import InfeasibleValuesError
from robustid.models.static.curves import Curve
from robustid.numerics.arrays import Floats, Indices
from robustid.residuals.base import Values
from robustid.residuals.output_error import OutputError


@dataclass(frozen=True, eq=False)
class BlockSearch:
    """The values in `start` are not drawn at random. `best` is the best estimate, if there is one."""

    problem: Problem
    residuals: OutputError
    strategy: SearchStrategy
    start: Values
    best: Estimate | None

    def generate_guesses(self) -> list[InitialGuess]:
        """Best first."""
        states = list_initial_states(self.problem, self.residuals)
        level_sets = dict.fromkeys(tuple(levels.values()) for _, levels in states)
        if len(self.residuals.inputs) > 1:
            guesses = (guess for levels in level_sets for guess in self._search_inputs(levels))
            return sorted(guesses, key=lambda guess: guess.score or 0.0)
        curves, y = self._decompose_output(None)
        results = self._search_path(0, curves.values, y, self._get_baseline_basis, [level for (level,) in level_sets])
        return [self._build_guess(curves.values | values, score) for values, score in results]

    def _search_path(
        self, index: int, curve_values: Values, y: Floats, get_regressors: Regressors, levels: Sequence[float]
    ) -> list[ScoredValues]:
        search = PathSearch(self.problem, self.residuals, self.strategy, index, curve_values, y, get_regressors, levels)
        return search.search_dynamics(self.start, self.best.errors if self.best else None)

    def _search_inputs(self, levels: Sequence[float]) -> Iterator[InitialGuess]:
        """The best dynamics of every input, then variants in which one input has its second or third best."""
        decomposition, y = self._decompose_output(levels)
        results = self._backfit_paths(decomposition, y, levels)
        if not all(results):
            return
        best = decomposition.values | {name: value for ranked in results for name, value in ranked[0].values.items()}
        variants = [best | other.values for ranked in results for other in ranked[1:3]]
        for values in (best, *variants):
            guess = self._build_guess(values, 0.0)
            with suppress(InfeasibleValuesError):
                _, error_scale = initialize_offsets(guess.problem, guess.values)
                yield replace(guess, score=2 * self.residuals.measured.size * float(np.log(error_scale + 1e-300)))

    def _backfit_paths(self, parts: Decomposition, y: Floats, levels: Sequence[float]) -> list[list[ScoredValues]]:
        """Fit each path to `y` minus the others' responses, whose errors flexible regressors absorb."""
        residuals, paths, lags = self.residuals, self.residuals.plant.paths, list(parts.lags)
        drives = [apply_input_curve(paths[k], parts.values, u, levels[k]) for k, u in enumerate(residuals.inputs)]

        def get_regressors(index: int, rows: Indices) -> Floats:
            others = {k: FlexibleDynamics(residuals, p.linear, lags[k]) for k, p in enumerate(paths) if k != index}
            states = [dynamics.compute_states(drives[k], rows) for k, dynamics in others.items()]
            decays = [_build_decays(residuals, rows)] if residuals.record.initial == "estimate" else []
            return np.vstack([self._get_baseline_basis(rows), *states, *decays])

        results = [list[ScoredValues]() for _ in paths]
        for k in sorted(range(len(paths)), key=lambda k: -parts.responses[k].std()):
            target = y - sum(parts.responses) + parts.responses[k]
            results[k] = self._search_path(k, parts.values, target, partial(get_regressors, k), [levels[k]])
            if results[k]:
                known = {**self.problem.constraints.fixed, **results[k][0].values}
                lags[k] = get_known_lag(residuals, paths[k].linear, known) or 0.0
        return results

    def _build_guess(self, values: Values, score: float) -> InitialGuess:
        levels = {name: values[name] for name in self.problem.plant.level_names}
        states = list_initial_states(self.problem, self.residuals)
        initial = next((initial for initial, state_levels in states if state_levels == levels), None)
        residuals = replace(self.residuals, initial=initial, allow_unstable=self.strategy.growth > 0)
        values = {**values, **self.problem.constraints.clip_values(values), **self.problem.constraints.fixed}
        return InitialGuess(self.problem.with_residuals(residuals), values, score)

    @cached_property
    def _subsample(self) -> Subsample:
        subsample = draw_subsample(self.residuals.samples, self.strategy.distrusts_rare_levels)
        if self.best is None or not self.strategy.uses_residuals:
            return subsample
        weights, _ = compute_search_weights(subsample.measured, self.best.errors[subsample.indices])
        return replace(subsample, weights=weights)

    @cached_property
    def _baseline_argument(self) -> Floats:
        baseline = self.residuals.plant.baseline
        return self.residuals.simulate_block(baseline.source, {}) if baseline else np.empty(0)

    def _get_baseline_basis(self, rows: Indices) -> Floats:
        if (baseline := self.residuals.plant.baseline) is None or baseline.shape_names:
            return np.empty((0, rows.size))
        is_free = [name not in self.problem.constraints.fixed for name in baseline.names]
        return baseline.evaluate_basis(self._baseline_argument[rows])[is_free]

    def _decompose_output(self, levels: Sequence[float] | None) -> tuple[Decomposition, Floats]:
        """Values for every curve, and the sum that the paths must explain. `levels` is None for a single input."""
        residuals, plant, fixed = self.residuals, self.residuals.plant, self.problem.constraints.fixed
        y = np.where(residuals.scored_rows, residuals.record.y, np.nan)[: residuals.inputs.shape[1]]
        if self.best and (plant.output or (self.strategy.uses_residuals and not self.strategy.flips_signs)):
            return _decompose_estimate(self.best, y)
        known = {**fixed, **self.start}
        values = {name: known.get(name, 0.0) for curve in plant.curves for name in curve.names}
        if plant.baseline is not None:
            if plant.baseline.shape_names:
                values |= self._fit_table(plant.baseline, known, y)
            y = y - plant.baseline.evaluate_at(self._baseline_argument, values)
        names = plant.paths[0].curve.names if plant.paths[0].curve else ()
        if levels is None and (len(names) <= 1 or known.keys() >= set(names)):  # the curve's shape is known
            return Decomposition(values | {name: known.get(name, 1.0) for name in names}), y
        rows = self._subsample.rows
        regressors = self._get_baseline_basis(rows)
        if levels is None:  # the initial state is not chosen yet
            levels = residuals.inputs[:, 0].tolist()
            regressors = np.vstack([regressors, _build_decays(residuals, rows)])
        result = decompose_output(residuals, replace(self._subsample, y=y[rows]), fixed, known, regressors, levels)
        return result._replace(values=values | result.values), y

    def _fit_table(self, table: Curve, known: Values, y: Floats) -> dict[str, float]:
        """Fit a tabulated baseline beside modes that are too fast to be mistaken for the input's integral."""
        residuals, rows = self.residuals, self._subsample.rows
        regressors: list[Floats] = []
        for path, u in zip(residuals.plant.paths, residuals.inputs, strict=True):
            dynamics = FlexibleDynamics(residuals, path.linear, 0.0, slowest=0.1)
            drives = [u] if path.curve is None else [u, np.square(u - u.mean())]
            regressors += (dynamics.compute_states(w - w[0], rows) for w in drives)
        # An input that was not zero before the record adds a constant, as a free offset does.
        offset = self.problem.constraints.fixed.get(OFFSET)
        starts_nonzero = (np.abs(residuals.inputs[:, 0]) > 0.1 * np.array(residuals.samples.input_scales)).any()
        regressors.append(np.full(rows.size, 1.0 if offset is None or starts_nonzero else 0.0))
        argument, target = self._baseline_argument[rows], y[rows] - (offset or 0.0)
        return fit_curve(table, argument, target, known, self._subsample.weights, np.vstack(regressors))[0]


def _build_decays(residuals: OutputError, rows: Indices) -> Floats:
    """Regressors for the response to an unknown initial state."""
    grid, count = residuals.excitation[0], 0 if residuals.samples.has_constant_input else 5
    return np.exp(-grid.ticks[rows] / np.geomspace(1.0, grid.span / 8, count)[:, None])


def _decompose_estimate(best: Estimate, y: Floats) -> tuple[Decomposition, Floats]:
    """Keep the curves of `best`, and refer its residuals back through the output curve."""
    residuals, values, plant = best.problem.output_error, best.values, best.problem.plant
    assert residuals is not None
    errors = y - residuals.simulate_block(residuals.block, values)
    if plant.output is not None:  # where the curve is flat, the output has no information
        latent = residuals.simulate_block(plant.build_latent(residuals.presample_times), values)
        slopes = plant.output.evaluate_slope(latent, values)
        errors *= slopes / (slopes**2 + 0.05 * np.mean(slopes**2) + 1e-300)
    responses = [residuals.simulate_block(branch, values) for branch in plant.build_branches(residuals.presample_times)]
    lags = [get_known_lag(residuals, block, values) or 0.0 for block in plant.linear_blocks]
    curve_values = {name: values[name] for curve in plant.curves for name in curve.names}
    return Decomposition(curve_values, lags, responses), errors + sum(responses)
