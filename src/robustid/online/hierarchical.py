"""H-SG and H-MISG: hierarchical stochastic gradient with key-term separation. docs/papers.md has the recursion."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from robustid.data.checks import require_integer, require_positive
from robustid.errors import DivergenceError, InputError
from robustid.models.linear.discrete import Discrete
from robustid.models.model import Model
from robustid.models.static.curves import Curve, Polynomial
from robustid.models.system import KEY_TERM
from robustid.numerics.arrays import Floats, Indices
from robustid.numerics.jit import compile_kernel
from robustid.online.method import DIVERGENCE_RATIO, Recursion, build_start_vector

_DEFAULT_START = 1e-6

# Indices into the integer state. `_NB` does not count b0, and `_NEWEST_ROW` is the head of the ring buffer.
_NA, _NB, _IS_LINEAR, _NEWEST_ROW = range(4)
# Indices into the scalar state, which begins with the normalizers r of the three parameter groups: λ, 1/(2σ²), the
# curve's last output w, the largest absolute output, and how many more regressors contain a missing value.
_FORGETTING, _KERNEL_COEFFICIENT, _CURVE_OUTPUT, _MAX_OUTPUT, _INVALID_COUNT = range(3, 8)


@dataclass(frozen=True)
class HierarchicalSg:
    """Hierarchical stochastic gradient, for `Tracker(method=...)`.

    It tracks `Hammerstein(curve, Discrete(...))` with a curve that is linear in its parameters, or `Discrete(...)`.
    Parameters that are missing from `start` begin at 1e-6.

    Args:
        innovations: The count p of past errors in each update, from 1 (H-SG) to 10,000 (H-MISG).
        forgetting: The forgetting factor λ of the step normalizers, in (0, 1].
        width: If given, each error e has the correntropy weight exp(-e²/(2·width²)). In the output's unit.

    Raises:
        InputError: An argument is out of range.
    """

    innovations: int = 1
    forgetting: float = 1.0
    width: float | None = None

    def __post_init__(self) -> None:
        require_integer(self.innovations, "innovations", 1, 10_000)
        if require_positive(self.forgetting, "forgetting") > 1:
            raise InputError(f"forgetting must be at most 1, such as 0.98, not {self.forgetting:g}.")
        if self.width is not None:
            require_positive(self.width, "width")

    def create_recursion(self, model: Model, dt: float | None, start: Mapping[str, float]) -> Recursion:
        """Create the state for one stream. `Tracker` calls this.

        Args:
            model: The model, whose set values are fixed.
            dt: Unused, since the model is discrete.
            start: Initial values of free parameters, by name.

        Returns:
            The recursion before its first sample.

        Raises:
            InputError: `model` has another form, or `start` is invalid.
        """
        names = [name for name in model.names if name != KEY_TERM]
        if isinstance(model, Discrete):
            # Treat b0 as the slope of a linear curve. The other b's multiply the input, not that curve's output.
            return _HierarchicalRecursion(self, model, model, Polynomial(1), [*names, KEY_TERM], start)
        path, *other_paths = model.plant.paths
        if not isinstance(path.linear, Discrete) or path.curve is None or other_paths or len(model.plant.curves) > 1:
            raise InputError("HierarchicalSg tracks Discrete(…), or Hammerstein(curve, Discrete(…)).")
        if path.curve.shape_names:
            raise InputError(
                f"HierarchicalSg needs a curve that is linear in its parameters, which {path.curve} is not."
            )
        if model.params[KEY_TERM] != 1:
            raise InputError("HierarchicalSg needs the key term b0 = 1. Move its value into the curve.")
        return _HierarchicalRecursion(self, model, path.linear, path.curve, names, start)


class _HierarchicalRecursion:
    """`names` lists the three parameter groups in turn: the a's, the b's without b0, and the curve's coefficients."""

    def __init__(
        self, method: HierarchicalSg, model: Model, linear: Discrete, curve: Curve, names: list[str],
        start: Mapping[str, float],
    ) -> None:  # fmt: skip
        free_names = [name for name in names if name not in model.params]
        start_values = build_start_vector(free_names, start, _DEFAULT_START)
        values = {**model.params, **dict(zip(free_names, start_values, strict=True))}
        self.names, self.estimate = tuple(names), np.array([values[name] for name in names])
        self._curve = curve
        self._delay_line = np.zeros((linear.nk, len(curve.names)))
        kernel_coefficient = 0.0 if method.width is None else 0.5 / method.width / method.width
        self._integers = np.array([linear.na, linear.nb - 1, model is linear, 0], dtype=np.intp)
        self._scalars = np.array([1.0, 1.0, 1.0, method.forgetting, kernel_coefficient, 0.0, 0.0, 0.0])
        self._is_free = np.array([name in free_names for name in names], dtype=float)
        self._ring = np.zeros((method.innovations + 1, len(names) + 2))

    @property
    def step_bound(self) -> None:
        return None

    @property
    def state(self) -> list[Floats | Indices]:
        return [self.estimate, self._delay_line, self._integers, self._scalars, self._is_free, self._ring]

    def process_samples(self, samples: Floats, history: Floats) -> int:
        basis = np.ascontiguousarray(self._curve.evaluate_basis(samples[:, 0]).T)
        if len(self._delay_line):
            queue = np.concatenate([self._delay_line, basis])
            basis, self._delay_line = queue[: len(basis)], queue[len(basis) :]
        return _update_estimate(
            self.estimate, self._integers, self._scalars, self._is_free, self._ring, basis, samples, history
        )

    def build_divergence_error(self, sample_number: int, remaining_samples: Floats) -> DivergenceError:
        remedy = "Reduce innovations, raise forgetting toward 1, or set width."
        return DivergenceError(f"The estimate diverged at sample {sample_number}. {remedy}", sample_number)


@compile_kernel
def _update_estimate(
    estimate: Floats, integers: Indices, scalars: Floats, is_free: Floats, ring: Floats, basis: Floats, samples: Floats,
    history: Floats,
) -> int:  # fmt: skip
    """Return the count of samples before any divergence.

    A row of the ring buffer `ring` is a regressor, its output, and 1 if neither contains a missing value.
    """
    na, nb, size, ring_size = integers[_NA], integers[_NB], estimate.size, ring.shape[0]
    for k in range(samples.shape[0]):
        # Build the regressor. A missing value is replaced by the previous one, and invalidates the rows it enters.
        previous, newest = integers[_NEWEST_ROW], (integers[_NEWEST_ROW] + 1) % ring_size
        integers[_NEWEST_ROW] = newest
        for i in range(na + nb):
            if i == 0 and na:
                ring[newest, i] = -ring[previous, size]
            else:
                ring[newest, i] = scalars[_CURVE_OUTPUT] if i == na else ring[previous, i - 1]
        prediction = 0.0
        for i in range(size):
            if i >= na + nb:
                value = basis[k, i - na - nb]
                if not abs(value) < math.inf:
                    value, scalars[_INVALID_COUNT] = ring[previous, i], max(scalars[_INVALID_COUNT], nb + 1.0)
                ring[newest, i] = value
            prediction += ring[newest, i] * estimate[i]
        output = samples[k, 1]
        if not abs(output) < math.inf:
            output, scalars[_INVALID_COUNT] = ring[previous, size], max(scalars[_INVALID_COUNT], na + 1.0)
        ring[newest, size], ring[newest, size + 1] = output, scalars[_INVALID_COUNT] == 0
        scalars[_MAX_OUTPUT] = max(scalars[_MAX_OUTPUT], abs(output))
        scalars[_INVALID_COUNT] = max(scalars[_INVALID_COUNT] - 1, 0.0)
        if not abs(prediction) < math.inf:
            return k

        # Accumulate Σ x(t − j)·e_j over the innovations, in history[k].
        history[k] = 0.0
        for lag in range(ring_size - 1):
            row = newest - lag if newest >= lag else newest - lag + ring_size
            error = ring[row, size]
            for i in range(size):
                error -= ring[row, i] * estimate[i]
            weight = math.exp(-scalars[_KERNEL_COEFFICIENT] * error * error) if scalars[_KERNEL_COEFFICIENT] else 1.0
            error *= ring[row, size + 1] * weight
            for i in range(size):
                history[k, i] += ring[row, i] * error

        # Step each group by that sum over its own normalizer r.
        prediction_change = 0.0
        for group, (start, end) in enumerate(((0, na), (na, na + nb), (na + nb, size))):
            scalars[group] *= scalars[_FORGETTING]
            for i in range(start, end):
                scalars[group] += is_free[i] * ring[newest, i] * ring[newest, i]
            scalars[group] = max(scalars[group], 1e-200)  # without excitation, forgetting would underflow r to zero
            for i in range(start, end):
                history[k, i] = estimate[i] + is_free[i] * history[k, i] / scalars[group]
                prediction_change += (history[k, i] - estimate[i]) * ring[newest, i]
        max_change = DIVERGENCE_RATIO * max(scalars[_MAX_OUTPUT], abs(prediction))
        if not abs(prediction_change) < math.inf or abs(prediction_change) > max_change > 0:
            return k
        scalars[_CURVE_OUTPUT] = ring[newest, size - 1] if integers[_IS_LINEAR] else 0.0
        for i in range(size):
            estimate[i] = history[k, i]
            if i >= na + nb and not integers[_IS_LINEAR]:
                scalars[_CURVE_OUTPUT] += ring[newest, i] * estimate[i]
    return len(samples)
