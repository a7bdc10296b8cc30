"""The penalties of different model structures, and their ranking by the comparison criterion."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from robustid.estimation.criterion import Assessment, DatasetErrors, compute_score_difference
from robustid.estimation.estimate import Estimate
from robustid.estimation.options import SearchBudget
from robustid.estimation.residual_statistics import compute_error_scale
from robustid.estimation.user_form import UserEstimate
from robustid.models.linear.discrete import Discrete
from robustid.models.model import Model
from robustid.models.plant import Plant
from robustid.models.static.baselines import ChargeCurve
from robustid.numerics.statistics import subsample_evenly
from robustid.optimization.losses import CAUCHY, CORRENTROPY, Loss
from robustid.residuals.base import Residuals
from robustid.residuals.output_error import OutputError
from robustid.results.assembly import build_fitted_model, pool_scores
from robustid.results.dataset_result import DatasetResult, build_dataset_results
from robustid.results.fit_result import Candidate
from robustid.thresholds import SELECTION


class CandidateFit:
    """What selection keeps of an estimate: not its Jacobians, which would fill the memory."""

    def __init__(self, estimate: Estimate) -> None:
        user, problem = UserEstimate(estimate), estimate.problem
        self.structure = problem.specification.model
        self.model = build_fitted_model(user)
        self.parts = build_dataset_results(user)
        self.parameter_count = len(user.constraints.free) - len(user.key_terms)
        self.is_equation = all(part.noise_in == "equation" for part in self.parts)
        self.note = _describe_defect(self.model, estimate)
        pairs = zip(self.parts, problem.residuals.members, strict=True)
        errors = [_build_errors(part, member.residuals, problem.options.loss) for part, member in pairs]
        self.prediction_errors, self.simulation_errors = zip(*errors, strict=True)
        free = set(self.structure.names) - self.structure.params.keys()
        self._fractional_count = sum(not free.isdisjoint(transfer.formula.orders) for transfer in problem.transfers)

    @cached_property
    def is_correlated(self) -> bool:
        return any(dataset.is_correlated for dataset in self.prediction_errors)

    @cached_property
    def _penalty(self) -> float:
        plant, blocks = self.model.plant, self.model.plant.linear_blocks
        integrator_count = sum(math.isinf(block.to_standalone(self.model.params).compute_dc_gain()) for block in blocks)
        penalty = SELECTION.unusual_penalty * (self._fractional_count + integrator_count + len(plant.curves))
        records = [part.output_error for part in self.parts if part.output_error and part.noise_in == "output"]
        penalty += sum(residuals.compute_penalty({}) for residuals in records) / 2
        # A long delay is one more parameter.
        discrete_count = sum(2 if block.nk > 3 else 1 for block in blocks if isinstance(block, Discrete))
        penalty += SELECTION.discrete_penalty * discrete_count
        defect_count = 1.0 if self.note else 0.0
        if any(_extrapolates_to_rest(part.output_error, plant) for part in self.parts if part.output_error):
            defect_count += 0.5
        return penalty + SELECTION.defect_penalty * defect_count

    @property
    def _curve_parameter_count(self) -> int:
        return sum(len(curve.names) for curve in self.model.plant.curves)

    def assess_against(self, other: CandidateFit) -> Assessment:
        """One-step errors are comparable only between two equations. Otherwise, both are judged by simulation."""
        datasets = self.prediction_errors if self.is_equation and other.is_equation else self.simulation_errors
        equation, output = (self, other) if self.is_equation else (other, self)
        if self.is_equation != other.is_equation and output.is_correlated and not equation.is_correlated:
            if not self.is_equation:
                return Assessment(datasets, 0.0)
            # The equation's dynamics explain the noise too, so only the parameters of its further curves count.
            credit = SELECTION.equation_credit + other.parameter_count
            return Assessment(datasets, -credit, max(self._curve_parameter_count - other._curve_parameter_count, 0))
        # A charge curve counts little more than a drift, which would fit as well but hold for no other record.
        baseline = self.model.plant.baseline
        discount = max(0.8 * len(baseline.names) - 1, 0) if isinstance(baseline, ChargeCurve) else 0
        return Assessment(datasets, self._penalty, self.parameter_count - discount)


def _describe_defect(model: Model, estimate: Estimate) -> str:
    if model.plant.is_unstable(model.params):
        return "unstable"
    is_screened = estimate.problem.options.budget == SearchBudget.SCREENING
    return "" if estimate.converged or is_screened else "not converged"


def _build_errors(part: DatasetResult, fitted: Residuals, loss: Loss) -> tuple[DatasetErrors, DatasetErrors]:
    """The prediction errors and the simulation errors, which differ only for an equation."""
    # An outlier costs two models alike, but a transient that only one misses must count, so the loss is unbounded.
    loss, factor = (CAUCHY, 1.4) if loss is CORRENTROPY else (loss, 1.0)
    source = part.output_error or fitted
    prediction = DatasetErrors(part.errors, loss, factor * part.width, source, part.fitted_rows)
    if part.noise_in != "equation":
        return prediction, prediction
    errors = np.nan_to_num(part.residuals[part.data.scored], nan=np.inf)
    width = min(factor * max(part.width, 4 * compute_error_scale(errors)), 1e300)
    return prediction, DatasetErrors(errors, loss, width, source, source.scored_rows)


def _extrapolates_to_rest(residuals: OutputError, plant: Plant) -> bool:
    """Whether the record starts from rest, although the input of a curve stays far from zero."""
    inputs = (subsample_evenly(u, 4096) for u, path in zip(residuals.inputs, plant.paths, strict=True) if path.curve)
    is_far = (np.abs(u).min() > 0.05 * np.ptp(u) and u.min() * u.max() > 0 for u in inputs)
    return residuals.initial == "rest" and any(is_far)


class Ranking:
    """Scores against the `best` fit, which scores zero. Lower is better."""

    def __init__(self, best: CandidateFit) -> None:
        self.best, self._scores = best, {best: 0.0}

    def get_score(self, fit: CandidateFit) -> float:
        if fit not in self._scores:
            self._scores[fit] = compute_score_difference(fit.assess_against(self.best), self.best.assess_against(fit))
        return self._scores[fit]

    def get_rank_key(self, fit: CandidateFit) -> tuple[bool, float]:
        return fit is not self.best, self.get_score(fit)

    def build_table(self, fits: Sequence[CandidateFit]) -> tuple[Candidate, ...]:
        rows = []
        for fit in sorted(fits, key=self.get_rank_key):
            pooled, gap = pool_scores(fit.parts), max(self.get_score(fit), 0.0)
            rows.append(Candidate(fit.structure, fit.parameter_count, pooled.rmse, pooled.median_error, gap, fit.note))
        return tuple(rows)


def rank_fits(fits: Sequence[CandidateFit], previous: Sequence[Ranking] = ()) -> list[Ranking]:
    """The best output-error fit and the best equation-error fit, the better first. `previous` ones save work.

    The criterion is pairwise and not quite transitive, so a best fit is replaced until none beats it, or one recurs.
    """
    rankings = []
    groups = [fit for fit in fits if not fit.is_equation], [fit for fit in fits if fit.is_equation]
    for group in filter(None, groups):
        ranking = next((r for r in previous if r.best in group), None) or Ranking(group[0])
        visited: set[CandidateFit] = set()
        while (best := min(group, key=ranking.get_score)) not in visited and ranking.get_score(best) < 0:
            visited.add(ranking.best)
            ranking = Ranking(best)
        rankings.append(ranking)
    return rankings[::-1] if rankings[0].get_score(rankings[-1].best) < 0 else rankings
