"""The units of a model's parameters, from those of its input, output and time."""

from collections.abc import Mapping

import numpy as np

from robustid.data.origin import list_roles
from robustid.models.linear.guesses import build_dimensional_expression
from robustid.models.linear.transfer import Transfer
from robustid.models.linear_block import LinearBlock
from robustid.models.plant import Plant
from robustid.models.static.baselines import ChargeCurve, Drift
from robustid.models.static.curves import Polynomial
from robustid.models.symbolic.balance import CONSTANT_COLUMN, LOG_S_COLUMN, compute_balances

_GAIN = "#gain"


def derive_plant_units(plant: Plant, values: Mapping[str, float], units_by_role: Mapping[str, str]) -> dict[str, str]:
    """Return the unit of each parameter for which it follows from the units of the record's columns."""
    time_unit, measured_unit, units = units_by_role.get("time", ""), units_by_role.get("output", ""), dict[str, str]()
    output_unit = measured_unit if plant.output is None else ""
    for path, role in zip(plant.paths, list_roles("input", len(plant.paths)), strict=True):
        input_unit, curve = units_by_role.get(role, ""), path.curve
        if curve is not None:
            units |= dict.fromkeys(curve.shape_names, input_unit)
            # A curve that is normalized to a unit slope preserves the input's unit.
            slopes = curve.coefficients if curve.has_slopes else ()
            if isinstance(curve, Polynomial):
                slopes = curve.coefficients[:1]
            input_unit = input_unit if any(abs(values[name]) == 1 for name in slopes) else ""
        units |= derive_transfer_units(
            path.linear, values, output_unit, input_unit, time_unit, scaled=curve is not None or not output_unit
        )
    if isinstance(baseline := plant.baseline, Drift):
        units |= {name: _format_unit([(measured_unit, 1), (time_unit, -k)]) for k, name in enumerate(baseline.names, 1)}
    elif isinstance(baseline, ChargeCurve):
        current_unit = units_by_role.get(list_roles("input", len(plant.paths))[baseline.source.input_index], "")
        units |= dict.fromkeys(baseline.names, _format_unit([(measured_unit, 1), (current_unit, -1), (time_unit, -1)]))
    return {name: unit for name, unit in units.items() if unit}


def derive_transfer_units(
    model: LinearBlock,
    values: Mapping[str, float],
    output_unit: str,
    input_unit: str | None,
    time_unit: str,
    *,
    scaled: bool = False,
) -> dict[str, str]:
    """Return the units of a formula's parameters, by dimensional analysis.

    An empty string is an unknown unit. If `input_unit` is None, `output_unit` is the unit of G itself. If `scaled`, a
    curve may carry the gain.
    """
    if not isinstance(model, Transfer):
        return {}
    model = model.with_gain(_GAIN) if scaled and not model.get_gain_exponents({}) else model
    formula = model.formula
    names = [parameter.name for parameter in model.parameters if parameter.transform == "log"]
    units = {name: time_unit for name in formula.delays if name not in names and time_unit}
    if not names:
        return units
    rows = compute_balances(
        build_dimensional_expression(formula), names, {**dict.fromkeys(formula.delays, 1.0), **values}, 1
    )[0]
    # Each balance is dimensionless, except the last, which has the unit of G.
    matrix = rows[:, :CONSTANT_COLUMN]
    targets = np.column_stack([np.arange(len(rows)) == len(rows) - 1, rows[:, LOG_S_COLUMN]])
    powers, _, rank, _ = np.linalg.lstsq(matrix, targets)
    if rank < len(names) or not np.allclose(matrix @ powers, targets, atol=1e-9):
        return units
    for name, (gain_power, time_power) in zip(names, powers.round(9), strict=True):
        input_factors = [] if input_unit is None else [(input_unit, -gain_power)]
        factors = [(output_unit, gain_power), *input_factors, (time_unit, time_power)]
        if name != _GAIN and (unit := _format_unit(factors)):
            units[name] = unit
    return units


def _format_unit(factors: list[tuple[str, float]]) -> str:
    """Format a product of (unit, power) pairs. Empty if any unit is unknown."""
    if not all(unit for unit, power in factors if power):
        return ""

    def format_factors(sign: int) -> list[str]:
        signed_factors = ((f"({unit})" if set(unit) & set("/^ ") else unit, sign * power) for unit, power in factors)
        return [unit if power == 1 else f"{unit}^{power:.3g}" for unit, power in signed_factors if power > 0]

    numerator, denominator = "·".join(format_factors(1)), format_factors(-1)
    if not denominator:
        return numerator
    return f"{numerator or 1}/" + (denominator[0] if len(denominator) == 1 else f"({'·'.join(denominator)})")
