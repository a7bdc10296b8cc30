"""Rational approximation of a frequency response, by vector fitting."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from robustid.numerics.arrays import Complexes, Floats
from robustid.numerics.gram import solve_least_squares
from robustid.numerics.mode_bank import Modes
from robustid.numerics.mode_fit import compute_feedback_poles, stack_real_imag

MAX_POLES = 40
_UNWEIGHTED_ITERATIONS, _LAWSON_ITERATIONS = 8, 25


@dataclass(frozen=True, eq=False)
class Rational:
    """direct + Σ residue/(s − pole). A pole with a positive imaginary part stands for a conjugate pair."""

    poles: Complexes
    residues: Complexes
    direct: float = 0.0

    @property
    def order(self) -> int:
        return self.poles.size + int(np.count_nonzero(self.poles.imag))

    @property
    def paired_residues(self) -> Complexes:
        """The residues, doubled for conjugate pairs, so that the time response is the real part of the modes' sum."""
        return np.asarray(self.residues * np.where(self.poles.imag != 0, 2, 1))

    def __call__(self, s: Complexes) -> Complexes:
        terms = self.residues / (s[..., None] - self.poles)
        conjugate_terms = self.residues.conj() / (s[..., None] - self.poles.conj()) * (self.poles.imag != 0)
        return np.asarray(self.direct + (terms + conjugate_terms).sum(axis=-1))


def generate_rational_fits(g: Complexes, s: Complexes, error_scales: Floats, *, stable: bool) -> Iterator[Rational]:
    """Yield strictly proper fits of increasing order to `g` at `s`, each nearly minimax in error/`error_scales`."""
    low, high = abs(s[0]), abs(s[-1])
    yield Rational(np.empty(0, complex), np.empty(0, complex))
    for order in range(1, MAX_POLES + 1):
        poles = -np.geomspace(low, high, order + 2)[1:-1].astype(complex)
        weights, best, best_error = np.ones(s.size), None, np.inf
        for iteration in range(_UNWEIGHTED_ITERATIONS + _LAWSON_ITERATIONS):
            poles = _relocate_poles(poles, g, s, weights / error_scales, stable)
            candidate = _fit_residues(poles, g, s, weights / error_scales)
            errors = np.abs(candidate(s) - g) / error_scales
            if errors.max() < best_error or best is None:
                best, best_error = candidate, errors.max()
            if best_error < 1e-12 or not np.isfinite(errors).all():
                break
            if iteration >= _UNWEIGHTED_ITERATIONS:  # Lawson's reweighting converges to the minimax fit
                weights = weights * np.sqrt(errors / errors.max() + 1e-3)
                weights /= weights.max()
        assert best is not None
        yield best


def _build_modes(poles: Complexes, s: Complexes) -> Modes:
    return Modes(poles[poles.imag == 0].real, poles[poles.imag > 0], float(abs(s[0])))


def _solve_weighted(columns: Complexes, target: Complexes, weights: Floats) -> Floats:
    return solve_least_squares(stack_real_imag(columns * weights[:, None]), stack_real_imag(target * weights))


def _relocate_poles(poles: Complexes, g: Complexes, s: Complexes, weights: Floats, stable: bool) -> Complexes:
    """Run one iteration of vector fitting."""
    modes = _build_modes(poles, s)
    basis = modes.evaluate_transfer(s)[:, :-1]
    relocated = compute_feedback_poles(
        modes, _solve_weighted(np.hstack([basis, -g[:, None] * basis]), g, weights)[basis.shape[1] :]
    )
    relocated = relocated[relocated.imag >= 0]
    return -np.abs(relocated.real) + 1j * relocated.imag if stable else relocated


def _fit_residues(poles: Complexes, g: Complexes, s: Complexes, weights: Floats) -> Rational:
    modes = _build_modes(poles, s)
    coefficients = _solve_weighted(modes.evaluate_transfer(s)[:, :-1], g, weights)
    real, real_parts, imaginary_parts = np.split(coefficients, [modes.real.size, modes.real.size + modes.pairs.size])
    residues = np.append(real * modes.gains[0], (real_parts - 1j * imaginary_parts) * modes.gains[1] / 2)
    return Rational(np.append(modes.real, modes.pairs).astype(complex), residues.astype(complex))


def fit_rc_chain(start: Rational, g: Complexes, s: Complexes, error_scales: Floats) -> Rational:
    """Fit a series of RC pairs (real stable poles, positive residues) of the same order as `start`."""
    from scipy.optimize import least_squares

    rates = np.geomspace(abs(s[0]), abs(s[-1]), start.order + 2)[1:-1]
    gains = np.interp(np.log(rates), np.log(np.abs(s)), np.abs(g)) / start.order + 1e-9 * error_scales.min()

    def build_chain(log_values: Floats) -> Rational:
        rate, gain = np.exp(log_values.clip(-300, 300)).reshape(2, -1)
        return replace(start, poles=-rate.astype(complex), residues=(rate * gain).astype(complex))

    def compute_errors(log_values: Floats) -> Floats:
        return stack_real_imag((build_chain(log_values)(s) - g) / error_scales)

    return build_chain(least_squares(compute_errors, np.log(np.append(rates, gains)), max_nfev=200).x)


def compute_pade_poles(order: int) -> Complexes:
    """Return the poles of the all-pass Padé approximation to a unit delay, one of each conjugate pair."""
    k = np.arange(order)
    coefficients = np.cumprod(np.append(1.0, (order - k) / (2 * order - k) / (k + 1) * order))
    poles = order * np.roots(coefficients[::-1]).astype(complex)
    return np.asarray(poles[poles.imag >= 0])
