"""Block-pulse fractional integrals, in constant time and memory per sample.

The integral of order ν = n + f is a convolution with ξ of Eq. 9 in the correntropy paper. The n-th difference
of that kernel is, past its first few terms, a mixture of decaying exponentials with a known density. So the
integral is a short filter, a bank of decays, and n running sums.
"""

import math
from collections.abc import Sequence

import numpy as np

from robustid.numerics.arrays import Floats, Indices
from robustid.numerics.jit import allocate_aligned_zeros, compile_kernel

# The trapezoid rule over log rates is accurate to 1e-8. The slowest rate keeps the error below 1e-6 for 1e9 samples.
_LOG_RATE_SPACING = 0.49
_DECAY_COUNT = 64  # a constant, so that the compiled loops unroll
_RATES = 25.0 * np.exp(-_LOG_RATE_SPACING * np.arange(_DECAY_COUNT - 1))


def compute_pulse_kernel(order: float, count: int) -> Floats:
    """Return ξ_l/Γ(ν + 2) for l = 1 … count. Long lags use a series, because the second difference cancels there."""
    power, lags = order + 1, np.arange(float(count))
    short_lags, long_lags = lags[:24], lags[24:]
    series, coefficient = np.zeros(long_lags.size), 2.0
    for k in range(2, 20, 2):
        coefficient *= (power - k + 2) * (power - k + 1) / (k * (k - 1))
        series += coefficient * long_lags ** (power - k)
    direct = (short_lags + 1) ** power - 2 * short_lags**power + np.maximum(short_lags - 1, 0) ** power
    return np.concatenate([direct, series]) / math.gamma(order + 2)


class PulseIntegrals:
    """Integral k integrates signal `sources[k]` to order `orders[k]`. A missing sample repeats the previous one."""

    def __init__(self, orders: Sequence[float], sources: Sequence[int], step: float) -> None:
        integer_parts = [int(order) for order in orders]
        tap_count = max(integer_parts) + 2
        decay_weights = [
            _compute_decay_weights(order - integer_part, integer_part, tap_count)
            for order, integer_part in zip(orders, integer_parts, strict=True)
        ]
        taps = [
            np.diff(np.pad(compute_pulse_kernel(order, tap_count), (n, 0)), n)
            for order, n in zip(orders, integer_parts, strict=True)
        ]
        scales, signal_count = step ** np.array(orders, dtype=float)[:, None], max(sources) + 1
        bank = allocate_aligned_zeros(1 + signal_count + len(orders), _DECAY_COUNT)
        bank[0, :-1], bank[1 + signal_count :] = -np.expm1(-_RATES), np.array(decay_weights) * scales
        layout = np.column_stack([sources, integer_parts, np.any(decay_weights, axis=1)]).astype(np.intp)
        self._arguments = bank, np.array(taps) * scales, layout, np.zeros((signal_count + len(orders), tap_count))

    @property
    def state(self) -> tuple[Floats, Floats]:
        return self._arguments[0], self._arguments[3]

    def process_chunk(self, signals: Floats, out: Floats) -> None:
        """Integrate the next `signals`, of shape (sample, signal), into `out`, of shape (sample, integral)."""
        _step_integrals(*self._arguments, signals, out)


def _compute_decay_weights(fraction: float, integer_part: int, tap_count: int) -> Floats:
    """Return the weight of each decay. The last is that of a running sum, which replaces all slower decays."""
    density = _LOG_RATE_SPACING * math.sin(math.pi * min(fraction, 1 - fraction)) / math.pi * _RATES ** (1 - fraction)
    smoothing = (-np.expm1(-_RATES) / _RATES) ** (integer_part + 2) * np.exp(-_RATES * (tap_count - integer_part - 1))
    return np.append(density * smoothing, density[-1] / math.expm1(_LOG_RATE_SPACING * (1 - fraction)))


@compile_kernel
def _step_integrals(bank: Floats, taps: Floats, layout: Indices, history: Floats, signals: Floats, out: Floats) -> None:
    """Each array argument adds call overhead, so several quantities share an array, by rows.

    bank: each decay's loss per sample, then the decay states of each signal, then the decay weights of each integral.
    layout: for each integral, its signal, its number of running sums, and whether it uses the decays.
    history: each signal's latest samples, newest first, then each integral's running sums.
    """
    signal_count, tap_count = signals.shape[1], taps.shape[1]
    for k in range(signals.shape[0]):
        for source in range(signal_count):
            sample = signals[k, source] if abs(signals[k, source]) < math.inf else history[source, 0]
            for i in range(tap_count):
                sample, history[source, i] = history[source, i], sample
            sample += 1e-290  # keeps the states from turning denormal, which is slow, under a zero input
            for i in range(_DECAY_COUNT):
                bank[1 + source, i] += sample - bank[0, i] * bank[1 + source, i]
        for row in range(taps.shape[0]):
            source, total = layout[row, 0], 0.0
            if layout[row, 2]:
                for i in range(_DECAY_COUNT):
                    total += bank[1 + signal_count + row, i] * bank[1 + source, i]
                total = 0.0 if abs(total) < 1e-250 else total
            for i in range(tap_count):
                total += taps[row, i] * history[source, i]
            for depth in range(layout[row, 1]):
                total += history[signal_count + row, depth]
                history[signal_count + row, depth] = total
            out[k, row] = total
