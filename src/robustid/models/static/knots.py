"""Piecewise linear and spline curves."""

from collections.abc import Mapping
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from robustid.data.checks import require_integer, to_finite_signal
from robustid.errors import InputError
from robustid.models.static.curves import Curve, Shape, make_names
from robustid.numerics.arrays import Floats
from robustid.numerics.piecewise import Interpolants

MAX_SEGMENTS = 100


class KnotCurve(Curve):
    """A curve through the origin, extrapolated linearly. The parameter ck is its mean slope over segment k."""

    smooth: bool
    has_slopes = True
    _name_prefix = "c"

    def __init__(self, knots: int | ArrayLike) -> None:

        self._interpolants: Interpolants | None = None
        if np.ndim(knots) == 0:
            count, self.is_rescalable = require_integer(knots, "The number of segments", 1, MAX_SEGMENTS), True
        else:
            positions = to_finite_signal(knots, "knots")
            if not 2 <= positions.size <= MAX_SEGMENTS + 1 or (np.diff(positions) <= 0).any():
                raise InputError(f"Give 2 to {MAX_SEGMENTS + 1} rising knots, both ends included, not {knots!r}.")
            count = positions.size - 1
            self._interpolants = self._build_interpolants(positions)
        super().__init__(make_names(count, self._name_prefix))

    @property
    def has_knots(self) -> bool:
        """Whether the knots have been given or fitted."""
        return self._interpolants is not None

    @property
    def knots(self) -> Floats:
        """The knots in the input's unit, of shape (segments + 1,).

        Raises:
            InputError: Unless `has_knots`.
        """
        return self.interpolants.knots.copy()

    @property
    def interpolants(self) -> Interpolants:
        """The basis functions, one for each segment.

        Raises:
            InputError: Unless `has_knots`.
        """
        if self._interpolants is None:
            raise InputError(
                f"{self._format_structure()} has no knots yet. List them, as in [0, 1, 2], or fit it first."
            )
        return self._interpolants

    def _build_interpolants(self, knots: Floats) -> Interpolants:
        knot_values = np.tri(knots.size, knots.size - 1, -1) * np.diff(knots)
        at_zero = Interpolants(knots, knot_values, smooth=self.smooth)(np.zeros(1))[:, 0]
        return Interpolants(knots, knot_values - at_zero, smooth=self.smooth)

    def with_knots(self, knots: Floats) -> Self:
        """Replace the knots, without validation.

        Args:
            knots: Increasing, of shape (segments + 1,).

        Returns:
            A copy with the same parameter values.
        """
        curve = self._make_copy()
        curve._interpolants = curve._build_interpolants(knots)
        return curve

    def distribute_knots(self, u: Floats) -> Self:
        # The knots are uniform, or quantiles of the distinct inputs if a uniform segment would be nearly empty.
        if self._interpolants is not None:
            return self
        levels, fractions = np.unique(u), np.linspace(0, 1, self._coefficient_count + 1)
        if levels.size == 1:
            levels = np.sort([levels[0], 0.0 if levels[0] else 1.0])
        uniform_knots = levels[0] + fractions * np.ptp(levels)
        has_sparse_segment = np.histogram(levels, uniform_knots)[0].min() < max(
            0.01 * levels.size / self._coefficient_count, 2
        )
        return self.with_knots(np.asarray(np.quantile(levels, fractions) if has_sparse_segment else uniform_knots))

    def evaluate_basis(self, u: Floats, shape: Shape = ()) -> Floats:
        return self.interpolants(u)

    def evaluate_basis_derivatives(self, u: Floats, shape: Shape = ()) -> Floats:
        return self.interpolants.evaluate_derivative(u)

    def transform_argument(
        self, values: Mapping[str, float], scale: float, shift: float
    ) -> tuple[Self, dict[str, float], float]:
        slopes = dict(zip(self.names, (self.get_coefficients(values) / scale).tolist(), strict=True))
        constant = float(self.evaluate_at(np.array([-shift / scale]), values)[0])
        return self.with_knots(scale * self.knots + shift), slopes, constant

    def _format_knots(self) -> str:
        return str(self._coefficient_count if self._interpolants is None else self._interpolants.knots.tolist())

    def _format_structure(self) -> str:
        return f"{type(self).__name__}({self._format_knots()})"

    def __str__(self) -> str:
        return f"{type(self).__name__}({self._coefficient_count})"


class PiecewiseLinear(KnotCurve):
    """Straight segments between knots: `PiecewiseLinear(4)`, or `PiecewiseLinear([0, 20, 80, 100])`.

    The curve passes through the origin and is extrapolated linearly. The parameter ck is the slope of segment k.

    Args:
        knots: The number of segments (1 to 100), whose knots a fit then chooses, or the increasing knots in the
            input's unit, including both ends.

    Raises:
        InputError: If the number is out of range, or the knots are not finite and increasing.
    """

    smooth = False


class Spline(KnotCurve):
    """A natural cubic spline: `Spline(5)`, or `Spline([0, 20, 80, 100])`.

    The curve passes through the origin and is extrapolated linearly. The parameter ck is its mean slope on segment k.

    Args:
        knots: The number of segments (1 to 100), whose knots a fit then chooses, or the increasing knots in the
            input's unit, including both ends.

    Raises:
        InputError: If the number is out of range, or the knots are not finite and increasing.
    """

    smooth = True
