"""Exact discretization of a delayed rational term."""

import math
from dataclasses import dataclass

import numpy as np

from robustid.data.conditions import Hold
from robustid.errors import InputError
from robustid.export.terms import Term
from robustid.numerics.arrays import Complexes, Floats

_MAX_GROWTH = 80.0  # e-folds per step: single precision overflows at 88
_MAX_DELAY_STEPS = 100_000


@dataclass(frozen=True, eq=False)
class DiscreteTerm:
    """Modal form. With the delayed inputs v = (u[k − lag], u[k − lag − 1], u[k − lag − 2]), each sample computes

    x += increments·x + gains @ v, and then y = Re Σ x + feedthrough @ v.
    """

    lag: int
    fraction: float
    """The dead time in steps is `lag + fraction`."""
    increments: Complexes
    """The discrete poles minus 1, which keeps the digits of slow modes. Shape (mode,)."""
    gains: Complexes
    """Shape (mode, 3)."""
    feedthrough: Floats
    """Shape (3,)."""


def discretize_term(term: Term, dt: float, hold: Hold) -> DiscreteTerm:
    """The result is exact for `hold`, also for a dead time that is not a multiple of `dt`."""
    if (delay_steps := term.delay / dt) > _MAX_DELAY_STEPS:
        raise InputError(f"The dead time is {delay_steps:.3g} steps; the limit is {_MAX_DELAY_STEPS:,}. Increase dt.")
    lag = math.floor(delay_steps + 1e-9)
    fraction = delay_steps - lag if delay_steps - lag > 1e-9 else 0.0
    poles, residues = term.rational.poles * dt, term.rational.paired_residues * dt
    if poles.real.max(initial=0.0) > _MAX_GROWTH:
        raise InputError(f"The model is unstable, and overflows within one step of dt={dt:g}. Check it, or reduce dt.")
    # Within one step, the delayed input crosses a sample time after `fraction`. So it has two linear segments, each
    # given by its first and last value as weights on v.
    current, previous, oldest = np.eye(3)
    if hold == "zoh":
        segments, final_input = [(oldest, oldest), (previous, previous)], previous if fraction else current
    elif hold == "backward":
        segments, final_input = [(previous, previous), (current, current)], current
    else:
        final_input = current + fraction * (previous - current)
        segments = [(previous + fraction * (oldest - previous), previous), (previous, final_input)]
    gains = np.zeros((poles.size, 3), dtype=complex)
    for length, (start, end) in zip((fraction, 1 - fraction), segments, strict=True):
        phi1, phi2 = _compute_phi_functions(poles * length)
        gains = gains * np.exp(poles * length)[:, None] + length * (np.outer(phi1, start) + np.outer(phi2, end - start))
    return DiscreteTerm(lag, fraction, np.expm1(poles), gains * residues[:, None], term.rational.direct * final_input)


def _compute_phi_functions(z: Complexes) -> tuple[Complexes, Complexes]:
    """Return (e^z − 1)/z and (e^z − 1 − z)/z², by their series where they would cancel."""
    is_small = np.abs(z) < 1e-4
    divisor = np.where(is_small, 1.0, z)
    phi1 = np.where(is_small, 1 + z / 2 + z * z / 6, np.expm1(divisor) / divisor)
    return phi1, np.where(is_small, 0.5 + z / 6 + z * z / 24, (phi1 - 1) / divisor)
