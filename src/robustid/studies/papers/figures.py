"""The papers' figures, drawn from their descriptions."""

import copy
from collections.abc import Sequence
from itertools import product

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from robustid.data.record import Record
from robustid.data.stable import Stable
from robustid.errors import DivergenceError
from robustid.numerics.arrays import Floats
from robustid.online.gradient import LmsSgd, MccSga
from robustid.online.method import Method
from robustid.online.tracker import Tracker
from robustid.studies.papers import printed
from robustid.studies.papers.examples import (
    EXAMPLE_1,
    HAMMERSTEIN_TRUTH,
    STEP_SIZE,
    Example,
    build_published_methods,
    compute_relative_error,
)
from robustid.studies.papers.fractional_tables import format_noise_label
from robustid.studies.papers.hammerstein_tables import HammersteinRuns


def _create_panels(rows: int, columns: int, height: float = 3.2, **options: object) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(10, height * rows), layout="constrained")
    figure.subplots(rows, columns, **options)  # type: ignore[call-overload]
    return figure, figure.axes


def plot_stable_densities() -> Figure:
    figure, axes = _create_panels(2, 2, 2.8)
    x, base = np.linspace(-5, 5, 101), {"alpha": 1.2, "beta": 0.0, "scale": 1.0, "loc": 0.0}
    varied_values = {"alpha": (0.6, 1, 1.5, 2), "beta": (-0.5, 0, 0.5), "scale": (0.5, 1, 2), "loc": (-2, 0, 2)}
    for ax, symbol, (name, values) in zip(axes, "αβγμ", varied_values.items(), strict=True):
        for value in values:
            ax.plot(x, Stable(**base | {name: value}).pdf(x), label=f"{symbol} = {value:g}")
        ax.set(xlabel="x", ylabel="density")
        ax.legend()
    return figure


def plot_kernels() -> Figure:
    figure, (kernel_ax, derivative_ax) = _create_panels(1, 2)
    errors = np.linspace(-8, 8, 401)
    for width in (0.5, 1, 1.5, 3):
        value = np.exp(-0.5 * (errors / width) ** 2)
        kernel_ax.plot(errors, value, label=f"σ = {width:g}")
        derivative_ax.plot(errors, -errors / width**2 * value)
    kernel_ax.set(xlabel="error", ylabel="kernel")
    derivative_ax.set(xlabel="error", ylabel="its derivative")
    kernel_ax.legend()
    return figure


def plot_error_curves() -> Figure:
    figure, axes = _create_panels(1, 2, sharey=True)
    record = EXAMPLE_1.simulate_record(None)
    lines: dict[str, tuple[Method, str]] = {
        "MCC-SGA, σ = 1.5": (MccSga(STEP_SIZE, 1.5), "-"),
        "MCC-SGA, σ = 15": (MccSga(STEP_SIZE, 15), "-"),
        "LMS-SGD": (LmsSgd(STEP_SIZE), "k:"),
    }
    for ax, start in zip(axes, EXAMPLE_1.starts, strict=True):
        for label, (method, style) in lines.items():
            history = EXAMPLE_1.create_tracker(method, start).run(record.u, record.y)
            ax.semilogy(compute_relative_error(history, EXAMPLE_1.truth), style, label=label)
        ax.set(title=f"{start} start", xlabel="sample", ylabel="δ")
    axes[0].legend()
    return figure


def plot_noise_samples(noises: Sequence[printed.NoiseParameters]) -> Figure:
    figure, axes = _create_panels(1, len(noises), 2.8)
    noise_free = EXAMPLE_1.simulate_record(None).y
    for ax, noise in zip(axes, noises, strict=True):
        ax.plot(EXAMPLE_1.simulate_record(Stable(*noise)).y - noise_free, linewidth=0.6)
        ax.set(title=format_noise_label(noise), xlabel="sample")
    return figure


def _run_until_divergence(tracker: Tracker, record: Record) -> tuple[dict[str, Floats], str]:
    """Return the history up to any divergence, and a suffix for the legend that says where it occurred."""
    try:
        return copy.deepcopy(tracker).run(record.u, record.y), ""
    except DivergenceError as error:
        return tracker.run(record.u[: error.sample - 1], record.y[: error.sample - 1]), f", diverges at {error.sample}"


def plot_estimate_histories(example: Example, noise: printed.NoiseParameters) -> Figure:
    figure, axes = _create_panels(1, len(example.truth), 3.6)
    record = example.simulate_record(Stable(*noise))
    for (color, (name, method)), (style, start) in product(
        enumerate(build_published_methods().items()), zip(("--", "-"), example.starts, strict=True)
    ):
        history, divergence_note = _run_until_divergence(example.create_tracker(method, start), record)
        for ax, parameter in zip(axes, example.truth, strict=True):
            label = f"{name}, {start} start{divergence_note}" if ax is axes[0] else None
            ax.plot(history[parameter], f"C{color}{style}", linewidth=1, label=label)
    for ax, (parameter, value) in zip(axes, example.truth.items(), strict=True):
        ax.axhline(value, color="k", linestyle=":", linewidth=1)
        ax.set(xlabel="sample", ylabel=parameter, xlim=(0, example.sample_count), ylim=(-1, 2 * value + 1))
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    return figure


def plot_error_bars(table: pd.DataFrame, method: str) -> Figure:
    """Plot the simulated δ from the near start as bars over α and β, with a panel for each γ and μ."""
    figure, axes = _create_panels(2, 3, 3.0, subplot_kw={"projection": "3d"})
    errors = table[(table.method == method) & (table.source == "near start")].set_index("noise").error_of_average
    max_height = min(float(errors.max()), 0.3)
    for ax, (scale, location) in zip(axes, product((1e-2, 1e-3), (-0.1, 0, 0.1)), strict=True):
        noises = [noise for noise in printed.TABLES_3_AND_4 if noise[2:] == (scale, location)]
        heights = np.minimum(
            np.nan_to_num(errors[[format_noise_label(noise) for noise in noises]], nan=max_height), max_height
        )
        alphas, betas = np.array(noises)[:, :2].T
        ax.bar3d(betas - 0.3, alphas - 0.2, 0, 0.6, 0.4, heights, color=[f"C{int(alpha) - 1}" for alpha in alphas])  # type: ignore[attr-defined]
        ax.set(
            xlabel="β",
            ylabel="α",
            xticks=[-1, 0, 1],
            yticks=[1, 2],
            zlim=(0, max_height),
            title=f"δ at γ = {scale:g}, μ = {location:g}",
        )
        ax.set_box_aspect(None, zoom=0.88)  # type: ignore[call-arg]
    return figure


def plot_width_sweep(table: pd.DataFrame) -> Figure:
    figure, (bias_ax, speed_ax) = _create_panels(1, 2)
    for color, (noise, rows) in enumerate(table.groupby("noise", sort=False)):
        bias_ax.loglog(rows.width, rows.error_of_average, f"C{color}o-", label=f"{noise}: bias")
        bias_ax.loglog(rows.width, rows.rms_error, f"C{color}.:", label=f"{noise}: one run (RMS)")
    speed_ax.loglog(rows.width, rows.error_from_zero, "ko-")
    bias_ax.set(xlabel="kernel width σ", ylabel="δ, started at the truth")
    speed_ax.set(xlabel="kernel width σ", ylabel="δ after one pass from zero, no noise", xlim=bias_ax.get_xlim())
    figure.legend(loc="outside upper center", ncols=4, frameon=False)
    return figure


def plot_hammerstein_errors(runs: HammersteinRuns) -> Figure:
    figure, (ax,) = _create_panels(1, 1, 3.6)
    for p, errors in runs.median_error.items():
        ax.plot(np.arange(1, errors.size + 1), errors, label="p = 1 (H-SG)" if p == 1 else f"p = {p}")
    ax.set(xlabel="t", ylabel=f"median δ of {runs.runs} runs", ylim=(0, 1))
    ax.legend()
    return figure


def plot_hammerstein_estimates(runs: HammersteinRuns) -> Figure:
    figure, axes = _create_panels(2, 3, 2.6, sharex=True)
    for ax, (name, value) in zip(axes, HAMMERSTEIN_TRUTH.items(), strict=True):
        for p, history in runs.first_run_estimates.items():
            ax.plot(history[name], linewidth=1, label=f"p = {p}" if ax is axes[0] else None)
        ax.axhline(value, color="k", linestyle=":", linewidth=1)
        ax.set(ylabel=name, ylim=(value - 1, value + 1))
    figure.supxlabel("t", fontsize="medium")
    figure.legend(loc="outside upper center", ncols=len(runs.first_run_estimates), frameon=False)
    return figure
