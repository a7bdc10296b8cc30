"""Monte Carlo comparison of estimators, on paired runs."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from robustid.data.checks import require_integer, require_positive, to_finite_signal
from robustid.data.conditions import Hold
from robustid.errors import InputError, build_name_error
from robustid.models.model import Model
from robustid.numerics.arrays import Floats
from robustid.residuals.output_error import NoiseLocation, check_noise_location
from robustid.studies.experiment import Estimator, Experiment, Noise, run_estimator
from robustid.studies.parallel import ExecutorOptions, map_with_progress

if TYPE_CHECKING:
    import pandas as pd


def monte_carlo(
    system: Model,
    u: ArrayLike | Callable[[np.random.Generator], ArrayLike],
    *,
    noises: Mapping[str, Noise],
    estimators: Mapping[str, Estimator],
    dt: float | None = None,
    runs: int = 100,
    seed: int = 0,
    scored: Sequence[str] | None = None,
    hold: Hold = "zoh",
    noise_in: NoiseLocation = "output",
    workers: int | None = None,
    scheduler: str | None = None,
    progress: bool | str = True,
) -> "pd.DataFrame":  # noqa: UP037 (`inspect.signature` evaluates it, and pandas is imported late)
    """Compare estimators on simulated records. All see the same records, whatever the number of workers.

    The error of an estimate is δ = ‖estimate − truth‖/‖truth‖, over the `scored` parameters.

    Args:
        system: The true model, with a value for every named parameter.
        u: The input, of shape (sample,), or a function that draws one from a NumPy generator for each run.
        noises: By label: a `Stable`, a function of the sample count and a NumPy generator, or None for no noise.
        estimators: By label: a formula or model to `fit`, a `Tracker` to copy and run, or a function from a `Record`
            to a `Fit`, a `Tracker` or estimates by name.
        dt: The sampling step, in the model's unit of time. Optional for a discrete system.
        runs: The number of records for each noise.
        seed: The seed from which every record is generated.
        scored: The names of the parameters in δ. By default, all but the key terms.
        hold: The true input between samples: "zoh", "linear" or "backward".
        noise_in: "output" or, for a discrete system, "equation".
        workers: The number of processes. By default, one per core. With 1, the runs are in the calling process.
        scheduler: The address of a Dask scheduler, whose workers are used instead.
        progress: Whether to show a progress bar on a terminal, or the bar's label.

    Returns:
        One row for each `noise` and `estimator`, with these other columns:

        - `runs`, `divergences`: the number of runs, and of those that diverged, did not converge or gave a non-finite
          value. `median_error` counts the latter as infinite, and the other statistics of the estimates omit them.
        - `rms_error`, `median_error`: δ of a single run.
        - `error_of_average`: δ of the mean estimate, which measures bias.
        - `cramer_rao`: the lower bound on the RMS δ with an unknown offset. NaN unless the noise is `Stable` with
          alpha of at least 0.45.
        - `seconds`: the median time of one estimate.
        - `mean_<name>`, `std_<name>`: the mean and the standard deviation of each scored parameter.

    Raises:
        InputError: If an argument is invalid, an estimator omits a scored parameter, or a worker or the cluster
            fails. Any exception of an estimator, except `DivergenceError`, propagates.
    """
    import pandas as pd

    if not isinstance(system, Model) or not system.names:
        raise InputError("The system needs named parameters, as in Transfer('b/(s + a)').with_params(b=3, a=1).")
    for argument_name, entries in (("noises", noises), ("estimators", estimators)):
        if not isinstance(entries, Mapping) or not entries:
            raise InputError(f"{argument_name} must be a dictionary with at least one entry, by label.")
    check_noise_location(noise_in)
    dt = require_positive(1.0 if dt is None and not system.plant.is_continuous else dt, "dt")
    excitation = u if callable(u) else to_finite_signal(u, "u")
    experiment = Experiment(system, excitation, dt, hold, noise_in, require_integer(seed, "seed", 0))
    names = list(experiment.free_names if scored is None else scored)
    for name in names:
        if name not in experiment.free_names:
            raise build_name_error("parameter to score", name, experiment.free_names)
    experiment.simulate_noise_free(0)  # an invalid system fails here, before any worker starts
    truth = np.array([system.params[name] for name in names])

    arguments = [(experiment, run, noises, estimators, names) for run in range(require_integer(runs, "runs", 1))]
    progress_label = "Monte Carlo" if progress is True else progress or ""
    results = np.array(map_with_progress(_evaluate_run, arguments, ExecutorOptions(workers, scheduler), progress_label))
    bounds = experiment.compute_cramer_rao(noises.values(), names, runs)
    return pd.DataFrame(
        {"noise": noise, "estimator": estimator}
        | _summarize_runs(results[:, noise_index, estimator_index], truth, names, bounds[noise_index])
        for noise_index, noise in enumerate(noises)
        for estimator_index, estimator in enumerate(estimators)
    )


def _evaluate_run(
    experiment: Experiment, run: int, noises: Mapping[str, Noise], estimators: Mapping[str, Estimator], names: list[str]
) -> Floats:
    """Return an array of shape (noise, estimator, len(names) + 1): the estimates, then the elapsed seconds."""
    noise_free = experiment.simulate_noise_free(run)
    records = (experiment.simulate_record(run, noise, noise_free) for noise in noises.values())
    return np.array(
        [
            [np.append(*run_estimator(label, estimator, record, names)) for label, estimator in estimators.items()]
            for record in records
        ]
    )


def _summarize_runs(results: Floats, truth: Floats, names: list[str], bound: float) -> dict[str, Any]:
    """Return the statistics of one noise and estimator. `results` has shape (run, len(names) + 1)."""
    estimates, seconds, truth_norm = results[:, :-1], results[:, -1], np.linalg.norm(truth)
    errors = np.linalg.norm(estimates - truth, axis=1) / truth_norm
    has_diverged = np.isnan(estimates).any(axis=1)
    included = (
        has_diverged if has_diverged.all() else ~has_diverged
    )  # if all diverged, NaN propagates without a warning
    means = estimates[included].mean(axis=0)
    stds = estimates[included].std(axis=0, ddof=1) if included.sum() > 1 else np.full(truth.size, np.nan)
    return {
        "runs": len(results),
        "divergences": int(np.count_nonzero(has_diverged)),
        "rms_error": np.sqrt(np.mean(errors[included] ** 2)),
        "median_error": np.median(np.where(has_diverged, np.inf, errors)),
        "error_of_average": np.linalg.norm(means - truth) / truth_norm,
        "cramer_rao": bound,
        "seconds": np.median(seconds),
        **{f"mean_{name}": mean for name, mean in zip(names, means, strict=True)},
        **{f"std_{name}": std for name, std in zip(names, stds, strict=True)},
    }
