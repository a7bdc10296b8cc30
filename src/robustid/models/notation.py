"""The command line's text notation for curves, baselines and models."""

import shlex
from pathlib import Path

from robustid.data.checks import require_finite
from robustid.errors import InputError, build_name_error
from robustid.models.linear.circuit import Circuit
from robustid.models.linear.discrete import Discrete
from robustid.models.linear_block import LinearBlock
from robustid.models.model import Model
from robustid.models.static.baselines import Baseline, ChargeCurve, ChargeTable, Drift
from robustid.models.static.basis import Basis
from robustid.models.static.breakpoints import DeadZone, Saturation
from robustid.models.static.curves import Curve, Polynomial
from robustid.models.static.knots import KnotCurve, PiecewiseLinear, Spline

_CURVES = ("poly:N", "pwl:N", "spline:N", "deadzone", "saturation", "basis:F1,F2", "none")
_BASELINES = ("constant", "drift", "drift:N", "charge", "charge:N", "table:FILE")


def _parse_integer(text: str) -> int:
    if not text.strip().isdecimal():
        raise InputError(f"A whole number is needed in place of {text!r}.")
    return int(text)


def _parse_knots(text: str) -> int | list[float]:
    return [require_finite(item, "A knot") for item in text.split(",")] if "," in text else _parse_integer(text)


def read_curve(text: str) -> Curve | None:
    kind, _, argument = (part.strip() for part in text.partition(":"))
    match kind.lower().replace("-", ""), bool(argument):
        case "poly" | "polynomial", True:
            return Polynomial(_parse_integer(argument))
        case "pwl" | "piecewise", True:
            return PiecewiseLinear(_parse_knots(argument))
        case "spline", True:
            return Spline(_parse_knots(argument))
        case "basis", True:
            return Basis([item.strip() for item in argument.split(",")])
        case "deadzone", False:
            return DeadZone()
        case "saturation", False:
            return Saturation()
        case "none", False:
            return None
    raise build_name_error("curve like", text, _CURVES)


def read_baseline(text: str) -> Baseline | None:
    kind, _, argument = (part.strip() for part in text.partition(":"))
    match kind.lower(), bool(argument):
        case "constant", False:
            return None
        case "drift", _:
            return Drift(_parse_integer(argument or "1"))
        case "charge", _:
            return ChargeCurve(_parse_knots(argument)) if argument else ChargeCurve()
        case "table", True:
            return ChargeTable.read(Path(argument))
    raise build_name_error("baseline like", text, _BASELINES)


def read_discrete(text: str) -> Discrete:
    orders = [_parse_integer(item) for item in text.split(",")]
    if len(orders) not in (2, 3):
        raise InputError(f"A discrete model needs NA,NB,NK, as in 2,3,0, not {text!r}.")
    return Discrete(*orders)


def _format_curve(curve: Curve | None) -> str:
    match curve:
        case None:
            return "none"
        case KnotCurve():
            kind = "charge" if isinstance(curve, ChargeCurve) else "spline" if curve.smooth else "pwl"
            return f"{kind}:{len(curve.names) if curve.is_rescalable else ','.join(map(repr, curve.knots.tolist()))}"
        case Basis():
            formulas = (getattr(item, "__name__", "") + "(u)" if callable(item) else item for item in curve.functions)
            return "basis:" + ",".join(formulas)
        case Polynomial():
            return f"{'drift' if isinstance(curve, Drift) else 'poly'}:{len(curve.names)}"
        case ChargeTable():
            return "table:FILE"
    return type(curve).__name__.lower()


def _format_linear_options(block: LinearBlock) -> list[str]:
    if isinstance(block, Discrete):
        return ["--discrete", f"{block.na},{block.nb},{block.nk}"]
    return ["--circuit" if isinstance(block, Circuit) else "--model", str(block)]


def format_options(model: Model) -> str:
    """Return the shell-quoted options of `robustid fit` that select the structure of `model`."""
    plant = model.plant
    options = [word for path in plant.paths for word in _format_linear_options(path.linear)]
    if any(path.curve for path in plant.paths):
        options += [word for path in plant.paths for word in ("--input-curve", _format_curve(path.curve))]
    for option, curve in (("--output-curve", plant.output), ("--baseline", plant.baseline)):
        options += [option, _format_curve(curve)] if curve else []
    return shlex.join(options)
