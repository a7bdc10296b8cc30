"""Matplotlib helpers and colors that the plots share."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from robustid.data.record import Record
from robustid.data.spectrum import Spectrum
from robustid.errors import InputError
from robustid.numerics.arrays import Floats
from robustid.numerics.statistics import subsample_evenly

MEASURED_COLOR, MODEL_COLOR, OUTLIER_COLOR, GRID_COLOR = "#8a939c", "#0b5cad", "#d1342f", "#d0d7de"

_DECIMATION_BINS = 2000  # about one for each pixel column
_MAX_OUTLIER_MARKERS = 1000
_MAX_MAGNITUDE = 1e300  # larger values overflow in Matplotlib's transforms


def resolve_axes(axes: Sequence[Axes] | Axes | None, count: int = 1, *, share_x: bool = True) -> Sequence[Axes]:
    """Return the caller's `axes` as a list of length `count` or, if None, the stacked axes of a new pyplot figure."""
    if axes is None:
        import matplotlib.pyplot as plt

        figure = plt.figure(figsize=(8, 2 + 1.8 * count), layout="constrained")
        figure.subplots(count, sharex=share_x)
        return figure.axes
    flat_axes = [axes] if isinstance(axes, Axes) else list(np.ravel(np.asarray(axes, dtype=object)))
    if len(flat_axes) != count:
        raise InputError(f"This plot needs {count} axes, not {len(flat_axes)}.")
    return flat_axes


def format_axis_label(data: Record | Spectrum, role: str) -> str:
    """Return the name and unit of the column with this `role`. An unnamed column is labelled with the role."""
    name, unit = data.origin.names.get(role, ""), data.origin.units.get(role, "")
    return (name if name and not name.isdecimal() else role) + (f" ({unit})" if unit else "")


def label_axes(ax: Axes, x_label: str, y_label: str, *, show_legend: bool = False) -> Axes:
    """Add labels, a grid and optionally a legend. Math text is disabled, because a column name may contain `$`."""
    ax.set_xlabel(x_label, parse_math=False)
    ax.set_ylabel(y_label, parse_math=False)
    ax.grid(color=GRID_COLOR, linewidth=0.4)
    ax.set_axisbelow(True)
    if show_legend and ax.get_legend_handles_labels()[0]:
        legend = ax.legend(
            loc="lower left", bbox_to_anchor=(0, 1), ncols=4, frameon=False, borderaxespad=0.1, fontsize="small"
        )
        for text in legend.get_texts():
            text.set_parse_math(False)
    return ax


def compute_axis_limits(*signals: Floats, margin: float = 0.08) -> tuple[float, float]:
    """Return the range of the finite values, padded at each end by the fraction `margin`. It is never empty."""
    finite = np.concatenate([signal[np.abs(signal) < _MAX_MAGNITUDE] for signal in signals])
    low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)
    padding = margin * (high - low) or 0.05 * abs(high) or 1.0
    return low - padding, high + padding


def plot_decimated(ax: Axes, x: Floats, y: Floats, **style: Any) -> None:
    """Plot a line. A long one is reduced to the minimum and maximum of each bin, which preserves its envelope."""
    if (bin_size := y.size // _DECIMATION_BINS) > 2:
        bins = np.nan_to_num(y[: y.size // bin_size * bin_size].reshape(-1, bin_size))
        extrema = np.sort([bins.argmin(axis=1), bins.argmax(axis=1)], axis=0) + bin_size * np.arange(len(bins))
        rows = np.append(extrema.T.ravel(), np.arange(bins.size, y.size))
        x, y = x[rows], y[rows]
    ax.plot(x, y.clip(-_MAX_MAGNITUDE, _MAX_MAGNITUDE), **style)


def mark_outliers(ax: Axes, x: Floats, y: Floats, label: str) -> None:
    """Mark points without rescaling the y axis. A point outside its limits becomes a triangle at the edge."""
    if not x.size:
        return
    low, high = ax.get_ylim()
    x, y = subsample_evenly(x, _MAX_OUTLIER_MARKERS), subsample_evenly(y, _MAX_OUTLIER_MARKERS)
    marker_size = 4 if x.size < 200 else 2.5
    style: dict[str, Any] = {"color": OUTLIER_COLOR, "markersize": marker_size, "linestyle": "", "scaley": False}
    is_inside = (low <= y) & (y <= high)
    ax.plot(x[is_inside], y[is_inside], marker="x", markeredgewidth=0.8, label=label, zorder=1.5, **style)
    for marker, edge, is_outside in (("v", low, y < low), ("^", high, y > high)):
        edge_y = np.full(np.count_nonzero(is_outside), edge)
        ax.plot(x[is_outside], edge_y, marker=marker, clip_on=False, in_layout=False, **style)
