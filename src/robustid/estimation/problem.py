"""What the user asked for, and the optimization problem that is built from it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from robustid.data.record import Record
from robustid.data.spectrum import Spectrum
from robustid.estimation.options import FitOptions
from robustid.models.linear.transfer import Transfer
from robustid.models.model import Model
from robustid.models.parameter import Parameter
from robustid.models.plant import Plant
from robustid.numerics.statistics import compute_local_magnitude
from robustid.optimization.solver import ParameterSpace
from robustid.parametrization.constraints import Constraints, build_constraints, is_offset
from robustid.parametrization.coordinates import Coordinates, LatentSignal
from robustid.residuals.base import Member, Residuals, Values, Weighting
from robustid.residuals.cache import Chunk
from robustid.residuals.frequency_error import FrequencyError
from robustid.residuals.noise_models import NOISE_MODELS, NoiseModel
from robustid.residuals.output_error import OutputError
from robustid.residuals.stacked import StackedResiduals

GAIN = "#gain"
"""A temporary gain of a formula. No user's name can be the same."""
MAX_PARAMETERS = 500


@dataclass(frozen=True, eq=False)
class Specification:
    """A model with one path for each input, and the datasets to fit it to, in common units."""

    model: Model
    datasets: Sequence[Record | Spectrum]
    input_names: Sequence[str]
    """The records' inputs in the model's order."""
    offset_names: Sequence[str]
    """One for each dataset."""
    options: FitOptions
    warnings: tuple[str, ...] = ()
    """Of changes to the user's data or offsets."""

    def with_warning(self, warning: str, **changes: Any) -> Specification:
        return replace(self, warnings=(*self.warnings, warning), **changes)

    @cached_property
    def records(self) -> dict[int, Record]:
        """By dataset index, each record as it drives the model."""
        indexed = ((k, data) for k, data in enumerate(self.datasets) if isinstance(data, Record))
        return {k: record.with_inputs(self.input_names).with_step_row() for k, record in indexed}

    @cached_property
    def constraints(self) -> Constraints:
        offsets, options = list(dict.fromkeys(self.offset_names[k] for k in self.records)), self.options
        return build_constraints(self.model, offsets, options.fixed, options.bounds, options.start)


@dataclass(frozen=True, eq=False)
class Problem:
    """Residuals to minimize. `constraints` and the plant of `residuals` are in the solver's `coordinates`."""

    specification: Specification
    options: FitOptions
    coordinates: Coordinates
    constraints: Constraints
    residuals: Residuals
    is_searched: bool = False
    """Whether the initial guess came from a search of these data."""
    space_cache: dict[tuple[str, ...], ParameterSpace] = field(default_factory=dict)

    def with_residuals(self, residuals: Residuals) -> Problem:
        """Under other assumptions about the same data."""
        return replace(self, residuals=residuals)

    def with_options(self, **changes: Any) -> Problem:
        return replace(self, options=replace(self.options, **changes))

    def derive_subproblem(self, residuals: Residuals, constraints: Constraints | None = None) -> Problem:
        """On other data, or under other constraints."""
        return Problem(self.specification, self.options, self.coordinates, constraints or self.constraints, residuals)

    def split_datasets(self) -> list[Problem]:
        """A problem for each dataset alone."""
        subproblems = []
        for member in self.residuals.members:
            offset_name = member.offset_name if isinstance(member.residuals, OutputError) else None
            subproblems.append(self.derive_subproblem(member.residuals, self.constraints.select_offset(offset_name)))
        return subproblems

    @property
    def plant(self) -> Plant:
        return self.residuals.plant

    @property
    def output_error(self) -> OutputError | None:
        """The residuals, if they are the free-run errors of one record."""
        return self.residuals if type(self.residuals) is OutputError else None

    @property
    def noise_models(self) -> list[NoiseModel]:
        """Those that suit the plant and the options."""
        permitted = (model for model in NOISE_MODELS if self.options.noise_in in (None, model.name))
        return [model for model in permitted if model.supports_plant(self.plant, self.options.weighting)]

    @cached_property
    def transfers(self) -> list[Transfer]:
        return [block for block in self.plant.linear_blocks if isinstance(block, Transfer)]

    @property
    def free_delays(self) -> list[Parameter]:
        return [p for p in self.constraints.free if any(p.name in t.formula.delays for t in self.transfers)]

    @property
    def start(self) -> dict[str, float]:
        """The user's initial values of the plant's parameters."""
        return {name: value for name, value in self.constraints.start.items() if not is_offset(name)}

    @property
    def is_parametrized(self) -> bool:
        """False while an output curve awaits the estimate of its argument on which its basis is conditioned."""
        return self.plant.output is None or self.coordinates.latent is not None

    @property
    def has_complete_start(self) -> bool:
        return {*self.constraints.start, *self.constraints.fixed} >= set(self.plant.names)

    def linearize_at(self, values: Values, noise_scale: float) -> Chunk:
        """The residuals, and their Jacobian by the free parameters."""
        return self.residuals.linearize_at(values, self.get_space(values).names, noise_scale)

    def find_fault(self) -> str | None:
        """The reason why this problem cannot be solved, if one is known before any fit."""
        count = len(self.constraints.free) - len(self.constraints.redundant_groups)
        if count > MAX_PARAMETERS:
            return f"The model has {count} free parameters; the limit is {MAX_PARAMETERS}."
        if not self.noise_models:
            return (
                "noise_in='equation' needs a discrete model with no output curve, and absolute weighting. "
                "Use noise_in='output'."
            )
        if len(members := self.residuals.members) > 1:
            faults = [subproblem.find_fault() for subproblem in self.split_datasets()]
            return f"{members[0].label}: {faults[0]}" if all(faults) else None
        if self.output_error is None:
            return self.residuals.find_data_fault(count)
        return self.noise_models[-1].build_residuals(self.output_error).find_data_fault(count)

    def get_space(self, values: Values) -> ParameterSpace:
        """The plant's free parameters, the nuisance parameters, then the offsets.

        Of each redundant group, the coefficient that is largest in `values` is left out, and so stays constant.
        """
        constraints, scales = self.constraints, self.residuals.scales
        held = {max(names, key=lambda name: abs(values.get(name, 0.0))) for names in constraints.redundant_groups}
        parameters = [p for p in (*constraints.free, *self.residuals.nuisance_parameters) if p.name not in held]
        parameters.sort(key=lambda parameter: is_offset(parameter.name))
        if (names := tuple(parameter.name for parameter in parameters)) not in self.space_cache:
            scalings = self.residuals.get_step_scalings()
            for transfer in self.transfers:
                # If a curve holds its gain, the formula's magnitude must not limit a step.
                if self.plant.curves and not transfer.get_gain_exponents(constraints.fixed):
                    transfer = transfer.with_gain(GAIN)
                scalings += transfer.compute_step_scalings(scales, [*parameters, _GAIN_PARAMETER], constraints.fixed)
            for curve in self.plant.curves:
                scalings += curve.compute_step_scalings(constraints.argument_ranges[curve.names])
            self.space_cache[names] = ParameterSpace.from_parameters(parameters, scalings)
        return self.space_cache[names]


_GAIN_PARAMETER = Parameter(GAIN, transform="log")


def build_problem(
    specification: Specification, plant: Plant | None = None, constraints: Constraints | None = None,
    latent: LatentSignal | None = None,
) -> Problem:  # fmt: skip
    """`plant` and `constraints`, in the user's coordinates, replace those of `specification`."""
    records, weighting = specification.records, specification.options.weighting
    plant, constraints = plant or specification.model.plant, constraints or specification.constraints
    coordinates = Coordinates(plant, constraints, list(records.values()), latent)
    plant, constraints, members = coordinates.solver_plant, coordinates.constraints, []
    for index, (dataset, offset) in enumerate(zip(specification.datasets, specification.offset_names, strict=True)):
        if isinstance(dataset, Spectrum):
            residuals: Residuals = _build_frequency_error(plant, dataset, weighting)
        else:
            is_centered = offset not in constraints.fixed and offset not in constraints.bounded
            residuals = OutputError.from_record(plant, records[index], weighting or "absolute")
            residuals = replace(residuals, is_centered=is_centered)
        members.append(Member(residuals, f"run{index + 1}", offset))
    residuals = StackedResiduals(plant, tuple(members)) if len(members) > 1 else residuals
    return Problem(specification, specification.options, coordinates, constraints, residuals)


def _build_frequency_error(plant: Plant, spectrum: Spectrum, weighting: Weighting | None) -> FrequencyError:
    if weighting is None:
        modulus = compute_local_magnitude(np.abs(spectrum.response[spectrum.sorted_rows]))
        weighting = "relative" if modulus.max() > 10 * modulus.min() else "absolute"
    transfer = plant.linear_blocks[0]
    assert isinstance(transfer, Transfer)
    return FrequencyError(plant, transfer.formula, spectrum, weighting)
