"""A formula as a sum of branches, each with its own dead time."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from itertools import product

import numpy as np

from robustid.errors import InputError
from robustid.models.symbolic import expression as ex
from robustid.models.symbolic.parser import parse_formula

MAX_TERMS = 1000


@dataclass(frozen=True)
class Branch:
    """exp(-delay*s) times a sum of terms."""

    delay: ex.Expression
    terms: tuple[ex.Expression, ...]

    @cached_property
    def dynamics(self) -> ex.Expression:
        return ex.build_sum(*self.terms)

    @cached_property
    def names(self) -> frozenset[str]:
        return frozenset(ex.list_parameter_names(self.delay) + ex.list_parameter_names(self.dynamics))

    def compute_delay(self, values: Mapping[str, ex.Value]) -> float:
        return float(ex.evaluate_expression(self.delay, values)[0])


@dataclass(frozen=True)
class Formula:
    text: str
    expression: ex.Expression
    names: tuple[str, ...]
    branches: tuple[Branch, ...]
    inductances: tuple[ex.Expression, ...] = ()
    """Terms L*s of a circuit. They act only at the jumps of a held input, so they affect no sample."""

    @cached_property
    def terms(self) -> tuple[ex.Expression, ...]:
        return (*(term for branch in self.branches for term in branch.terms), *self.inductances)

    @cached_property
    def delayed_terms(self) -> tuple[ex.Expression, ...]:
        """`terms`, each with its dead time."""

        def apply_delay(term: ex.Expression, delay: ex.Expression) -> ex.Expression:
            if delay == ex.ZERO:
                return term
            return ex.build_product(term, ex.Call("exp", ex.build_product(ex.MINUS_ONE, delay, ex.S)))

        return (
            *(apply_delay(term, branch.delay) for branch in self.branches for term in branch.terms),
            *self.inductances,
        )

    @cached_property
    def orders(self) -> frozenset[str]:
        """The parameters that occur in an exponent."""
        powers = (node for node in ex.walk_tree(self.expression) if isinstance(node, ex.Power))
        return frozenset(name for node in powers for name in ex.list_parameter_names(node.exponent))

    @cached_property
    def delays(self) -> frozenset[str]:
        """The parameters that occur in a dead time."""
        return frozenset(name for branch in self.branches for name in ex.list_parameter_names(branch.delay))

    @cached_property
    def dynamic_names(self) -> frozenset[str]:
        """The parameters that occur outside a dead time."""
        return frozenset(name for term in self.terms for name in ex.list_parameter_names(term))

    def with_names(self, names: Sequence[str]) -> Formula:
        """Rename the parameters. `text` is unchanged."""
        if tuple(names) == self.names:
            return self
        rename = partial(ex.rename_parameters, names=dict(zip(self.names, names, strict=True)))
        return self._map_expressions(rename, tuple(names))

    def _map_expressions(self, transform: Callable[[ex.Expression], ex.Expression], names: tuple[str, ...]) -> Formula:
        branches = tuple(
            Branch(transform(branch.delay), tuple(map(transform, branch.terms))) for branch in self.branches
        )
        return Formula(self.text, transform(self.expression), names, branches, tuple(map(transform, self.inductances)))

    def with_gain(self, gain: str) -> Formula:
        """Multiply every term by a new parameter named `gain`."""
        scaled = self._map_expressions(partial(ex.build_product, ex.Name(gain)), (*self.names, gain))
        pairs = zip(self.branches, scaled.branches, strict=True)
        return replace(scaled, branches=tuple(Branch(old.delay, new.terms) for old, new in pairs))


@lru_cache(maxsize=256)
def read_formula(text: str, inductive: bool = False) -> Formula:
    """Parse `text` and group its terms by dead time. If `inductive`, terms L*s go into `inductances`."""
    expression, names = parse_formula(text)
    branches: dict[ex.Expression, list[ex.Expression]] = {}
    inductances = []
    for delay, term in _expand_terms(expression):
        if _has_delay(term):
            raise InputError(
                f"In {text!r} a dead time is inside a denominator, power or function, which cannot be "
                "simulated. It must multiply a term, as in exp(-L*s)/(1 + tau*s). For a delay inside a "
                "feedback loop, write its Padé form (1 - L*s/2)/(1 + L*s/2)."
            )
        if inductive and ex.S in ex.get_factors(term):
            inductances.append(term)
        else:
            branches.setdefault(delay, []).append(term)
    branch_tuple = tuple(Branch(delay, tuple(terms)) for delay, terms in (branches or {ex.ZERO: [ex.ZERO]}).items())
    return Formula(text, expression, names, branch_tuple, tuple(inductances))


def _split_exponent(argument: ex.Expression) -> tuple[ex.Expression, ex.Expression]:
    """Return the dead time L and the remainder r such that `argument` is -L*s + r."""
    delays, remainder = [], []
    for _, term in _expand_terms(argument):
        factors = ex.get_factors(term)
        if [factor for factor in factors if ex.has_s(factor)] == [ex.S]:
            delays.append(ex.build_product(ex.MINUS_ONE, *(factor for factor in factors if factor != ex.S)))
        else:
            remainder.append(term)
    return ex.build_sum(*delays), ex.build_sum(*remainder)


def _has_delay(node: ex.Expression) -> bool:
    calls = (part for part in ex.walk_tree(node) if isinstance(part, ex.Call) and part.function == "exp")
    return any(_split_exponent(call.argument)[0] != ex.ZERO for call in calls)


@lru_cache(maxsize=4096)
def _expand_terms(node: ex.Expression) -> tuple[tuple[ex.Expression, ex.Expression], ...]:
    """Return the expression as (dead time, term) pairs to be summed.

    A numerator is multiplied out, so that each term has an amplitude that linear least squares can solve for.
    A product of several sums gains nothing by that, and is expanded only if it contains dead times.
    """
    match node:
        case ex.Sum(terms) if ex.has_s(node):
            return tuple(pair for term in terms for pair in _expand_terms(term))
        case ex.Call("exp", argument) if not _has_delay(argument):
            delay, remainder = _split_exponent(argument)
            return ((delay, ex.ONE if remainder == ex.ZERO else ex.Call("exp", remainder)),)
        case ex.Power(base, exponent) if 1 < (ex.get_integer(exponent) or 0) < 20 and _has_delay(base):
            return _expand_terms(ex.Product((base,) * (ex.get_integer(exponent) or 0)))
        case ex.Product(factors):
            has_single_sum = sum(isinstance(factor, ex.Sum) and ex.has_s(factor) for factor in factors) == 1
            expansions = [
                _expand_terms(factor) if has_single_sum or _has_delay(factor) else ((ex.ZERO, factor),)
                for factor in factors
            ]
            if np.prod([float(len(expansion)) for expansion in expansions]) > MAX_TERMS:
                raise InputError(f"Multiplied out, the formula has more than {MAX_TERMS} terms. Simplify it.")
            return tuple(
                (ex.build_sum(*(delay for delay, _ in pairs)), ex.build_product(*(term for _, term in pairs)))
                for pairs in product(*expansions)
            )
    return ((ex.ZERO, node),)
