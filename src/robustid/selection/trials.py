"""The structures that have been fitted to one set of records, and their ranking."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from robustid.data.record import Record
from robustid.errors import InputError
from robustid.estimation.options import SearchBudget
from robustid.estimation.problem import Specification
from robustid.models.model import Model
from robustid.models.static.baselines import Baseline
from robustid.pipeline import solve_specification
from robustid.results.dataset_result import DatasetResult
from robustid.selection.ranking import CandidateFit, Ranking, rank_fits
from robustid.selection.structures import Structure
from robustid.thresholds import SELECTION


class Trial(NamedTuple):
    structure: Structure
    fit: CandidateFit


class Trials:
    """`specification` has the records and options. `baseline` is the user's, if any."""

    def __init__(self, specification: Specification, baseline: Baseline | None, max_count: int) -> None:
        self._specification, self.baseline, self.max_count = specification, baseline, max_count
        self.records = list(specification.records.values())
        self.sample_count = sum(int(np.count_nonzero(record.scored)) for record in self.records)
        self.fits: dict[Structure, CandidateFit] = {}
        self._failures: dict[Structure, str] = {}
        self._refined: set[Structure] = set()
        self._rankings: list[Ranking] = []
        self.is_permitted: Callable[[Structure], bool] = lambda structure: True

    @property
    def ranking(self) -> Ranking:
        if not self.fits:
            raise InputError(next(iter(self._failures.values())))
        self._rankings = rank_fits(list(self.fits.values()), self._rankings)
        return self._rankings[0]

    @property
    def best(self) -> Structure:
        return self.list_ranked()[0]

    def get_score(self, structure: Structure) -> float:
        return self.ranking.get_score(self.fits[structure]) if structure in self.fits else np.inf

    def get_trial(self, structure: Structure) -> Trial:
        return Trial(structure, self.fits[structure])

    def list_ranked(self, *, is_discrete: bool | None = None) -> list[Structure]:
        """The permitted structures, best first: of both families, unless `is_discrete` chooses one."""
        ranking = self.ranking
        structures = (s for s in self.fits if is_discrete in (None, s.is_discrete) and self.is_permitted(s))
        return sorted(structures, key=lambda structure: ranking.get_rank_key(self.fits[structure]))

    def list_best_trials(self, count: int) -> list[Trial]:
        return [self.get_trial(structure) for structure in self.list_ranked()[:count]]

    def try_structure(self, structure: Structure, source: Trial | None = None) -> None:
        """With a `source`, only screen it, under that fit's conditions and from the values that the two share."""
        is_known = structure in self.fits or structure in self._failures
        if is_known or not self.is_permitted(structure) or len(self.fits) >= self.max_count:
            return
        if structure.baseline != "constant" and any(part.has_integrator for part in structure.inputs):
            return  # the two would trade off
        model = structure.build_model(self._specification.input_names, self.baseline)
        if self.fits and SELECTION.samples_per_parameter * len(model.names) > self.sample_count:
            return
        start = _transfer_values(source, structure, model) if source else {}
        result = self._fit_model(model, start, source.fit if source else None)
        if isinstance(result, str):
            self._failures[structure] = result
        else:
            self.fits[structure] = result

    def try_neighbours(self, source: Structure, neighbours: Iterable[Structure]) -> None:
        for neighbour in neighbours:
            self.try_structure(neighbour, self.get_trial(source))

    def refine_fit(self, structure: Structure) -> None:
        """Screening keeps its source's conditions and can stop early, so a leading structure gets local refinement."""
        if structure not in self._refined:
            self._refined.add(structure)
            model = self.fits[structure].structure
            result = self._fit_model(model, _transfer_values(self.get_trial(structure), structure, model), None)
            if isinstance(result, CandidateFit):
                self.fits[structure] = result

    def _fit_model(self, model: Model, start: Mapping[str, float], source: CandidateFit | None) -> CandidateFit | str:
        options, records = self._specification.options, self.records
        options.progress.report_stage("Comparing models")
        if source is not None:
            records = [_copy_conditions(part, record) for part, record in zip(source.parts, records, strict=True)]
        options = replace(options, start=start, budget=SearchBudget.SCREENING if source else SearchBudget.LOCAL)
        specification = replace(self._specification, model=model, datasets=records, options=options)
        estimate = solve_specification(specification)
        return estimate if isinstance(estimate, str) else CandidateFit(estimate)


def _copy_conditions(source: DatasetResult, record: Record) -> Record:
    """`record` with the hold of `source` and, unless it states its own, the same kind of initial state."""
    initial = source.initial if source.initial in ("rest", "steady") else "estimate"
    return record.with_conditions(source.hold, initial if record.initial is None else record.initial)


def _transfer_values(source: Trial, structure: Structure, model: Model) -> dict[str, float]:
    """Initial values for `model`, from each block that it has in common with the `source`."""
    values, old_plant = source.fit.model.params, source.fit.model.plant
    start: dict[str, float] = {}
    curves = [(old_plant.baseline, model.plant.baseline)] if source.structure.baseline == structure.baseline else []
    inputs = zip(source.structure.inputs, structure.inputs, old_plant.paths, model.plant.paths, strict=True)
    for old, new, old_path, new_path in inputs:
        known = old_path.linear.to_standalone(values).params
        # Behind another curve, the key term and the gain of a difference equation may differ.
        is_same = old == new or (old.dynamics == new.dynamics and not new.is_discrete)
        shared = known.keys() if is_same else known.keys() & {"L"}
        names = zip(new_path.linear.to_standalone({}).names, new_path.linear.names, strict=True)
        start |= {name: known[local_name] for local_name, name in names if local_name in shared}
        if old.curve == new.curve and old.is_discrete == new.is_discrete:
            curves.append((old_path.curve, new_path.curve))
    for old_curve, new_curve in curves:
        if old_curve and new_curve:
            start |= {name: values[old_name] for old_name, name in zip(old_curve.names, new_curve.names, strict=True)}
    return {name: value for name, value in start.items() if name not in model.params}
