"""Inputs for identification experiments."""

import numpy as np
from numpy.typing import ArrayLike

from robustid.data.checks import require_integer, require_positive, to_finite_signal
from robustid.data.stable import Seed
from robustid.errors import InputError
from robustid.numerics.arrays import Floats


def multisine(count: int, dt: float, frequencies: ArrayLike, *, phases: ArrayLike | None = None) -> Floats:
    """Generate a sum of sines of unit amplitude.

    Args:
        count: The number of samples.
        dt: The sampling step, in seconds.
        frequencies: In Hz, above 0 and below half the sampling rate.
        phases: In radians, one for each frequency. The default is Schroeder's, which keeps the crest factor low.

    Returns:
        Shape (count,).

    Raises:
        InputError: If an argument is out of range, or `phases` and `frequencies` differ in length.
    """
    t = np.arange(require_integer(count, "count", 1)) * require_positive(dt, "dt")
    frequencies_hz = to_finite_signal(frequencies, "frequencies")
    if not (frequencies_hz.min() > 0 and frequencies_hz.max() < 0.5 / dt):
        raise InputError(f"Frequencies must lie above 0 and below half the sampling rate, {0.5 / dt:g} Hz.")
    k = np.arange(1, frequencies_hz.size + 1)
    angles = -np.pi * k * (k - 1) / frequencies_hz.size if phases is None else to_finite_signal(phases, "phases")
    if angles.size != frequencies_hz.size:
        raise InputError(f"There are {frequencies_hz.size} frequencies but {angles.size} phases.")
    total = np.zeros(count)
    for frequency, angle in zip(frequencies_hz, angles, strict=True):
        total += np.sin(2 * np.pi * frequency * t + angle)
    return total


def prbs(count: int, *, dwell: int = 1, seed: Seed = None) -> Floats:
    """Generate a pseudo-random binary sequence: the shortest maximal-length sequence that fills `count` samples.

    Args:
        count: The number of samples.
        dwell: The number of samples for which each value is held.
        seed: An integer or a NumPy generator, which sets the shift register's initial state.

    Returns:
        Values of ±1, of shape (count,).

    Raises:
        InputError: If `count` or `dwell` is not a positive integer.
    """
    from scipy.signal import max_len_seq

    bit_count = _count_levels(count, dwell)
    register = np.random.default_rng(seed).integers(2, size=max(bit_count.bit_length(), 2))
    register[0] |= not register.any()
    return np.repeat(2.0 * max_len_seq(register.size, state=register, length=bit_count)[0] - 1, dwell)[:count]


def multilevel(count: int, levels: ArrayLike, *, dwell: int = 1, seed: Seed = None) -> Floats:
    """Generate a signal that visits `levels` in random order, each about equally often.

    Args:
        count: The number of samples.
        levels: The values to visit, in the input's unit.
        dwell: The number of samples for which each value is held.
        seed: An integer or a NumPy generator, which sets the order.

    Returns:
        Shape (count,).

    Raises:
        InputError: If `count` or `dwell` is not a positive integer, or `levels` is empty or not finite.
    """
    choices = np.resize(to_finite_signal(levels, "levels"), _count_levels(count, dwell))
    return np.repeat(np.random.default_rng(seed).permutation(choices), dwell)[:count]


def _count_levels(count: int, dwell: int) -> int:
    return -(-require_integer(count, "count", 1) // require_integer(dwell, "dwell", 1))
