"""Recent evaluations of residuals. A fit often asks for the same parameter values again at another kernel width."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from robustid.numerics.arrays import Floats

type Chunk = tuple[Floats, Floats]
"""Measured minus predicted, of shape (sample,), and the prediction's Jacobian, of shape (parameter, sample)."""

MAX_JACOBIAN_SAMPLES = 1 << 15
_MAX_CACHED_NUMBERS = 8_000_000


class Evaluation(NamedTuple):
    """How to evaluate residuals, and what the result depends on."""

    key: object
    tolerance: float
    offset: float
    """A constant in the prediction that is not part of `key`, so that changing it needs no simulation."""
    generate_chunks: Callable[[], Iterator[Chunk]]


class _Entry(NamedTuple):
    key: object
    tolerance: float
    offset: float
    errors: Floats
    subsampled_jacobian: Floats
    jacobians: list[Floats]
    """Of each chunk. Empty if they would take too much memory."""


class EvaluationCache:
    """Holds the latest evaluation of `sample_count` residuals, and one that was marked as the best."""

    def __init__(self, sample_count: int) -> None:
        self._sample_count = sample_count
        self._entries: dict[str, _Entry] = {}

    def generate_chunks(self, evaluation: Evaluation) -> Iterator[Chunk]:
        if (entry := self._find_entry(evaluation)) is None or not entry.jacobians:
            yield from self._store_chunks(evaluation)
            return
        start, shift = 0, evaluation.offset - entry.offset
        for jacobian in entry.jacobians:
            yield entry.errors[start : start + jacobian.shape[1]] - shift, jacobian
            start += jacobian.shape[1]

    def get_linearization(self, evaluation: Evaluation) -> Chunk:
        if self._find_entry(evaluation) is None:
            for _ in self._store_chunks(evaluation):
                pass
        entry = self._entries["latest"]
        shift = evaluation.offset - entry.offset
        return entry.errors - shift if shift else entry.errors, entry.subsampled_jacobian

    def keep_latest(self) -> None:
        self._entries["best"] = self._entries["latest"]

    def _find_entry(self, evaluation: Evaluation) -> _Entry | None:
        for entry in self._entries.values():
            if entry.key == evaluation.key and entry.tolerance < 3 * evaluation.tolerance:
                self._entries["latest"] = entry
                return entry
        return None

    def _store_chunks(self, evaluation: Evaluation) -> Iterator[Chunk]:
        self._entries.pop("latest", None)
        stride = math.ceil(self._sample_count / MAX_JACOBIAN_SAMPLES)
        errors, subsampled, jacobians, start = np.empty(self._sample_count), [], [], 0
        for chunk, jacobian in evaluation.generate_chunks():
            errors[start : start + chunk.size] = chunk
            subsampled.append(np.ascontiguousarray(jacobian[:, -start % stride :: stride]))
            if self._sample_count * (1 + len(jacobian)) <= _MAX_CACHED_NUMBERS:
                jacobians.append(jacobian)
            start += chunk.size
            yield chunk, jacobian
        sample = subsampled[0] if len(subsampled) == 1 else np.hstack(subsampled)
        self._entries["latest"] = _Entry(*evaluation[:3], errors, sample, jacobians)
