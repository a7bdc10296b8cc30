"""Runs a published method on evenly spaced samples of a system that starts at rest."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from robustid.errors import DivergenceError, InputError
from robustid.models.model import Model
from robustid.models.presample import OFFSET
from robustid.numerics.arrays import Floats
from robustid.online.method import Method

_CHUNK_SAMPLES = 4096


class PublishedEngine:
    """Subtracts the model's offset, if it is set, from the output. After a divergence, every call raises that error."""

    def __init__(self, model: Model, method: Method, dt: float | None, start: Mapping[str, float]) -> None:
        if not isinstance(method, Method) or isinstance(method, type):
            raise InputError(f"method must be MccSga(…), LmsSgd(…) or HierarchicalSg(…), not {method!r}.")
        self.model, self.method, self.dt = model, method, dt
        self.recursion, self.sample_count = method.create_recursion(model, dt, start), 0
        self._offset = model.params.get(OFFSET, 0.0)
        self._divergence: DivergenceError | None = None
        # Reused, because allocation would dominate the cost of one sample.
        self._sample_row, self._history_row = np.empty((1, 2)), np.empty((1, len(self.recursion.names)))

    def get_estimates(self) -> dict[str, float]:
        if self._divergence is not None:
            raise self._divergence
        return dict(zip(self.recursion.names, self.recursion.estimate.tolist(), strict=True))

    def process_sample(self, u: Any, y: float) -> None:
        if self._divergence is not None:
            raise self._divergence
        row = self._sample_row
        try:
            row[0, 0], row[0, 1] = u, y - self._offset
        except TypeError, ValueError:
            raise InputError(
                f"update takes one number each for u and y, not {u!r} and {y!r}. For arrays, use run."
            ) from None
        if not self.recursion.process_samples(row, self._history_row):
            raise self._record_divergence(row[:0])
        self.sample_count += 1

    def process_samples(self, u: Floats, y: Floats) -> dict[str, Floats]:
        """Return each free parameter's estimate after every sample."""

        def stack_samples(rows: slice) -> Floats:
            return np.column_stack([u[rows], y[rows] - self._offset])

        names = list(self.get_estimates())
        history = np.empty((u.size, len(names)))
        for start in range(0, u.size, _CHUNK_SAMPLES):
            chunk = slice(start, start + _CHUNK_SAMPLES)
            with np.errstate(all="ignore"):
                count = self.recursion.process_samples(stack_samples(chunk), history[chunk])
            self.sample_count += count
            if count < len(history[chunk]):
                raise self._record_divergence(stack_samples(slice(chunk.stop, None)))
        return {name: column for name, column in zip(names, history.T, strict=True) if name not in self.model.params}

    def _record_divergence(self, remaining_samples: Floats) -> DivergenceError:
        self._divergence = self.recursion.build_divergence_error(self.sample_count + 1, remaining_samples)
        return self._divergence
