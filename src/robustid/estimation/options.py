"""The user's options for a fit, and how much searching it may do."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import IntEnum

from robustid.optimization.losses import Loss
from robustid.parametrization.constraints import Bounds
from robustid.residuals.base import Weighting
from robustid.residuals.output_error import NoiseLocation


class SearchBudget(IntEnum):
    """The value is the number of initial guesses that are optimized besides the first."""

    SCREENING = 0
    """A few iterations and no refinement: enough to tell whether a model is competitive."""
    LOCAL = 1
    """Local refinement only."""
    FULL = 4


class ProgressReporter:
    """Calls `listener` with the name of the current stage, once for each pass over the data."""

    def __init__(self, listener: Callable[[str], None] | None) -> None:
        self._listener, self._stage = listener, ""

    def report_stage(self, stage: str | None = None) -> None:
        self._stage = stage or self._stage
        if self._listener is not None:
            self._listener(self._stage)


@dataclass(frozen=True)
class FitOptions:
    """The validated arguments of `fit`."""

    loss: Loss
    noise_in: NoiseLocation | None
    weighting: Weighting | None
    fixed: Mapping[str, float]
    bounds: Mapping[str, Bounds]
    start: Mapping[str, float]
    separate_offsets: bool | None
    width: float | None
    max_iterations: int
    progress: ProgressReporter
    budget: SearchBudget = SearchBudget.FULL

    @property
    def constrained_names(self) -> list[str]:
        return [*self.fixed, *self.bounds, *self.start]
