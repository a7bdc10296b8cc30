"""Stable distributions, which model heavy-tailed noise."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from robustid.data.checks import require_finite, require_integer, require_positive, to_real_array, to_signal
from robustid.errors import InputError
from robustid.numerics.arrays import Floats
from robustid.numerics.stable_law import compute_location_information, compute_location_shift, estimate_stable

type Seed = int | np.random.Generator | None

MIN_FIT_SAMPLES = 20


@dataclass(frozen=True)
class Stable:
    """The stable distribution S(α, β, γ, μ) in the S1 parameterization (Eq. 15 of the correntropy paper).

    α = 2 is Gaussian with variance 2γ²; α = 1 with β = 0 is Cauchy; α = 0.5 with β = 1 is Lévy.

    Args:
        alpha: The tail index α, above 0 and at most 2.
        beta: The skewness β, from -1 to 1.
        scale: The scale γ > 0, in the unit of the samples.
        loc: The location μ, in the unit of the samples.

    Raises:
        InputError: If a parameter is out of range.
    """

    alpha: float
    beta: float = 0.0
    scale: float = 1.0
    loc: float = 0.0

    def __post_init__(self) -> None:
        if not 0 < require_finite(self.alpha, "alpha") <= 2:
            raise InputError(f"alpha must be above 0 and at most 2, not {self.alpha:g}.")
        if not -1 <= require_finite(self.beta, "beta") <= 1:
            raise InputError(f"beta must lie between -1 and 1, not {self.beta:g}.")
        require_positive(self.scale, "scale")
        require_finite(self.loc, "loc")

    def sample(self, count: int, seed: Seed = None) -> Floats:
        """Draw independent samples.

        Args:
            count: The number of samples.
            seed: An integer or a NumPy generator.

        Returns:
            Shape (count,).

        Raises:
            InputError: If `count` is not a non-negative integer.
        """
        standard = _create_standard_distribution().rvs(
            self.alpha, self.beta, size=require_integer(count, "count", 0), random_state=np.random.default_rng(seed)
        )
        return np.asarray(self._shift + self.scale * standard)

    def pdf(self, x: ArrayLike) -> Floats:
        """Evaluate the probability density.

        Args:
            x: Points of any shape, in the unit of the samples.

        Returns:
            The density, with the shape of `x`.

        Raises:
            InputError: If `x` is not real.
        """
        standard = (to_real_array(x, "x") - self._shift) / self.scale
        return np.asarray(_create_standard_distribution().pdf(standard, self.alpha, self.beta) / self.scale)

    def information(self) -> float:
        """Compute the Fisher information for the location, which sets the Cramér–Rao bound.

        Returns:
            The information in one sample, in 1/unit². NaN for α below 0.45.
        """
        return compute_location_information(self.alpha, self.beta) / self.scale**2

    @classmethod
    def fit(cls, samples: ArrayLike) -> Stable:
        """Estimate all four parameters. In the S1 parameterization, `loc` is ill-conditioned near α = 1.

        Args:
            samples: Shape (N,). Non-finite values are ignored.

        Returns:
            The fitted distribution.

        Raises:
            InputError: If there are fewer than 20 finite samples, or all are equal.
        """
        x = to_signal(samples, "The samples")
        x = x[np.isfinite(x)]
        if x.size < MIN_FIT_SAMPLES or np.ptp(x) == 0:
            raise InputError(f"Stable.fit needs at least {MIN_FIT_SAMPLES} finite samples that are not all equal.")
        alpha, beta, scale, center = estimate_stable(x)
        return cls(alpha, beta, scale, center - compute_location_shift(alpha, beta, scale))

    @property
    def _shift(self) -> float:
        """The shift applied to scaled standard samples. At α = 1, scaling a skewed distribution also shifts it."""
        return self.loc + (2 / math.pi * self.beta * self.scale * math.log(self.scale) if self.alpha == 1 else 0.0)


def _create_standard_distribution() -> Any:
    from scipy.stats import levy_stable

    # A private instance, because other code can change the parameterization of SciPy's shared one.
    distribution: Any = type(levy_stable)(name="levy_stable")
    distribution.parameterization = "S1"
    return distribution
