"""A simulated experiment with reproducible runs, and the estimators that are applied to its records."""

import copy
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from robustid.api import fit
from robustid.data.checks import to_finite_signal, to_signal
from robustid.data.conditions import Hold
from robustid.data.record import Record
from robustid.data.stable import Stable
from robustid.errors import DivergenceError, InputError
from robustid.fit_type import Fit
from robustid.models.linear.discrete import Discrete
from robustid.models.model import Model
from robustid.numerics.arrays import Floats
from robustid.online.tracker import Tracker
from robustid.parametrization.constraints import Constraints
from robustid.parametrization.gain_normalization import GainNormalization
from robustid.residuals.equation_error import get_discrete_blocks, has_equation_form
from robustid.residuals.output_error import NoiseLocation
from robustid.studies.cramer_rao import compute_unit_variances

type Noise = Stable | Callable[[int, np.random.Generator], ArrayLike] | None
type Estimator = str | Model | Tracker | Callable[[Record], Mapping[str, float] | Fit | Tracker]

_MAX_BOUND_RUNS = 20  # the records over which the Cramér–Rao variance is averaged
_INPUT_STREAM, _NOISE_STREAM = 0, 1  # independent random streams within a run


@dataclass(frozen=True, eq=False)
class Experiment:
    """A true system and its excitation. A run's record depends only on `seed`, the run's index and the noise."""

    system: Model
    u: Floats | Callable[[np.random.Generator], ArrayLike]
    dt: float
    hold: Hold
    noise_in: NoiseLocation
    seed: int

    @cached_property
    def free_names(self) -> list[str]:
        """The parameters that a fit estimates: all but the key terms, which normalize a gain that two blocks share."""
        plant = self.system.plant
        fixed = {
            path.linear.numerator.names[0]: 1.0
            for path in plant.paths
            if path.curve and isinstance(path.linear, Discrete)
        }
        free = tuple(parameter for parameter in plant.parameters if parameter.name not in fixed)
        scales = GainNormalization(plant, Constraints(free, fixed, {}, frozenset())).scales
        key_terms = {scale.key[0] if scale.key else scale.coefficients[0] for scale in scales}
        return [name for name in self.system.names if name not in key_terms]

    def simulate_noise_free(self, run: int) -> tuple[Floats, Floats]:
        """Return the input and the noise-free output of a run."""
        u = to_finite_signal(self.u(self._create_rng(run, _INPUT_STREAM)), "u") if callable(self.u) else self.u
        return u, self.system.simulate(u, dt=self.dt, hold=self.hold)

    def simulate_record(self, run: int, noise: Noise, noise_free: tuple[Floats, Floats] | None = None) -> Record:
        """Return the record of a run. All noises use the same random stream within a run, so that runs are paired.

        `noise_free` is the result of `simulate_noise_free(run)`, if the caller already has it.
        """
        u, y = noise_free or self.simulate_noise_free(run)
        if noise is None:
            return Record(u=u, y=y, dt=self.dt)
        draw_samples = noise.sample if isinstance(noise, Stable) else noise
        samples = to_signal(draw_samples(u.size, self._create_rng(run, _NOISE_STREAM)), "The noise")
        if samples.size != u.size:
            raise InputError(f"A noise function returned {samples.size} samples instead of {u.size}.")
        return Record(u=u, y=y + self._apply_noise_filter(self.system, samples, inverse=False), dt=self.dt)

    def compute_cramer_rao(self, noises: Iterable[Noise], names: Sequence[str], run_count: int) -> Floats:
        """Return the lower bound on the RMS relative error δ of `names` for each noise (NaN unless `Stable`)."""

        def compute_total_variance(noise: Noise) -> float:
            is_random = noise is not None or callable(self.u)
            runs = range(min(run_count, _MAX_BOUND_RUNS) if is_random else 1)
            variances_by_run = (self._compute_unit_variances(self.simulate_record(run, noise)) for run in runs)
            return float(np.mean([sum(variances[name] for name in names) for variances in variances_by_run]))

        # The output-error Jacobian does not depend on the noise. That of the equation error contains past outputs.
        shared_variance = compute_total_variance(None) if self.noise_in == "output" else None
        bounds = [
            (shared_variance or compute_total_variance(noise)) / noise.information()
            if isinstance(noise, Stable)
            else np.nan
            for noise in noises
        ]
        return np.asarray(np.sqrt(bounds) / np.linalg.norm([self.system.params[name] for name in names]))

    def _compute_unit_variances(self, record: Record) -> dict[str, float]:
        def compute_residuals(model: Model) -> Floats:
            output_error = record.y - model.simulate(record.u, dt=self.dt, hold=self.hold)
            return self._apply_noise_filter(model, output_error, inverse=True)

        return compute_unit_variances(self.system, self.free_names, compute_residuals)

    def _apply_noise_filter(self, model: Model, signal: Floats, *, inverse: bool) -> Floats:
        """Filter `signal` by the noise model, or its inverse: 1 for output noise, and 1/A for equation noise."""
        if self.noise_in == "output":
            return signal
        from scipy.signal import lfilter

        if not has_equation_form(model.plant):
            raise InputError("Noise can enter the equation of a discrete model only. Use noise_in='output'.")
        denominator = get_discrete_blocks(model.plant)[0].denominator.get_coefficients(model.params)
        return np.asarray(lfilter(denominator, [1.0], signal) if inverse else lfilter([1.0], denominator, signal))

    def _create_rng(self, run: int, stream: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, run, stream])


def run_estimator(label: str, estimator: Estimator, record: Record, names: Sequence[str]) -> tuple[Floats, float]:
    """Return the estimates of `names`, and the elapsed seconds.

    All estimates are NaN if the estimator diverges, does not converge, or returns a value that is not finite.

    Raises:
        InputError: If the estimator does not return a value for each name.
    """
    start_time = time.perf_counter()
    result: Any
    try:
        if isinstance(estimator, Tracker):
            result = copy.deepcopy(estimator)
            result.run(record.u, record.y)
        else:
            result = fit(record, estimator) if isinstance(estimator, str | Model) else estimator(record)
        values = result.params if isinstance(result, Fit | Tracker) else result
    except DivergenceError:
        result = values = dict.fromkeys(names, np.nan)
    seconds = time.perf_counter() - start_time
    if not isinstance(values, Mapping) or any(name not in values for name in names):
        raise InputError(
            f"Estimator {label!r} must return a value for each of {', '.join(names)}, by name; it returned {values!r}."
        )
    estimates = np.array([values[name] for name in names], dtype=float)
    has_failed = not np.isfinite(estimates).all() or (isinstance(result, Fit) and not result.converged)
    return np.full(estimates.size, np.nan) if has_failed else estimates, seconds
