"""Conversion from a model's units to the ohms and seconds in which SPICE reads element values."""

from collections.abc import Mapping
from typing import NamedTuple

from robustid.io.conversion import RESPONSE
from robustid.io.units import Conversion, find_conversion, is_unit_stated


class SiScales(NamedTuple):
    """Multiply an impedance or a time in the model's units by these factors. `notes` are comment lines."""

    impedance: float
    time: float
    notes: list[str]


def compute_si_scales(units: Mapping[str, str]) -> SiScales:
    """A unit that is missing is assumed to be SI. One that is not electrical, such as W or K, is left unconverted."""
    notes = ["Element values are in ohms, farads and henries."]

    def compute_scale(role: str, si_unit: str) -> float:
        if not is_unit_stated(unit := units.get(role, "")):
            notes.append(f"The model's {role} has no unit: {si_unit} is assumed.")
            return 1.0
        if not isinstance(conversion := find_conversion(unit, si_unit), Conversion):
            notes.append(f"The model's {role} is not converted: 1 {si_unit} here represents 1 {unit}.")
            return 1.0
        if conversion.scale != 1:
            notes.append(f"The model's {role} is converted from {unit} to {si_unit}.")
        return conversion.scale

    if RESPONSE not in units:
        impedance = compute_scale("output", "V") / compute_scale("input", "A")
        return SiScales(impedance, compute_scale("time", "s"), notes)
    # A spectrum's frequencies are in Hz, so its model's time is in seconds.
    return SiScales(compute_scale(RESPONSE, "Ohm"), compute_scale("time", "s") if "time" in units else 1.0, notes)
