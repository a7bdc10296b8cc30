"""Piecewise cubic interpolation, with linear extrapolation beyond the end knots."""

import numpy as np

from robustid.numerics.arrays import Floats
from robustid.numerics.jit import compile_kernel


class Interpolants:
    """One interpolant for each column of `values`: a natural cubic spline if `smooth`, else piecewise linear."""

    def __init__(self, knots: Floats, values: Floats, *, smooth: bool) -> None:
        # Importing scipy.interpolate.CubicSpline would add 0.4 s to a small fit, and each call is 3 times slower.
        widths = np.diff(knots)[:, None]
        secants = np.diff(values, axis=0) / widths
        curvatures = np.zeros_like(values)
        if smooth and knots.size > 2:
            h = widths[:, 0]
            tridiagonal = np.diag(2 * (h[:-1] + h[1:])) + np.diag(h[1:-1], 1) + np.diag(h[1:-1], -1)
            curvatures[1:-1] = np.linalg.solve(tridiagonal, 6 * np.diff(secants, axis=0))
        slopes = secants - widths * (2 * curvatures[:-1] + curvatures[1:]) / 6
        end_slope = secants[-1] + widths[-1] * curvatures[-2] / 6
        # Indexed by piece, power and function. The first and last pieces extrapolate.
        self.pieces = np.zeros((knots.size + 1, 4, values.shape[1]))
        self.pieces[1:-1] = np.stack(
            [values[:-1], slopes, curvatures[:-1] / 2, np.diff(curvatures, axis=0) / widths / 6], axis=1
        )
        self.pieces[0, :2], self.pieces[-1, :2] = (values[0], slopes[0]), (values[-1], end_slope)
        self.knots = np.array(knots)

    def __call__(self, x: Floats) -> Floats:
        """Return the values, of shape (function, *x.shape)."""
        return self._evaluate_pieces(self.pieces, x)

    def evaluate_derivative(self, x: Floats) -> Floats:
        return self._evaluate_pieces(np.roll(self.pieces * np.arange(4.0)[:, None], -1, axis=1), x)

    def _evaluate_pieces(self, pieces: Floats, x: Floats) -> Floats:
        out = np.empty((pieces.shape[2], x.size))
        _evaluate_cubics(self.knots, pieces, np.array(x, dtype=float).ravel(), out)
        return out.reshape(len(out), *x.shape)


@compile_kernel
def _evaluate_cubics(knots: Floats, pieces: Floats, x: Floats, out: Floats) -> None:
    """Fill `out[function, sample]`. The binary search runs only when a sample leaves the previous one's piece."""
    piece = 0
    for k in range(x.size):
        if (piece > 0 and x[k] < knots[piece - 1]) or (piece < knots.size and x[k] >= knots[piece]):
            piece, upper = 0, knots.size
            while piece < upper:
                middle = (piece + upper) // 2
                piece, upper = (middle + 1, upper) if knots[middle] <= x[k] else (piece, middle)
        t, coefficients = x[k] - knots[max(piece - 1, 0)], pieces[piece]
        for j in range(out.shape[0]):
            out[j, k] = coefficients[0, j] + t * (
                coefficients[1, j] + t * (coefficients[2, j] + t * coefficients[3, j])
            )
