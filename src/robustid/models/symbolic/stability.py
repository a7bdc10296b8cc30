"""Stability of a formula by the argument principle, which needs no poles and no commensurate orders.

A pole that a zero or another term cancels still counts: the mode exists, though the output hides it.
"""

from collections.abc import Mapping
from typing import Literal

import numpy as np

from robustid.models.symbolic import expression as ex
from robustid.models.symbolic.asymptotes import compute_low_frequency_limit
from robustid.models.symbolic.formula import Formula
from robustid.numerics.arrays import Complexes

Stability = Literal["stable", "marginal", "unstable"]

_AXIS_MARGIN = 1e-7  # poles with less relative damping than this count as on the imaginary axis
_LOG_RADII = np.sinh(np.linspace(-7.2, 7.2, 97))  # |s| from 1e-290 to 1e290, densest near 1


def classify_stability(formula: Formula, values: Mapping[str, ex.Value]) -> Stability:
    if has_growing_mode(formula, values):
        return "unstable"
    with np.errstate(all="ignore"):
        if _has_pole_within(np.pi / 2 + _AXIS_MARGIN, formula, values):
            return "marginal"
        if any(compute_low_frequency_limit(term, values)[1][0] > 0 for term in formula.terms):
            return "marginal"
    return "stable"


def has_growing_mode(formula: Formula, values: Mapping[str, ex.Value], faster_than: float = 0.0) -> bool:
    """Test for a right half-plane pole. With `faster_than`, only real parts of about that size or more count."""
    with np.errstate(all="ignore"):
        if faster_than:
            return _has_pole_within(np.pi / 2 - 0.05, formula, values, np.log(faster_than))
        return _has_pole_within(np.pi / 2 - _AXIS_MARGIN, formula, values)


def _has_pole_within(
    angle: float, formula: Formula, values: Mapping[str, ex.Value], min_log_radius: float = _LOG_RADII[0]
) -> bool:
    """Whether any denominator vanishes in the sector |arg s| < angle."""
    radii = np.append(min_log_radius, _LOG_RADII[min_log_radius < _LOG_RADII])
    # The upper half of the sector's boundary, in log s. By symmetry, the lower half adds the same phase change.
    arc = 1j * np.linspace(0, angle, 8, endpoint=False)
    path = np.concatenate([radii[-1] + arc, radii[::-1] + 1j * angle, radii[0] + arc[::-1]])
    factors = {factor for term in formula.terms for factor in ex.get_factors(term) if ex.has_s(factor)}
    return any(_has_nonzero_winding(_reduce_multiplicity(factor), values, path) for factor in factors)


def _reduce_multiplicity(factor: ex.Expression) -> ex.Expression:
    """Replace a negative or fractional power by the inverse of its base, which has the same singularities."""
    match factor:
        case ex.Power(base, exponent) if (ex.get_integer(exponent) or -1) < 0:
            return ex.Power(base, ex.MINUS_ONE)
    return factor


def _has_nonzero_winding(node: ex.Expression, values: Mapping[str, ex.Value], path: Complexes) -> bool:
    """Test whether the denominator's phase winds along `path` (in log s), refining the path where it is coarse."""
    log_denominator = _evaluate_log_fraction(node, values, path)[1]
    for _ in range(24):
        change = np.diff(log_denominator)
        phase_steps = (change.imag + np.pi) % (2 * np.pi) - np.pi
        # Two close zeros change the phase by 2π, which aliases to 0. The curvature of the magnitude reveals them.
        lengths = np.abs(np.diff(path))
        along_ray = np.diff(path).imag == 0
        curvatures = np.abs(np.diff(change.real / lengths)) * np.minimum(lengths[1:], lengths[:-1])
        is_curved = (curvatures > 0.7) & along_ray[1:] & along_ray[:-1]
        needs_refinement = (np.abs(phase_steps) > 1) | np.append(is_curved, False) | np.append(False, is_curved)
        needs_refinement &= lengths > 1e-11
        if not needs_refinement.any() or path.size > 20_000:
            break
        segments = np.flatnonzero(needs_refinement)
        new_points = (path[segments, None] + np.diff(path)[segments, None] * np.arange(1, 8) / 8).ravel()
        indices = np.repeat(segments + 1, 7)
        log_denominator = np.insert(log_denominator, indices, _evaluate_log_fraction(node, values, new_points)[1])
        path = np.insert(path, indices, new_points)
    return bool(abs(np.nansum(phase_steps)) > np.pi / 2)


def _evaluate_log_fraction(
    node: ex.Expression, values: Mapping[str, ex.Value], log_s: Complexes
) -> tuple[Complexes, Complexes]:
    """Return the logarithms of a numerator and a denominator that have no poles. Logarithms cannot overflow."""
    zero = np.zeros_like(log_s)
    if not ex.has_s(node):
        return zero + np.log(complex(ex.evaluate_expression(node, values)[0])), zero
    match node:
        case ex.Sum(terms):
            numerator, denominator = _evaluate_log_fraction(terms[0], values, log_s)
            for term in terms[1:]:
                term_numerator, term_denominator = _evaluate_log_fraction(term, values, log_s)
                numerator, denominator = (
                    _add_logarithms(numerator + term_denominator, term_numerator + denominator),
                    denominator + term_denominator,
                )
            return numerator, denominator
        case ex.Product(factors):
            parts = [_evaluate_log_fraction(factor, values, log_s) for factor in factors]
            return sum((numerator for numerator, _ in parts), zero), sum(
                (denominator for _, denominator in parts), zero
            )
        case ex.Power(base, exponent):
            order = float(ex.evaluate_expression(exponent, values)[0])
            numerator, denominator = _evaluate_log_fraction(base, values, log_s)
            if base == ex.S:
                return order * log_s, zero
            if order.is_integer():
                return (
                    (order * numerator, order * denominator)
                    if order > 0
                    else (-order * denominator, -order * numerator)
                )
            ratio = numerator - denominator
            return order * (ratio.real + 1j * np.angle(np.exp(1j * ratio.imag))), zero
        case ex.Call(function, argument):
            numerator, denominator = _evaluate_log_fraction(argument, values, log_s)
            log_x = numerator - denominator
            x = np.exp(np.minimum(log_x.real, 6.0) + 1j * log_x.imag)  # exp(-x) and tanh(x) saturate by e^6
            if function == "exp":
                return x, zero
            # sinh and cosh, each over the exponential that dominates it on the real axis
            log_cosh = np.log(1 + np.exp(-2 * x * np.sign(x[0].real)))
            return np.where(log_x.real < -20, log_x, np.log(np.tanh(x))) + log_cosh, log_cosh
    return log_s, zero


def _add_logarithms(first: Complexes, second: Complexes) -> Complexes:
    larger = np.maximum(np.maximum(first.real, second.real), -1e300)
    return np.asarray(larger + np.log(np.exp(first - larger) + np.exp(second - larger)))
