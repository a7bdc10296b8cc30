"""Short forms of a long record, on which many models can be fitted."""

import math
from typing import Any

import numpy as np

from robustid.data.record import Record
from robustid.numerics.arrays import Floats


def _build_record(record: Record, stride: int, inputs: Floats, y: Floats) -> Record:
    timing: Any = {"t": record.t[::stride][: y.size]} if record.dt is None else {"dt": record.dt * stride}
    return Record(u=inputs.T, y=y, **timing, hold=record.hold, initial=record.initial, origin=record.origin)


def _choose_stride(u: Floats, max_samples: int) -> int:
    """The largest power of two over which the inputs barely change, and which leaves at least `max_samples`."""
    leading, stride = u[:, : 64 * max_samples], 1
    while (size := 2 * stride) * max_samples <= u.shape[1]:
        blocks = leading[:, : leading.shape[1] // size * size].reshape(len(u), -1, size)
        if (np.square(blocks - blocks[:, :, :1]).mean(axis=(1, 2)) > 1e-3 * leading.var(axis=1)).any():
            break
        stride = size
    return stride


def take_prefix(record: Record, max_samples: int, *, decimate: bool = True) -> Record:
    """From just before the input first moves. `decimate` as far as the input is slow enough for that."""
    if np.count_nonzero(record.scored) <= max_samples:
        return record
    u = record.filled_inputs
    stride = _choose_stride(u, max_samples) if decimate else 1
    scored = np.flatnonzero(record.scored[::stride])
    if not scored.size:
        return record
    first_change = (u[:, ::stride] != u[:, :1]).any(axis=0).argmax()
    start = int(np.searchsorted(scored, first_change - max_samples // 10))
    rows = scored[min(start, max(scored.size - max_samples, 0)) :][:max_samples]
    y = np.full(rows[-1] + 1, np.nan)
    y[rows] = record.y[rows * stride]
    return _build_record(record, stride, u[:, ::stride][:, : y.size], y)


def average_blocks(record: Record, max_samples: int) -> Record:
    """The whole record, as block means. That keeps slow dynamics, and turns fast ones into feed-through."""
    end = len(record) - int(record.scored[::-1].argmax())
    size = math.ceil(end / max_samples)
    if size == 1:
        return record
    signals = np.vstack([record.filled_inputs, np.where(record.scored, record.y, np.nan)])[:, : end // size * size]
    means = signals.reshape(len(signals), -1, size).mean(axis=2)
    return _build_record(record, size, means[:-1], means[-1])
