"""The file format of a model."""

from collections.abc import Callable
from typing import Literal

import numpy as np
from msgspec import Struct

from robustid.errors import InputError
from robustid.models.linear.circuit import Circuit
from robustid.models.linear.discrete import Discrete
from robustid.models.linear.transfer import Transfer
from robustid.models.model import Linear, Model
from robustid.models.plant import Path
from robustid.models.static.baselines import ChargeCurve, ChargeTable, Drift
from robustid.models.static.basis import Basis, Function
from robustid.models.static.breakpoints import DeadZone, Saturation
from robustid.models.static.curves import Curve, Polynomial
from robustid.models.static.knots import KnotCurve, PiecewiseLinear, Spline
from robustid.models.system import Hammerstein, System, Wiener, to_baseline

_UFUNC_FORMULAS: dict[np.ufunc, str] = {
    ufunc: f"{ufunc.__name__}(u)" for ufunc in (np.sqrt, np.exp, np.tanh, np.log, np.sign, np.sin, np.cos)
}
_UFUNC_FORMULAS |= {np.abs: "abs(u)", np.square: "u*u"}


class SavedCurve(Struct, omit_defaults=True, forbid_unknown_fields=True):
    kind: Literal[
        "Polynomial",
        "PiecewiseLinear",
        "Spline",
        "DeadZone",
        "Saturation",
        "Basis",
        "Drift",
        "ChargeCurve",
        "ChargeTable",
    ]
    """The name of the public class."""
    size: int = 0
    """The parameter count of a polynomial or of a curve with knots."""
    knots: list[float] = []
    knots_were_fitted: bool = False
    outputs: list[float] = []
    functions: list[str] = []
    input: int = 1


class SavedPath(Struct, omit_defaults=True, forbid_unknown_fields=True):
    """One input's curve and linear block. Exactly one of `formula`, `circuit` and `discrete` is set."""

    input: str = ""
    curve: SavedCurve | None = None
    formula: str | None = None
    circuit: str | None = None
    discrete: tuple[int, int, int] | None = None
    """na, nb and nk."""
    polarity: Literal[1, -1] = 1


class SavedModel(Struct, omit_defaults=True, forbid_unknown_fields=True):
    kind: Literal["Transfer", "Circuit", "Discrete", "Hammerstein", "Wiener", "System"]
    """The name of the public class."""
    paths: list[SavedPath]
    params: dict[str, float]
    output_curve: SavedCurve | None = None
    baseline: SavedCurve | None = None
    units: dict[str, str] = {}


def check_field(is_valid: object, key_path: str, problem: str) -> None:
    """Unless `is_valid` is true, raise an `InputError` that names the JSON field at `key_path`."""
    if not is_valid:
        raise InputError(f"The field {key_path} {problem}.")


def has_same_dynamics(first: Model, second: Model) -> bool:
    """Compare only the linear blocks' structure, since a fit may set values, move knots and change the polarity."""
    return [str(block) for block in first.plant.linear_blocks] == [str(block) for block in second.plant.linear_blocks]


def format_basis_function(function: Function) -> str:
    """Return `function` as a formula in u, or raise `InputError` if it is arbitrary Python code."""
    if isinstance(function, str):
        return function
    if not isinstance(function, np.ufunc) or function not in _UFUNC_FORMULAS:
        raise InputError(
            f"The basis function {getattr(function, '__name__', function)!r} is Python code, which cannot be saved or "
            'exported. Write it as a formula, as in Basis(["u*abs(u)"]).'
        )
    return _UFUNC_FORMULAS[function]


def encode_model(model: Model) -> SavedModel:
    plant = model.plant
    return SavedModel(
        kind=type(model).__name__,  # type: ignore[arg-type]
        paths=list(map(_encode_path, plant.paths)),
        params=dict(model.params),
        output_curve=_encode_curve(plant.output),
        baseline=_encode_curve(plant.baseline),
        units=dict(model.units),
    )


def _encode_path(path: Path) -> SavedPath:
    linear = path.linear
    saved = SavedPath(path.label, _encode_curve(path.curve), polarity=1 if linear.polarity > 0 else -1)
    if isinstance(linear, Discrete):
        saved.discrete = linear.na, linear.nb, linear.nk
    elif isinstance(linear, Circuit):
        saved.circuit = str(linear)
    else:
        saved.formula = str(linear)
    return saved


def _encode_curve(curve: Curve | None) -> SavedCurve | None:
    if curve is None:
        return None
    saved = SavedCurve(type(curve).__name__)  # type: ignore[arg-type]
    if isinstance(curve, Polynomial | KnotCurve):
        saved.size = len(curve.names)
    if isinstance(curve, KnotCurve) and curve.has_knots:
        saved.knots, saved.knots_were_fitted = curve.knots.tolist(), curve.is_rescalable
    if isinstance(curve, ChargeTable):
        saved.knots, saved.outputs = (column.tolist() for column in curve.table)
    if isinstance(curve, ChargeCurve | ChargeTable):
        saved.input = curve.source.input_index + 1
    if isinstance(curve, Basis):
        saved.functions = list(map(format_basis_function, curve.functions))
    return saved


def decode_model(saved: SavedModel) -> Model:
    """Raises `InputError` if the fields do not describe exactly one model."""
    dynamics = {
        path.input: Hammerstein(_decode_curve(path.curve), _decode_linear(path)) if path.curve else _decode_linear(path)
        for path in saved.paths
    }
    output = _decode_curve(saved.output_curve) if saved.output_curve else None
    baseline = to_baseline(_decode_curve(saved.baseline) if saved.baseline else None)
    system = System(dynamics, output=output, baseline=baseline)
    model: Model = system
    if len(dynamics) == 1:
        if saved.kind == "Hammerstein" and system.curve:
            model = Hammerstein(system.curve, system.linear, output, baseline=baseline)
        elif saved.kind == "Wiener" and output:
            model = Wiener(system.linear, output, baseline=baseline)
        elif not system.plant.curves and saved.kind != "System":
            model = system.linear
    check_field(len(dynamics) == len(saved.paths), "model.paths", "has two inputs with the same name")
    check_field(type(model).__name__ == saved.kind, "model.kind", f"is {saved.kind!r}, which contradicts model.paths")
    return model.with_params(**saved.params).with_units(saved.units)


def _decode_linear(saved: SavedPath) -> Linear:
    is_unique = [saved.formula, saved.circuit, saved.discrete].count(None) == 2
    check_field(is_unique, "model.paths", "needs exactly one of formula, circuit and discrete for each input")
    if saved.discrete is not None:
        return Discrete(*saved.discrete)
    linear = Transfer(saved.formula or "") if saved.circuit is None else Circuit(saved.circuit)
    return linear.with_polarity(saved.polarity)


def _decode_curve(saved: SavedCurve) -> Curve:
    knots = saved.knots or saved.size
    factories: dict[str, Callable[[], Curve]] = {
        "Polynomial": lambda: Polynomial(saved.size),
        "PiecewiseLinear": lambda: PiecewiseLinear(knots),
        "Spline": lambda: Spline(knots),
        "DeadZone": DeadZone,
        "Saturation": Saturation,
        "Basis": lambda: Basis(saved.functions),
        "Drift": lambda: Drift(saved.size),
        "ChargeCurve": lambda: ChargeCurve(knots, input=saved.input),
        "ChargeTable": lambda: ChargeTable(saved.knots, saved.outputs, input=saved.input),
    }
    curve = factories[saved.kind]()
    curve.is_rescalable |= saved.knots_were_fitted
    return curve
