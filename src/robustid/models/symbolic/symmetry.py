"""Interchangeable parts of a formula, and the canonical labeling that every fit reports."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from robustid.models.symbolic import expression as ex
from robustid.models.symbolic.balance import CONSTANT_COLUMN, LOG_S_COLUMN, compute_balances
from robustid.models.symbolic.formula import Formula


def find_order_chains(formula: Formula, unconstrained: Collection[str], values: Mapping[str, float]) -> list[list[str]]:
    """Return chains of orders, lowest first, whose terms in one sum can be permuted without changing the model.

    A bare power of s is the highest. Otherwise orders increase after a leading constant, and decrease without one.
    `unconstrained` names the parameters that are free and have no bounds or initial value.
    """
    occurrences = ex.list_parameter_names(formula.expression)
    single_use_names = {name for name in unconstrained if occurrences.count(name) == 1}
    chains = []
    for node in ex.walk_tree(formula.expression):
        if isinstance(node, ex.Sum):
            terms = node.terms[::-1] if ex.has_s(node.terms[0]) else node.terms
            term_orders = [
                (term, _get_order_name(term)) for term in sorted(terms, key=lambda term: isinstance(term, ex.Power))
            ]
            chain = [name for _, name in term_orders if name is not None and name in single_use_names]
            if len(chain) > 1:
                chains.append(chain)
    if not chains:
        return []
    coefficients = [name for name in unconstrained if name in formula.dynamic_names - formula.orders]
    matrix = compute_balances(ex.build_sum(*formula.terms), coefficients, values, 1)[0, :, :CONSTANT_COLUMN]
    return chains if coefficients and np.linalg.matrix_rank(matrix) == len(matrix) else []


def _get_order_name(term: ex.Expression) -> str | None:
    match [factor for factor in ex.get_factors(term) if ex.has_s(factor)]:
        case [ex.Power(ex.Name("s"), ex.Name(name) | ex.Product((ex.Number(), ex.Name(name))))]:
            return name
    return None


def sort_by_corner_frequency(
    formula: Formula, unconstrained: Collection[str], values: Mapping[str, float]
) -> dict[str, float]:
    """Permute `values` so that interchangeable terms or factors are sorted by corner frequency, highest first."""
    occurrences = ex.list_parameter_names(formula.expression)
    relabeled = dict(values)
    for node in ex.walk_tree(formula.expression):
        if not isinstance(node, ex.Sum | ex.Product):
            continue
        groups: dict[str, list[tuple[ex.Expression, list[str]]]] = {}
        for part in filter(ex.has_s, ex.get_children(node)):
            part_names = ex.list_parameter_names(part)
            private_names = [
                name
                for name in dict.fromkeys(part_names)
                if name in unconstrained and part_names.count(name) == occurrences.count(name)
            ]
            groups.setdefault(_format_template(part, private_names), []).append((part, private_names))
        for group in (group for group in groups.values() if len(group) > 1):
            ranked = sorted(group, key=lambda member: -_compute_log_corner(member[0], relabeled))
            pairs = zip(
                (name for _, private_names in group for name in private_names),
                (name for _, private_names in ranked for name in private_names),
                strict=True,
            )
            relabeled |= {name: relabeled[source] for name, source in pairs}
    return relabeled


def _format_template(part: ex.Expression, private_names: Sequence[str]) -> str:
    """Return a key that is equal for parts that differ only in their `private_names`."""
    text = repr(part)
    for index, name in enumerate(private_names):
        text = text.replace(repr(ex.Name(name)), f"#{index}")
    return text


def _compute_log_corner(part: ex.Expression, values: Mapping[str, float]) -> float:
    rows = compute_balances(part, (), values, 1)[0, :-1]
    rows = rows[rows[:, LOG_S_COLUMN] != 0]
    return float(np.mean(-rows[:, CONSTANT_COLUMN] / rows[:, LOG_S_COLUMN])) if len(rows) else 0.0
