"""Spikes in a measured input that the output does not follow, which are filled in like missing samples."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from robustid.data.origin import format_count
from robustid.data.record import Record
from robustid.data.spikes import SPIKE_RESPONSE_SAMPLES, SpikeDetector, find_isolated_spikes, is_response_onset
from robustid.estimation.estimate import Estimate, InitialGuess, Solve
from robustid.estimation.problem import build_problem
from robustid.estimation.residual_statistics import compute_error_scale
from robustid.residuals.base import Values
from robustid.residuals.output_error import OutputError


def describe_repair(record: Record, detect: SpikeDetector) -> str:
    rows = record.find_input_spikes(detect)
    count = format_count(rows.size, "isolated spike" if detect is find_isolated_spikes else "out-of-range sample")
    return (
        f"The input has {count} that the output does not follow, first at time {record.t[rows[0]]:g}. They were "
        "filled in. Check the sensor."
    )


@dataclass(frozen=True)
class InputSpikeRepair:
    detect: SpikeDetector
    margin: float

    def propose_alternatives(self, estimate: Estimate, solve: Solve) -> Iterator[InitialGuess]:
        specification, members = estimate.problem.specification, estimate.problem.residuals.members
        datasets, warnings, may_be_pulse = list(specification.datasets), [], False
        for index, (record, member) in enumerate(zip(specification.datasets, members, strict=True)):
            if not (isinstance(record, Record) and isinstance(member.residuals, OutputError)):
                continue
            rows = record.find_input_spikes(self.detect)
            if rows.size and not self._is_followed(member.residuals, member.to_local(estimate.values)):
                datasets[index] = repaired = record.repaired(self.detect)
                may_be_pulse |= is_response_onset(int(rows[0]), repaired.filled_inputs, repaired.y)
                warnings.append((f"{member.label}: " if member.label else "") + describe_repair(record, self.detect))
        if not warnings:
            return
        problem = build_problem(specification.with_warning(" ".join(warnings), datasets=datasets))
        if problem.find_fault() or (other := solve(problem)) is None:
            return
        # If the output begins to move at a spike, it is not enough to be the better of two poor fits.
        is_poor = other.has_correlated_errors or other.is_outlier.sum() > estimate.is_outlier.sum()
        if not (may_be_pulse and is_poor):
            yield other.to_final_guess(self.margin)

    def _is_followed(self, residuals: OutputError, values: Values) -> bool:
        """A real pulse moves the output, so a good fit is far worse without it."""
        residuals, record = residuals.permit_instability(), residuals.record
        response_rows = np.add.outer(record.find_input_spikes(self.detect), np.arange(SPIKE_RESPONSE_SAMPLES))
        is_near = np.isin(np.flatnonzero(residuals.scored_rows), response_rows)
        repaired = replace(residuals, samples=replace(residuals.samples, record=record.repaired(self.detect)))
        errors, repaired_errors = residuals.linearize_at(values)[0], repaired.linearize_at(values)[0]
        is_good_fit = compute_error_scale(errors) < 0.25 * float(np.std(residuals.measured - errors))
        return is_good_fit and bool(np.abs(repaired_errors[is_near]).sum() > 2 * np.abs(errors[is_near]).sum())
