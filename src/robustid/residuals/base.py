"""The interface between a dataset and the solver."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple, Self

from robustid.models.parameter import Parameter
from robustid.models.plant import Plant
from robustid.models.presample import OFFSET
from robustid.models.protocols import DataScales, StepScaling
from robustid.numerics.arrays import Flags, Floats
from robustid.numerics.statistics import compute_robust_scale
from robustid.residuals.cache import Chunk, Evaluation, EvaluationCache

Weighting = Literal["absolute", "relative"]
type Values = Mapping[str, float]


class SteadyOutput(NamedTuple):
    """The response to a record's presample input, without the offset."""

    level: float
    gradient: Values
    is_in_offset: bool
    """Whether the fitted offset includes `level`."""


class Residuals(ABC):
    """A plant's prediction errors on some data. They own that data's nuisance parameters, such as its initial state."""

    plant: Plant
    precision = 1e-6
    """The relative numerical error of a prediction."""

    @property
    @abstractmethod
    def measured(self) -> Floats:
        """The measurements, on the scale of the residuals."""

    @property
    @abstractmethod
    def scales(self) -> DataScales: ...

    @abstractmethod
    def _build_evaluation(self, values: Values, wrt: Sequence[str], noise_scale: float) -> Evaluation: ...

    def find_data_fault(self, parameter_count: int) -> str | None:
        """The reason why this data alone cannot determine so many parameters, if there is one."""
        return None

    @property
    def members(self) -> tuple[Member, ...]:
        """One for each dataset: a single dataset is a stack of one."""
        return (Member(self),)

    @property
    def nuisance_parameters(self) -> tuple[Parameter, ...]:
        """Offsets are not among them."""
        return ()

    @property
    def scored_rows(self) -> Flags | None:
        """The dataset's rows that have a residual, if that can differ between fits of it."""
        return None

    @property
    def traversal_count(self) -> float:
        """How many times the inputs cross their range."""
        return 4.0

    @cached_property
    def output_scale(self) -> float:
        return compute_robust_scale(self.measured)

    @property
    def quantization_step(self) -> float:
        return 0.0

    @property
    def prefix(self) -> Self | None:
        """The same residuals on the first samples of long records."""
        return None

    def compute_penalty(self, values: Values) -> float:
        """In χ², what these assumptions about the data must gain over the simplest ones."""
        return 0.0

    def get_step_scalings(self) -> list[StepScaling]:
        """For the nuisance parameters and offsets."""
        return []

    def permit_instability(self) -> Self:
        return self

    def compute_offset_shifts(self, errors: Floats) -> dict[str, float]:
        """What to add to each offset so that `errors` have a median of zero."""
        return {}

    def compute_steady_output(self, values: Values, wrt: Sequence[str] = ()) -> SteadyOutput | None:
        """None for a dataset that has no offset."""
        return None

    def split_errors(self, errors: Floats) -> list[Floats]:
        """Each member's part of `errors`, on its own scale."""
        return [errors]

    def generate_chunks(self, values: Values, wrt: Sequence[str], noise_scale: float) -> Iterator[Chunk]:
        """The residuals and the Jacobian by `wrt`, with a numerical error that noise of `noise_scale` hides."""
        return self.cache.generate_chunks(self._build_evaluation(values, wrt, noise_scale))

    def linearize_at(self, values: Values, wrt: Sequence[str] = (), noise_scale: float = 0.0) -> Chunk:
        """All the residuals, and the Jacobian at no more than `MAX_JACOBIAN_SAMPLES` evenly spaced samples."""
        return self.cache.get_linearization(self._build_evaluation(values, wrt, noise_scale))

    @cached_property
    def cache(self) -> EvaluationCache:
        return EvaluationCache(self.measured.size)


@dataclass(frozen=True, eq=False)
class Member:
    """One dataset of a fit. Its nuisance parameters have `label` as a prefix, and its offset is `offset_name`."""

    residuals: Residuals
    label: str = ""
    offset_name: str = OFFSET
    noise_scale: float = 1.0
    """What its residuals are divided by in the stack."""

    @cached_property
    def global_names(self) -> dict[str, str]:
        """From the names in `residuals` to those in the stack, where they can differ."""
        prefix = f"{self.label}." if self.label else ""
        return {OFFSET: self.offset_name} | {p.name: prefix + p.name for p in self.residuals.nuisance_parameters}

    def to_global(self, values: Values) -> dict[str, float]:
        return {self.global_names.get(name, name): value for name, value in values.items()}

    def to_local_names(self, names: Iterable[str]) -> list[str]:
        """Another dataset's plain "offset" becomes "", on which `residuals` do not depend."""
        local = {global_name: name for name, global_name in self.global_names.items()}
        return [local.get(name, "" if name == OFFSET else name) for name in names]

    def to_local(self, values: Values) -> dict[str, float]:
        return dict(zip(self.to_local_names(values), values.values(), strict=True))
