"""Reference responses that share no code with the library."""

import math

import mpmath
import numpy as np
from pymittagleffler import mittag_leffler


def compute_mittag_leffler_response(order, pole, t, integrations=1):
    """Response of 1/(s^order - pole) to a step (one integration) or a ramp (two)."""
    t = np.maximum(t, 0.0)
    series = mittag_leffler((pole * t**order).astype(complex), order, order + integrations)
    return np.where(t > 0, t ** (order + integrations - 1) * series, 0.0)


def compute_commensurate_response(order, denominator, t, integrations=1):
    """The same for 1/polynomial(s^order), by partial fractions."""
    derivative = np.polyder(denominator)
    parts = (
        compute_mittag_leffler_response(order, root, t, integrations) / np.polyval(derivative, root)
        for root in np.roots(denominator)
    )
    return sum(parts).real


def invert_step_response(transfer, times, digits=30):
    """Step response by Talbot's inversion of the Laplace transform, in high precision."""
    with mpmath.workdps(digits):
        return np.array([float(mpmath.invertlaplace(lambda s: transfer(s) / s, t)) for t in times])


def superpose_steps(response, t, u, hold):
    """Output for a held or linear input, as a sum of steps and ramps. `response(t, integrations)`."""
    jumps = np.diff(u, prepend=0.0)
    if hold == "zoh":
        return sum(jumps[k] * response(t - t[k], 1) for k in np.flatnonzero(jumps))
    slope_changes = np.diff(np.diff(u) / np.diff(t), prepend=0.0)
    return u[0] * response(t - t[0], 1) + sum(
        slope_changes[k] * response(t - t[k], 2) for k in np.flatnonzero(slope_changes)
    )


def convolve_response(response, dt, u, hold):
    """`superpose_steps` on a uniform grid, by FFT."""
    from scipy.signal import fftconvolve

    t = dt * np.arange(u.size + 1)
    if hold == "zoh":
        return fftconvolve(np.diff(response(t[:-1], 1), prepend=0.0), u)[: u.size]
    mean_step = np.diff(response(t, 2)) / dt
    return u[0] * response(t[:-1], 1) + fftconvolve(np.diff(mean_step, prepend=0.0), u - u[0])[: u.size]


def compute_integrator_response(order, t, integrations=1):
    power = order + integrations - 1
    return np.maximum(t, 0.0) ** power / math.gamma(power + 1)
