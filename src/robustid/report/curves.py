"""The static curves and the baseline of a fit, tabulated over the ranges that the data covers."""

from typing import NamedTuple

import numpy as np

from robustid.models.presample import OFFSET
from robustid.models.static.baselines import Drift
from robustid.models.static.knots import KnotCurve
from robustid.results.fit_result import FitResult
from robustid.results.validation import BASELINE_RANGE, OUTPUT_RANGE


class CurveTable(NamedTuple):
    """Samples of one curve. The field names are JSON keys."""

    argument: str
    """The name of the curve's argument `x`."""
    x: list[float]
    y: list[float]
    knots: list[float]
    """Empty unless the curve is piecewise linear or a spline."""


def tabulate_curves(fit: FitResult, point_count: int) -> dict[str, CurveTable]:
    """Evaluate each curve at `point_count` evenly spaced points, keyed by its display name.

    The baseline includes the offset, so that it equals the output at zero input.
    """
    plant, values = fit.model.plant, fit.model.params
    baseline_argument = "time" if isinstance(plant.baseline, Drift) else "charge"
    # Display name, argument name, key in `fit.ranges`, and curve. The inputs come first in `fit.ranges`.
    curves = [
        *((f"f({name})", name, name, path.curve) for name, path in zip(fit.ranges, plant.paths, strict=False)),
        ("g(x)", "x", OUTPUT_RANGE, plant.output),
        ("offset + baseline", baseline_argument, BASELINE_RANGE, plant.baseline),
    ]
    tables = {}
    for name, argument, range_key, curve in curves:
        if curve is not None:
            x = np.linspace(*fit.ranges[range_key], point_count)
            y = curve.evaluate_at(x, values) + (values[OFFSET] if curve is plant.baseline else 0.0)
            knots = curve.knots.tolist() if isinstance(curve, KnotCurve) else []
            tables[name] = CurveTable(argument, x.tolist(), y.tolist(), knots)
    return tables
