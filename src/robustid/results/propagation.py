"""The uncertainty of a function of a fit's parameters, by the delta method."""

import re
from collections.abc import Callable, Mapping
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from robustid.data.checks import require_finite
from robustid.errors import InputError, build_name_error
from robustid.models.protocols import InfeasibleValuesError
from robustid.models.symbolic import expression as ex
from robustid.models.symbolic.parser import parse_formula
from robustid.numerics.arrays import Floats
from robustid.results.covariance import Covariance

type Function = Callable[[dict[str, float]], Floats]

_RELATIVE_STEP = 1e-4


class Band[Value: (float, Floats)](NamedTuple):
    """An estimate with its standard error and confidence interval, which are infinite if it is undetermined."""

    value: Value
    stderr: Value
    low: Value
    high: Value


def compute_t_quantile(level: float, degrees_of_freedom: float) -> float:
    """The half-width of an interval in standard errors. Fisher's series avoids a slow import of SciPy."""
    if not 0 < require_finite(level, "level") < 1:
        raise InputError(f"level must lie between 0 and 1, such as 0.95, not {level!r}.")
    z = NormalDist().inv_cdf((1 + level) / 2)
    terms = (z**2 + 1) / 4, (5 * z**4 + 16 * z**2 + 3) / 96, (3 * z**6 + 19 * z**4 + 17 * z**2 - 15) / 384
    return z * (1 + sum(term / max(degrees_of_freedom, 2.0) ** k for k, term in enumerate(terms, 1)))


@np.errstate(over="ignore")  # an error too large to square is as good as infinite
def propagate_covariance(
    function: Function, params: Mapping[str, float], covariance: Covariance, level: float
) -> Band[Floats]:
    """By central differences along each column of `covariance`."""
    point, value = np.array(list(params.values())), function(dict(params))
    scales = np.maximum(np.abs(point), np.linalg.norm(covariance.factor, axis=1))
    scales[~(scales > 0)] = 1.0

    def evaluate_at(shift: Floats) -> Floats:
        return function(dict(zip(params, (point + shift).tolist(), strict=True)))

    def compute_change(direction: Floats) -> tuple[Floats, float]:
        step = _RELATIVE_STEP / np.abs(direction / scales).max()
        try:
            return (evaluate_at(step * direction) - evaluate_at(-step * direction)) / 2, step
        except InfeasibleValuesError:  # at a limit, such as a dead time of zero
            step *= np.sign(direction[np.abs(np.where(point == 0, direction, 1e-9 * direction) / scales).argmax()])
            return evaluate_at(step * direction) - value, step

    variance = np.zeros(value.shape)
    for direction in covariance.factor.T[covariance.factor.any(axis=0)]:
        change, step = compute_change(direction)
        variance += np.square(change / step)
    for direction in covariance.null_space.T[covariance.null_space.any(axis=0)]:
        negligible_change = 1e-2 * _RELATIVE_STEP * (np.ptp(value) or np.abs(value).max())
        variance[np.abs(compute_change(direction)[0]) > negligible_change] = np.inf
    stderr = np.sqrt(variance)
    margin = compute_t_quantile(level, covariance.degrees_of_freedom) * stderr
    return Band(value, stderr, value - margin, value + margin)


def compile_formula(text: str, params: Mapping[str, float]) -> Function:
    """A formula in the parameters' names, which may contain dots and spaces."""
    if not isinstance(text, str):
        raise InputError(f"Give a formula of the parameters, such as 'R1*C1', not {text!r}.")
    unparsable = sorted((name for name in params if not name.isidentifier() or name == "offset"), key=len, reverse=True)
    names = {name: name for name in params}
    for k, name in enumerate(unparsable):
        alias = f"_{k}_"
        text = re.sub(rf"(?<![\w.]){re.escape(name)}(?![\w.])", alias, text)
        names[alias] = name
    expression = parse_formula(text, static=True)[0]
    for node in ex.walk_tree(expression):
        if isinstance(node, ex.Name) and node.name not in names and node.name != "pi":
            raise build_name_error("parameter", node.name, params)

    @np.errstate(all="ignore")
    def evaluate_formula(values: dict[str, float]) -> Floats:
        scalars = {"pi": np.pi} | {alias: np.float64(values[name]) for alias, name in names.items()}
        return np.array([ex.evaluate_expression(expression, scalars)[0]], dtype=float)

    return evaluate_formula
