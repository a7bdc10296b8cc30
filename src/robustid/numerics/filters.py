"""Digital filters on the rows of an array, which keep their state between chunks."""

import math

import numpy as np

from robustid.numerics.arrays import Floats
from robustid.numerics.jit import compile_kernel


class DelayLine:
    """The last `depth` samples of each row. Before the first chunk, each row is constant at its entry of `levels`."""

    def __init__(self, levels: Floats, depth: int) -> None:
        self._history, self.depth = np.repeat(levels[:, None], depth, axis=1), depth

    def prepend_history(self, rows: Floats) -> Floats:
        """Return `rows` preceded by the `depth` previous samples."""
        return self._store_history(self._join_history(rows))

    def apply_feedback(self, rows: Floats, a: Floats) -> Floats:
        """Return `rows` filtered by 1/(1 + a[0]·q⁻¹ + …), preceded by the `depth` = len(a) previous outputs."""
        padded = self._join_history(rows)
        _filter_all_pole(a, padded)
        return self._store_history(padded)

    def _join_history(self, rows: Floats) -> Floats:
        padded = np.empty((len(rows), self.depth + rows.shape[1]))
        padded[:, : self.depth], padded[:, self.depth :] = self._history, rows
        return padded

    def _store_history(self, padded: Floats) -> Floats:
        self._history = padded[:, padded.shape[1] - self.depth :]
        return padded


def apply_filter(b: Floats, a: Floats, rows: Floats) -> Floats:
    """Filter each row by (b[0] + b[1]·q⁻¹ + …)/(1 + a[0]·q⁻¹ + …), with zero initial conditions."""
    out = np.empty(rows.shape)
    convolve_rows(b, DelayLine(np.zeros(len(rows)), b.size - 1).prepend_history(rows), out)
    return DelayLine(np.zeros(len(rows)), a.size).apply_feedback(out, a)[:, a.size :]


def compute_spectral_radius(a: Floats) -> float:
    """Return the largest modulus of a root of 1 + a[0]·q⁻¹ + …"""
    if not np.isfinite(a).all():
        return np.inf
    if a.size == 2:  # the closed form is ten times faster than eigvals
        half, product = -0.5 * float(a[0]), float(a[1])
        return abs(half) + math.sqrt(half * half - product) if half * half > product else math.sqrt(product)
    companion = np.eye(a.size, k=-1)
    companion[:1] = -a
    return float(np.abs(np.linalg.eigvals(companion)).max(initial=0.0))


@compile_kernel
def convolve_rows(taps: Floats, padded: Floats, out: Floats) -> None:
    """Set out[r, k] = Σ taps[j]·padded[r, k + len(taps) − 1 − j]. Any surplus columns of `padded` act as a delay."""
    for row in range(padded.shape[0]):
        target = out[row]
        target[:] = 0.0
        for j in range(taps.size):
            tap, source = taps[j], padded[row, taps.size - 1 - j :]
            for k in range(target.size):
                target[k] += tap * source[k]


@compile_kernel
def _filter_all_pole(a: Floats, padded: Floats) -> None:
    # Interleaving the rows hides the latency of each recursion. Unsigned indices skip Numba's wraparound check.
    depth = np.uint64(a.size)
    for k in range(depth, np.uint64(padded.shape[1])):
        for row in range(padded.shape[0]):
            total = padded[row, k]
            for j in range(depth):
                total -= a[j] * padded[row, k - j - np.uint64(1)]
                if j > depth:  # never true: it stops LLVM from vectorizing this short loop, which is slower
                    break
            padded[row, k] = (
                0.0 if abs(total) < 1e-200 else total
            )  # a decaying state would turn denormal, which is slow
