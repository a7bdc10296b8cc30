"""A static curve as the body of a C function of x. `prefix` is that of the header's identifiers."""

from collections.abc import Mapping

import numpy as np

from robustid.errors import InputError
from robustid.models.static.baselines import ChargeTable
from robustid.models.static.basis import Basis
from robustid.models.static.breakpoints import BreakpointCurve, DeadZone
from robustid.models.static.curves import Curve, Polynomial
from robustid.models.static.knots import KnotCurve
from robustid.models.symbolic import expression as ex
from robustid.models.symbolic.parser import parse_formula
from robustid.numerics.arrays import Floats
from robustid.numerics.piecewise import Interpolants
from robustid.storage.model_format import format_basis_function


def format_real(value: float, prefix: str) -> str:
    """Return a literal of the header's floating-point type."""
    return f"({prefix}_real){float(value)!r}"


def format_curve_body(curve: Curve, values: Mapping[str, float], prefix: str) -> str:
    coefficients = curve.get_coefficients(values)
    if isinstance(curve, Polynomial):
        # Horner's rule in double precision, because the powers cancel far from zero.
        horner = "".join(f"x * ({float(value)!r} + " for value in coefficients) + "0.0" + ")" * coefficients.size
        return f"return ({prefix}_real)({horner});"
    if isinstance(curve, BreakpointCurve):
        low, high = (format_real(value, prefix) for value in sorted(curve.get_shape_values(values)))
        clipped = f"(x < {low} ? {low} : x > {high} ? {high} : x)"
        unit_curve = f"x - {clipped}" if isinstance(curve, DeadZone) else clipped
        return f"return {format_real(coefficients[0], prefix)} * ({unit_curve});"
    if isinstance(curve, KnotCurve):
        return _format_piecewise(curve.interpolants, coefficients, prefix)
    if isinstance(curve, ChargeTable):
        start, capacity = (format_real(value, prefix) for value in curve.get_shape_values(values))
        return f"x = {start} + x / {capacity};\n" + _format_piecewise(curve.interpolants, coefficients, prefix)
    if isinstance(curve, Basis):
        nodes = (parse_formula(format_basis_function(function), static=True)[0] for function in curve.functions)
        terms = (
            f"{format_real(coefficient, prefix)} * {_format_expression(node, prefix)}"
            for coefficient, node in zip(coefficients, nodes, strict=True)
        )
        return f"return {' + '.join(terms)};"
    raise InputError(f"{curve} cannot be exported as C.")


def _format_piecewise(interpolants: Interpolants, coefficients: Floats, prefix: str) -> str:
    """Return a binary search for the cubic piece that contains x, and its evaluation."""
    knots = interpolants.knots
    table = np.column_stack([np.append(knots[0], knots), interpolants.pieces @ coefficients])
    rows = ",\n    ".join("{" + ", ".join(format_real(value, prefix) for value in row) + "}" for row in table)
    return (
        f"static const {prefix}_real pieces[][5] = {{ /* start, then the coefficients of (x - start)^0 to ^3 */\n"
        f"    {rows}}};\n"
        f"int low = 0, high = {knots.size};\n"
        "while (low < high) {\n"
        "    const int middle = (low + high + 1) / 2;\n"
        "    if (x < pieces[middle][0]) high = middle - 1; else low = middle;\n"
        "}\n"
        "x -= pieces[low][0];\n"
        "return pieces[low][1] + x * (pieces[low][2] + x * (pieces[low][3] + x * pieces[low][4]));"
    )


def _format_expression(node: ex.Expression, prefix: str) -> str:
    operands = [_format_expression(child, prefix) for child in ex.get_children(node)]
    match node:
        case ex.Number(value):
            return format_real(value, prefix)
        case ex.Sum() | ex.Product():
            return "(" + (" + " if isinstance(node, ex.Sum) else " * ").join(operands) + ")"
        case ex.Power():
            return f"{prefix}_libm(pow({operands[0]}, {operands[1]}))"
        case ex.Call("sign"):
            return f"({prefix}_real)(({operands[0]} > 0) - ({operands[0]} < 0))"
        case ex.Call(function):
            return f"{prefix}_libm({'fabs' if function == 'abs' else function}({operands[0]}))"
    return "x"
