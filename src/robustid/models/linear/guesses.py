"""Bounds, random initial guesses and step scalings for the parameters of a formula."""

from collections.abc import Mapping, Sequence
from functools import lru_cache

import numpy as np

from robustid.models.parameter import Parameter
from robustid.models.protocols import DataScales, StepScaling
from robustid.models.symbolic import expression as ex
from robustid.models.symbolic.asymptotes import compute_feedthrough, get_asymptotic_points
from robustid.models.symbolic.balance import CONSTANT_COLUMN, LOG_S_COLUMN, compute_balances, solve_log_coefficients
from robustid.models.symbolic.formula import Formula
from robustid.numerics.arrays import Floats

MIN_ORDER, MAX_ORDER = 0.02, 8.0
_ORDER_STEP_WEIGHT = 4.0  # a change of 0.25 in an order counts as much as a factor e in a coefficient


@lru_cache(maxsize=256)
def describe_parameters(formula: Formula) -> tuple[Parameter, ...]:
    """Return bounds and transforms. Dead times are non-negative, and orders positive unless that is not causal."""
    min_order = MIN_ORDER if _is_causal_with_positive_orders(formula) else -MAX_ORDER

    def describe_parameter(name: str) -> Parameter:
        if name in formula.orders:
            return Parameter(name, min_order, 2.0 if _is_unstable_above_order_two(formula, name) else MAX_ORDER)
        if name not in formula.dynamic_names and _is_plain_delay(formula, name):
            return Parameter(name, lower=0.0)
        return Parameter(name, transform="log", linear=_is_linear_parameter(formula, name))

    return tuple(map(describe_parameter, formula.names))


def _is_unstable_above_order_two(formula: Formula, order: str) -> bool:
    """Return whether `order` is that of a denominator c*s^order + d, which above 2 is unstable for any c and d."""
    for node in ex.walk_tree(formula.expression):
        if isinstance(node, ex.Power) and isinstance(node.base, ex.Sum) and node.exponent == ex.MINUS_ONE:
            dynamic_factors = [
                factor for term in node.base.terms for factor in ex.get_factors(term) if ex.has_s(factor)
            ]
            if dynamic_factors == [ex.Power(ex.S, ex.Name(order))]:
                return True
    return False


def _is_plain_delay(formula: Formula, name: str) -> bool:
    """Return whether every dead time is affine in the parameter `name`."""
    values = dict.fromkeys(formula.names, np.float64(1.0)) | {name: np.array([1.0, 2.0])}
    with np.errstate(all="ignore"):
        derivatives = [
            ex.evaluate_expression(branch.delay, values, [name])[1].get(name, 0.0) for branch in formula.branches
        ]
    return all(np.ptp(derivative) == 0 for derivative in derivatives)


def _is_linear_parameter(formula: Formula, name: str) -> bool:
    counts = ((ex.list_parameter_names(term).count(name), ex.get_factors(term)) for term in formula.terms)
    return name not in formula.delays and all(
        count == 0 or (count == 1 and ex.Name(name) in factors) for count, factors in counts
    )


def _is_causal_with_positive_orders(formula: Formula) -> bool:
    rng = np.random.default_rng(0)
    values = {name: rng.uniform(0.1, 2.0, (64, 1)) for name in formula.names}
    expression = ex.build_sum(*formula.terms)
    with np.errstate(all="ignore"):
        far_points = get_asymptotic_points(expression, values)
        far_values = ex.evaluate_with_gradient(expression, values, far_points, (), 64)
        return bool(np.isfinite(compute_feedthrough(far_values, far_points)).any())


def draw_initial_values(
    formula: Formula, scales: DataScales, free: Sequence[Parameter], given: Mapping[str, float], count: int,
    seed: int,
) -> dict[str, Floats]:  # fmt: skip
    """Draw orders, and coefficients that put each corner at a random frequency in the record's band."""
    rng = np.random.default_rng(seed)
    own_parameters = [parameter for parameter in free if parameter.name in formula.names]
    values: dict[str, ex.Value] = {name: np.full(count, given[name]) for name in formula.names if name in given}
    for parameter in own_parameters:
        if parameter.name in given:
            continue
        if parameter.name in formula.orders:
            values[parameter.name] = _draw_orders(formula, parameter, rng, count)
        elif parameter.transform == "identity":
            values[parameter.name] = np.full(count, np.clip(0.0, parameter.lower, parameter.upper))
    unknown = [parameter for parameter in own_parameters if parameter.name not in values]
    if unknown:
        rows = compute_balances(
            build_dimensional_expression(formula), [parameter.name for parameter in unknown], values, count
        )
        frequencies = rng.uniform(np.log(scales.band[0]), np.log(scales.band[1]), rows.shape[:2])
        log_magnitudes = np.where(np.abs(rows[..., LOG_S_COLUMN]) < 0.05, rng.normal(0.0, 1.5, rows.shape[:2]), 0.0)
        log_magnitudes[:, -1] = np.log(scales.gain)
        magnitudes = np.exp(np.clip(solve_log_coefficients(rows, frequencies, log_magnitudes), -600, 600))
        for parameter, magnitude in zip(unknown, magnitudes.T, strict=True):
            values[parameter.name] = _move_into_bounds(parameter, magnitude, rng)
    return {parameter.name: values[parameter.name] for parameter in own_parameters}


def build_dimensional_expression(formula: Formula) -> ex.Expression:
    """Return the formula without its dead times, except those that a coefficient sets, which act as corners."""
    corners = (
        ex.Call("exp", ex.build_product(branch.delay, ex.S))
        for branch in formula.branches
        if any(
            p.transform == "log" and p.name in ex.list_parameter_names(branch.delay)
            for p in describe_parameters(formula)
        )
    )
    return ex.build_product(ex.build_sum(*formula.terms), *corners)


def _draw_orders(formula: Formula, parameter: Parameter, rng: np.random.Generator, count: int) -> Floats:
    # A sum of several powers of s reaches higher orders than a lone power does.
    sums = (node for node in ex.walk_tree(formula.expression) if isinstance(node, ex.Sum))
    power_count = max(
        (sum(map(ex.has_s, node.terms)) for node in sums if parameter.name in ex.list_parameter_names(node)), default=1
    )
    max_orders = np.where(rng.random(count) < 0.5, 1.1, min(0.9 + power_count, 4.0))
    orders = rng.uniform(0.15, max_orders)
    if parameter.lower < 0:
        orders *= rng.choice([-1.0, 1.0], count)
    fallback_orders = rng.uniform(
        max(parameter.lower, -MAX_ORDER), max(min(parameter.upper, 3.0), parameter.lower), count
    )
    return np.where((parameter.lower <= orders) & (orders <= parameter.upper), orders, fallback_orders)


def _move_into_bounds(parameter: Parameter, magnitude: Floats, rng: np.random.Generator) -> Floats:
    values = -magnitude if parameter.upper <= 0 else magnitude
    clipped = np.clip(values, parameter.lower, parameter.upper)
    # Clipping alone would make many guesses identical.
    perturbed = clipped * np.exp(np.sign(np.abs(clipped) - magnitude) * rng.exponential(0.5, magnitude.size))
    return np.clip(perturbed, parameter.lower, parameter.upper)


def build_step_scalings(
    formula: Formula, scales: DataScales, free: Sequence[Parameter], fixed: Mapping[str, float]
) -> list[StepScaling]:
    """Scale steps by how far they move the balances at mid-band, which is independent of units."""
    own_parameters = [parameter for parameter in free if parameter.name in formula.names]
    orders = [p.name for p in own_parameters if p.name in formula.orders]
    coefficients = [p.name for p in own_parameters if p.transform == "log"]
    delays = [p.name for p in own_parameters if p.name not in orders and p.name not in coefficients]
    order_steps = 1e-6 * np.eye(1 + len(orders))[1:]
    values = dict(fixed) | dict.fromkeys(delays, 1.0) | dict(zip(orders, 0.8 + order_steps, strict=True))
    rows = compute_balances(build_dimensional_expression(formula), coefficients, values, 1 + len(orders))
    center = float(np.mean(np.log(scales.band)))
    log_magnitudes = np.append(np.zeros(rows.shape[1] - 1), np.log(scales.gain))
    log_balances = rows @ np.append(solve_log_coefficients(rows[0], center, log_magnitudes), [1.0, center])
    matrix = rows[0, :, :CONSTANT_COLUMN]
    derivatives = np.hstack([matrix, (log_balances[1:] - log_balances[0]).T / 1e-6])
    null_projection = 0.3 * (np.eye(len(coefficients)) - np.linalg.pinv(matrix) @ matrix)
    return [
        *(dict(zip(coefficients + orders, row, strict=True)) for row in derivatives),
        *(dict(zip(coefficients, row, strict=True)) for row in null_projection),
        *({name: _ORDER_STEP_WEIGHT} for name in orders),
        *({name: 1 / max(scales.step, scales.duration / 50)} for name in delays),
    ]
