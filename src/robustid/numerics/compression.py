"""Regression of an output on the states of a fixed mode bank, compressed to a Cholesky factor. Time is in ticks."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from robustid.numerics.arrays import Floats, Indices, Numbers
from robustid.numerics.gram import solve_normal
from robustid.numerics.mode_bank import INPUT_VALUE, ModeBank, Modes
from robustid.numerics.mode_fit import build_pole_grid
from robustid.numerics.time_grid import TimeGrid

_POLE_SPACING = 0.62
_RESONANCE_SPACING, _RESONANCE_DAMPING = 0.25, 0.13
_RIDGE = 2e-14  # per column, since rounding errors accumulate


class FixedBank:
    """Fixed modes that approximate any transfer function, by interpolating it at the poles' mirror images, `points`.

    Real modes represent lags and fractional powers. `ringing` adds complex modes for resonances. For unstable systems,
    `growth` shifts all poles to the right by that many e-folds over the record, which is `span` ticks long.
    """

    def __init__(self, span: float, *, ringing: bool = False, growth: float = 0.0) -> None:
        shift, real_shift = 1 / span, growth / span
        frequencies = np.exp(np.arange(np.log(4 * shift), np.log(4.0), _RESONANCE_SPACING)) if ringing else np.empty(0)
        pairs = frequencies * (1j - _RESONANCE_DAMPING)
        real_poles = np.delete(build_pole_grid(shift, 4.0, _POLE_SPACING), [-5, -3, -1])  # a sparser tail suffices
        self.modes = Modes(real_poles + real_shift, pairs + real_shift, shift + real_shift)
        mirror_points = 2 * shift + real_shift - np.concatenate([real_poles, [1e2 * real_poles[-1]], pairs.conj()])
        self._real_count = real_poles.size + 1
        self.points: Numbers = mirror_points if ringing else mirror_points.real
        basis = self.modes.evaluate_transfer(mirror_points)
        interpolation = np.linalg.inv(np.vstack([basis.real, basis.imag[self._real_count :]]))
        # Maps features to weights on the bank's state. The modes approximate G minus its feedthrough.
        self._weights = np.zeros((len(interpolation) + 1, self.modes.size))
        self._weights[:-1, :INPUT_VALUE] = interpolation.T
        self._weights[-1, :INPUT_VALUE] = -interpolation[:, : mirror_points.size].sum(axis=1)
        self._weights[-1, INPUT_VALUE] = 1.0

    def compute_features(self, at_points: Numbers, direct: Floats) -> Floats:
        """Return the real vector in which the response is linear, from G at `points` and its feedthrough `direct`."""
        return np.concatenate([at_points.real, at_points[..., self._real_count :].imag, direct[..., None]], axis=-1)

    def compute_states(self, grid: TimeGrid, u: Floats, rows: Indices, lag: float, hold: str) -> Floats:
        """Return the bank's states under the input `u`, of shape (state, len(rows))."""
        bank = ModeBank(self.modes, hold=hold, lag=lag, tolerance=grid.tolerance)
        return bank.process_chunk(grid.ticks, u, np.eye(self.modes.size)[:-1], rows)

    def compute_step_states(self, grid: TimeGrid, rows: Indices, lag: float) -> Floats:
        """Return the states under a unit step at the first sample. A constant input lets it skip to each of `rows`."""
        sample_rows = np.append(0, rows)
        bank = ModeBank(self.modes, hold="zoh", lag=lag, tolerance=grid.tolerance)
        return bank.process_chunk(grid.ticks[sample_rows], np.ones(sample_rows.size), np.eye(self.modes.size)[:-1])[
            :, 1:
        ]

    def build_feature_map(self, factor_rows: Floats) -> Floats:
        """Return the matrix from features to the compressed response, given the Cholesky rows of one set of states."""
        return self._weights[:, :-1] @ factor_rows


@dataclass(frozen=True, eq=False)
class CompressedRecord:
    """A record reduced so that the weighted squared error of a compressed response r is |target - r|² + unexplained."""

    input_maps: list[Floats]
    step_maps: list[Floats]
    constant: Floats
    target: Floats
    unexplained: float
    count: int

    def compute_min_cost(self, level: float) -> float:
        """Return the lowest cost that any linear system reaches, given the presample input `level`."""
        columns = np.vstack(self.input_maps) - level * np.vstack(self.step_maps)
        errors = self.target - solve_normal(columns @ columns.T, columns @ self.target, 1e-12) @ columns
        return 0.5 * float(errors @ errors + self.unexplained)


def compress_record(
    bank: FixedBank, input_states: Sequence[Floats], step_states: Sequence[Floats], y: Floats, weights: Floats,
    free: Floats | None,
) -> CompressedRecord:  # fmt: skip
    """Compress the weighted regression of `y` on the states.

    `step_states` may be empty if the presample input is zero. The `free` regressors, which include a constant, are
    projected out.
    """
    columns = np.vstack([*input_states, *step_states, np.ones(y.size), y])
    if free is not None:
        weighted = free * weights
        columns -= solve_normal(weighted @ free.T, columns @ weighted.T, 1e-15) @ free
        columns[-2] = 0.0
    columns *= np.sqrt(weights)
    gram = columns @ columns.T
    norms = np.sqrt(np.diagonal(gram))
    scale = np.where(norms > 0, norms, 1.0)
    factor = np.linalg.cholesky(gram / scale / scale[:, None] + _RIDGE * len(gram) * np.eye(len(gram))) * norms[:, None]
    state_set_count = len(input_states) + len(step_states)
    maps = [bank.build_feature_map(rows) for rows in np.split(factor[:-2, :-1], state_set_count)]
    step_maps = maps[len(input_states) :] or [0 * input_map for input_map in maps]
    return CompressedRecord(
        maps[: len(input_states)], step_maps, factor[-2, :-1], factor[-1, :-1], factor[-1, -1] ** 2, y.size
    )
