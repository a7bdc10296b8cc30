"""Amplitudes: ways to multiply some terms of a formula by any factor, leaving the others as they are.

In R + 1/(Q*s^alpha) they are R and 1/Q. In R/(1 + R*C*s) there is one: multiply R and divide C. A search
solves for these factors, signs included, by linear least squares.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from robustid.models.symbolic import expression as ex
from robustid.models.symbolic.formula import Formula
from robustid.numerics.arrays import Floats

_PROBE_COUNT = 24


@dataclass(frozen=True, eq=False)
class Amplitude:
    """Multiplying each coefficient by c**exponent multiplies the terms with these indices by c."""

    terms: tuple[int, ...]
    exponents: Floats
    reversible: bool
    """Whether c may be negative."""


def find_amplitudes(formula: Formula, coefficients: Sequence[str], given: Mapping[str, float]) -> list[Amplitude]:
    """Find amplitudes of disjoint sets of terms, by probing at random values. Only `coefficients` are scaled."""
    rng = np.random.default_rng(0)
    probe_count = _PROBE_COUNT + 2 * len(coefficients)
    values = {name: rng.uniform(0.5, 1.5, probe_count) for name in formula.names}
    values |= {name: value * 0 for name, value in values.items() if given.get(name) == 0 and name not in coefficients}
    s = rng.uniform(0.5, 2.0, probe_count)

    def evaluate_terms(factors: Floats, wrt: Sequence[str]) -> Floats:
        scaled = values | {name: values[name] * factor for name, factor in zip(coefficients, factors, strict=True)}
        return np.stack([ex.evaluate_with_gradient(term, scaled, s, wrt) for term in formula.terms], axis=1)

    if not coefficients:
        return []
    rows = np.nan_to_num(evaluate_terms(np.ones(len(coefficients)), coefficients), posinf=0.0, neginf=0.0)
    terms = rows[0]
    log_derivatives = (rows[1:] * np.array([values[name] for name in coefficients])[:, None]).reshape(
        len(coefficients), -1
    )
    amplitudes: list[Amplitude] = []
    term_indices = range(len(terms))
    groups_by_coefficient = [
        [k for k in term_indices if name in ex.list_parameter_names(formula.terms[k])] for name in coefficients
    ]
    for group in [*([k] for k in term_indices), *groups_by_coefficient, term_indices]:
        assigned = {k for amplitude in amplitudes for k in amplitude.terms}
        members = tuple(k for k in group if k not in assigned)
        is_member = np.isin(term_indices, members)[:, None]
        if (terms * is_member).any() and (
            exponents := _solve_sparse(log_derivatives, (terms * is_member).ravel())
        ) is not None:
            flipped = evaluate_terms((-1.0) ** exponents, ())[0]
            amplitudes.append(Amplitude(members, exponents, np.allclose(flipped, np.where(is_member, -terms, terms))))
    return amplitudes


@lru_cache(maxsize=256)
def find_gain_exponents(
    formula: Formula, coefficients: tuple[str, ...], zeros: frozenset[str]
) -> tuple[tuple[str, float], ...]:
    """Return (name, exponent) pairs of an amplitude that covers every term, or () if there is none."""
    with np.errstate(all="ignore"):
        amplitudes = find_amplitudes(formula, coefficients, dict.fromkeys(zeros, 0.0))
    nonzero_terms = {
        k
        for k, term in enumerate(formula.terms)
        if not zeros & {factor.name for factor in ex.get_factors(term) if isinstance(factor, ex.Name)}
    }
    if not amplitudes or not nonzero_terms <= {k for amplitude in amplitudes for k in amplitude.terms}:
        return ()
    exponents = np.sum([amplitude.exponents for amplitude in amplitudes], axis=0).round(9)
    return tuple((name, float(exponent)) for name, exponent in zip(coefficients, exponents, strict=True) if exponent)


def _solve_sparse(columns: Floats, target: Floats) -> Floats | None:
    """Return weights of few `columns` that sum exactly to `target`, by backward elimination, or None."""

    def solve_subset(used: list[int]) -> Floats | None:
        weights = np.zeros(len(columns))
        weights[used] = np.linalg.lstsq(columns[used].T, target)[0]
        is_exact = np.linalg.norm(weights @ columns - target) < 1e-9 * np.linalg.norm(target)
        return weights.round(9) if is_exact else None

    used = list(range(len(columns)))
    best = solve_subset(used)
    if best is None:
        return None
    for column in reversed(used.copy()):
        subset = [index for index in used if index != column]
        if best[column] == 0:
            used = subset
        elif subset and (sparser := solve_subset(subset)) is not None:
            used, best = subset, sparser
    return best
