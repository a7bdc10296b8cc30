"""The best model for the data: among given ones, or from a stepwise search."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from robustid import pipeline
from robustid.data.record import Record
from robustid.data.spikes import SPIKE_DETECTORS
from robustid.errors import InputError
from robustid.estimation.estimate import Estimate
from robustid.estimation.problem import Specification
from robustid.fit_type import Fit
from robustid.models.model import Model
from robustid.models.static.baselines import Baseline
from robustid.refinement.base import refine_estimate
from robustid.results.fit_result import Candidate
from robustid.selection.ranking import CandidateFit, Ranking, rank_fits
from robustid.selection.reduction import average_blocks, take_prefix
from robustid.selection.stepwise import StepwiseSearch
from robustid.selection.trials import Trial, Trials
from robustid.thresholds import CRITERION, SELECTION

type Selection = tuple[Estimate, tuple[Candidate, ...]]


def select_model(specification: Specification, select: Callable[[Specification], Selection]) -> Fit:
    """Run `select`, and run it again if its best model shows that the data or the offsets need repair."""
    estimate, comparison = select(specification)
    repaired = refine_estimate(estimate, pipeline.list_specification_refiners(), pipeline.solve_problem)
    if repaired.problem.specification is not estimate.problem.specification:
        repaired, comparison = select(replace(repaired.problem.specification, options=specification.options))
    return replace(pipeline.build_fit(repaired), comparison=comparison)


def compare_models(
    base: Specification, models: Sequence[Model], specify: Callable[[Specification, Model], Specification]
) -> Selection:
    """A model that cannot be fitted comes last, with its error message as its note."""
    estimates, failures = {}, []
    for model in models:
        try:
            estimate = pipeline.require_estimate(specify(base, model))
            estimates[CandidateFit(estimate)] = estimate
        except InputError as error:
            failures.append(Candidate(model, len(model.names), math.nan, math.nan, math.inf, str(error)))
    if not estimates:
        raise InputError(failures[0].note)
    ranking = rank_fits(list(estimates))[0]
    return estimates[ranking.best], (*ranking.build_table(list(estimates)), *failures)


def repair_gross_faults(specification: Specification) -> Specification:
    """A search is slow and fruitless under a gross fault, which the simple model of `specification` will show."""
    records = specification.records.values()
    spikes = (record.find_input_spikes(detect) for record in records for detect in SPIKE_DETECTORS)
    may_have_fault = len(records) > 1 or any(rows.size for rows in spikes)
    if not may_have_fault or specification.options.constrained_names:
        return specification
    if isinstance(probe := pipeline.solve_specification(specification), str):
        return specification
    refiners = pipeline.list_specification_refiners(CRITERION.gross_data_repair)
    return refine_estimate(probe, refiners, pipeline.solve_problem).problem.specification


def search_models(specification: Specification, baseline: Baseline | None) -> Selection:
    """Many models are screened on short forms of long records. The best few then get the whole."""
    records = list(specification.records.values())

    def create_search(datasets: Sequence[Record], max_trials: int = SELECTION.max_trials) -> StepwiseSearch:
        return StepwiseSearch(Trials(replace(specification, datasets=datasets), baseline, max_trials), records[0].dt)

    prefixes = [take_prefix(record, SELECTION.screening_samples) for record in records]
    search = create_search(prefixes)
    search.run_search()
    if prefixes != records:
        finalists = _list_finalists(search, records, create_search)
        max_trials = max(SELECTION.min_full_trials, SELECTION.full_sample_budget // sum(map(len, records)))
        search = create_search(records, max_trials)
        for finalist in finalists:
            search.trials.try_structure(finalist.structure, finalist)
        search.run_last_round()
    best = search.trials.ranking.best
    start = {name: best.model.params[name] for name in best.structure.names if name not in best.structure.params}
    options = replace(specification.options, start=start)
    estimate = pipeline.require_estimate(replace(specification, model=best.structure, options=options))
    final = CandidateFit(estimate)
    others = (fit for fit in search.trials.fits.values() if fit is not best)
    return estimate, Ranking(final).build_table([final, *others])


def _list_finalists(
    first: StepwiseSearch, records: Sequence[Record], create_search: Callable[[Sequence[Record]], StepwiseSearch]
) -> list[Trial]:
    """From the search on the prefixes, and from searches on what decimating or truncating them left out."""
    best = first.trials.get_trial(first.trials.best)
    discrete = []
    if not first.allows_discrete:
        dense = create_search([take_prefix(record, SELECTION.screening_samples, decimate=False) for record in records])
        discrete = dense.find_discrete(best)
    has_white_equation = any(fit.is_equation and not fit.is_correlated for _, fit in discrete)
    is_explained = not best.fit.is_correlated or best.fit.is_equation or has_white_equation
    averaged = [average_blocks(record, SELECTION.screening_samples // 2) for record in records]
    if is_explained or any(record.scored.mean() <= 0.3 for record in averaged):
        return first.trials.list_best_trials(3) + discrete
    second = create_search(averaged)
    second.run_search()
    return first.trials.list_best_trials(2) + second.trials.list_best_trials(2) + discrete
