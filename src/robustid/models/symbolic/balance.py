"""Dimensional analysis of a formula: its corner frequencies, in any units.

Each sum is taken to be as large as the geometric mean of its terms. Every part of the formula is then a
monomial, whose logarithm is linear in the logarithms of the coefficients and of s. A *balance* is the
logarithm of a ratio of neighbouring terms, or of a function's argument, and is zero at a corner frequency.
"""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np

from robustid.models.symbolic import expression as ex
from robustid.numerics.arrays import Floats

CONSTANT_COLUMN, LOG_S_COLUMN = -2, -1


def compute_balances(
    node: ex.Expression, coefficients: Sequence[str], values: Mapping[str, ex.Value], count: int
) -> Floats:
    """Return the weights of each log coefficient, of 1 and of log s, of shape (count, balance, coefficients + 2).

    The last balance is the logarithm of the whole expression. `values` gives every other parameter, as a
    number or an array of shape (count,).
    """
    balances: list[Floats] = []
    cache: dict[ex.Expression, Floats | None] = {}

    def get_monomial(part: ex.Expression) -> Floats | None:
        if part not in cache:
            cache[part] = compute_monomial(part)
        return cache[part]

    def compute_monomial(part: ex.Expression) -> Floats | None:
        """Return the weights in the logarithm of `part`, or None if it is zero."""
        row = np.zeros((count, len(coefficients) + 2))
        match part:
            case ex.Name(name) if part == ex.S or name in coefficients:
                row[:, LOG_S_COLUMN if part == ex.S else coefficients.index(name)] = 1.0
            case ex.Name() | ex.Number():
                magnitude = np.abs(ex.evaluate_expression(part, values)[0])
                if not np.all(magnitude):
                    return None
                row[:, CONSTANT_COLUMN] = np.log(magnitude)
            case ex.Sum(terms):
                nonzero_terms = [monomial for monomial in map(get_monomial, terms) if monomial is not None]
                balances.extend(first - second for first, second in pairwise(nonzero_terms))
                return sum(nonzero_terms, row) / len(nonzero_terms) if nonzero_terms else None
            case ex.Product(factors):
                for monomial in map(get_monomial, factors):
                    if monomial is None:
                        return None
                    row += monomial
            case ex.Power(base, exponent):
                inner = get_monomial(base)
                return (
                    None if inner is None else inner * np.reshape(ex.evaluate_expression(exponent, values)[0], (-1, 1))
                )
            case ex.Call(_, argument):
                if (inner := get_monomial(argument)) is not None:
                    balances.append(inner)
        return row

    total = get_monomial(node)
    return np.stack([*balances, np.zeros((count, len(coefficients) + 2)) if total is None else total], axis=1)


def solve_log_coefficients(rows: Floats, log_frequencies: Floats | float, log_magnitudes: Floats) -> Floats:
    """Solve, by least squares, for log coefficients that give each balance its magnitude at its frequency."""
    matrix = rows[..., :CONSTANT_COLUMN]
    target = log_magnitudes - rows[..., CONSTANT_COLUMN] - rows[..., LOG_S_COLUMN] * log_frequencies
    normal = matrix.mT @ matrix + 1e-11 * np.eye(matrix.shape[-1])
    return np.asarray(np.linalg.solve(normal, matrix.mT @ target[..., None])[..., 0])
