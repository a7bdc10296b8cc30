"""Guesses for a static curve through scattered points."""

import numpy as np

from robustid.models.static.curves import Curve
from robustid.models.static.knots import PiecewiseLinear
from robustid.numerics.arrays import Floats
from robustid.numerics.gram import solve_normal
from robustid.numerics.statistics import subsample_evenly
from robustid.residuals.base import Values


def build_flexible_curve(u: Floats) -> Curve:
    """A curve that is linear in its parameters, and can approximate any other on `u`."""
    return PiecewiseLinear(12).distribute_knots(subsample_evenly(u, 4096))


def fit_curve(
    curve: Curve, u: Floats, y: Floats, known: Values, weights: Floats | None = None, regressors: Floats | None = None
) -> tuple[dict[str, float], float]:
    """The values of `curve` that are not `known`, and its weighted squared error.

    `y` may also contain any multiple of the rows of `regressors`, or by default any constant.
    """
    rows = np.argsort(u)[np.linspace(0, u.size - 1, min(u.size, 512)).astype(int)]
    u, scaling = u[rows], np.ones(rows.size) if weights is None else np.sqrt(weights[rows])
    regressors = (np.ones((1, u.size)) if regressors is None else regressors[:, rows]) * scaling
    shapes = curve.list_shape_guesses(u)
    for k, name in enumerate(curve.shape_names):
        shapes[k] = known.get(name, shapes[k])
    basis = curve.evaluate_basis(u, shapes[:, :, None]).reshape(-1, shapes.shape[1], u.size).swapaxes(0, 1) * scaling
    is_free = np.array([name not in known for name in curve.coefficients] or [False])
    target = y[rows] * scaling - curve.get_coefficients(dict.fromkeys(curve.coefficients, 0.0) | dict(known)) @ basis
    # Project the regressors out, then solve for the coefficients at every guess of the shape at once.
    dual = solve_normal(regressors @ regressors.T, np.eye(len(regressors)), 1e-10) @ regressors
    basis, target = (x - (x @ regressors.T) @ dual for x in (basis[:, is_free], target))
    solutions = solve_normal(basis @ basis.mT, (basis @ target[:, :, None])[:, :, 0], 1e-12)
    costs = np.nan_to_num(np.square(target - (solutions[:, None] @ basis)[:, 0]).sum(axis=1), nan=np.inf, posinf=np.inf)
    best = costs.argmin()
    names = [name for name in curve.coefficients if name not in known] + list(curve.shape_names)
    values = zip(names, [*solutions[best].tolist(), *shapes[:, best].tolist()], strict=True)
    return {name: value for name, value in values if name not in known}, float(costs[best])
