"""A stepwise search for a model structure: change one thing at a time, and keep what the criterion prefers."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import product

import numpy as np

from robustid.initialization.single_path import apply_input_curve
from robustid.numerics.statistics import subsample_evenly
from robustid.optimization.regression import solve_weighted
from robustid.residuals.samples import Samples, measure_excitation
from robustid.results.dataset_result import DatasetResult
from robustid.results.validation import is_different_step
from robustid.selection.orders import rank_orders
from robustid.selection.structures import FRACTIONAL, LAG, SECOND_ORDER, InputStructure, Structure, list_other_sizes
from robustid.selection.trials import Trial, Trials
from robustid.thresholds import SELECTION

_MAX_ROUNDS, _TRIALS_PER_ROUND = 5, 15
_PROBE_CURVES, _OTHER_CURVES = ("poly:2", "spline:4"), ("poly:3", "deadzone", "saturation", "pwl:4")


class StepwiseSearch:
    """The records of `trials` may be short forms of others, whose sampling step is `dt` if it is uniform."""

    def __init__(self, trials: Trials, dt: float | None) -> None:
        self.trials = trials
        self.allows_discrete = all(r.dt and dt and not is_different_step(dt, r.dt) for r in trials.records)
        inputs = np.hstack([Samples(record, record.scored).inputs for record in trials.records])
        self._excitation = [measure_excitation(u) for u in inputs]
        self._traversal_count = sum(excitation.traversal_count for excitation in self._excitation)

    @property
    def _is_correlated(self) -> bool:
        """Whether the best fit leaves correlated residuals."""
        return self.trials.ranking.best.is_correlated

    def run_search(self) -> None:
        trials = self.trials
        self._try_first_models(["none"] * len(self._excitation))
        self._try_baselines(allows_charge=False)
        self._try_input_curves(only_probes=True)
        self._run_rounds()
        if self._try_high_orders():
            self._run_rounds()
        if self._is_correlated and not trials.best.has_input_curve:
            self._restart_with_curves()
        if self._traversal_count >= SELECTION.min_traversals:
            self._try_output_curves()
            if trials.best.has_input_curve and self._is_correlated:  # the curve may be on the wrong side
                trials.is_permitted = lambda structure: not structure.has_input_curve
                trials.refine_fit(trials.best)
                self._try_output_curves()
                trials.is_permitted = lambda structure: True
        for structure in trials.list_ranked()[: 4 if self._is_correlated else 1]:
            trials.refine_fit(structure)

    def run_last_round(self) -> None:
        """On more samples, which may show a weak term."""
        trials = self.trials
        if len(trials.fits) + _TRIALS_PER_ROUND <= trials.max_count or self._is_correlated:
            self._try_dynamics(trials.best.is_discrete, is_thorough=False)
            self._try_input_curves(only_probes=trials.best.inputs[0].curve == "none")
            self._try_baselines()
            for _ in range(2 if self._is_correlated else 0):
                self._try_dynamics(trials.best.is_discrete)

    def find_discrete(self, formula: Trial) -> list[Trial]:
        """The best difference equation, if it comes near a `formula` that was selected on other samples."""
        trials = self.trials
        if self.allows_discrete:
            trials.try_structure(formula.structure, formula)
        if not trials.fits:
            return []
        self._try_difference_equations()
        if self._try_high_orders():
            self._try_dynamics(is_discrete=True)
        if trials.best.is_discrete:
            self._try_input_curves()
        return [trials.get_trial(s) for s in self._list_leader(is_discrete=True) if self._is_near(s)]

    def _list_leader(self, is_discrete: bool) -> list[Structure]:
        """The best difference equation or the best formula, if any has been fitted."""
        return self.trials.list_ranked(is_discrete=is_discrete)[:1]

    def _is_near(self, structure: Structure) -> bool:
        return self.trials.get_score(structure) < SELECTION.near_gap

    def _try_inputs(self, base: Structure, index: int, parts: Iterable[InputStructure]) -> None:
        self.trials.try_neighbours(base, (base.with_input(index, part) for part in parts))

    def _try_first_models(self, curves: list[str]) -> None:
        first = Structure(tuple(InputStructure(FRACTIONAL, curve=curve) for curve in curves))
        self.trials.try_structure(first)
        source = self.trials.get_trial(first) if first in self.trials.fits and len(curves) == 1 else None
        for formula, has_delay in product((LAG, SECOND_ORDER), (False, True)):
            inputs = tuple(InputStructure(formula, has_delay=has_delay, curve=curve) for curve in curves)
            self.trials.try_structure(Structure(inputs), source)

    def _restart_with_curves(self) -> None:
        """Behind a curve that is not monotonic, no linear model finds the dynamics on which to try curves."""
        trials = self.trials
        trials.is_permitted = lambda structure: structure.has_input_curve
        self._try_first_models(["poly:3" if excitation.level_count > 4 else "none" for excitation in self._excitation])
        if trials.list_ranked() and trials.get_score(trials.best) < 4 * SELECTION.near_gap:
            self._run_rounds()
        trials.is_permitted = lambda structure: True

    def _run_rounds(self) -> None:
        trials = self.trials
        for _ in range(_MAX_ROUNDS):
            previous = trials.best
            if len(self._excitation) == 1:
                for base in self._update_leader(is_discrete=False):
                    self._try_inputs(base, 0, base.inputs[0].list_small_formulas())
            self._try_dynamics(is_discrete=False)
            for structure in self._list_leader(is_discrete=False):
                trials.refine_fit(structure)
            if self.allows_discrete:
                self._try_difference_equations()
            self._try_input_curves()
            self._try_baselines()
            trials.refine_fit(trials.best)
            if trials.best == previous or not (self._is_correlated or trials.get_score(previous) > SELECTION.near_gap):
                break

    def _update_leader(self, is_discrete: bool) -> list[Structure]:
        """Try the leader with the best structure's curves and baseline, and return `_list_leader` after that."""
        best = self.trials.best
        for base in self._list_leader(is_discrete):
            inputs = tuple(replace(own, curve=other.curve) for own, other in zip(base.inputs, best.inputs, strict=True))
            self.trials.try_neighbours(base, [replace(best, inputs=inputs)])
        return self._list_leader(is_discrete)

    def _try_dynamics(self, is_discrete: bool, is_thorough: bool = True) -> None:
        for index in range(len(self._excitation)):
            for changes_dynamics in (False, True, False) if is_thorough else (False, True):
                for base in self._update_leader(is_discrete):
                    parts = self._list_dynamics(base, index) if changes_dynamics else base.inputs[index].toggle_terms()
                    self._try_inputs(base, index, parts)

    def _list_dynamics(self, base: Structure, index: int) -> list[InputStructure]:
        part, fit = base.inputs[index], self.trials.fits[base]
        others = part.list_other_dynamics(3 if fit.is_correlated else 1)
        if not base.is_discrete and not part.has_feedthrough and fit.parts[0].hold == "backward":
            # Under a backward hold, a pole much faster than the sampling is equivalent to feed-through.
            others += replace(part, has_feedthrough=True).list_other_dynamics(-1)
        # A dead time or feed-through may be compensating for a missing lag.
        bare = InputStructure(part.dynamics, curve=part.curve)
        return others + bare.list_other_dynamics(1) if bare != part and not fit.is_correlated else others

    def _try_difference_equations(self) -> None:
        trials, record = self.trials, self.trials.records[0]
        base = (self._list_leader(is_discrete=False) or [trials.best])[0]
        paths, values = trials.fits[base].model.plant.paths, trials.fits[base].model.params
        lags = [path.linear.to_standalone(values).params.get("L", 0.0) / record.time_grid.step for path in paths]
        for order in (1, 2, 3):
            inputs = tuple(_build_equation(part, order, lag) for part, lag in zip(base.inputs, lags, strict=True))
            trials.try_neighbours(base, [replace(base, inputs=inputs)])
        if len(paths) == 1:
            curve_output = apply_input_curve(paths[0], values, record.filled_inputs[0])
            ranked = rank_orders(curve_output, np.where(record.scored, record.y, np.nan), max(int(lags[0]) - 4, 0))
            self._try_inputs(base, 0, (InputStructure(orders, curve=base.inputs[0].curve) for orders in ranked[:2]))
        for _ in range(_MAX_ROUNDS):
            leader = self._list_leader(is_discrete=True)
            if leader and (self._is_near(leader[0]) or self._is_correlated):
                self._try_dynamics(is_discrete=True)
            if self._list_leader(is_discrete=True) == leader:
                break

    def _try_high_orders(self) -> bool:
        """Whether one becomes the best. Half a resonance gains nothing, so single steps in order do not find one."""
        best = self.trials.best
        for order in (2, 4, 6) if self.allows_discrete and self._is_correlated else ():
            inputs = tuple(InputStructure((order, order + 1, 0), curve=part.curve) for part in best.inputs)
            self.trials.try_neighbours(best, [replace(best, inputs=inputs)])
        return self.trials.best != best

    def _try_baselines(self, allows_charge: bool = True) -> None:
        if self.trials.baseline is not None or self._traversal_count < SELECTION.min_traversals:
            return
        best = self.trials.best
        baselines = ["constant", "drift:1", *list_other_sizes(best.baseline)]
        has_many_cycles = self._traversal_count >= SELECTION.min_charge_traversals
        is_cycled = has_many_cycles and not self._excitation[0].is_nearly_constant
        if allows_charge and is_cycled and len(best.inputs) == 1 and self.trials.fits[best].is_correlated:
            baselines.append("charge:8")
        inputs = tuple(replace(part, has_integrator=False) for part in best.inputs)
        others = (replace(best, inputs=inputs, baseline=other) for other in baselines if other != best.baseline)
        self.trials.try_neighbours(best, others)

    def _try_input_curves(self, only_probes: bool = False) -> None:
        for index, (level_count, traversal_count, _) in enumerate(self._excitation):
            # A curve with a term for each level would absorb whatever else differs between the levels.
            allows_term_per_level = traversal_count >= SELECTION.min_traversals and level_count <= 3
            size_limit = level_count if allows_term_per_level else level_count - 1
            if size_limit > 2:
                self._try_curves(index, size_limit, only_probes)

    def _try_output_curves(self) -> None:
        previous = self.trials.best
        if _depends_on_prediction(self.trials.fits[previous].parts[0]):
            self._try_curves(None, self.trials.sample_count, only_probes=False)
            if self.trials.best != previous:
                self.trials.refine_fit(self.trials.best)
                self._try_dynamics(self.trials.best.is_discrete, is_thorough=False)
                self._try_input_curves(only_probes=True)

    def _try_curves(self, index: int | None, size_limit: int, only_probes: bool) -> None:
        """On the input at `index`, or for None the output. Two probes show whether the other kinds are worth trying."""
        trials, base = self.trials, self.trials.best

        def try_curves(curves: Iterable[str]) -> None:
            trials.try_neighbours(base, (base.with_curve(index, c) for c in curves if _get_size(c) < size_limit))

        has_curve = base.get_curve(index) != "none"
        try_curves(["none"] if has_curve else _PROBE_CURVES)
        if only_probes or not (has_curve or any(self._is_near(base.with_curve(index, c)) for c in _PROBE_CURVES)):
            return
        try_curves([*_PROBE_CURVES, *_OTHER_CURVES])
        without_curve = base.with_curve(index, "")
        for kinds, _ in product((("poly",), ("spline", "pwl")), range(_MAX_ROUNDS)):
            curves = (s.get_curve(index) for s in trials.list_ranked() if s.with_curve(index, "") == without_curve)
            if best_curve := next((curve for curve in curves if curve.startswith(kinds)), None):
                try_curves(list_other_sizes(best_curve))


def _get_size(curve: str) -> int:
    """The number in its notation, such as a degree. A dead zone or a saturation counts as 3."""
    return 0 if curve == "none" else int(curve.partition(":")[2] or 3)


def _build_equation(formula: InputStructure, order: int, lag: float) -> InputStructure:
    """A difference equation with the curve and feed-through of `formula`, and a dead time of `lag` samples."""
    nk = int(lag + 0.1)
    orders = (order, order + 1, nk) if formula.has_feedthrough else (order, order, nk + 1)
    return InputStructure(orders, curve=formula.curve)


def _depends_on_prediction(part: DatasetResult) -> bool:
    """Whether a polynomial in the predicted output explains a significant part of the residuals."""
    errors, measured = (subsample_evenly(x[part.data.scored], 8192) for x in (part.residuals, part.measured))
    if not np.isfinite(errors).all() or not (predicted := measured - errors).std() > 0:
        return False
    regressors = np.vander(((predicted - predicted.mean()) / predicted.std()).clip(-3, 3), 6).T
    errors = np.clip(errors, *np.quantile(errors, [0.02, 0.98]))
    explained = solve_weighted(regressors, errors, np.ones(errors.size), 1e-10) @ regressors
    return bool(explained.var() > max(25 / errors.size, 0.02) * errors.var())
