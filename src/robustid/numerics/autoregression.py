"""The power spectrum of a correlated sequence, from an autoregression on recent values and moving averages."""

import numpy as np

from robustid.numerics.arrays import Floats, Indices
from robustid.numerics.gram import solve_normal
from robustid.numerics.statistics import select_quasirandom

_MAX_LAG = 4
_MAX_ROWS = 1 << 14
_MIN_CHI_SQUARED = 9.0  # the improvement that one more term must bring


class Autoregression:
    """x[t] = Σ weight·(the mean of `length` values, from `lag` samples back) + white noise of `variance`.

    `x` holds the residuals of a fit, and `fitted` that fit's Jacobian, of shape (parameter, sample).
    """

    def __init__(self, x: Floats, fitted: Floats) -> None:
        self._count = x.size
        window_lengths = 4 ** np.arange(2, max(int(np.log(x.size / 8) / np.log(4)) + 1, 2))
        lags = np.arange(1, min(_MAX_LAG, x.size // 8) + 1)
        self._lags, self._lengths = np.append(lags, 1 + 0 * window_lengths), np.append(1 + 0 * lags, window_lengths)
        self._rows = 1 + select_quasirandom(x.size - 1, _MAX_ROWS)
        self._weights: Floats
        self._select_terms(x)
        if self._lags.size:
            # A fit that assumes white noise absorbs low-frequency noise. Cochrane-Orcutt iterations restore it.
            for _ in range(2):
                columns = self._whiten_rows(fitted)
                corrections = solve_normal(columns @ columns.T, columns @ self._whiten_rows(x[None])[0], 1e-10)
                self._fit_weights(x - corrections @ fitted)
            self._weights = self._weights * self._compute_bias_correction(len(fitted))

    @property
    def is_white(self) -> bool:
        return not self._lags.size

    def compute_spectrum(self, angles: Floats) -> Floats:
        """Return the power spectral density at the frequencies `angles`, in radians per sample."""
        cycles = angles / 2 / np.pi
        means = np.sinc(np.outer(self._lengths, cycles)) / np.sinc(cycles)
        delays = np.exp(-1j * np.outer(self._lags + (self._lengths - 1) / 2, angles))
        return np.asarray(self.variance / np.square(np.abs(1 - self._weights @ (means * delays))))

    def _build_regressors(self, x: Floats) -> Floats:
        """Return the lagged means of each row of `x`, of shape (row, term, sample)."""
        sums = np.concatenate([np.zeros((len(x), 1)), np.cumsum(x, axis=1)], axis=1)
        ends: Indices = self._rows + 1 - self._lags[:, None]
        return np.asarray(
            (sums[:, ends.clip(0)] - sums[:, (ends - self._lengths[:, None]).clip(0)]) / self._lengths[:, None]
        )

    def _whiten_rows(self, x: Floats) -> Floats:
        return np.asarray(x[:, self._rows] - self._weights @ self._build_regressors(x))

    def _fit_weights(self, x: Floats) -> None:
        regressors, target = self._build_regressors(x[None])[0], x[self._rows]
        self._weights = solve_normal(regressors @ regressors.T, regressors @ target, 1e-10)
        self.variance = float(np.mean(np.square(target - self._weights @ regressors)))

    def _select_terms(self, x: Floats) -> None:
        """Select terms by forward stepwise regression, and fit their weights."""
        columns = np.vstack([self._build_regressors(x[None])[0], x[self._rows]])
        gram, selected = columns @ columns.T, list[int]()
        while len(selected) < self._lags.size and gram[-1, -1] > 0:
            powers = np.diagonal(gram)[:-1]
            reductions = np.square(gram[-1, :-1]) / np.where(powers > 1e-12 * gram[-1, -1], powers, np.inf)
            best = int(reductions.argmax())
            if reductions[best] * self._rows.size < _MIN_CHI_SQUARED * gram[-1, -1]:
                break
            selected.append(best)
            gram = gram - np.outer(gram[best], gram[best]) / gram[best, best]
        self._lags, self._lengths = self._lags[selected], self._lengths[selected]
        self._fit_weights(x)

    def _compute_bias_correction(self, parameter_count: int) -> float:
        """Return the factor that undoes the weights' small-sample bias towards zero, keeping their sum below 1."""
        total = float(self._weights.sum())
        if total <= 0:
            return 1.0
        mean_lag = float(np.abs(self._weights) @ (self._lags + self._lengths / 2 - 0.5))
        return (
            min(
                total + (2 + min(parameter_count, 3)) * mean_lag / self._count, 1 - min(2 * mean_lag / self._count, 0.5)
            )
            / total
        )
