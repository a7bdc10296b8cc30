"""Conversion between the units that files and saved models state."""

import math
import re
from contextlib import suppress
from functools import cache, lru_cache
from itertools import product
from typing import Any, NamedTuple

from robustid.io.failures import Failure, UnknownUnit, require_success
from robustid.io.unit_parser import Unit, is_unrecognized_word, parse_unit

UNIT_REMEDY = (
    "State the column's unit with units={'COLUMN': 'UNIT'} (--unit COLUMN=UNIT), and any factor to that unit with "
    "scale={'COLUMN': FACTOR} (--scale COLUMN=FACTOR)."
)

_DIMENSIONLESS_MARKER = re.compile(r"[-–—−]+|1|p\.?u\.?|unitless|dimensionless|fraction", re.IGNORECASE)
_PLACEHOLDER = re.compile(r"|\?+|a\.? ?u\.?|arb(itrary|\.)? ?(u|units?)?\.?|n/a|none|units?", re.IGNORECASE)
_RATIO_UNITS = ("percent", "permille", "ppm")
_TEMPERATURE_SCALES = ("degree_Celsius", "degree_Fahrenheit")
_MIN_PINT_NAME_LENGTH = 4  # Pint gives a meaning to nearly every shorter string


class Conversion(NamedTuple):
    """A value in the target unit is `scale * value + offset`."""

    scale: float = 1.0
    offset: float = 0.0


def is_unit_stated(text: str) -> bool:
    """Return False for empty text and for placeholders such as "-" and "a.u."."""
    text = _strip_brackets(text)
    return not (_PLACEHOLDER.fullmatch(text) or _DIMENSIONLESS_MARKER.fullmatch(text))


def compute_conversion(source_unit: str, target_unit: str) -> Conversion:
    """Return the result of `find_conversion`, or raise `InputError` if there is no conversion."""
    return require_success(find_conversion(source_unit, target_unit))


@lru_cache(maxsize=256)
def find_conversion(source_unit: str, target_unit: str) -> Conversion | Failure:
    """Return the conversion of values from `source_unit` to `target_unit`.

    It is the identity for two spellings of one unit, and if either states no unit (see `is_unit_stated`).
    Temperatures convert with their offsets; use only `scale` for a difference or a gain.

    Returns:
        `UnknownUnit` if one is an unrecognised word, and nothing shows that they differ in size. Another `Failure`
        if their dimensions differ, or they differ in an unknown or ambiguous symbol.
    """
    if source_unit == target_unit:
        return Conversion()
    prefix = f"Cannot convert {source_unit[:60]!r} to {target_unit[:60]!r}"
    for marker, other in ((source_unit, target_unit), (target_unit, source_unit)):
        if not is_unit_stated(marker):
            if _DIMENSIONLESS_MARKER.fullmatch(_strip_brackets(marker)) and _is_ratio(other):
                return Failure(f"{prefix}: {marker!r} may be a fraction or no unit at all. {UNIT_REMEDY}")
            return Conversion()
    pairs = list(product(parse_unit(source_unit), parse_unit(target_unit)))
    if any(source == target for source, target in pairs):
        return Conversion()
    # Prefixes alone need no registry, which takes longer to load than most files.
    pairs = [(source, target) for source, target in pairs if source[1:] == target[1:]] or [
        (_resolve_with_pint(source), _resolve_with_pint(target)) for source, target in pairs
    ]
    comparable = [(source, target) for source, target in pairs if source.unknown == target.unknown]
    if not comparable:
        names = sorted({name for name, _ in set(pairs[0][0].unknown) ^ set(pairs[0][1].unknown)})
        if names == ["gauge"]:
            return Failure(f"{prefix}: only one is marked as a gauge pressure. {UNIT_REMEDY}")
        failure_type = UnknownUnit if _may_be_equal(source_unit, target_unit) else Failure
        return failure_type(f"{prefix}: {names[0][:60]!r} is not a known unit, or is ambiguous. {UNIT_REMEDY}")
    conversions = {conversion for pair in comparable if (conversion := _convert_pair(*pair))}
    if len(conversions) != 1:
        cause = "the symbols are ambiguous" if conversions else "they measure different quantities"
        return Failure(f"{prefix}: {cause}. Check the choice of column. {UNIT_REMEDY}")
    return conversions.pop()


def _strip_brackets(text: str) -> str:
    return re.sub(r"^[(\[{](.*)[)\]}]$", r"\1", text.strip()).strip()


def _is_ratio(text: str) -> bool:
    return any([name in _RATIO_UNITS for name, _ in unit.known] == [True] for unit in parse_unit(text))


def _may_be_equal(first: str, second: str) -> bool:
    """Return whether one is an unrecognised word, and they are not one word under two prefixes."""
    first_stems, second_stems = ({unit, re.sub("^[pnuµμmckKMG]", "", unit)} for unit in (first, second))
    return (is_unrecognized_word(first) or is_unrecognized_word(second)) and not first_stems & second_stems


def _resolve_with_pint(unit: Unit) -> Unit:
    """Move to `known` the unknown symbols that are full names of linear units in Pint, such as "knot"."""
    for symbol, exponent in unit.unknown:
        if len(symbol) < _MIN_PINT_NAME_LENGTH or not symbol.isalpha():
            continue
        registry = _load_registry()
        for prefix, name, _ in registry.parse_unit_name(symbol.lower()):
            if prefix + name == symbol.lower() and registry.Quantity(0.0, prefix + name).to_root_units().m == 0:
                unit = unit.multiply_by_power(Unit(known=((prefix + name, 1),), unknown=((symbol, -1),)), exponent)
    return unit


def _convert_pair(source: Unit, target: Unit) -> Conversion | None:
    """Return None if the dimensions differ, or the scale is not a finite positive float."""
    with suppress(OverflowError, ZeroDivisionError):
        scale, offset = float(source.multiplier / target.multiplier), 0.0
        if source.known != target.known:
            source, target = _count_cycles(source, target), _count_cycles(target, source)
            (source_factor, source_root), (target_factor, target_root) = map(_get_root_units, (source, target))
            if source_root != target_root:
                return None
            scale *= source_factor / target_factor
            offset = (_get_zero(source) - _get_zero(target)) / target_factor / float(target.multiplier)
        if 0 < scale < math.inf:
            return Conversion(_round_noise(scale), _round_noise(offset))
    return None


def _count_cycles(unit: Unit, other: Unit) -> Unit:
    """Make Hz count turns beside an angular speed, and 1/min beside rpm. Pint would count radians."""
    angles = ("turn", "radian", "degree")
    own_powers, other_powers = dict(unit.known), dict(other.known)
    is_rate = len(own_powers) == 1 and not own_powers.keys() & angles and len(other_powers) == 2
    if is_rate and any(other_powers.get(name) == 1 for name in (angles if "hertz" in own_powers else angles[:1])):
        return unit.multiply_by_power(Unit(known=(("turn", 1),)))
    return unit


def _get_root_units(unit: Unit) -> tuple[float, Any]:
    """Root units keep radians and counts apart from plain ratios, which dimensionality does not."""
    registry = _load_registry()
    powers = {f"delta_{name}" if name in _TEMPERATURE_SCALES else name: exponent for name, exponent in unit.known}
    factor, root_units = registry.get_root_units(registry.UnitsContainer(powers))
    return float(factor), root_units


def _get_zero(unit: Unit) -> float:
    """Return the zero of a temperature scale in kelvin. Within a product, as in °C/min, a degree is a difference."""
    match unit.known:
        case [(name, 1)] if name in _TEMPERATURE_SCALES:
            return float(_load_registry().Quantity(0.0, name).m_as("kelvin"))
    return 0.0


def _round_noise(value: float) -> float:
    """Remove the rounding error of chained factors, so that 1 L is exactly 1000 cm³."""
    rounded = float(f"{value:.12g}")
    return rounded if math.isclose(rounded, value, rel_tol=1e-14) else value


@cache
def _load_registry() -> Any:
    import pint

    return pint.UnitRegistry()
