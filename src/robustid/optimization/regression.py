"""The steps of iteratively reweighted linear least squares."""

from robustid.numerics.arrays import Floats
from robustid.numerics.gram import solve_normal
from robustid.numerics.statistics import compute_abs_quantile
from robustid.optimization.losses import CAUCHY


def solve_weighted(regressors: Floats, target: Floats, weights: Floats, ridge: float) -> Floats:
    """The weighted least-squares coefficients of `regressors`, of shape (regressor, sample)."""
    weighted = regressors * weights
    return solve_normal(weighted @ regressors.T, weighted @ target, ridge)


def compute_robust_weights(errors: Floats, min_scale: float = 0.0) -> tuple[Floats, float]:
    """Geman–McClure weights for the next iteration, and their scale."""
    scale = max(5 * compute_abs_quantile(errors, 0.55), min_scale) or 1e-150
    return CAUCHY.compute_terms(errors / scale).weight ** 2, scale
