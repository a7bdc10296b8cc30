"""The residuals of several datasets that share a plant, one after another."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from robustid.models.parameter import Parameter
from robustid.models.plant import Plant
from robustid.models.protocols import DataScales, StepScaling
from robustid.numerics.arrays import Floats
from robustid.numerics.statistics import compute_quantile
from robustid.residuals.base import Member, Residuals, Values
from robustid.residuals.cache import Chunk, Evaluation


@dataclass(frozen=True, eq=False)
class StackedResiduals(Residuals):
    plant: Plant
    stack: tuple[Member, ...]

    @property
    def members(self) -> tuple[Member, ...]:
        return self.stack

    @cached_property
    def measured(self) -> Floats:
        pairs = ((member.residuals.measured, member.noise_scale) for member in self.stack)
        return np.concatenate([(measured - compute_quantile(measured, 0.5)) / scale for measured, scale in pairs])

    @cached_property
    def scales(self) -> DataScales:
        scales = [member.residuals.scales for member in self.stack]
        gain = float(np.exp(np.mean([np.log(s.gain) for s in scales])))
        return DataScales(min(s.step for s in scales), max(s.duration for s in scales), 1.0, gain)

    @property
    def nuisance_parameters(self) -> tuple[Parameter, ...]:
        return tuple(Parameter(m.global_names[p.name]) for m in self.stack for p in m.residuals.nuisance_parameters)

    @cached_property
    def prefix(self) -> Self | None:
        is_long = any(member.residuals.prefix for member in self.stack)
        return self._map_members(lambda residuals: residuals.prefix or residuals) if is_long else None

    def permit_instability(self) -> Self:
        return self._map_members(lambda residuals: residuals.permit_instability())

    def _map_members(self, function: Callable[[Residuals], Residuals]) -> Self:
        return replace(self, stack=tuple(replace(m, residuals=function(m.residuals)) for m in self.stack))

    def get_step_scalings(self) -> list[StepScaling]:
        return [m.to_global(scaling) for m in self.stack for scaling in m.residuals.get_step_scalings()]

    def split_errors(self, errors: Floats) -> list[Floats]:
        parts = np.split(errors, np.cumsum([member.residuals.measured.size for member in self.stack])[:-1])
        return [part * member.noise_scale for part, member in zip(parts, self.stack, strict=True)]

    def compute_offset_shifts(self, errors: Floats) -> dict[str, float]:
        shifts: dict[str, list[float]] = {}
        for member, part in zip(self.stack, self.split_errors(errors), strict=True):
            for shift in member.residuals.compute_offset_shifts(part).values():
                shifts.setdefault(member.offset_name, []).append(shift)
        return {name: float(np.median(group)) for name, group in shifts.items()}

    def _build_evaluation(self, values: Values, wrt: Sequence[str], noise_scale: float) -> Evaluation:
        def generate_chunks() -> Iterator[Chunk]:
            for member in self.stack:
                scale, local_wrt = member.noise_scale, member.to_local_names(wrt)
                chunks = member.residuals.generate_chunks(member.to_local(values), local_wrt, noise_scale * scale)
                yield from ((errors / scale, jacobian / scale) for errors, jacobian in chunks)

        return Evaluation((dict(values), tuple(wrt)), noise_scale, 0.0, generate_chunks)
