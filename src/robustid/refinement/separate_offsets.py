"""An offset for each of several records, if one shared offset leaves correlated residuals or rejects a whole record."""

from collections.abc import Iterator
from dataclasses import dataclass

from robustid.estimation.estimate import Estimate, InitialGuess, Solve
from robustid.estimation.problem import build_problem
from robustid.models.presample import OFFSET

_WARNING = (
    f"The records differ in offset, so {OFFSET} is that of the first, and each other has its own. If they must share "
    "one, use separate_offsets=False or --shared-offset."
)


@dataclass(frozen=True)
class SeparateOffsets:
    margin: float

    def propose_alternatives(self, estimate: Estimate, solve: Solve) -> Iterator[InitialGuess]:
        specification = estimate.problem.specification
        options, later_records = specification.options, list(specification.records)[1:]
        is_constrained = OFFSET in specification.constraints.fixed or OFFSET in options.constrained_names
        is_shared = options.separate_offsets is None and len(set(specification.offset_names)) == 1
        is_open = bool(later_records) and is_shared and not is_constrained
        if is_open and (estimate.has_correlated_errors or estimate.has_outlier_run):
            names = [f"run{k + 1}.{n}" if k in later_records else n for k, n in enumerate(specification.offset_names)]
            if other := solve(build_problem(specification.with_warning(_WARNING, offset_names=names))):
                yield other.to_final_guess(self.margin)
