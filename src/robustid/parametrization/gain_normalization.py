"""Gains that a curve shares with the dynamics beside it. No data can split them, so one key term is normalized."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from robustid.models.linear.discrete import Discrete
from robustid.models.plant import Path, Plant
from robustid.models.static.curves import Curve
from robustid.parametrization.constraints import Constraints


@dataclass(frozen=True, eq=False)
class SharedGain:
    coefficients: tuple[str, ...]
    """Of the curve."""
    exponents: Mapping[str, float]
    """Multiplying each of these parameters by c**exponent multiplies the gain of the other block by c."""
    allows_negative: bool
    key: tuple[str, float] | None = None
    """The key term and its value, if it is not a coefficient of the curve."""


def scale_values(values: Mapping[str, float], exponents: Mapping[str, float], factor: float) -> dict[str, float]:
    return {name: float(values[name] * np.float64(factor) ** exponent) for name, exponent in exponents.items()}


class GainNormalization:
    """Leaves both sides of a shared gain free during the fit, because its key term may be near zero.

    Where the user's constraints depend on the split, the key term is fixed throughout instead.
    """

    def __init__(self, plant: Plant, constraints: Constraints) -> None:
        self._free, self._bounded = {p.name: p for p in constraints.free}, constraints.bounded
        self._fixed, self._start = dict(constraints.fixed), dict(constraints.start)
        inputs = [self._find_input_gain(path) for path in plant.paths]
        by_path = [self._get_path_exponents(path, gain) for path, gain in zip(plant.paths, inputs, strict=True)]
        self.latent_exponents = {n: e for path in by_path for n, e in path.items()} if all(by_path) else {}
        """Those that scale the sum of all paths. Empty if a path has no free gain."""
        self.output = None
        if plant.output is not None and plant.output.is_rescalable:
            is_constrained = any(name in self._fixed or name in self._bounded for name in plant.output.names)
            self.output = self._share_gain(plant.output, self.latent_exponents, is_constrained)
        self.scales = [gain for gain in (*inputs, self.output) if gain is not None]
        free = tuple(self._free[name] for name in dict.fromkeys([*plant.names, *self._free]) if name in self._free)
        self.constraints = replace(constraints, free=free, fixed=self._fixed, start=self._start)

    def _is_constrained(self, names: Iterable[str]) -> bool:
        """A value that is fixed at zero does not depend on the gain."""
        return any(self._fixed.get(name) or name in self._bounded for name in names)

    def _find_input_gain(self, path: Path) -> SharedGain | None:
        curve, linear = path.curve, path.linear
        if curve is None:
            return None
        if isinstance(linear, Discrete):
            key, *others = linear.numerator.names
            if self._fixed.get(key) and not self._is_constrained([*others, *curve.coefficients]):
                self._start[key], self._free[key] = self._fixed.pop(key), linear.parameters[linear.na]
                exponents = linear.get_gain_exponents(self._fixed)
                return SharedGain(curve.coefficients, exponents, True, (key, self._start[key]))
        return self._share_gain(curve, linear.get_gain_exponents(self._fixed), self._is_constrained(curve.coefficients))

    def _share_gain(self, curve: Curve, exponents: Mapping[str, float], is_constrained: bool) -> SharedGain | None:
        unbounded = [name for name in curve.coefficients if name in self._free and name not in self._bounded]
        if not exponents or not unbounded or any(self._fixed.get(name) for name in curve.coefficients):
            return None
        key = unbounded[0]
        if is_constrained or self._is_constrained(exponents):
            self._fixed[key] = self._start.pop(key, 1.0) or 1.0
            del self._free[key]
            return None
        if all(name in self._start for name in unbounded[1:]):
            self._start.setdefault(key, 1.0)
        signed = {name for name in exponents if self._free[name].lower >= 0 or self._free[name].upper <= 0}
        allows_negative = all(e.is_integer() and not (e % 2 and name in signed) for name, e in exponents.items())
        return SharedGain(curve.coefficients, exponents, allows_negative)

    def _get_path_exponents(self, path: Path, gain: SharedGain | None) -> Mapping[str, float]:
        """In the user's form, a path's gain is in its curve, unless the curve is normalized."""
        if path.curve is None or (gain and gain.key is None) or self._is_constrained(path.curve.coefficients):
            return path.linear.get_gain_exponents(self._fixed)
        return {name: 1.0 for name in path.curve.coefficients if name in self._free}
