"""The example of the hierarchical gradient paper."""

import numpy as np
import pandas as pd

from robustid.data.stable import Stable
from robustid.numerics.arrays import Floats
from robustid.online.hierarchical import HierarchicalSg
from robustid.online.tracker import Tracker
from robustid.residuals.output_error import NoiseLocation
from robustid.studies.experiment import Estimator, Experiment
from robustid.studies.monte_carlo import monte_carlo
from robustid.studies.papers import examples
from robustid.studies.papers.examples import HAMMERSTEIN, HAMMERSTEIN_NOISE, HAMMERSTEIN_TRUTH, compute_relative_error
from robustid.studies.papers.fractional_tables import DEFAULT_FIT, DEFAULT_TRACKER
from robustid.studies.parallel import ExecutorOptions

INNOVATION_LENGTHS = (1, 2, 3, 5, 8)
TABULATED_TIMES = (100, 200, 500, 1000, 2000, 3000)

_EXPERIMENT = Experiment(
    HAMMERSTEIN.with_params(**HAMMERSTEIN_TRUTH), examples.draw_gaussian_input, 1.0, "zoh", "equation", 0
)


def compute_noise_table(runs: int, executor: ExecutorOptions) -> pd.DataFrame:
    """Compare the published recursions with the default tracker and fit, under the paper's noise and three others."""
    noises = {"Gaussian, sd 0.3": HAMMERSTEIN_NOISE, "Cauchy, scale 0.1": Stable(1, scale=0.1)}
    recursions = {"H-SG": 1, f"H-MISG, p = {INNOVATION_LENGTHS[-1]}": INNOVATION_LENGTHS[-1]}
    trackers = {label: Tracker(HAMMERSTEIN, method=HierarchicalSg(p)) for label, p in recursions.items()}
    defaults: dict[str, Estimator] = {DEFAULT_TRACKER: Tracker(HAMMERSTEIN), DEFAULT_FIT: HAMMERSTEIN}
    locations: tuple[NoiseLocation, ...] = ("equation", "output")
    return pd.concat(
        monte_carlo(
            _EXPERIMENT.system,
            examples.draw_gaussian_input,
            noises=noises,
            runs=runs,
            estimators=trackers | defaults,
            noise_in=location,
            workers=executor.workers,
            scheduler=executor.scheduler,
            progress=f"Hammerstein, noise in the {location}",
        ).assign(noise_in=location)
        for location in locations
    )


class HammersteinRuns:
    """The first run's estimates, and the median error over all runs, after each sample, by innovation length p."""

    def __init__(self, runs: int) -> None:
        records = [_EXPERIMENT.simulate_record(run, HAMMERSTEIN_NOISE) for run in range(runs)]
        self.runs = runs
        self.first_run_estimates: dict[int, dict[str, Floats]] = {}
        self.median_error: dict[int, Floats] = {}
        for p in INNOVATION_LENGTHS:
            histories = [Tracker(HAMMERSTEIN, method=HierarchicalSg(p)).run(record.u, record.y) for record in records]
            self.first_run_estimates[p] = histories[0]
            self.median_error[p] = np.median(
                [compute_relative_error(history, HAMMERSTEIN_TRUTH) for history in histories], axis=0
            )
        self.bound = float(_EXPERIMENT.compute_cramer_rao([HAMMERSTEIN_NOISE], list(HAMMERSTEIN_TRUTH), runs)[0])

    def build_table(self) -> pd.DataFrame:
        return pd.DataFrame(
            {
                "p": p,
                "t": t,
                **{name: values[t - 1] for name, values in history.items()},
                "error": compute_relative_error(history, HAMMERSTEIN_TRUTH)[t - 1],
                "median_error": self.median_error[p][t - 1],
            }
            for p, history in self.first_run_estimates.items()
            for t in TABULATED_TIMES
        )
