"""Approximation of a transfer function G by a sum of first-order modes. Frequencies are per tick.

G is sampled on the line Re s = 1/span, where a small error in G is a small error in the response over the
whole record. A fixed grid of real poles approximates the branch cut of fractional powers. Vector fitting then
adds a few free poles for what the grid cannot represent: resonances, isolated poles and unstable poles.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from robustid.numerics.arrays import Complexes, Floats, Numbers
from robustid.numerics.mode_bank import Modes

type Sampler = Callable[[Complexes], Complexes]
"""Evaluates at the given points: one row for G, then one for each derivative by a parameter."""

_POLE_SPACING = 0.46  # five poles per decade
_BANDWIDTH_FACTOR = 10.0  # over the shortest interval; faster modes have settled by the next output
_TAIL_FACTORS = np.array([1.7, 3.2, 7.0, 20.0, 100.0])  # sparse poles for the branch cut above the band
_OUT_OF_BAND_FACTORS = np.exp(_POLE_SPACING * np.arange(-1, 32))
_MAX_FREE_POLES = 60
_RIDGE = 1e-13
_DOUBLE_POLE_GAP = 1e-4
_NO_POLES = np.empty(0, complex)


def build_pole_grid(shift: float, max_rate: float, spacing: float) -> Floats:
    """Return real poles, log-spaced as seen from the line Re s = `shift` up to `max_rate`, and sparse beyond."""
    poles = shift * (1 - np.cosh(np.arange(0.0, np.arccosh(1 + max_rate / shift) + spacing, spacing)))
    return np.concatenate([poles, poles[-1] * _TAIL_FACTORS])


@dataclass(frozen=True)
class ModeSum:
    """`weights` has a row for each row of the sampler. `error` is the largest in G, relative to its local scale."""

    modes: Modes
    weights: Floats
    error: float


class ModeFitter:
    """Fits a sequence of transfer functions on one band, each warm-started from the previous poles."""

    def __init__(self, span: float, min_interval: float) -> None:
        self._shift = 1.0 / span
        self._floor = 0.0
        self._set_band(_BANDWIDTH_FACTOR / min_interval)

    def _set_band(self, bandwidth: float) -> None:
        self._grid_poles = build_pole_grid(self._shift, bandwidth, _POLE_SPACING)
        log_frequencies = _POLE_SPACING / 2 * (np.arange(2 * (self._grid_poles.size - _TAIL_FACTORS.size) - 1) + 0.5)
        self._line_points = self._shift * (1 + 1j * np.sinh(log_frequencies))
        self._out_of_band_points = self._shift + 1j * bandwidth * _OUT_OF_BAND_FACTORS
        self._free_poles = _NO_POLES
        self._last_system: _LeastSquares | None = None

    def fit_transfer(self, sampler: Sampler, tolerance: float, floor: float = 0.0) -> ModeSum:
        """Return the first approximation within `tolerance`, or else the best. The error scale is at least `floor`."""
        self._floor = floor
        free_poles = self._reflect_spurious(sampler, self._free_poles.copy())
        # A growing mode from a previous, unstable G would diverge however small its weight.
        if not np.array_equal(free_poles, self._free_poles):
            self._free_poles, self._last_system = free_poles, None
        last_points = self._line_points[:0] if self._last_system is None else self._last_system.s
        values = sampler(np.concatenate([last_points, self._out_of_band_points]))
        if resonance := self._find_resonance_above_band(values[0, last_points.size :]):
            self._set_band(_BANDWIDTH_FACTOR * resonance)
        if self._last_system is not None:
            mode_sum = self._last_system.fit_values(values[:, : last_points.size])
            # A NaN error returns too, since no choice of poles can fix it.
            if not mode_sum.error > self._tighten_tolerance(mode_sum, tolerance):
                return mode_sum
        return self._fit_free_poles(sampler, tolerance)

    def _find_resonance_above_band(self, g: Complexes) -> float:
        """Return the highest frequency at which log G curves sharply, or 0. Such a mode can ring between samples."""
        curvatures = np.abs(np.log(g[2:] / g[1:-1] * g[:-2] / g[1:-1]))
        is_resonant = (curvatures > 0.35) & (np.abs(g[1:-1]) > max(1e-7 * abs(g[0]), 1e-3 * self._floor))
        return float(self._out_of_band_points[1:-1].imag.max(initial=0.0, where=is_resonant))

    def _tighten_tolerance(self, mode_sum: ModeSum, tolerance: float) -> float:
        """Reduce `tolerance` for a growing mode, whose error is amplified by the number of e-folds in the record."""
        return tolerance / max(1.0, mode_sum.modes.growth / self._shift) ** 2

    def _fit_free_poles(self, sampler: Sampler, tolerance: float) -> ModeSum:
        """Relocate the previous free poles. If that fails, start afresh, adding pairs where the error is largest."""
        best: tuple[ModeSum, _LeastSquares, Complexes] | None = None
        free_poles, is_warm_start, stall_count = self._free_poles, self._free_poles.size > 0, 0
        iterations_left = 2 if is_warm_start else 0
        if is_warm_start:
            free_poles = self._relocate_poles(sampler, free_poles)
        while True:
            mode_sum, system = self._fit_weights(sampler, free_poles)
            stall_count = 0 if best is None or mode_sum.error < 0.7 * best[0].error else stall_count + 1
            if best is None or mode_sum.error < best[0].error:
                best = mode_sum, system, free_poles
            if not mode_sum.error > self._tighten_tolerance(mode_sum, tolerance) or free_poles.size >= _MAX_FREE_POLES:
                break
            if stall_count > (6 if best[0].error < 1e-5 else 24):
                break
            if iterations_left == 0 and is_warm_start:
                free_poles, is_warm_start, stall_count = _NO_POLES, False, 0
                continue
            if iterations_left == 0:
                worst_frequency = abs(system.worst_point)
                free_poles, iterations_left = np.append(free_poles, worst_frequency * (-0.3 + 1j)), 3
            free_poles, iterations_left = self._relocate_poles(sampler, free_poles), iterations_left - 1
        mode_sum, self._last_system, self._free_poles = best
        return mode_sum

    def _select_points(self, free_poles: Complexes) -> Complexes:
        """Return the sample points on the line, with four more around each resonance."""
        pairs = free_poles[free_poles.imag > 0]
        frequencies = pairs.imag[:, None] + np.abs(self._shift - pairs.real)[:, None] * [-2.5, -0.6, 0.4, 2.1]
        return np.concatenate([self._line_points, self._shift + 1j * np.abs(frequencies.ravel())])

    def _build_modes(self, grid_poles: Floats, free_poles: Complexes) -> Modes:
        return Modes(
            np.concatenate([grid_poles, free_poles[free_poles.imag == 0].real]),
            free_poles[free_poles.imag > 0],
            self._shift,
        )

    def _compute_error_scale(self, s: Complexes, g: Complexes) -> Floats:
        """Return the scale of the error in G: the envelope of |G|, decaying no faster than 1/frequency."""
        magnitudes, line_frequencies = np.abs(g[: self._line_points.size]), np.abs(self._line_points)
        envelope = np.maximum(
            np.maximum.accumulate(magnitudes[::-1])[::-1],
            np.maximum.accumulate(magnitudes * line_frequencies) / line_frequencies,
        )
        scale = np.maximum(np.interp(np.abs(s), line_frequencies, envelope), np.abs(g)) + self._floor
        return scale if scale.all() else np.ones(s.size)

    def _fit_weights(self, sampler: Sampler, free_poles: Complexes) -> tuple[ModeSum, _LeastSquares]:
        s = self._select_points(free_poles)
        values = sampler(s)
        if len(values) > 1:  # derivatives have double poles, which two close poles approximate
            free_poles = np.concatenate(
                [free_poles, free_poles - _DOUBLE_POLE_GAP * np.abs(self._shift - free_poles.real)]
            )
        modes = self._build_modes(self._grid_poles, free_poles)
        system = _LeastSquares(modes, s, self._compute_error_scale(s, values[0]), self._compute_error_scale)
        return system.fit_values(values), system

    def _relocate_poles(self, sampler: Sampler, free_poles: Complexes) -> Complexes:
        """Run one iteration of vector fitting, in which only the free poles move."""
        s = self._select_points(free_poles)
        g = sampler(s)[0]
        scale = self._compute_error_scale(s, g)[:, None]
        g, scale = g / scale.max(), scale / scale.max()
        free_modes = self._build_modes(np.empty(0), free_poles)
        basis = free_modes.evaluate_transfer(s)[:, :-1]
        numerator = self._build_modes(self._grid_poles, free_poles).evaluate_transfer(s)
        count = basis.shape[1]
        columns = stack_real_imag(np.hstack([numerator, -g[:, None] * basis, g[:, None]]) / scale)
        if not np.isfinite(columns).all():
            return free_poles
        r_block = np.asarray(np.linalg.qr(columns, mode="r"))[-count - 1 :, -count - 1 :]
        norms = np.linalg.norm(columns[:, -count - 1 : -1], axis=0)
        denominator = np.linalg.lstsq(r_block[:, :-1] / norms, r_block[:, -1], rcond=1e-13)[0] / norms
        relocated = compute_feedback_poles(free_modes, denominator)
        return self._reflect_spurious(sampler, relocated[relocated.imag >= 0])

    def _reflect_spurious(self, sampler: Sampler, poles: Complexes) -> Complexes:
        """Reflect growing poles into the left half-plane, in place, unless |G| peaks at them."""
        growing = np.flatnonzero(poles.real > 0.5 * self._shift)
        if growing.size:
            growing_poles = poles[growing]
            magnitudes = np.abs(sampler(np.concatenate([growing_poles, growing_poles + 0.2 * growing_poles.real]))[0])
            spurious = growing[magnitudes[: growing.size] < 3 * magnitudes[growing.size :]]
            poles[spurious] = -poles[spurious].conj()
        return poles


class _LeastSquares:
    """The QR-factorized fit of fixed modes at fixed points, reusable for any G of similar magnitude."""

    def __init__(
        self, modes: Modes, s: Complexes, scale: Floats, compute_scale: Callable[[Complexes, Complexes], Floats]
    ) -> None:
        self.s, self._modes, self._scale, self._compute_scale = s, modes, scale / scale.max(), compute_scale
        self._basis = modes.evaluate_transfer(s)
        self.worst_point = s[0]

    @cached_property
    def _factors(self) -> tuple[Floats, Floats]:
        columns = stack_real_imag(self._basis / self._scale[:, None])
        ridge = np.diag(_RIDGE * np.linalg.norm(columns, axis=0))
        q, r = np.linalg.qr(np.vstack([columns, ridge]))
        return q[: len(columns)].T, r

    def fit_values(self, values: Complexes) -> ModeSum:
        if not np.isfinite(values).all():
            return ModeSum(self._modes, np.full((len(values), self._basis.shape[1]), np.nan), np.nan)
        projection, triangle = self._factors
        weights: Numbers = np.linalg.solve(triangle, projection @ stack_real_imag((values / self._scale).T)).T
        errors = np.abs(self._basis @ weights[0] - values[0]) / self._compute_scale(self.s, values[0])
        self.worst_point = self.s[errors.argmax()]
        return ModeSum(self._modes, weights, float(errors.max()))


def stack_real_imag(columns: Numbers) -> Floats:
    return np.concatenate([columns.real, columns.imag])


def compute_feedback_poles(modes: Modes, weights: Floats) -> Complexes:
    """Return the zeros of 1 + the weighted sum of the modes: the poles of that bank under unit feedback."""
    pair_count = modes.pairs.size
    dynamics = np.diag(np.concatenate([modes.real, modes.pairs.real, modes.pairs.real]))
    real_rows = modes.real.size + np.arange(pair_count)
    dynamics[real_rows, real_rows + pair_count] = -modes.pairs.imag
    dynamics[real_rows + pair_count, real_rows] = modes.pairs.imag
    input_gains = np.concatenate([*modes.gains, np.zeros(pair_count)])
    return np.linalg.eigvals(dynamics - np.outer(input_gains, weights)).astype(complex)
