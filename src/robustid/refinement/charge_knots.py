"""The knots of a charge curve span the charge under a zero-order hold, which a backward hold may never reach."""

from collections.abc import Iterator
from dataclasses import replace

from robustid.data.record import Record
from robustid.estimation.estimate import REQUIRED, Estimate, InitialGuess, Solve
from robustid.estimation.problem import build_problem
from robustid.models.static.baselines import ChargeCurve
from robustid.residuals.output_error import OutputError


def propose_alternatives(estimate: Estimate, solve: Solve) -> Iterator[InitialGuess]:
    specification = estimate.problem.specification
    if not (isinstance(baseline := specification.model.plant.baseline, ChargeCurve) and baseline.is_rescalable):
        return
    datasets = list(specification.datasets)
    for index, (data, member) in enumerate(zip(datasets, estimate.problem.residuals.members, strict=True)):
        is_backward = isinstance(member.residuals, OutputError) and member.residuals.hold == "backward"
        if is_backward and isinstance(data, Record) and data.hold is None:
            datasets[index] = data.with_conditions("backward", data.initial)
    if datasets == list(specification.datasets):
        return
    if other := solve(build_problem(replace(specification, datasets=datasets))):
        yield replace(other, problem=replace(other.problem, specification=specification)).to_final_guess(REQUIRED)
