"""Stable distributions through their characteristic function, in Nolan's S0 form, which is continuous at α = 1."""

import math

import numpy as np

from robustid.numerics.arrays import Floats
from robustid.numerics.statistics import compute_abs_quantile, compute_quantile

_FREQUENCIES = np.linspace(0.1, 1.0, 10)
_MIN_ALPHA = 0.1


def _compute_skew_phase(alpha: float, t: Floats) -> Floats:
    """Return the phase of the standard characteristic function at t > 0, for β = 1."""
    if abs(alpha - 1) < 1e-8:
        return np.asarray(-2 / math.pi * t * np.log(t))
    return np.asarray(math.tan(math.pi * alpha / 2) * (t**alpha - t))


def compute_location_shift(alpha: float, beta: float, scale: float) -> float:
    """Return the S0 location minus the S1 location."""
    return beta * scale * (2 / math.pi * math.log(scale) if alpha == 1 else math.tan(math.pi * alpha / 2))


def estimate_stable(x: Floats) -> tuple[float, float, float, float]:
    """Estimate α, β, scale and S0 location by regression on the empirical characteristic function (Kogon-Williams).

    Each iteration standardizes the samples by the previous estimate.
    """
    center = compute_quantile(x, 0.5)
    alpha, beta, scale = 1.0, 0.0, compute_abs_quantile(x - center, 0.5)
    for _ in range(3):
        fundamental = np.exp(1j * _FREQUENCIES[0] * np.clip((x - center) / scale, -1e15, 1e15))
        harmonic, characteristic = np.ones_like(fundamental), np.empty(_FREQUENCIES.size, complex)
        for k in range(_FREQUENCIES.size):
            harmonic *= fundamental
            characteristic[k] = harmonic.mean()
        log_decay = np.log(-np.log(np.clip(np.abs(characteristic), 1e-12, 1 - 1e-12)))
        alpha = float(np.clip(np.polyfit(np.log(_FREQUENCIES), log_decay, 1)[0], _MIN_ALPHA, 2.0))
        scale_ratio = math.exp(np.clip(np.mean(log_decay / alpha - np.log(_FREQUENCIES)), -20, 20))
        phase, skew = np.unwrap(np.angle(characteristic)), _compute_skew_phase(alpha, scale_ratio * _FREQUENCIES)
        beta = (
            0.0
            if alpha == 2
            else float(np.clip(np.linalg.lstsq(np.column_stack([skew, _FREQUENCIES]), phase)[0][0], -1, 1))
        )
        center += scale * float((phase - beta * skew) @ _FREQUENCIES / (_FREQUENCIES @ _FREQUENCIES))
        scale *= scale_ratio
    return alpha, beta, scale, center


def compute_location_information(alpha: float, beta: float) -> float:
    """Return the Fisher information for the standard location. NaN for α < 0.45, whose peak the FFT cannot resolve."""
    if alpha < 0.45:
        return math.nan
    period = 2000.0
    count = 1 << math.ceil(math.log2(36 ** (1 / alpha) * period / (2 * math.pi)) + 1)
    t = 2 * math.pi / period * np.arange(count + 1.0)
    spectrum = np.append(1.0, np.exp(-(t[1:] ** alpha) - 1j * beta * _compute_skew_phase(alpha, t[1:])))
    density, derivative = np.fft.irfft(spectrum), np.fft.irfft(1j * t * spectrum)
    is_resolved = density > 1e-11 * density.max()
    return float((derivative[is_resolved] ** 2 / density[is_resolved]).sum())
