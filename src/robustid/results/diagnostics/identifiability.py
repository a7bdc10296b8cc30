"""Warnings about the parameters that the data does not determine."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice, permutations, product

import numpy as np

from robustid.data.origin import format_count
from robustid.estimation.user_form import UserEstimate
from robustid.models.static.breakpoints import BreakpointCurve
from robustid.numerics.arrays import Floats
from robustid.results.covariance import Covariance
from robustid.results.propagation import propagate_covariance
from robustid.thresholds import SEARCH


def check_identifiability(user: UserEstimate, covariance: Covariance) -> Iterator[str]:
    values, problem = user.user_form.values, user.estimate.problem
    stderr = dict(zip(values, covariance.stderr.tolist(), strict=True))
    explained = set(user.key_terms)
    for names, warning in _check_curves(user, stderr):
        explained.update(names)
        yield warning
    orders = {name for transfer in problem.transfers for name in transfer.formula.orders}
    undetermined, imprecise = [], []
    for parameter in (p for p in user.constraints.free if p.name not in explained):
        name, value = parameter.name, values[parameter.name]
        if value in (parameter.lower, parameter.upper) and (value != 0 or name in problem.constraints.bounded):
            yield f"{name} stopped at its bound, {value:g}. Widen the bound, or fix {name} there."
        elif np.isinf(stderr[name]):
            undetermined.append(name)
        elif stderr[name] > abs(value) and (parameter.transform == "log" or name in orders):
            imprecise.append(name)
    if undetermined:
        yield (
            f"The data does not determine {', '.join(undetermined)}: other values fit equally well. "
            f"Fix {'it' if len(undetermined) == 1 else 'one of them'}, simplify the model, or use a longer or richer "
            "record."
        ) + _describe_combination(undetermined, orders, values, covariance)
    if imprecise:
        yield (
            f"The data barely determines {', '.join(imprecise)}: the standard error exceeds the value. Simplify the "
            "model, or use a longer or richer record."
        ) + _describe_combination(imprecise, orders, values, covariance)


def _check_curves(user: UserEstimate, stderr: Mapping[str, float]) -> Iterator[tuple[Sequence[str], str]]:
    """Each warning, with the parameters whose uncertainty it explains."""
    for conditioned in user.coordinates.curves:
        curve, level_count = conditioned.curve, np.unique(conditioned.arguments).size
        paths = (path for path in user.coordinates.user_plant.paths if path.curve is curve)
        argument = next((path.label or "the input" for path in paths), "its argument")
        names = [name for name in curve.names if isinstance(curve, BreakpointCurve) and np.isinf(stderr[name])]
        if conditioned.undetermined or (names and level_count < 4):
            cause = f"its terms are linearly dependent over the values of {argument}"
            if level_count <= len(curve.names):
                cause = f"{argument} takes only {format_count(level_count, 'level')}"
            yield [*curve.names, *user.coordinates.list_undetermined(user.offset_names)], (
                f"The curve {curve} is not identifiable: {cause}, which does not determine "
                f"{', '.join(conditioned.undetermined or names)}. It holds only at the levels in the data. Use a "
                "simpler curve, or an input with more levels."
            )  # fmt: skip
        elif names := [name for name in curve.shape_names if name in names]:
            cause = f"{argument} does not cross that edge of {curve}"
            yield names, f"The data does not determine {' and '.join(names)}: {cause}. Fix it, or use a wider input."


def _describe_combination(
    names: Sequence[str], orders: Collection[str], values: Mapping[str, float], covariance: Covariance
) -> str:
    """A product or ratio of two of `names`, one perhaps raised to an order, that the data does determine."""

    def compute_product(first: str, second: str, sign: int, order: str, at: Mapping[str, float]) -> Floats:
        return np.array([at[first] * np.float64(at[second]) ** (sign * at.get(order, 1.0))])

    for (first, second), sign, order in product(islice(permutations(names, 2), 12), (-1, 1), ["", *sorted(orders)]):
        band = propagate_covariance(partial(compute_product, first, second, sign, order), values, covariance, 0.95)
        value, stderr = band.value[0], band.stderr[0]
        if stderr < SEARCH.max_relative_error * abs(value):
            operator, power = "*" if sign > 0 else "/", f"^{order}" if order else ""
            return f" It does determine {first}{operator}{second}{power} = {value:.4g} ± {stderr:.2g}."
    return ""
