"""The trust-region subproblem with bounds. It is compiled because a fit solves many small instances."""

import math

import numpy as np

from robustid.numerics.arrays import Flags, Floats
from robustid.numerics.jit import compile_kernel

_DAMPING_LEVELS = 49  # spaced by factors of √2, down from a damping that always satisfies the radius


@compile_kernel
def _solve_damped(
    hessian: Floats, metric: Floats, damping: float, gradient: Floats, factor: Floats, step: Floats
) -> float:
    """Solve (hessian + damping·metric)·step = -gradient by Cholesky factorization.

    Returns the step's norm in `metric`, or infinity if the damped matrix is not positive definite.
    """
    size = step.size
    for i in range(size):
        for j in range(i + 1):
            total = hessian[i, j] + damping * metric[i, j]
            for k in range(j):
                total -= factor[i, k] * factor[j, k]
            if i == j and not total > 0:
                return math.inf
            factor[i, j] = math.sqrt(total) if i == j else total / factor[j, j]
        total = -gradient[i]
        for k in range(i):
            total -= factor[i, k] * step[k]
        step[i] = total / factor[i, i]
    squared_norm = 0.0
    for i in range(size - 1, -1, -1):
        for k in range(i + 1, size):
            step[i] -= factor[k, i] * step[k]
        step[i] /= factor[i, i]
        for k in range(i, size):
            squared_norm += (1.0 if k == i else 2.0) * step[i] * metric[i, k] * step[k]
    return math.sqrt(abs(squared_norm))


@compile_kernel
def compute_trust_steps(
    gradients: Floats, hessians: Floats, units: Floats, metric: Floats, effect: float, sides: Floats, pinned: Flags,
    radii: Floats, steps: Floats, outcomes: Floats,
) -> None:  # fmt: skip
    """Minimize the quadratic model of each problem in a batch, within its trust radius and bounds.

    Args:
        gradients: Shape (problem, parameter).
        hessians: Shape (problem, parameter, parameter).
        units: Shape (problem, parameter): the parameter change that a step of 1 stands for.
        metric: Shape (parameter, parameter): the norm of the trust region.
        effect: Where the metric's diagonal is zero, this multiple of the Hessian's diagonal replaces it.
        sides: Shape (problem, parameter): -1 at a lower bound, 1 at an upper bound, else 0.
        pinned: Shape (problem, parameter): parameters that must not move.
        radii: Shape (problem,).
        steps: Output of shape (problem, parameter), in `units`.
        outcomes: Output of shape (2, problem): the step's norm, and the predicted cost reduction.
    """
    size = gradients.shape[1]
    hessian, free_metric, factor = np.empty((size, size)), np.empty((size, size)), np.empty((size, size))
    gradient, is_blocked = np.empty(size), np.empty(size, np.bool_)
    for row in range(gradients.shape[0]):
        step, unit = steps[row], units[row]
        length, predicted_reduction, needs_solve = 0.0, 0.0, True
        for i in range(size):
            is_blocked[i] = pinned[row, i] or sides[row, i] * gradients[row, i] < 0
        while needs_solve:
            max_curvature = 0.0
            for i in range(size):
                gradient[i] = 0.0 if is_blocked[i] else gradients[row, i] * unit[i]
                for j in range(size):
                    is_free, entry = not (is_blocked[i] or is_blocked[j]), hessians[row, i, j] * unit[i] * unit[j]
                    hessian[i, j] = entry if is_free and abs(entry) < math.inf else 0.0
                    free_metric[i, j] = metric[i, j] if is_free else 0.0
                if not free_metric[i, i] > 0:
                    free_metric[i, i] = effect * hessian[i, i] if effect * hessian[i, i] > 0 else 1.0
                max_curvature = max(max_curvature, hessian[i, i] / free_metric[i, i])
            min_damping, radius = 1e-15 * max_curvature + 1e-300, radii[row] * (1 + 1e-9)
            length = _solve_damped(hessian, free_metric, min_damping, gradient, factor, step)
            if not length <= radius:
                max_damping = (
                    min_damping + _solve_damped(free_metric, free_metric, 0.0, gradient, factor, step) / radii[row]
                )
                feasible, infeasible = 0, _DAMPING_LEVELS  # bisect for the least damping inside the radius
                while feasible + 1 < infeasible:
                    middle = (feasible + infeasible) // 2
                    damping = min_damping + max_damping * 0.5 ** (middle / 2)
                    is_inside = _solve_damped(hessian, free_metric, damping, gradient, factor, step) <= radius
                    feasible, infeasible = (middle, infeasible) if is_inside else (feasible, middle)
                damping = min_damping + max_damping * 0.5 ** (feasible / 2)
                length = _solve_damped(hessian, free_metric, damping, gradient, factor, step)
            predicted_reduction, needs_solve = 0.0, False
            for i in range(size):
                if sides[row, i] * step[i] * unit[i] > 0 and not is_blocked[i]:
                    is_blocked[i] = needs_solve = True
                predicted_reduction -= step[i] * gradient[i]
                for j in range(size):
                    predicted_reduction -= 0.5 * step[i] * hessian[i, j] * step[j]
        outcomes[0, row], outcomes[1, row] = length, predicted_reduction if length < math.inf else 0.0
