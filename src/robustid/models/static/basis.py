"""A curve made of the user's own functions."""

from collections.abc import Callable, Iterable

import numpy as np
from numpy.typing import ArrayLike

from robustid.data.checks import to_real_array
from robustid.errors import InputError
from robustid.models.static.curves import Curve, Shape, make_names
from robustid.models.symbolic import expression as ex
from robustid.models.symbolic.parser import parse_formula
from robustid.numerics.arrays import Floats

type Function = str | Callable[[Floats], ArrayLike]

MAX_FUNCTIONS = 100


class Basis(Curve):
    """A weighted sum of given functions, with the coefficients c1, c2, …

    >>> Basis(["sqrt(u)", "u*abs(u)", np.arctan])

    Args:
        functions: 1 to 100 functions, each a formula in u or a callable from shape (N,) to shape (N,). Only formulas
            and common NumPy functions can be saved. Also an attribute.

    Raises:
        InputError: If `functions` is not such a list, or a formula cannot be parsed or has a name other than u.
    """

    def __init__(self, functions: Iterable[Function]) -> None:
        self.functions = tuple(functions) if isinstance(functions, Iterable) and not isinstance(functions, str) else ()
        if not 0 < len(self.functions) <= MAX_FUNCTIONS or not all(
            callable(function) or isinstance(function, str) for function in self.functions
        ):
            raise InputError(
                f"Basis needs a list of 1 to {MAX_FUNCTIONS} functions, such as ['u', 'sqrt(u)', np.tanh], "
                f"not {functions!r}."
            )
        self._parsed = {function: _parse_function(function) for function in self.functions if isinstance(function, str)}
        super().__init__(make_names(len(self.functions)))

    def evaluate_basis(self, u: Floats, shape: Shape = ()) -> Floats:
        rows = np.empty((len(self.functions), u.size))
        for k, function in enumerate(self.functions if u.size else ()):
            with np.errstate(all="ignore"):
                result = (
                    ex.evaluate_expression(self._parsed[function], {"u": u})[0]
                    if isinstance(function, str)
                    else function(u.copy())
                )
            values = to_real_array(result, f"The result of basis function {k + 1}")
            if values.shape not in ((), u.shape):
                raise InputError(f"Basis function {k + 1} must return one value per input, not shape {values.shape}.")
            rows[k] = values
        return rows

    def evaluate_basis_derivatives(self, u: Floats, shape: Shape = ()) -> Floats:
        delta = 1e-6 * np.where(u == 0, np.abs(u).max(initial=0.0) or 1.0, np.abs(u))
        return np.asarray(
            np.nan_to_num((self.evaluate_basis(u + delta) - self.evaluate_basis(u - delta)) / (2 * delta))
        )

    def _format_structure(self) -> str:
        return f"Basis({list(self.functions)!r})"


def _parse_function(text: str) -> ex.Expression:
    expression, _ = parse_formula(text, static=True)
    if unknown_names := [
        node.name for node in ex.walk_tree(expression) if isinstance(node, ex.Name) and node.name != "u"
    ]:
        raise InputError(
            f"A basis function is a formula in u alone, but {text!r} has {unknown_names[0]!r}. Write a number."
        )
    return expression
