"""Conversion of records and spectra to the units of a model, or of other datasets.

Units are keyed by role, as in `Model.units`: "time", "input" (or "input 1", …), "output", and "response" for a
spectrum's complex values.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from robustid.data.conditions import Initial, get_presample_levels
from robustid.data.origin import Origin, list_roles
from robustid.data.record import Record
from robustid.data.spectrum import Spectrum
from robustid.errors import InputError
from robustid.io.failures import Failure, UnknownUnit
from robustid.io.units import Conversion, find_conversion, is_unit_stated
from robustid.numerics.arrays import Floats

RESPONSE = "response"

type Units = Mapping[str, str]


class Converted[Data](NamedTuple):
    data: Data
    notes: tuple[str, ...] = ()
    """Each conversion and assumption. They are also appended to `data.origin.notes`."""
    warnings: tuple[str, ...] = ()
    """Each unrecognised unit whose values were left unchanged. The caller must show them."""


def get_units(data: Record | Spectrum, input_names: Sequence[str] = ()) -> dict[str, str]:
    """Return the units of `data` by role. Inputs that have these `input_names` are numbered in that order."""
    if isinstance(data, Record):
        return dict(data.with_inputs(input_names).origin.units)
    return get_spectrum_units(data.origin.units)


def get_spectrum_units(column_units: Units) -> dict[str, str]:
    """Return the units of a model fitted to a spectrum whose columns have `column_units`."""
    unit = column_units.get("real") or column_units.get("imag")
    return {RESPONSE: unit} if unit else {}


def get_response_unit(units: Units) -> str:
    """Return the unit of the output divided by the input, or "" if it is unknown."""
    if all(is_unit_stated(units.get(role, "")) for role in ("output", "input")):
        return f"{_parenthesize_unit(units['output'])}/{_parenthesize_unit(units['input'])}"
    return units.get(RESPONSE, "")


def merge_units(datasets: Sequence[Record | Spectrum], input_names: Sequence[str] = ()) -> dict[str, str]:
    """Return the units that `datasets` are to share: for each role, the first that is stated.

    Records take precedence over spectra. Inputs are numbered as in `input_names`, or else as in the first record.
    """
    input_names = input_names or next((data.input_names for data in datasets if isinstance(data, Record)), ())
    units: dict[str, str] = {}
    for data in datasets:
        for role, unit in get_units(data, input_names).items():
            if role not in units or (is_unit_stated(unit) and not is_unit_stated(units[role])):
                units[role] = unit
    if get_response_unit(units) != units.get(RESPONSE):
        units.pop(RESPONSE, None)
    return units


def resolve_record_units(units: Units, record: Record) -> dict[str, str]:
    """Return `units` with the input and output units in which a model fitted to a spectrum applies to `record`.

    The record's output keeps its unit. If it has none, as in a simulation, a voltage is in V.
    """
    response, stated = units.get(RESPONSE, ""), {**record.origin.units, **units}
    resolved = {role: unit for role, unit in units.items() if role != RESPONSE}
    input_unit, output_unit = stated.get("input", ""), stated.get("output", "")
    if not (is_unit_stated(response) and is_unit_stated(input_unit)):
        return dict(units)
    if not is_unit_stated(output_unit):
        output_unit = f"{_parenthesize_unit(response)}·{_parenthesize_unit(input_unit)}"
        if isinstance(find_conversion(output_unit, "V"), Conversion):
            output_unit = "V"
    record_response = get_response_unit({"output": output_unit, "input": input_unit})
    match find_conversion(record_response, response):
        case UnknownUnit():
            return dict(units)
        case Failure(message):
            raise InputError(f"The model's response is in {response}, unlike output/input. {message}")
        case Conversion(scale) if scale != 1:
            input_unit = f"{_parenthesize_unit(output_unit)}/{_parenthesize_unit(response)}"
    return resolved | {"input": input_unit, "output": output_unit}


def convert_units[Data: (Record, Spectrum)](
    data: Data, units: Units, input_names: Sequence[str] = ()
) -> Converted[Data]:
    """Return `data` in `units`. A record's `initial` levels and stated `step` convert with its input.

    Args:
        data: It is returned as it is if nothing needs converting or noting.
        units: The target for each role, from `Model.units` or `merge_units`. A role without one keeps its unit.
        input_names: The inputs that "input 1", "input 2", … refer to. Inputs with other names match by position.

    Raises:
        InputError: A unit cannot be converted to its target.
    """
    converter = _Converter(data.origin)
    if isinstance(data, Record):
        converted = _convert_record(data, resolve_record_units(units, data), input_names, converter)
    else:
        converted = _convert_spectrum(data, units, converter)
    return Converted(converted, tuple(converter.notes), tuple(converter.warnings))


def _parenthesize_unit(unit: str) -> str:
    return unit if unit.isalpha() else f"({unit})"


@dataclass
class _Converter:
    """Finds the conversion of each column of one dataset, and collects the notes and warnings."""

    origin: Origin
    units: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def plan_conversion(self, role: str, source_unit: str, target_unit: str) -> Conversion:
        if not is_unit_stated(target_unit) and not is_unit_stated(source_unit):
            return Conversion()
        label = f"{role} {self.origin.columns[role]!r}" if role in self.origin.columns else role
        subject = f"The {label}" + (f" of {self.origin.name}" if self.origin.name else "")
        conversion = find_conversion(source_unit, target_unit)
        if isinstance(conversion, UnknownUnit):
            self.warnings.append(f"{subject} is used unconverted. {conversion.message}")
            self.notes.append(f"{role} in {source_unit} assumed to be in {target_unit}")
            return Conversion()
        if isinstance(conversion, Failure):
            raise InputError(f"{subject} must be in {target_unit[:60]}. {conversion.message}")
        if conversion != Conversion():
            self.notes.append(f"{role} converted from {source_unit} to {target_unit}")
            self.units[role] = target_unit
        elif not is_unit_stated(source_unit) and role != "time":
            self.notes.append(f"{role} has no unit, and is assumed to be in {target_unit}")
        return conversion

    def build_origin(self) -> Origin:
        notes = tuple(dict.fromkeys((*self.origin.notes, *self.notes)))
        return replace(self.origin, units={**self.origin.units, **self.units}, notes=notes)


def _convert_record(record: Record, units: Units, input_names: Sequence[str], converter: _Converter) -> Record:
    def plan_conversions(source_roles: Sequence[str], target_roles: Sequence[str]) -> Floats:
        """Return the scales and the offsets, as two rows."""
        conversions = [
            converter.plan_conversion(source, record.origin.units.get(source, ""), units.get(target, ""))
            for source, target in zip(source_roles, target_roles, strict=True)
        ]
        return np.array(conversions).T

    input_roles = target_roles = list_roles("input", len(record.input_names))
    if sorted(input_names) == sorted(record.input_names):
        target_roles = [input_roles[input_names.index(name)] for name in record.input_names]
    output_roles = list_roles("output", record.y.size // len(record))
    time_scale = float(plan_conversions(["time"], ["time"])[0, 0])
    input_scales, input_offsets = plan_conversions(input_roles, target_roles)
    output_scales, output_offsets = plan_conversions(output_roles, output_roles)
    if RESPONSE in units:  # `resolve_record_units` could not split it between the input and the output
        converter.plan_conversion(RESPONSE, get_response_unit(record.origin.units), units[RESPONSE])
    if not converter.notes:
        return record
    converted = Record(
        u=record.u * input_scales + input_offsets,
        y=record.y * output_scales + output_offsets,
        t=record.t * time_scale,
        hold=record.hold,
        initial=_convert_initial(record.initial, input_scales, input_offsets),
        origin=replace(converter.build_origin(), time_offset=record.origin.time_offset * time_scale),
        copy=False,
    )
    converted.step_time = None if record.step_time is None else record.step_time * time_scale
    if time_scale == 1:  # validation recognises a window of the fitted record by its time grid
        converted.time_grid = record.time_grid
    return converted.where(record.scored) if record.scored.any() else converted


def _convert_initial(initial: Initial | None, scales: Floats, offsets: Floats) -> Initial | None:
    """The state "rest" is a zero input in the record's own unit, so an offset turns it into a level."""
    if initial is None or (isinstance(initial, str) and (initial != "rest" or not offsets.any())):
        return initial
    levels: list[float] = (np.array(get_presample_levels(initial, scales)) * scales + offsets).tolist()
    return levels[0] if len(levels) == 1 else tuple(levels)


def _convert_spectrum(spectrum: Spectrum, units: Units, converter: _Converter) -> Spectrum:
    source_unit, target_unit = get_response_unit(get_units(spectrum)), get_response_unit(units)
    scale = converter.plan_conversion(RESPONSE, source_unit, target_unit).scale
    if converter.units.pop(RESPONSE, None):
        converter.units |= {"real": target_unit, "imag": target_unit}
    time_scale = converter.plan_conversion("time", "s", units.get("time", "")).scale
    if time_unit := converter.units.pop("time", None):
        converter.units["frequency"] = f"1/{_parenthesize_unit(time_unit)}"
    if not converter.notes:
        return spectrum
    return spectrum.rescale(scale, 1 / time_scale, converter.build_origin())
