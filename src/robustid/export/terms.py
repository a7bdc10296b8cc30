"""Approximation of a transfer function by a sum of delayed rational terms."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from robustid.errors import InputError
from robustid.models.linear.discrete import Discrete
from robustid.models.linear.response import require_feedthrough, to_numpy_scalars
from robustid.models.linear.transfer import Transfer
from robustid.models.symbolic import expression as ex
from robustid.models.symbolic.asymptotes import compute_low_frequency_limit
from robustid.models.symbolic.formula import Branch
from robustid.numerics.arrays import Complexes, Floats, Indices
from robustid.numerics.rational import MAX_POLES, Rational, generate_rational_fits

type RationalFitter = Callable[[Complexes, Complexes, Floats], Iterator[Rational]]
"""Yields fits of increasing order, given a response, its values of s, and the magnitudes that scale its errors."""

_MAX_DECADES = 30
_MAX_FIT_POINTS = 600
_INTERVALS_PER_DECADE, _MIN_INTERVALS, _CHECKS_PER_INTERVAL = 40, 50, 20  # errors are checked at 800 points a decade


@dataclass(frozen=True, eq=False)
class Term:
    """rational(s)·exp(−delay·s) + inductance·s."""

    rational: Rational
    delay: float
    dc_gain: float
    """Of the exact transfer function, without its integrators."""
    inductance: float = 0.0

    def __call__(self, s: Complexes) -> Complexes:
        return np.asarray(self.rational(s) * np.exp(-self.delay * s) + self.inductance * s)


type InputDynamics = tuple[Term, ...] | Discrete
"""The linear block of one input."""


def describe_error(error: float, band: tuple[float, float]) -> str:
    return f"relative error at most {error:.2g} from {band[0]:.4g} to {band[1]:.4g} Hz"


def has_discrete_block(dynamics: Sequence[InputDynamics]) -> bool:
    return any(isinstance(block, Discrete) for block in dynamics)


def fit_terms(
    model: Transfer, band: tuple[float, float], tolerance: float, fitter: RationalFitter | None = None
) -> tuple[tuple[Term, ...], float]:
    """Return one term for each dead time, and the largest relative error of their sum in `band`, which is in Hz.

    Raises:
        InputError: The band is too wide, the response is not finite in it, or no fit meets `tolerance`.
    """
    if (decades := np.log10(band[1] / band[0])) > _MAX_DECADES:
        raise InputError(f"The band spans {decades:.0f} decades; the limit is {_MAX_DECADES}.")
    values, formula = to_numpy_scalars(model.require_values()), model.formula
    point_count = _CHECKS_PER_INTERVAL * max(int(decades * _INTERVALS_PER_DECADE), _MIN_INTERVALS) + 1
    s = np.asarray(2j * np.pi * np.geomspace(*band, point_count), complex)

    def evaluate_node(node: ex.Expression) -> Complexes:
        return np.asarray(model.polarity * ex.evaluate_with_gradient(node, values, s, ())[0])

    with np.errstate(all="ignore"):
        response = evaluate_node(formula.expression)
        if not np.isfinite(response).all():
            raise InputError("The model is not finite throughout the band. Check its parameters, or narrow the band.")
        magnitudes = np.maximum(np.abs(response), 1e-120)
        indices = _select_fit_points(magnitudes)
        fitter = fitter or partial(generate_rational_fits, stable=not model.is_unstable(values))
        terms = []
        for branch in formula.branches:
            exact = _extract_exact_term(branch, values, model.polarity)
            remainder = evaluate_node(branch.dynamics) - exact.rational(s)
            candidates = fitter(remainder[indices], s[indices], magnitudes[indices])
            fitted = _select_lowest_order(candidates, remainder, s, magnitudes, tolerance / len(formula.branches))
            poles = np.append(exact.rational.poles, fitted.poles)
            residues = np.append(exact.rational.residues, fitted.residues)
            terms.append(replace(exact, rational=Rational(poles, residues, exact.rational.direct)))
        inductance = sum((evaluate_node(node) / s)[0].real for node in formula.inductances)
        terms[0] = replace(terms[0], inductance=float(inductance))
    return tuple(terms), float((np.abs(np.sum([term(s) for term in terms], axis=0) - response) / magnitudes).max())


def _select_fit_points(magnitudes: Floats) -> Indices:
    """Subsample the frequency grid, more densely where the log magnitude changes quickly."""
    arc_length = np.append(0, np.cumsum(np.minimum(np.abs(np.diff(np.log(magnitudes))), 0.2) + 0.005))
    targets = np.linspace(0, arc_length[-1], min(magnitudes.size // 8, _MAX_FIT_POINTS))
    return np.unique(np.searchsorted(arc_length, targets).clip(0, magnitudes.size - 1))


def _extract_exact_term(branch: Branch, values: dict[str, np.float64], polarity: int) -> Term:
    """Return the parts of `branch` that need no approximation: dead time, feedthrough and a 1/s integrator."""
    feedthrough = float(require_feedthrough(branch, values)[0])
    asymptotes = [compute_low_frequency_limit(term, values) for term in branch.terms]
    integral_gain = sum(float(gain[0]) for gain, order in asymptotes if abs(order[0] - 1) < 1e-9)
    dc_gain = sum(float(gain[0]) for gain, order in asymptotes if order[0] == 0)
    residues = np.array([polarity * integral_gain] if integral_gain else [], dtype=complex)
    rational = Rational(0 * residues, residues, polarity * feedthrough)
    return Term(rational, branch.compute_delay(values), polarity * dc_gain)


def _select_lowest_order(
    candidates: Iterator[Rational], response: Complexes, s: Complexes, magnitudes: Floats, tolerance: float
) -> Rational:
    min_error = np.inf
    for rational in candidates:
        if (error := (np.abs(rational(s) - response) / magnitudes).max()) <= tolerance:
            return rational
        min_error = min(min_error, error)
    raise InputError(
        f"No approximation of up to {MAX_POLES} states has a relative error within {tolerance:.2g}; the smallest is "
        f"{min_error:.2g}. Narrow the band, or raise the tolerance."
    )
