"""Tables 1 to 5 of the correntropy paper, and the sweep of the kernel width in its Section 3.4."""

from functools import partial

import numpy as np
import pandas as pd

from robustid.api import fit
from robustid.data.record import Record
from robustid.data.stable import Stable
from robustid.errors import DivergenceError
from robustid.online.block_pulse import BlockPulse
from robustid.online.gradient import MccSga
from robustid.online.tracker import Tracker
from robustid.studies.experiment import Estimator
from robustid.studies.monte_carlo import monte_carlo
from robustid.studies.papers import printed
from robustid.studies.papers.examples import (
    EXAMPLE_1,
    STEP_SIZE,
    ZERO_START,
    Example,
    build_published_methods,
    compute_relative_error,
)
from robustid.studies.parallel import ExecutorOptions

_EXAMPLE_1_ORDER = 0.8
DEFAULT_FIT, DEFAULT_TRACKER = "default fit", "default tracker"
SWEPT_WIDTHS = (0.25, 0.5, 1.0, 1.5, 2.0, 4.0, 8.0, 15.0)
SWEPT_NOISES = {"Gaussian": Stable(2, 0, 0.5), "Cauchy": Stable(1, 0, 0.1)}


def format_noise_label(noise: tuple[float, ...]) -> str:
    return "S({:g}, {:g}, {:g}, {:g})".format(*noise)


def compute_table_1() -> pd.DataFrame:
    """Return δ without noise, for each step size and method. It is infinite after a divergence."""
    record = _simulate_with_block_pulses()
    default_error = float(compute_relative_error(fit(record, EXAMPLE_1.formula).params, EXAMPLE_1.truth))
    return pd.DataFrame(
        {
            "step": step,
            "method": name,
            "printed": printed.TABLE_1[name][index],
            **{
                f"from_{start}": _compute_final_error(EXAMPLE_1.create_tracker(method, start), record)
                for start in EXAMPLE_1.starts
            },
            "default_fit": default_error,
        }
        for index, step in enumerate(printed.STEP_SIZES)
        for name, method in build_published_methods(step).items()
    )


def _simulate_with_block_pulses() -> Record:
    """Simulate Example 1 with the paper's discretization (Eq. 23), whose error is visible only without noise."""
    from scipy.signal import lfilter

    pulses, (a0, b) = BlockPulse(EXAMPLE_1.dt), EXAMPLE_1.truth.values()
    # (1 + a0·I)·y = b·I·u, where the fractional integral I is a convolution with its matrix's first row.
    denominator = a0 * pulses.matrix(_EXAMPLE_1_ORDER, EXAMPLE_1.sample_count).first_row
    denominator[0] += 1
    y = lfilter([b], denominator, pulses.integrate(EXAMPLE_1.u, _EXAMPLE_1_ORDER))
    return Record(u=EXAMPLE_1.u, y=y, dt=EXAMPLE_1.dt)


def _compute_final_error(tracker: Tracker, record: Record) -> float:
    try:
        return float(compute_relative_error(tracker.run(record.u, record.y), EXAMPLE_1.truth)[-1])
    except DivergenceError:
        return np.inf


def compute_noisy_table(
    example: Example,
    table: printed.PrintedTable,
    label: str,
    runs: int,
    executor: ExecutorOptions,
    *,
    include_default_tracker: bool = True,
) -> pd.DataFrame:
    """Return a row for each noise, method and source: printed, simulated from either start, or a robustid default."""
    estimators: dict[str, Estimator] = {
        f"{name}|{start} start": example.create_tracker(method, start)
        for name, method in build_published_methods().items()
        for start in example.starts
    }
    if include_default_tracker:
        estimators[f"{DEFAULT_TRACKER}|no start"] = Tracker(example.formula, dt=example.dt)
        estimators[f"{DEFAULT_TRACKER}|orders unknown"] = Tracker(example.free_order_formula, dt=example.dt)
    estimators[f"{DEFAULT_FIT}|no start"] = example.formula
    noises = {format_noise_label(noise): Stable(*noise) for noise in table}
    simulated_rows = monte_carlo(
        example.system,
        example.u,
        dt=example.dt,
        hold="linear",
        noises=noises,
        estimators=estimators,
        scored=list(example.truth),
        runs=runs,
        workers=executor.workers,
        scheduler=executor.scheduler,
        progress=label,
    )
    simulated_rows[["method", "source"]] = simulated_rows.pop("estimator").str.split("|", expand=True)
    printed_rows = pd.DataFrame(
        {
            "noise": format_noise_label(noise),
            "method": name,
            "source": "printed",
            **_build_printed_row(example, *values),
        }
        for noise, methods in table.items()
        for name, values in methods.items()
    )
    all_rows = pd.concat([printed_rows, simulated_rows.drop(columns="seconds")], ignore_index=True)
    order = {"noise": list(noises), "method": [*build_published_methods(), DEFAULT_TRACKER, DEFAULT_FIT]}
    return all_rows.sort_values(
        list(order), key=lambda column: column.map(order[str(column.name)].index), kind="stable"
    )


def _build_printed_row(example: Example, error: float, moments: dict[str, tuple[float, float]]) -> dict[str, float]:
    row = {"error_of_average": error}
    if moments:  # a single run's mean squared error is the squared bias plus the variance
        squared_error = sum((mean - example.truth[name]) ** 2 + std**2 for name, (mean, std) in moments.items())
        row["rms_error"] = float(np.sqrt(squared_error) / np.linalg.norm(list(example.truth.values())))
    for name, (mean, std) in moments.items():
        row |= {f"mean_{name}": mean, f"std_{name}": std}
    return row


def compute_width_sweep(runs: int, executor: ExecutorOptions) -> pd.DataFrame:
    """Return the bias and the convergence speed of MCC-SGA for each kernel width.

    The bias is δ of the mean estimate, started at the truth. The speed is δ after one noise-free pass from zero.
    """
    create_tracker_at_truth = partial(Tracker, EXAMPLE_1.formula, dt=EXAMPLE_1.dt, start=EXAMPLE_1.truth)
    table = monte_carlo(
        EXAMPLE_1.system,
        EXAMPLE_1.u,
        dt=EXAMPLE_1.dt,
        hold="linear",
        noises=SWEPT_NOISES,
        estimators={str(width): create_tracker_at_truth(method=MccSga(STEP_SIZE, width)) for width in SWEPT_WIDTHS},
        runs=4 * runs,
        workers=executor.workers,
        scheduler=executor.scheduler,
        progress="Kernel widths",
    )
    record = EXAMPLE_1.simulate_record(None)
    final_errors = {
        width: _compute_final_error(EXAMPLE_1.create_tracker(MccSga(STEP_SIZE, width), ZERO_START), record)
        for width in SWEPT_WIDTHS
    }
    table["width"] = table.estimator.astype(float)
    table["error_from_zero"] = table.width.map(final_errors)
    return table[["noise", "width", "error_of_average", "median_error", "rms_error", "error_from_zero"]]
