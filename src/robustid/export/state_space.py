"""State-space realizations of approximated dynamics."""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from robustid.errors import InputError
from robustid.export.discretization import discretize_term
from robustid.export.terms import InputDynamics, Term
from robustid.models.linear.discrete import Discrete
from robustid.numerics.arrays import Complexes, Floats
from robustid.numerics.rational import compute_pade_poles

_MAX_PADE_ORDER = 24
_MAX_DELAY_STATES = 2000  # the matrices are dense


class StateSpaceMatrices(NamedTuple):
    """dx/dt = A·x + B·u, or x[k + 1] = A·x[k] + B·u[k]; and y = C·x + D·u.

    Attributes:
        A: Shape (state, state).
        B: Shape (state, input).
        C: Shape (1, state).
        D: Shape (1, input).
        dt: The sampling step, or None in continuous time.
    """

    A: Floats
    B: Floats
    C: Floats
    D: Floats
    dt: float | None = None


def realize_continuous(dynamics: Sequence[InputDynamics], max_frequency: float, tolerance: float) -> StateSpaceMatrices:
    """Each dead time becomes a Padé approximation whose error is within `tolerance` up to `max_frequency`, in Hz."""

    def realize_term(term: Term) -> StateSpaceMatrices:
        if term.inductance:
            raise InputError("A series inductance has no state-space form. Remove it, pass a step dt, or export SPICE.")
        rational = term.rational
        modes = _realize_modes(rational.poles, rational.paired_residues[:, None], np.array([rational.direct]))
        return reduce(_connect_series, [*_realize_pade_delay(term.delay, max_frequency, tolerance), modes])

    systems = [list(map(realize_term, terms)) for terms in dynamics if not isinstance(terms, Discrete)]
    return _connect_parallel(systems, None)


def realize_discrete(dynamics: Sequence[InputDynamics], dt: float) -> StateSpaceMatrices:
    """Exact for a zero-order hold, dead times included."""

    def realize_term(term: Term) -> StateSpaceMatrices:
        discrete = discretize_term(term, dt, "zoh")
        # The matrices compute x[k + 1], so columns 1 and 2 of the gains apply to u[k − lag] and u[k − lag − 1].
        tap_count = 2 if discrete.gains[:, 2].any() or discrete.feedthrough[1] else 1
        gains, feedthrough = discrete.gains[:, 1 : 1 + tap_count], discrete.feedthrough[:tap_count]
        delay_line = _realize_delay_line(range(discrete.lag, discrete.lag + tap_count))
        return _connect_series(delay_line, _realize_modes(discrete.increments + 1, gains, feedthrough))

    systems = [
        [_realize_difference_equation(block)] if isinstance(block, Discrete) else list(map(realize_term, block))
        for block in dynamics
    ]
    return _connect_parallel(systems, dt)


def _realize_modes(poles: Complexes, gains: Complexes, feedthrough: Floats) -> StateSpaceMatrices:
    """Realize x' = pole·x + gains·u and y = Re Σ x + feedthrough·u in real blocks, scaled to balance B and C."""
    from scipy.linalg import block_diag

    blocks, b_rows, c_row = [np.zeros((0, 0))], [], []
    for pole, row, scale in zip(poles, gains, np.sqrt(np.abs(gains).max(axis=1, initial=1e-300)), strict=True):
        if pole.imag:
            blocks.append(np.array([[pole.real, -pole.imag], [pole.imag, pole.real]]))
            b_rows += [row.real / scale, row.imag / scale]
            c_row += [scale, 0.0]
        else:
            blocks.append(np.array([[pole.real]]))
            b_rows.append(row.real / scale)
            c_row.append(scale)
    a = np.asarray(block_diag(*blocks), dtype=float)
    b, c = np.reshape(b_rows, (len(a), feedthrough.size)), np.reshape(c_row, (1, len(a)))
    return StateSpaceMatrices(a, b, c, feedthrough[None])


def _realize_pade_delay(delay: float, max_frequency: float, tolerance: float) -> list[StateSpaceMatrices]:
    """Return the all-pass sections of the Padé approximation of the lowest sufficient order."""
    if not delay:
        return []
    s = 2j * np.pi * delay * np.linspace(0, max_frequency, 200)[:, None]
    for order in range(1, _MAX_PADE_ORDER + 1):
        poles = compute_pade_poles(order)
        all_poles = np.append(poles, poles[poles.imag > 0].conj())
        if np.abs(np.prod((all_poles + s) / (all_poles - s), axis=1) - np.exp(-s[:, 0])).max() <= tolerance:
            return list(map(_realize_all_pass, poles / delay))
    raise InputError(
        f"The dead time, {delay:.4g}, is too long for a continuous model that is valid up to {max_frequency:.4g} Hz. "
        f"Pass a sampling step dt, which keeps it exact, or end the band below {5 / delay:.2g} Hz."
    )


def _realize_all_pass(pole: complex) -> StateSpaceMatrices:
    """Realize -1 - 2p/(s - p) for a real pole p, or 1 + 4·Re(p)·s/((s - p)(s - p*)) for a conjugate pair."""
    gain, feedthrough = (-4j * pole.real * pole / pole.imag, 1.0) if pole.imag else (-2 * pole, -1.0)
    return _realize_modes(np.array([pole]), np.array([[gain]]), np.array([feedthrough]))


def _realize_delay_line(lags: Sequence[int]) -> StateSpaceMatrices:
    """Return a shift register whose outputs are its input at `lags`."""
    if (size := max(lags)) > _MAX_DELAY_STATES:
        raise InputError(
            f"The dead time needs {size:,} states; the limit is {_MAX_DELAY_STATES:,}. Increase dt, or export C."
        )
    taps = np.eye(size + 1)[list(lags)]
    return StateSpaceMatrices(np.eye(size, k=-1), np.eye(size, 1), taps[:, 1:], taps[:, :1])


def _realize_difference_equation(block: Discrete) -> StateSpaceMatrices:
    """Return a delay line in series with the observable canonical form."""
    b, a = block.polynomials()
    size = max(a.size, b.size - block.nk)
    b, a = (np.pad(polynomial, (0, size - polynomial.size)) for polynomial in (b[block.nk :], a))
    companion = np.eye(size - 1, k=1) - np.outer(a[1:], np.eye(1, size - 1))
    system = StateSpaceMatrices(companion, (b - b[0] * a)[1:, None], np.eye(1, size - 1), b[None, :1])
    return _connect_series(_realize_delay_line([block.nk]), system)


def _connect_series(first: StateSpaceMatrices, second: StateSpaceMatrices) -> StateSpaceMatrices:
    a = np.block([[first.A, np.zeros((len(first.A), len(second.A)))], [second.B @ first.C, second.A]])
    b, c = np.vstack([first.B, second.B @ first.D]), np.hstack([second.D @ first.C, second.C])
    return StateSpaceMatrices(a, b, c, second.D @ first.D)


def _connect_parallel(systems_by_input: Sequence[Sequence[StateSpaceMatrices]], dt: float | None) -> StateSpaceMatrices:
    """Sum the outputs of single-input systems, of which `systems_by_input[i]` are driven by input i."""
    from scipy.linalg import block_diag

    selectors = np.eye(len(systems_by_input))
    pairs = [(selectors[[index]], system) for index, systems in enumerate(systems_by_input) for system in systems]
    a = np.asarray(block_diag(*(system.A for _, system in pairs)), dtype=float)
    b = np.vstack([system.B @ selector for selector, system in pairs])
    c = np.hstack([system.C for _, system in pairs])
    return StateSpaceMatrices(a, b, c, np.sum([system.D @ selector for selector, system in pairs], axis=0), dt)
