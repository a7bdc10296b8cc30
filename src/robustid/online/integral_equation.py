"""A transfer function as the integral equation of the correntropy paper (Eq. 17–24), linear in its coefficients."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from robustid.errors import InputError
from robustid.models.linear.response import to_numpy_scalars
from robustid.models.linear.transfer import Transfer
from robustid.models.symbolic import expression as ex
from robustid.numerics.arrays import Floats
from robustid.online.block_pulse import require_order

_INPUT, _OUTPUT = 0, 1  # columns of a sample


@dataclass(frozen=True, eq=False)
class IntegralEquation:
    """A linear regression on fractional integrals: integral j is that of column `columns[j]`, of order `orders[j]`."""

    free_names: tuple[str, ...]
    orders: list[float]
    columns: list[int]
    coefficients: Floats
    """Shape (1 + parameter, integral). Row 0 gives the target, and row 1 + i the regressor of `free_names[i]`."""


class _Monomial(NamedTuple):
    order: float
    """The power of s."""
    coefficient: Floats
    """Its constant part, then its multiple of each free parameter."""


def build_integral_equation(model: Transfer) -> IntegralEquation:
    """Rewrite A(s)·y = B(s)·u by dividing both sides by the highest power of s.

    Raises:
        InputError: `model` is not a causal ratio of sums of known powers of s, with a known leading coefficient.
    """
    free_names = tuple(name for name in model.names if name not in model.params)
    if free_orders := [name for name in free_names if name in model.formula.orders]:
        raise InputError(
            f"This method needs known orders. Write a number for {free_orders[0]}, or set it with with_params."
        )
    numerator_terms, denominator_terms = _split_ratio(model)
    denominator = [_parse_monomial(term, model, free_names) for term in denominator_terms]
    max_order = max(term.order for term in denominator)
    leading = sum((term.coefficient for term in denominator if term.order == max_order), np.zeros(1 + len(free_names)))
    if leading[1:].any() or leading[0] == 0:
        raise _build_form_error(model)
    numerator = [_parse_monomial(term, model, free_names) for term in numerator_terms]
    if any(term.order > max_order for term in numerator):
        raise InputError(f"{str(model)!r} is not causal: its numerator's order exceeds its denominator's.")
    # In A·y − B·u = 0, the known terms stay on the left as the target, and the others move to the right.
    signed = [*(term.coefficient for term in denominator), *(-term.coefficient for term in numerator)]
    coefficients = np.array(signed).T / leading[0]
    coefficients[1:] *= -1
    orders = [require_order(max_order - term.order) for term in denominator + numerator]
    columns = [_OUTPUT] * len(denominator) + [_INPUT] * len(numerator)
    return IntegralEquation(free_names, orders, columns, np.ascontiguousarray(coefficients))


def _split_ratio(model: Transfer) -> tuple[list[ex.Expression], list[ex.Expression]]:
    """Return the terms of the numerator and of the denominator."""
    terms = model.formula.terms
    reciprocals = {
        factor
        for term in terms
        for factor in ex.get_factors(term)
        if isinstance(factor, ex.Power) and isinstance(factor.base, ex.Sum)
    }
    reciprocal = next(iter(reciprocals), ex.Power(ex.ONE, ex.MINUS_ONE))
    has_delay = any(branch.delay != ex.ZERO for branch in model.formula.branches)
    is_common = not reciprocals or all(ex.get_factors(term).count(reciprocal) == 1 for term in terms)
    if len(reciprocals) > 1 or reciprocal.exponent != ex.MINUS_ONE or has_delay or not is_common:
        raise _build_form_error(model)
    numerator = [
        ex.build_product(*(factor for factor in ex.get_factors(term) if factor != reciprocal)) for term in terms
    ]
    return numerator, list(ex.get_terms(reciprocal.base))


def _parse_monomial(term: ex.Expression, model: Transfer, free_names: tuple[str, ...]) -> _Monomial:
    fixed, order, scale, index = to_numpy_scalars(model.params), 0.0, 1.0, 0
    for factor in ex.get_factors(term):
        match factor:
            case ex.Name("s"):
                order += 1
            case ex.Power(ex.Name("s"), exponent):
                order += float(ex.evaluate_expression(exponent, fixed)[0])
            case ex.Name(name) if name in free_names and not index:
                index = 1 + free_names.index(name)
            case _ if not ex.has_s(factor) and all(name in fixed for name in ex.list_parameter_names(factor)):
                scale *= float(ex.evaluate_expression(factor, fixed)[0])
            case _:
                raise _build_form_error(model)
    return _Monomial(order, scale * np.eye(1 + len(free_names))[index])


def _build_form_error(model: Transfer) -> InputError:
    return InputError(
        f"This method cannot track {str(model)!r}. It needs a ratio of sums of powers of s, each with one coefficient, "
        "and none on the denominator's highest power, as in b/(s^2.2 + a1*s^1.1 + a0)."
    )
