"""The sandwich covariance of an M-estimate whose residuals may be correlated."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from robustid.estimation.estimate import Estimate
from robustid.estimation.user_form import UserEstimate
from robustid.numerics.arrays import Floats
from robustid.numerics.autoregression import Autoregression
from robustid.numerics.gram import compute_column_norms, compute_whitening
from robustid.numerics.statistics import is_white
from robustid.optimization.losses import compute_curvature_ratio
from robustid.residuals.cache import Chunk
from robustid.thresholds import SOLVER

_MAX_ARRAY_SIZE = 1 << 21


@dataclass(frozen=True, eq=False)
class Covariance:
    """Of some parameters, one for each row: `factor` times its transpose."""

    factor: Floats
    null_space: Floats
    """The directions, as columns, in which the parameters can move without changing the fit."""
    degrees_of_freedom: float
    """Of the estimated noise variance."""

    @property
    def stderr(self) -> Floats:
        """Infinite for a parameter that the data does not determine."""
        norms = np.linalg.norm(self.factor, axis=1)
        return np.where(self.null_space.any(axis=1) | np.isnan(norms), np.inf, norms)

    def compute_matrix(self, names: Sequence[str]) -> tuple[list[str], Floats]:
        """The `names` of the rows that are not fixed, and their covariance: NaN for an undetermined one."""
        is_undetermined = self.null_space.any(axis=1, keepdims=True)
        free = np.flatnonzero(self.stderr)
        factor = np.where(is_undetermined, np.nan, self.factor)[free]
        return [names[k] for k in free.tolist()], factor @ factor.T

    def compute_correlation(self, names: Sequence[str]) -> tuple[list[str], Floats]:
        free, matrix = self.compute_matrix(names)
        stderr = compute_column_norms(matrix)
        return free, matrix / np.outer(stderr, stderr)


def compute_covariance(user: UserEstimate) -> Covariance:
    """Of the values of `user.user_form`, in their order."""
    solver, jacobian = _compute_sandwich(user.estimate), user.compute_jacobian()
    null_space = jacobian @ solver.null_space
    null_space[np.abs(null_space) < 1e-3 * (np.abs(jacobian) @ np.abs(solver.null_space))] = 0.0  # these cancel
    undetermined = user.coordinates.list_undetermined(user.offset_names)
    axes = np.array([[name == other for other in undetermined] for name in user.user_form.values], dtype=float)
    return Covariance(jacobian @ solver.factor, np.hstack([null_space, axes]), solver.degrees_of_freedom)


def _compute_sandwich(estimate: Estimate) -> Covariance:
    """H⁻¹·cov(Jψ)·H⁻¹, where H = E[ψ′]·JᵀJ and ψ is the derivative of the loss."""
    x = estimate.errors[:: 1 + estimate.errors.size // 200_000] / estimate.width
    _, weight, curvature = estimate.problem.options.loss.compute_terms(x)
    gram = estimate.quadratic.hessian[0] / compute_curvature_ratio(curvature.sum(), weight.sum()) / weight.mean()
    basis, null_space = compute_whitening(gram)
    inlier_count = weight.mean() * estimate.errors.size
    freedom = float(max(inlier_count - len(estimate.space.names), 0.05 * inlier_count))
    influence = weight * x
    power = np.mean(np.square(influence)) * inlier_count / freedom
    factor = basis * np.sqrt(power)
    has_noise = np.abs(x).mean() > SOLVER.min_mean_residual
    if basis.size and (estimate.variance_inflation > 1 or (has_noise and not is_white(influence[: 1 << 15]))):
        variances, axes = np.linalg.eigh(_compute_score_covariance(estimate, basis / estimate.width, power))
        factor = basis @ axes * np.sqrt(variances.clip(0))
        freedom = min(freedom, max(freedom * power / variances[-1], 4.0))
    factor = factor / max(curvature.mean(), 0.1 * weight.mean())
    if estimate.model_deviation is not None:
        factor = np.column_stack([factor, estimate.model_deviation])
    return Covariance(factor, null_space, freedom)


def _compute_score_covariance(estimate: Estimate, basis: Floats, power: float) -> Floats:
    """cov(Jψ) in a `basis` in which JᵀJ is the identity. A long record is summed in blocks, within which ψ is white."""
    block_size = math.ceil(estimate.errors.size * basis.shape[1] / _MAX_ARRAY_SIZE)
    sums = _sum_blocks(estimate, basis, block_size)
    within_blocks = np.eye(basis.shape[1]) - sums[1:] @ sums[1:].T
    total: Floats = power * within_blocks if block_size > 1 else np.zeros_like(within_blocks)
    ends = np.cumsum([member.residuals.measured.size for member in estimate.problem.residuals.members])
    for dataset in np.split(sums, ends[:-1] // block_size, axis=1):
        influence, jacobian = dataset[0], dataset[1:]
        if influence.size < 16 or (noise := Autoregression(influence, jacobian)).is_white:
            total += (power if block_size == 1 else np.mean(influence**2)) * jacobian @ jacobian.T
            continue
        length = 2 << (influence.size - 1).bit_length()  # padded, so that the correlation does not wrap around
        transform = np.fft.rfft(jacobian, length)
        spectrum = noise.compute_spectrum(2 * np.pi * np.arange(length // 2 + 1) / length) * 2 / length
        spectrum[[0, -1]] /= 2
        total += np.real((transform * spectrum) @ transform.conj().T)
    return total


def _sum_blocks(estimate: Estimate, basis: Floats, block_size: int) -> Floats:
    """ψ in row 0, then the Jacobian in `basis`. Each column is the sum over one block, divided by √`block_size`."""
    residuals, loss = estimate.problem.residuals, estimate.problem.options.loss
    chunks: Iterable[Chunk] = [(estimate.errors, estimate.jacobian)]
    if estimate.jacobian.shape[1] < estimate.errors.size:  # it is a subsample
        chunks = residuals.permit_instability().generate_chunks(estimate.values, estimate.space.names, estimate.width)
    sums = np.zeros((1 + basis.shape[1], math.ceil(estimate.errors.size / block_size)))
    start = 0
    for errors, jacobian in chunks:
        if errors.size:
            x = errors / estimate.width
            rows = np.vstack([x * loss.compute_weights(x), basis.T @ jacobian])
            blocks, firsts = np.unique((start + np.arange(x.size)) // block_size, return_index=True)
            sums[:, blocks] += np.add.reduceat(rows, firsts, axis=1) / np.sqrt(block_size)
            start += x.size
    return sums
