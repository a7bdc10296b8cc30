"""Expression trees in s, in a normal form, with evaluation and forward-mode differentiation."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from robustid.numerics.arrays import Numbers


@dataclass(frozen=True)
class Number:
    value: float


@dataclass(frozen=True)
class Name:
    name: str


@dataclass(frozen=True)
class Sum:
    terms: tuple[Expression, ...]


@dataclass(frozen=True)
class Product:
    factors: tuple[Expression, ...]


@dataclass(frozen=True)
class Power:
    base: Expression
    exponent: Expression


@dataclass(frozen=True)
class Call:
    """A call of the NumPy function of that name. A formula in s has only exp and tanh, the two with derivatives."""

    function: str
    argument: Expression


type Expression = Number | Name | Sum | Product | Power | Call
type Value = Any
"""A NumPy scalar or array. Parameters and s broadcast against each other."""

S = Name("s")
ZERO, ONE, MINUS_ONE = Number(0.0), Number(1.0), Number(-1.0)


def get_children(node: Expression) -> tuple[Expression, ...]:
    match node:
        case Sum(parts) | Product(parts):
            return parts
        case Power(base, exponent):
            return base, exponent
        case Call(_, argument):
            return (argument,)
    return ()


def walk_tree(node: Expression) -> Iterator[Expression]:
    yield node
    for child in get_children(node):
        yield from walk_tree(child)


def rename_parameters(node: Expression, names: Mapping[str, str]) -> Expression:
    parts = tuple(rename_parameters(child, names) for child in get_children(node))
    match node:
        case Name(name):
            return Name(names.get(name, name))
        case Sum() | Product():
            return type(node)(parts)
        case Power():
            return Power(*parts)
        case Call(function):
            return Call(function, parts[0])
    return node


def list_parameter_names(node: Expression) -> list[str]:
    """Return every occurrence of a parameter, from left to right."""
    return [part.name for part in walk_tree(node) if isinstance(part, Name) and part != S]


def has_s(node: Expression) -> bool:
    return S in walk_tree(node)


def get_terms(node: Expression) -> tuple[Expression, ...]:
    return node.terms if isinstance(node, Sum) else (node,)


def get_factors(node: Expression) -> tuple[Expression, ...]:
    return node.factors if isinstance(node, Product) else (node,)


def get_integer(node: Expression) -> int | None:
    return int(node.value) if isinstance(node, Number) and node.value.is_integer() else None


def build_sum(*parts: Expression) -> Expression:
    terms = tuple(term for part in parts for term in get_terms(part) if term != ZERO)
    if all(isinstance(term, Number) for term in terms):
        return Number(float(sum(term.value for term in terms if isinstance(term, Number))))
    return terms[0] if len(terms) == 1 else Sum(terms)


def build_product(*parts: Expression) -> Expression:
    """Return a flat product with its number first and the factors in s last, which is the cheapest to evaluate."""
    constant, symbolic = 1.0, []
    for factor in (factor for part in parts for factor in get_factors(part)):
        if isinstance(factor, Number):
            constant *= factor.value
        else:
            symbolic.append(factor)
    symbolic.sort(key=has_s)
    factors = symbolic if constant == 1 and symbolic else [Number(constant), *symbolic]
    return factors[0] if len(factors) == 1 else Product(tuple(factors))


def build_power(base: Expression, exponent: Expression) -> Expression:
    """Return the power, distributed over products and nested powers wherever that holds on the right half-plane."""
    is_integer = get_integer(exponent) is not None
    if exponent == ONE:
        return base
    match base:
        case Number(value) if isinstance(exponent, Number):
            with np.errstate(all="ignore"):
                return Number(float(np.float64(value) ** exponent.value))
        case Power(inner, inner_exponent) if is_integer or has_s(inner):
            return build_power(inner, build_product(inner_exponent, exponent))
        case Call("exp", argument):
            return Call("exp", build_product(exponent, argument))
        case Product(factors) if is_integer:
            return build_product(*(build_power(factor, exponent) for factor in factors))
        case Product(factors) if has_s(base):
            coefficient = build_product(*(factor for factor in factors if not has_s(factor)))
            dynamic = (build_power(factor, exponent) for factor in factors if has_s(factor))
            return build_product(ONE if coefficient == ONE else build_power(coefficient, exponent), *dynamic)
    return Power(base, exponent)


def evaluate_expression(
    node: Expression, values: Mapping[str, Value], wrt: Collection[str] = ()
) -> tuple[Value, dict[str, Value]]:
    """Return the value, and its derivative by each name in `wrt` that it depends on. `values` includes s."""
    match node:
        case Name(name):
            return values[name], {name: 1.0} if name in wrt else {}
        case Number(number):
            return np.float64(number), {}
        case Sum(terms):
            total, derivatives = evaluate_expression(terms[0], values, wrt)
            for term in terms[1:]:
                value, next_derivatives = evaluate_expression(term, values, wrt)
                total, derivatives = total + value, _add_derivatives(derivatives, next_derivatives)
            return total, derivatives
        case Product(factors):
            total, derivatives = evaluate_expression(factors[0], values, wrt)
            for factor in factors[1:]:
                value, next_derivatives = evaluate_expression(factor, values, wrt)
                total, derivatives = (
                    total * value,
                    _add_derivatives(
                        _scale_derivatives(derivatives, value), _scale_derivatives(next_derivatives, total)
                    ),
                )
            return total, derivatives
        case Power(base, exponent):
            return _evaluate_power(evaluate_expression(base, values, wrt), exponent, values, wrt)
        case Call(function, argument):
            inner, derivatives = evaluate_expression(argument, values, wrt)
            value = getattr(np, function)(inner)
            return value, derivatives and _scale_derivatives(
                derivatives, value if function == "exp" else 1 - value * value
            )


def _evaluate_power(
    evaluated: tuple[Value, dict[str, Value]], exponent: Expression, values: Mapping[str, Value], wrt: Collection[str]
) -> tuple[Value, dict[str, Value]]:
    base, base_derivatives = evaluated
    if exponent == MINUS_ONE:
        value = 1 / base
        # In this order the factors cannot overflow before they cancel.
        return value, {name: derivative * value * -value for name, derivative in base_derivatives.items()}
    order, order_derivatives = evaluate_expression(exponent, values, wrt)
    # For a batch of orders, one logarithm of s serves all.
    value = np.exp(order * np.log(base)) if np.ndim(order) > np.ndim(base) > 0 else base**order
    derivatives = {name: derivative / base * order * value for name, derivative in base_derivatives.items()}
    if order_derivatives:
        derivatives = _add_derivatives(
            derivatives, _scale_derivatives(order_derivatives, value * np.log(base + (base == 0)))
        )
    return value, derivatives


def _scale_derivatives(derivatives: dict[str, Value], factor: Value) -> dict[str, Value]:
    return {name: derivative * factor for name, derivative in derivatives.items()}


def _add_derivatives(first: dict[str, Value], second: dict[str, Value]) -> dict[str, Value]:
    for name, derivative in second.items():
        first[name] = first[name] + derivative if name in first else derivative
    return first


def evaluate_with_gradient(
    node: Expression, values: Mapping[str, Value], s: Numbers, wrt: Sequence[str], batch: int | None = None
) -> Numbers:
    """Stack the value at `s` and its derivative by each of `wrt`. With `batch`, `values` are columns that long."""
    value, derivatives = evaluate_expression(node, {**values, "s": s}, wrt)
    rows = np.zeros((1 + len(wrt), *(() if batch is None else (batch,)), *s.shape), s.dtype)
    rows[0] = value
    for row, name in enumerate(wrt, 1):
        if name in derivatives:
            rows[row] = derivatives[name]
    return rows


def compute_degree_bound(node: Expression, values: Mapping[str, Value]) -> Value:
    """Return a bound on the absolute power of s in any subexpression."""
    match node:
        case Power(base, exponent):
            return compute_degree_bound(base, values) * np.maximum(
                np.abs(evaluate_expression(exponent, values)[0]), 1.0
            )
        case Product(factors):
            return sum(compute_degree_bound(factor, values) for factor in factors)
        case Sum() | Call():
            return reduce(np.maximum, (compute_degree_bound(child, values) for child in get_children(node)))
    return float(node == S)
