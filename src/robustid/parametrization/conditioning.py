"""Well-conditioned bases: orthogonal functions for a curve, and differences for a difference equation."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np

from robustid.errors import InputError
from robustid.models.linear.discrete import Discrete
from robustid.models.static.curves import Curve, TransformedBasis
from robustid.numerics.arrays import Floats

_RANK_TOLERANCE = 1e-12
_MAX_DIFFERENCE_ORDER = 8  # the binomial coefficients of higher differences lose more digits than they gain


@dataclass(frozen=True, eq=False)
class BasisChange:
    """A linear map between the user's values of `names` and the solver's."""

    names: tuple[str, ...]
    to_user: Floats
    to_solver: Floats

    def map_values(self, matrix: Floats, values: Mapping[str, float]) -> dict[str, float]:
        """`values` with those of `names` multiplied by `matrix`, or all removed if any is missing."""
        if not values.keys() >= set(self.names):
            return {name: value for name, value in values.items() if name not in self.names}
        return {**values, **dict(zip(self.names, (matrix @ [values[n] for n in self.names]).tolist(), strict=True))}


@dataclass(frozen=True, eq=False)
class ConditionedCurve:
    curve: Curve
    arguments: Floats
    """A sample of its argument."""
    solver_curve: Curve
    basis_change: BasisChange | None = None
    dependent: tuple[str, ...] = ()
    """Coefficients whose function is a combination of earlier ones on `arguments`. They are held at zero."""
    undetermined: tuple[str, ...] = ()
    """Those, and the coefficients of the functions in such a combination."""


def condition_discrete(block: Discrete, unbounded: set[str]) -> tuple[Discrete, list[BasisChange]]:
    """Use the difference basis for each polynomial whose coefficients are all in `unbounded`."""
    names = block.denominator.names, block.numerator.names
    block = block.with_difference_basis(*(1 < len(n) <= _MAX_DIFFERENCE_ORDER and unbounded >= set(n) for n in names))
    differenced = [polynomial for polynomial in (block.denominator, block.numerator) if polynomial.differenced]
    return block, [BasisChange(p.names, p.mixing, p.mixing) for p in differenced]


def condition_curve(curve: Curve, arguments: Floats, unbounded: Collection[str], *, center: bool) -> ConditionedCurve:
    """Orthogonalize the functions of the `unbounded` coefficients. `center` if a constant only shifts the offset."""
    indices = [k for k, name in enumerate(curve.coefficients) if name in unbounded]
    if curve.shape_names or not indices:
        return ConditionedCurve(curve, arguments, curve)
    basis = curve.evaluate_basis(arguments)[indices]
    if not (is_finite := np.isfinite(basis).all(axis=0)).all():
        raise InputError(f"The curve has no finite value at u = {arguments[is_finite.argmin()]:g}.")
    peaks = np.abs(basis).max(axis=1)
    basis = basis / np.where(peaks > 0, peaks, 1.0)[:, None]
    if center:
        basis -= basis.mean(axis=1, keepdims=True)
    length = np.sqrt(arguments.size)
    triangle = _orthogonalize_rows(basis, _RANK_TOLERANCE * length)
    is_dependent, kept = np.diagonal(triangle) == 0, np.flatnonzero(np.diagonal(triangle))
    # Each new function has the standard deviation of the argument.
    to_solver = triangle * peaks / (length * (np.std(arguments) or abs(arguments[0]) or 1.0))
    to_user, full = np.zeros_like(to_solver), np.eye(len(curve.coefficients))
    to_user[np.ix_(kept, kept)] = np.linalg.inv(to_solver[np.ix_(kept, kept)])
    full[np.ix_(indices, indices)] = to_user
    contributions = np.abs(to_user @ to_solver[:, is_dependent]) * peaks[:, None]
    is_combined = (contributions > 1e-6 * peaks[is_dependent]).any(axis=1)
    names = np.array(curve.coefficients)[indices]
    change = BasisChange(tuple(names.tolist()), to_user, to_solver)
    dependent, undetermined = tuple(names[is_dependent].tolist()), tuple(names[is_dependent | is_combined].tolist())
    return ConditionedCurve(curve, arguments, TransformedBasis(curve, full), change, dependent, undetermined)


def _orthogonalize_rows(basis: Floats, min_norm: float) -> Floats:
    """Overwrite `basis` with Q of its QR factors, and return R, whose diagonal is zero for a dependent row.

    Repeated Gram–Schmidt keeps the earliest of dependent rows, which a pivoted QR would not.
    """
    triangle = np.zeros((len(basis), len(basis)))
    for k, row in enumerate(basis):
        kept = np.flatnonzero(np.diagonal(triangle))
        for _ in range(2):
            projection = basis[kept] @ row
            triangle[kept, k] += projection
            row -= projection @ basis[kept]
        if (norm := np.linalg.norm(row)) > min_norm:
            row /= norm
            triangle[k, k] = norm
    return triangle
