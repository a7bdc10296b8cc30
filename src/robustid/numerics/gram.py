"""Gram matrices and least squares, for columns that have arbitrary units and may be linearly dependent."""

import numpy as np

from robustid.numerics.arrays import Floats
from robustid.numerics.jit import compile_kernel

_RANK_TOLERANCE = 1e-13
_MAX_LOOP_ROWS = 16  # up to here, the compiled loop is faster than a matrix product
_BLOCK_SIZE = 512


def compute_weighted_gram(rows: Floats, weights: Floats) -> Floats:
    """Return rows·diag(weights)·rowsᵀ."""
    if len(rows) > _MAX_LOOP_ROWS:
        return np.asarray((rows * weights) @ rows.T)
    gram = np.zeros((len(rows), len(rows)))
    _accumulate_gram(np.require(rows, requirements=["C", "W"]), weights, gram)
    return gram


@compile_kernel
def _accumulate_gram(rows: Floats, weights: Floats, gram: Floats) -> None:
    scaled = np.empty(_BLOCK_SIZE)
    for start in range(0, weights.size, _BLOCK_SIZE):
        block_weights = weights[start : start + _BLOCK_SIZE]
        for i in range(len(rows)):
            row = rows[i, start : start + _BLOCK_SIZE]
            for k in range(row.size):
                scaled[k] = row[k] * block_weights[k]
            for j in range(i + 1):
                other, total = rows[j, start : start + _BLOCK_SIZE], 0.0
                for k in range(other.size):
                    total += scaled[k] * other[k]
                gram[j, i] = gram[i, j] = gram[i, j] + total


def compute_whitening(gram: Floats) -> tuple[Floats, Floats]:
    """Return W such that W·Wᵀ inverts `gram` on its range, and a basis of its null space as columns."""
    norms = compute_column_norms(gram)
    eigenvalues, eigenvectors = np.linalg.eigh(gram / norms / norms[:, None])
    in_range = eigenvalues > _RANK_TOLERANCE * len(gram)
    null_space = np.where(np.abs(eigenvectors[:, ~in_range]) > 1e-4, eigenvectors[:, ~in_range], 0.0)
    return eigenvectors[:, in_range] / np.sqrt(eigenvalues[in_range]) / norms[:, None], null_space / norms[:, None]


def compute_column_norms(gram: Floats) -> Floats:
    """Return the square roots of the diagonal of `gram`, with 1 in place of 0."""
    norms = np.sqrt(np.diagonal(gram, axis1=-2, axis2=-1))
    return np.where(norms > 0, norms, 1.0)


def solve_least_squares(matrix: Floats, target: Floats) -> Floats:
    """Solve by SVD on normalized columns, where the normal equations are too ill-conditioned. NaN on overflow."""
    norms = np.sqrt(np.einsum("ij,ij->j", matrix, matrix)) + 1e-300
    if not np.isfinite(norms).all():
        return np.full(norms.size, np.nan)
    return np.asarray(np.linalg.lstsq(matrix / norms, target, rcond=1e-14)[0] / norms)


def solve_normal(gram: Floats, moment: Floats, ridge: float) -> Floats:
    """Solve one system of normal equations or a stack of them. `ridge` is relative to the diagonal of `gram`."""
    norms = compute_column_norms(gram)
    scaled = gram / norms[..., None] / norms[..., None, :] + ridge * np.eye(gram.shape[-1])
    return np.asarray(np.linalg.solve(scaled, (moment / norms)[..., None])[..., 0] / norms)
