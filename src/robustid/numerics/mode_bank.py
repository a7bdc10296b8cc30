"""Exact stepping of a bank of first-order modes under a piecewise constant or linear input. Time is in ticks.

A mode obeys x' = pole * x + gain * u. A complex pole stands for a conjugate pair. The bank's state is

    real modes | real parts | imaginary parts | input's left limit | input's value | input's slope

and every output is a weighted sum of it. The left limit represents modes too fast for the samples to
resolve, and the value carries the feedthrough. They differ only where the input jumps.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

from robustid.numerics.arrays import Complexes, Floats, Indices
from robustid.numerics.jit import INLINED, LANES, allocate_aligned_zeros, compile_inline, compile_kernel

INPUT_LEFT, INPUT_VALUE, INPUT_SLOPE = -3, -2, -1
_MIN_EXPONENT, _MAX_EXPONENT, _LN2 = -40.0, 709.0, math.log(2)


@dataclass(frozen=True, eq=False)
class Modes:
    """The poles of a bank. Each mode has unit gain at s = `shift`, which must not be a pole."""

    real: Floats
    pairs: Complexes
    shift: float

    @property
    def size(self) -> int:
        """Length of the state."""
        return self.real.size + 2 * self.pairs.size + 3

    @property
    def growth(self) -> float:
        """The largest real part of a pole."""
        return float(max(self.real.max(), self.pairs.real.max(initial=0.0)))

    @property
    def gains(self) -> tuple[Floats, Floats]:
        return np.abs(self.shift - self.real), np.abs(self.shift - self.pairs)

    def evaluate_transfer(self, s: Complexes) -> Complexes:
        """Return the transfer function of each mode, then 1 for the input's left limit: shape (len(s), size - 2)."""
        real_gain, pair_gain = self.gains
        s = s[:, None]
        upper, lower = pair_gain / (s - self.pairs), pair_gain / (s - self.pairs.conj())
        return np.hstack([real_gain / (s - self.real), (upper + lower) / 2, (upper - lower) / 2j, s * 0 + 1])

    def differentiate_weights(self, weights: Floats) -> Floats:
        """Return the weights of an output's left time derivative, given the `weights` of that output."""
        real_gain, pair_gain = self.gains
        real, real_parts, imaginary_parts = np.split(
            weights[:INPUT_LEFT], [self.real.size, self.real.size + self.pairs.size]
        )
        paired = (real_parts - 1j * imaginary_parts) * self.pairs
        input_weight = real @ real_gain + real_parts @ pair_gain
        input_weights = [input_weight, 0.0, weights[INPUT_LEFT] + weights[INPUT_VALUE]]
        return np.concatenate([real * self.real, paired.real, -paired.imag, input_weights])


class ModeBank:
    """A bank that starts at rest and takes its input in chunks. Its outputs are delayed by `lag` ticks.

    `hold` is "zoh", "linear" or "backward": between two samples the input is the first, a ramp, or the second.
    Times that differ by at most `tolerance` ticks count as equal.
    """

    def __init__(self, modes: Modes, *, hold: str, lag: float, tolerance: float) -> None:
        size = modes.size + -modes.size % LANES
        # All entries of the state are stepped as real modes. Pole 0 and gain 0 leave an entry unchanged.
        self._poles = allocate_aligned_zeros(3, size)
        self._state = allocate_aligned_zeros(1, size)[0]
        self._scratch = allocate_aligned_zeros(7, size)
        real, gain, inverse = self._poles[:, -modes.size :][:, : modes.real.size]
        real[:], (gain[:], self._pair_gain), self._pairs = modes.real, modes.gains, modes.pairs
        np.divide(1.0, real, out=inverse, where=real != 0)
        self._linear, self._backward = hold == "linear", hold == "backward"
        self._lag, self._tolerance = float(lag), tolerance
        # The state is that at the first of these samples. The others are buffered until `lag` has passed.
        self._ticks = self._input = np.empty(0)

    def process_chunk(self, ticks: Floats, u: Floats, weights: Floats, rows: Indices | None = None) -> Floats:
        """Advance over a chunk, and return one output for each row of `weights`, at `rows` (default: all samples)."""
        pending_count = self._ticks.size
        ticks, u = np.concatenate([self._ticks, ticks]), np.concatenate([self._input, u])
        rows = np.arange(pending_count, ticks.size) if rows is None else rows + pending_count
        padded = allocate_aligned_zeros(len(weights), self._state.size)
        padded[:, -weights.shape[1] :] = weights
        out = np.empty((len(weights), rows.size))
        state_row = _simulate_bank(
            self._poles, self._pairs, self._pair_gain, self._state, self._scratch,
            ticks, u, self._linear, self._backward, self._lag, self._tolerance, rows, padded, out,
        )  # fmt: skip
        self._ticks, self._input = ticks[state_row:], u[state_row:]
        return out


def _multiply_fast(a: Any, b: Any) -> Any:
    return a * b


@overload(_multiply_fast, jit_options=INLINED)  # type: ignore[untyped-decorator]
def _overload_multiply(a: Any, b: Any) -> Callable[[Any, Any], Any]:
    """Replace Numba's complex product, whose handling of infinities halves the speed of the enclosing loop."""

    def multiply_complex(a: Any, b: Any) -> complex:
        return complex(a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real)

    def multiply_by_real(a: Any, b: Any) -> complex:
        return complex(a.real * b, a.imag * b)

    return (
        multiply_complex
        if b in types.complex_domain
        else multiply_by_real
        if a in types.complex_domain
        else _multiply_fast
    )


@compile_inline
def _evaluate_phi2(z: Any) -> Any:
    """Return (e^z - 1 - z)/z² for |z| < 0.35. Estrin's scheme lets the processor evaluate terms in parallel."""
    square = _multiply_fast(z, z)
    fourth = _multiply_fast(square, square)
    low = (1 / 2 + _multiply_fast(z, 1 / 6)) + _multiply_fast(square, 1 / 24 + _multiply_fast(z, 1 / 120))
    middle = (1 / 720 + _multiply_fast(z, 1 / 5040)) + _multiply_fast(square, 1 / 40320 + _multiply_fast(z, 1 / 362880))
    high = (1 / 3628800 + _multiply_fast(z, 1 / 39916800)) + _multiply_fast(
        square, 1 / 479001600 + _multiply_fast(z, 1 / 6227020800)
    )
    return low + _multiply_fast(fourth, middle + _multiply_fast(fourth, high))


@compile_inline
def _discretize_modes(
    poles: Floats,
    pairs: Complexes,
    pair_gain: Floats,
    interval: float,
    linear: bool,
    coefficients: Floats,
    pair_coefficients: Complexes,
) -> None:
    """Fill three rows of coefficients: of the state, and of the input at the start and at the end of `interval`."""
    rate, ramp = 1.0 / interval, 1.0 if linear else 0.0
    for i in range(poles.shape[1]):
        # e^z = 2^n·e^remainder. A call to exp would prevent vectorization.
        z = min(max(poles[0, i] * interval, _MIN_EXPONENT), _MAX_EXPONENT)
        n = np.floor(z * (1 / _LN2) + 0.5)
        remainder, inverse = z - n * _LN2, poles[2, i] * rate
        phi2 = _evaluate_phi2(remainder)
        phi1 = 1.0 + remainder * phi2
        decay = (1.0 + remainder * phi1) * np.int64((np.int64(np.int32(n)) + 1023) << 52).view(np.float64)
        phi1 = phi1 if n == 0 else (decay - 1.0) * inverse
        phi2 = ramp * (phi2 if n == 0 else (phi1 - 1.0) * inverse)
        coefficients[0, i] = decay if z > _MIN_EXPONENT else 0.0
        coefficients[1, i] = poles[1, i] * interval * (phi1 - phi2)
        coefficients[2, i] = poles[1, i] * interval * phi2
    coefficients[0, INPUT_LEFT], coefficients[1, INPUT_LEFT], coefficients[2, INPUT_LEFT] = 0.0, 1.0 - ramp, ramp
    coefficients[0, INPUT_VALUE], coefficients[2, INPUT_VALUE] = 0.0, 1.0
    coefficients[0, INPUT_SLOPE] = 0.0
    coefficients[1, INPUT_SLOPE] = -ramp * rate
    coefficients[2, INPUT_SLOPE] = ramp * rate
    for i in range(pairs.size):
        pair_z = _multiply_fast(pairs[i], interval)
        if abs(pair_z.real) + abs(pair_z.imag) < 0.35:
            pair_phi2 = _evaluate_phi2(pair_z)
            pair_phi1 = 1.0 + _multiply_fast(pair_z, pair_phi2)
            pair_coefficients[0, i] = 1.0 + _multiply_fast(pair_z, pair_phi1)
        else:
            pair_coefficients[0, i] = np.exp(pair_z)
            pair_inverse = _multiply_fast(
                pair_z.conjugate(), 1.0 / (pair_z.real * pair_z.real + pair_z.imag * pair_z.imag)
            )
            pair_phi1 = _multiply_fast(pair_coefficients[0, i] - 1.0, pair_inverse)
            pair_phi2 = _multiply_fast(pair_phi1 - 1.0, pair_inverse)
        pair_coefficients[1, i] = _multiply_fast(pair_phi1 - _multiply_fast(pair_phi2, ramp), pair_gain[i] * interval)
        pair_coefficients[2, i] = _multiply_fast(pair_phi2, pair_gain[i] * interval * ramp)


@compile_inline
def _step_mode(coefficients: Any, i: int, x: Any, start: float, end: float) -> Any:
    return (
        _multiply_fast(coefficients[0, i], x)
        + _multiply_fast(coefficients[1, i], start)
        + _multiply_fast(coefficients[2, i], end)
    )


@compile_inline
def _step_pairs(state: Floats, coefficients: Complexes, start: float, end: float) -> None:
    pair_count = coefficients.shape[1]
    pair_start = state.size + INPUT_LEFT - 2 * pair_count
    for i in range(pair_count):
        x = _step_mode(coefficients, i, complex(state[pair_start + i], state[pair_start + pair_count + i]), start, end)
        state[pair_start + i], state[pair_start + pair_count + i] = x.real, x.imag


@compile_kernel
def _simulate_bank(
    poles: Floats, pairs: Complexes, pair_gain: Floats, state: Floats, scratch: Floats, ticks: Floats, u: Floats,
    linear: bool, backward: bool, lag: float, tolerance: float, rows: Indices, weights: Floats, out: Floats,
) -> int:  # fmt: skip
    """Advance `state` from sample 0, fill `out`, and return the sample that `state` has reached."""
    size = state.size
    full_real, partial_real, partial_state = scratch[:3], scratch[3:6], scratch[6]
    full_pair, partial_pair = np.empty((3, pairs.size), np.complex128), np.empty((3, pairs.size), np.complex128)
    full_interval = partial_interval = -1.0
    row, held_offset = 0, 1 if backward else 0
    # A delayed backward hold is left-continuous, so the first of several equal stamps applies.
    reads_first_repeat = backward and lag > tolerance
    for k in range(rows.size):
        output_tick = ticks[rows[k]] - lag
        while row < rows[k] and ticks[row + 1] <= output_tick + tolerance:
            if reads_first_repeat and ticks[row] >= output_tick - tolerance:
                break
            interval = ticks[row + 1] - ticks[row]
            if interval > tolerance:
                if abs(interval - full_interval) > tolerance:
                    full_interval = interval
                    _discretize_modes(poles, pairs, pair_gain, interval, linear, full_real, full_pair)
                start, end = u[row + held_offset], u[row + 1]
                for i in range(size):
                    state[i] = _step_mode(full_real, i, state[i], start, end)
                _step_pairs(state, full_pair, start, end)
            row += 1
            if row % 64 == 0:
                for i in range(size):  # a decaying state would turn denormal, which is very slow
                    state[i] = 0.0 if abs(state[i]) < 1e-200 else state[i]
        interval = output_tick - ticks[row]
        if interval > tolerance:
            if abs(interval - partial_interval) > tolerance:
                partial_interval = interval
                _discretize_modes(poles, pairs, pair_gain, interval, linear, partial_real, partial_pair)
            start = u[row + held_offset]
            end = start + (u[row + 1] - start) * interval / (ticks[row + 1] - ticks[row]) if linear else start
            for i in range(size):
                partial_state[i] = _step_mode(partial_real, i, state[i], start, end)
            _step_pairs(partial_state, partial_pair, start, end)
            _compute_outputs(partial_state, weights, out, k)
        else:
            current_input = u[row] if interval >= -tolerance else 0.0
            if (
                state[size + INPUT_VALUE] != current_input
            ):  # a needless store would stall the vector load that follows it
                state[size + INPUT_VALUE] = current_input
            _compute_outputs(state, weights, out, k)
    return row


@compile_inline
def _compute_outputs(state: Floats, weights: Floats, out: Floats, k: int) -> None:
    """Set out[:, k] = weights @ state. Four rows at a time share each load of the state."""
    unrolled_count = weights.shape[0] // 4 * 4
    for row in range(0, unrolled_count, 4):
        first = second = third = fourth = 0.0
        for i in range(state.size):
            first += weights[row, i] * state[i]
            second += weights[row + 1, i] * state[i]
            third += weights[row + 2, i] * state[i]
            fourth += weights[row + 3, i] * state[i]
        out[row, k], out[row + 1, k], out[row + 2, k], out[row + 3, k] = first, second, third, fourth
    for row in range(unrolled_count, weights.shape[0]):
        total = 0.0
        for i in range(state.size):
            total += weights[row, i] * state[i]
        out[row, k] = total
