"""The papers' equations, transcribed literally as slow oracles. Equation numbers are the correntropy paper's."""

import math

import mpmath
import numpy as np
from scipy.signal import lfilter


def compute_xi(order, count):
    """Eq. 9, with enough digits to survive its cancellation."""
    with mpmath.workdps(40):
        powers = [mpmath.mpf(k) ** (mpmath.mpf(order) + 1) for k in range(count + 1)]
        return np.array([1.0, *(float(powers[k] - 2 * powers[k - 1] + powers[k - 2]) for k in range(2, count + 1))])


def compute_integral(x, order, dt):
    """Eq. 21 and 22."""
    return dt**order / math.gamma(order + 2) * np.convolve(x, compute_xi(order, len(x)))[: len(x)]


def solve_integral_equation(u, orders, a, b, dt):
    """Return the output that satisfies Eq. 23. `orders` ascend, and `a` omits the last coefficient, which is 1."""
    integral_orders = [orders[-1] - order for order in orders]
    kernel = sum(
        coefficient * dt**order / math.gamma(order + 2) * compute_xi(order, len(u))
        for coefficient, order in zip([*a, 1], integral_orders, strict=True)
    )
    return lfilter([1.0], kernel, b * compute_integral(u, orders[-1], dt))


def build_regressors(u, y, orders, dt):
    """Eq. 30."""
    output_columns = [-compute_integral(y, orders[-1] - order, dt) for order in orders[:-1]]
    return np.column_stack([*output_columns, compute_integral(u, orders[-1], dt)])


def run_gradient_method(regressors, y, start, step, width=None):
    """Eq. 38, or without `width` Eq. 39."""
    theta, history = np.array(start, dtype=float), []
    for phi, target in zip(regressors, y, strict=True):
        error = target - phi @ theta
        weight = 1 if width is None else np.exp(-(error**2) / (2 * width**2))
        theta = theta + step * weight * error * phi
        history.append(theta)
    return np.array(history)


def run_hierarchical_method(u, y, na, nb, functions, p, forgetting=1.0, width=None, nk=0):
    """The recursion in docs/papers.md, with its symbols. Here nb does not count b0."""
    thetas = [np.full(size, 1e-6) for size in (na, nb, len(functions))]
    r, w, regressors, history = [1.0, 1.0, 1.0], [], [], []
    for t in range(len(u)):
        x1 = np.array([-y[t - i] if t >= i else 0.0 for i in range(1, na + 1)])
        x2 = np.array([w[t - i] if t >= i else 0.0 for i in range(1, nb + 1)])
        x3 = np.array([f(u[t - nk]) if t >= nk else 0.0 for f in functions])
        regressors.append((x1, x2, x3))
        lags = range(min(p, t + 1))
        errors = [y[t - j] - sum(x @ theta for x, theta in zip(regressors[t - j], thetas, strict=True)) for j in lags]
        if width is not None:
            errors = [e * np.exp(-(e**2) / (2 * width**2)) for e in errors]
        for i in range(3):
            r[i] = forgetting * r[i] + regressors[t][i] @ regressors[t][i]
            thetas[i] = thetas[i] + sum(regressors[t - j][i] * errors[j] for j in lags) / r[i]
        w.append(x3 @ thetas[2])
        history.append(np.concatenate(thetas))
    return np.array(history)
