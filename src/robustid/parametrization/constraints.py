"""The user's fixed values, bounds and initial values, validated against a model."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from robustid.data.checks import require_finite
from robustid.errors import InputError, build_name_error
from robustid.models.linear.discrete import Discrete
from robustid.models.model import Model
from robustid.models.parameter import Parameter
from robustid.models.presample import OFFSET
from robustid.models.static.baselines import ChargeTable

type Bounds = tuple[float | None, float | None]


def is_offset(name: str) -> bool:
    return name.rpartition(".")[2] == OFFSET


def select_values(values: Mapping[str, float], names: Iterable[str]) -> dict[str, float]:
    """The entries of `values` for those of `names` that it has."""
    return {name: values[name] for name in names if name in values}


@dataclass(frozen=True)
class Constraints:
    free: tuple[Parameter, ...]
    """The plant's free parameters and the offsets, with the user's bounds."""
    fixed: Mapping[str, float]
    start: Mapping[str, float]
    bounded: frozenset[str]
    redundant_groups: tuple[tuple[str, ...], ...] = ()
    """The free coefficients of each curve that shares its gain with another block. One of each must be held."""
    argument_ranges: Mapping[tuple[str, ...], float] = field(default_factory=dict)
    """By a curve's parameter names, the range of its argument."""

    @property
    def unconstrained(self) -> list[str]:
        """The free parameters with neither bounds nor an initial value."""
        return [p.name for p in self.free if p.name not in self.start and p.name not in self.bounded]

    def clip_values(self, values: Mapping[str, float]) -> dict[str, float]:
        """Those of `values` that are free, moved within their bounds."""
        return {p.name: float(min(max(values[p.name], p.lower), p.upper)) for p in self.free if p.name in values}

    def select_offset(self, offset_name: str | None) -> Constraints:
        """The constraints on one dataset alone: its offset becomes "offset", and the other offsets are removed."""
        names = (*(p.name for p in self.free), *self.fixed)
        new = {n: OFFSET if n == offset_name else n for n in names if n == offset_name or not is_offset(n)}
        fixed = {new[name]: value for name, value in self.fixed.items() if name in new}
        start = {new[name]: value for name, value in self.start.items() if name in new}
        free = tuple(replace(p, name=new[p.name]) for p in self.free if p.name in new)
        bounded = frozenset(new[name] for name in self.bounded if name in new)
        return replace(self, free=free, fixed=fixed, start=start, bounded=bounded)


def build_constraints(
    model: Model, offset_names: Sequence[str], fixed: Mapping[str, float], bounds: Mapping[str, Bounds],
    start: Mapping[str, float],
) -> Constraints:  # fmt: skip
    """Raises InputError for an unknown name, a value that is not finite or out of bounds, or nothing left to fit."""
    parameters = {p.name: p for p in (*model.plant.parameters, *(Parameter(n, linear=True) for n in offset_names))}
    for name in (*fixed, *bounds, *start):
        if name not in parameters:
            raise build_name_error("parameter", name, parameters)
    held = {name: value for name, value in model.params.items() if name in parameters.keys() - {*start, *bounds}}
    for path in model.plant.paths:  # a key term sets the gain, so its initial value is also its final value
        if path.curve and isinstance(path.linear, Discrete) and start.get(key := path.linear.numerator.names[0]):
            fixed, start = {key: start[key], **fixed}, {name: value for name, value in start.items() if name != key}
    held |= {name: require_finite(value, f"The fixed value of {name}") for name, value in fixed.items()}
    table = model.plant.baseline
    if isinstance(table, ChargeTable) and table.names[0] not in held:  # a free offset would hide the initial charge
        held = {name: 0.0 for name in offset_names if name not in {*start, *bounds}} | held
    start = {name: require_finite(value, f"The initial value of {name}") for name, value in start.items()}
    parameters |= {name: _apply_bounds(parameters[name], pair) for name, pair in bounds.items()}
    for name, value in [*start.items(), *((name, held[name]) for name in bounds if name in held)]:
        if name in start and name in held:
            raise InputError(f"{name} is in both fixed and start. Remove it from one.")
        lower, upper = parameters[name].lower, parameters[name].upper
        if not lower <= value <= upper:
            raise InputError(f"{name} = {value:g} is outside its bounds, {lower:g} to {upper:g}. Change one of them.")
    held |= {name: p.lower for name, p in parameters.items() if p.lower == p.upper}
    # A parameter with multiplicative steps could never leave zero.
    start = {n: value for n, value in start.items() if n not in held and (value or parameters[n].transform != "log")}
    if not (free := tuple(parameter for name, parameter in parameters.items() if name not in held)):
        raise InputError("Every parameter is fixed, so there is nothing to fit. Free one, or use simulate().")
    return Constraints(free, held, start, frozenset(bounds))


def _apply_bounds(parameter: Parameter, pair: Iterable[float | None]) -> Parameter:
    try:
        lower, upper = (None if end is None else float(end) for end in pair)
    except TypeError, ValueError:
        raise InputError(f"The bounds of {parameter.name} must be a pair (lower, upper), not {pair!r}.") from None
    # An open end, or an order's bound at zero, keeps the parameter's own limit.
    lower = parameter.lower if lower is None or lower == -math.inf else lower or max(parameter.lower, 0.0)
    lower = max(lower, 0.0) if parameter.lower == 0 else lower  # a dead time, or a circuit's element
    upper = parameter.upper if upper is None or upper == math.inf else upper
    if not lower <= upper:
        raise InputError(f"The lower bound of {parameter.name}, {lower:g}, exceeds its upper bound, {upper:g}.")
    return replace(parameter, lower=lower, upper=upper)
