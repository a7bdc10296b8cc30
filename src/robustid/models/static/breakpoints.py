"""Curves with two unknown breakpoints: a dead zone, and saturation."""

from collections.abc import Mapping
from typing import Self

import numpy as np

from robustid.models.protocols import StepScaling
from robustid.models.static.curves import Curve, Shape
from robustid.numerics.arrays import Floats

_GUESS_GRID_SIZE = 25


class BreakpointCurve(Curve):
    is_rescalable = has_slopes = True

    def __init__(self) -> None:
        super().__init__(["slope"], ["low", "high"])

    def list_shape_guesses(self, u: Floats) -> Floats:
        positions = np.linspace(u.min(), u.max(), _GUESS_GRID_SIZE)
        return positions[np.array(np.triu_indices(_GUESS_GRID_SIZE, 1))]

    def compute_step_scalings(self, span: float) -> list[StepScaling]:
        return [{name: 8 / span} for name in self.shape_names]

    def transform_argument(
        self, values: Mapping[str, float], scale: float, shift: float
    ) -> tuple[Self, dict[str, float], float]:
        breakpoints = sorted(scale * position + shift for position in self.get_shape_values(values))
        new_values = dict(zip(self.names, [values[self.names[0]] / scale, *breakpoints], strict=True))
        return (
            self,
            new_values,
            float(self.evaluate_at(np.zeros(1), values)[0] - self.evaluate_at(np.array([shift]), new_values)[0]),
        )

    def _format_structure(self) -> str:
        return f"{type(self).__name__}()"


def _clip_input(u: Floats, shape: Shape) -> Floats:
    return np.asarray(np.clip(u, np.minimum(shape[0], shape[1]), np.maximum(shape[0], shape[1])))[None]


def _mark_outside(u: Floats, shape: Shape) -> Floats:
    """Return a row for each breakpoint, with 1 where `u` lies outside it. If low > high, they swap roles."""
    sides = np.array([u < min(shape), u > max(shape)], dtype=float)
    return sides if shape[0] <= shape[1] else sides[::-1]


class Saturation(BreakpointCurve):
    """slope·clip(u, low, high). The parameters `low` and `high` are in the input's unit."""

    def evaluate_basis(self, u: Floats, shape: Shape = ()) -> Floats:
        return _clip_input(u, shape)

    def evaluate_basis_derivatives(self, u: Floats, shape: Shape = ()) -> Floats:
        return np.asarray(1 - _mark_outside(u, shape).sum(axis=0, keepdims=True))

    def evaluate_shape_derivatives(self, u: Floats, shape: Shape) -> Floats:
        return _mark_outside(u, shape)


class DeadZone(BreakpointCurve):
    """slope·(u - clip(u, low, high)), which is zero between the parameters `low` and `high`, in the input's unit."""

    def evaluate_basis(self, u: Floats, shape: Shape = ()) -> Floats:
        return u - _clip_input(u, shape)

    def evaluate_basis_derivatives(self, u: Floats, shape: Shape = ()) -> Floats:
        return np.asarray(_mark_outside(u, shape).sum(axis=0, keepdims=True))

    def evaluate_shape_derivatives(self, u: Floats, shape: Shape) -> Floats:
        return -_mark_outside(u, shape)
