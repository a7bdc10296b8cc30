"""Likely orders of a difference equation, by least squares on every subset of one large ARX regression."""

from itertools import product

import numpy as np

from robustid.numerics.arrays import Floats
from robustid.numerics.statistics import select_quasirandom
from robustid.optimization.regression import compute_robust_weights, solve_weighted

_MAX_ORDER, _DELAY_COUNT = 5, 8


def rank_orders(u: Floats, y: Floats, min_delay: int) -> list[tuple[int, int, int]]:
    """(na, nb, nk), best first. `y` is NaN where it is not scored."""
    rows = np.arange(min_delay + _MAX_ORDER + _DELAY_COUNT, y.size)
    rows = rows[select_quasirandom(rows.size, 4096)]
    outputs = y[rows - np.c_[: _MAX_ORDER + 1]]
    inputs = u[rows - min_delay - np.c_[: _MAX_ORDER + _DELAY_COUNT]]
    stack = np.vstack([outputs, inputs])[:, np.isfinite(outputs).all(axis=0)]
    row_count = stack.shape[1]
    if row_count < 4 * len(stack):
        return []
    stack = np.vstack([stack - np.median(stack, axis=1, keepdims=True), np.ones(row_count)])
    weights = np.sqrt(compute_robust_weights(stack[0])[0])
    for _ in range(5):
        weights = compute_robust_weights(stack[0] - solve_weighted(stack[1:], stack[0], weights, 1e-14) @ stack[1:])[0]
    triangle = np.asarray(np.linalg.qr((stack * np.sqrt(weights)).T, mode="r"))  # a Gram matrix would lose digits

    def compute_score(orders: tuple[int, int, int]) -> float:
        na, nb, nk = orders
        columns = [*range(1, na + 1), *range(_MAX_ORDER + 1 + nk, _MAX_ORDER + 1 + nk + nb), -1, 0]
        error = np.asarray(np.linalg.qr(triangle[:, columns], mode="r"))[-1, -1]
        return float(row_count * np.log(error**2 + 1e-300) + 7 * (na + nb))

    ranked = sorted(product(range(_MAX_ORDER), range(1, _MAX_ORDER + 1), range(_DELAY_COUNT)), key=compute_score)
    return [(na, nb, min_delay + nk) for na, nb, nk in ranked]
