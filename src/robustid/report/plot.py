"""Plots of a fit. Each function draws on the Matplotlib axes given, or on a new pyplot figure, and returns the axes."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from robustid.data.checks import require_integer, to_real_array
from robustid.data.record import Record
from robustid.data.spectrum import Spectrum
from robustid.errors import InputError, build_name_error
from robustid.estimation.initial_state import STATE_SAMPLES
from robustid.numerics.arrays import Floats, Indices
from robustid.numerics.statistics import compute_quantile, subsample_evenly
from robustid.report.curves import tabulate_curves
from robustid.report.drawing import (
    GRID_COLOR,
    MEASURED_COLOR,
    MODEL_COLOR,
    OUTLIER_COLOR,
    compute_axis_limits,
    format_axis_label,
    label_axes,
    mark_outliers,
    plot_decimated,
    resolve_axes,
)
from robustid.results.dataset_result import DatasetResult
from robustid.results.fit_result import FitResult

__all__ = ["bode", "correlations", "curves", "history", "inputs", "nyquist", "residuals", "response"]

_FREQUENCY_COUNT = _CURVE_POINT_COUNT = 200
_MAX_POINT_MARKERS = 500
_MAX_CORRELATION_SAMPLES = 1 << 17
_MAX_QUANTILE_SAMPLES = 4096
_NORMAL_QUANTILE_99 = 2.58  # two-sided
_MAX_BAND_EXTENT = 1e9  # as a factor of the gain, or in degrees; keeps an infinite confidence band drawable
_MAX_PHASE_SPAN, _PHASE_MARGIN = 400, 15  # degrees


def response(
    fit: FitResult,
    ax: Axes | None = None,
    *,
    run: int = 1,
    validation: Record | None = None,
    state_samples: int = STATE_SAMPLES,
) -> Axes:
    """Plot the measured output and the model's free run against time, in the model's units.

    Outliers do not affect the axis limits. They are marked, at the edge of the axes if they lie outside.

    Args:
        fit: The result of `fit`.
        ax: The axes to draw on. By default, those of a new figure.
        run: The number of the fitted record, from 1.
        validation: A record to show instead of a fitted one.
        state_samples: The number of leading `validation` samples that may determine the initial state.

    Returns:
        The axes.

    Raises:
        InputError: If `run` is out of range or a spectrum, `validation` does not match the model, or `fit` was loaded
            from a file and there is no `validation`.
    """
    if validation is None:
        part = _get_dataset_result(fit, run)
        record, errors, outliers = _require_record(part.data), part.residuals, part.outliers
    else:
        scores = _require_fit(fit).validate(validation, state_samples=state_samples)
        record, errors, outliers = _require_record(scores.data), scores.residuals, scores.outlying
    (ax,) = resolve_axes(ax)
    rows = np.flatnonzero(record.scored)
    inliers = np.delete(rows, np.searchsorted(rows, outliers))
    t, y, free_run = record.t, record.y, record.y - errors.real
    ax.set_ylim(compute_axis_limits(y[inliers], free_run[inliers]))
    marker = "." if inliers.size < _MAX_POINT_MARKERS else ""
    plot_decimated(
        ax, t[inliers], y[inliers], color=MEASURED_COLOR, linewidth=0.8, marker=marker, markersize=3, label="measured"
    )
    plot_decimated(ax, t[rows], free_run[rows], color=MODEL_COLOR, linewidth=1.2, label="model")
    mark_outliers(ax, t[outliers], y[outliers], f"outliers ({outliers.size:,})")
    return label_axes(ax, format_axis_label(record, "time"), format_axis_label(record, "output"), show_legend=True)


def inputs(fit: FitResult, ax: Axes | None = None, *, run: int = 1) -> Axes:
    """Plot each input of a fitted record against time, from its first scored sample to its last.

    Args:
        fit: The result of `fit`.
        ax: The axes to draw on. By default, those of a new figure.
        run: The number of the fitted record, from 1.

    Returns:
        The axes.

    Raises:
        InputError: If `run` is out of range or a spectrum, or `fit` was loaded from a file and so has no samples.
    """
    record = _require_record(_get_dataset_result(fit, run).data)
    (ax,) = resolve_axes(ax)
    rows = np.flatnonzero(record.scored)
    window = slice(rows[0], rows[-1] + 1)
    for name, u in zip(record.input_names, record.filled_inputs, strict=True):
        plot_decimated(ax, record.t[window], u[window], linewidth=0.9, drawstyle="steps-post", label=name)
    has_several_inputs = len(record.input_names) > 1
    y_label = "inputs" if has_several_inputs else format_axis_label(record, "input")
    return label_axes(ax, format_axis_label(record, "time"), y_label, show_legend=has_several_inputs)


def residuals(fit: FitResult, ax: Axes | None = None, *, run: int = 1) -> Axes:
    """Plot the residuals (measured minus modelled), in the output's unit, with the outliers marked.

    A record's are those of the free run, against time. A spectrum's real and imaginary parts are against frequency.

    Args:
        fit: The result of `fit`.
        ax: The axes to draw on. By default, those of a new figure.
        run: The number of the fitted record or spectrum, from 1.

    Returns:
        The axes.

    Raises:
        InputError: If `run` is out of range, or `fit` was loaded from a file and so has no samples.
    """
    part = _get_dataset_result(fit, run)
    (ax,) = resolve_axes(ax)
    data, errors, outliers = part.data, part.residuals, part.outliers
    if isinstance(data, Record):
        x, x_label, rows = data.t, format_axis_label(data, "time"), np.flatnonzero(data.scored)
    else:
        x, x_label, rows = data.frequency, "frequency (Hz)", data.sorted_rows
    inliers = rows[~np.isin(rows, outliers)]
    ax.set_ylim(compute_axis_limits(errors[inliers].real, errors[inliers].imag))
    ax.axhline(0, color=GRID_COLOR, linewidth=0.8)
    if isinstance(data, Record):
        plot_decimated(ax, x[inliers], errors[inliers], color=MODEL_COLOR, linewidth=0.7)
    else:
        ax.semilogx(x[inliers], errors[inliers].real, ".-", color=MODEL_COLOR, label="real")
        ax.semilogx(x[inliers], errors[inliers].imag, ".-", color=MEASURED_COLOR, label="imaginary")
    mark_outliers(ax, x[outliers], errors[outliers].real, "outliers")
    return label_axes(ax, x_label, "residual", show_legend=isinstance(data, Spectrum))


def correlations(fit: FitResult, ax: Axes | None = None, *, run: int = 1, lags: int = 40) -> Axes:
    """Plot the autocorrelation of the residuals, and their cross-correlation with each input.

    The shaded band is the 99% interval for white residuals. Cross-correlation at negative lags indicates feedback.
    Residuals beyond twice the kernel width count as zero, and only the first 131,072 are used.

    Args:
        fit: The result of `fit`.
        ax: The axes to draw on. By default, those of a new figure.
        run: The number of the fitted record, from 1.
        lags: The largest lag, in samples. It is limited to a third of the record.

    Returns:
        The axes.

    Raises:
        InputError: If `lags` is not a positive integer, `run` is out of range or a spectrum, or `fit` was loaded from
            a file and so has no samples.
    """
    part = _get_dataset_result(fit, run)
    _require_record(part.data)
    assert part.output_error is not None and part.fitted_rows is not None
    (ax,) = resolve_axes(ax)
    rows = np.flatnonzero(part.fitted_rows)[:_MAX_CORRELATION_SAMPLES]
    errors = part.errors[: rows.size]
    trimmed_errors = np.zeros(rows[-1] + 1 - rows[0])  # zero at unfitted rows, so that gaps do not shift the lags
    trimmed_errors[rows - rows[0]] = errors * (np.abs(errors) < 2 * part.width)
    max_lag = min(require_integer(lags, "lags", 1), trimmed_errors.size // 3)
    input_names, input_signals = part.output_error.record.input_names, part.output_error.inputs
    series = [("autocorrelation", trimmed_errors, 1)] + [
        (f"with {name}", u[rows[0] : rows[-1] + 1], -max_lag)
        for name, u in zip(input_names, input_signals, strict=True)
    ]
    for label, signal, min_lag in series:
        if np.ptp(signal) > 0:
            lag_values = np.arange(min_lag, max_lag + 1)
            correlation = _compute_cross_correlation(trimmed_errors, signal)[lag_values]
            ax.plot(lag_values, correlation, ".-", linewidth=0.8, markersize=3, label=label)
    band_limit = _NORMAL_QUANTILE_99 / np.sqrt(rows.size)
    ax.axhspan(-band_limit, band_limit, color=GRID_COLOR, alpha=0.5, linewidth=0)
    return label_axes(ax, "lag (samples)", "correlation of the residuals", show_legend=True)


def bode(fit: FitResult, axes: Sequence[Axes] | None = None, *, at: ArrayLike | None = None) -> Sequence[Axes]:
    """Plot the gain and the phase from each input, with 95% confidence bands and any fitted spectra.

    The frequencies, in Hz, span the band of the fitted data. The gain is a ratio, and the phase is in degrees.

    Args:
        fit: The result of `fit` or `load`.
        axes: Two axes, for the gain and the phase. By default, those of a new figure.
        at: The steady level of each input at which static curves are linearized. By default, `fit.operating_point`.

    Returns:
        The two axes.

    Raises:
        InputError: If there are not two `axes`, or the model has no linearization or zero gain at `at`.
    """
    frequencies, line_styles = _build_frequency_grid(_require_fit(fit)), _build_input_line_styles(fit)
    gain_ax, phase_ax = axes = resolve_axes(axes, 2)
    for input_number, style in enumerate(line_styles, 1):
        gain, phase = fit.frequency_band(frequencies, at=at, input=input_number)
        for ax, band, band_limits in (
            (gain_ax, gain, (gain.value / _MAX_BAND_EXTENT, gain.value * _MAX_BAND_EXTENT)),
            (phase_ax, phase, (-_MAX_BAND_EXTENT, _MAX_BAND_EXTENT)),
        ):
            (line,) = ax.plot(frequencies, band.value, **style)
            _shade_band(ax, frequencies, np.clip([band.low, band.high], *band_limits), line.get_color())
    spectra = list(_iterate_spectra(fit))
    for spectrum, outliers in spectra:
        scored = spectrum.scored
        for ax, values in ((gain_ax, np.abs(spectrum.response)), (phase_ax, np.angle(spectrum.response, deg=True))):
            ax.plot(spectrum.frequency[scored], values[scored], ".", color=MEASURED_COLOR, label="measured")
            ax.plot(spectrum.frequency[outliers], values[outliers], "x", color=OUTLIER_COLOR)
    if not any(np.any(np.greater(line.get_ydata(), 0)) for line in gain_ax.lines):
        raise InputError("The model has no gain at this operating point. Choose another with plot.bode(fit, at=...).")
    gain_ax.set(xscale="log", yscale="log")
    phase_ax.set(xscale="log")
    for ax in axes:
        ax.autoscale_view()
    # The phase lag of a dead time is unbounded, so the axis is cut off below.
    top = max(float(np.fmax.reduce(line.get_ydata(), initial=-np.inf)) for line in phase_ax.lines) + _PHASE_MARGIN
    phase_ax.set_ylim(max(phase_ax.get_ylim()[0], top - _MAX_PHASE_SPAN), top)
    label_axes(gain_ax, "", "gain", show_legend=len(line_styles) > 1 or bool(spectra))
    label_axes(phase_ax, f"frequency ({_get_frequency_unit(fit)})", "phase (°)")
    return axes


def nyquist(fit: FitResult, ax: Axes | None = None, *, at: ArrayLike | None = None) -> Axes:
    """Plot the frequency response from each input in the complex plane, with any fitted spectra.

    The vertical axis is minus the imaginary part, as is usual for impedances.

    Args:
        fit: The result of `fit` or `load`.
        ax: The axes to draw on. By default, those of a new figure.
        at: The steady level of each input at which static curves are linearized. By default, `fit.operating_point`.

    Returns:
        The axes.

    Raises:
        InputError: If the model has no linearization at `at`.
    """
    frequencies, line_styles = _build_frequency_grid(_require_fit(fit)), _build_input_line_styles(fit)
    (ax,) = resolve_axes(ax)
    for input_number, style in enumerate(line_styles, 1):
        gain, phase = fit.frequency_band(frequencies, at=at, input=input_number)
        modelled = gain.value * np.exp(1j * np.radians(phase.value))
        ax.plot(modelled.real, -modelled.imag, **style)
    spectra = list(_iterate_spectra(fit))
    for spectrum, outliers in spectra:
        accepted = np.delete(spectrum.response, outliers)[np.delete(spectrum.scored, outliers)]
        rejected = spectrum.response[outliers]
        ax.plot(accepted.real, -accepted.imag, ".", color=MEASURED_COLOR, label="measured")
        ax.plot(rejected.real, -rejected.imag, "x", color=OUTLIER_COLOR, scalex=False, scaley=False)
    ax.set_aspect("equal", adjustable="datalim")
    return label_axes(ax, "real part", "− imaginary part", show_legend=len(line_styles) > 1 or bool(spectra))


def curves(fit: FitResult, axes: Sequence[Axes] | Axes | None = None) -> Sequence[Axes]:
    """Plot each static curve and the baseline over the range that the data covers, with any knots marked.

    Args:
        fit: The result of `fit` or `load`.
        axes: One for each input curve, then the output curve, then the baseline. By default, those of a new figure.

    Returns:
        The axes, in that order.

    Raises:
        InputError: If the model has no curve or baseline, or the number of `axes` is wrong.
    """
    tables = tabulate_curves(_require_fit(fit), _CURVE_POINT_COUNT)
    if not tables:
        raise InputError("The model has no curve or baseline to plot.")
    axes = resolve_axes(axes, len(tables), share_x=False)
    for ax, (name, table) in zip(axes, tables.items(), strict=True):
        ax.plot(table.x, table.y, color=MODEL_COLOR)
        knots = [knot for knot in table.knots if table.x[0] <= knot <= table.x[-1]]
        ax.plot(knots, np.interp(knots, table.x, table.y), "o", color=MODEL_COLOR, markersize=3)
        label_axes(ax, table.argument, name)
    return axes


def history(
    estimates: Mapping[str, ArrayLike],
    axes: Sequence[Axes] | Axes | None = None,
    *,
    t: ArrayLike | None = None,
    truth: Mapping[str, float] | None = None,
) -> Sequence[Axes]:
    """Plot a tracker's estimates. The axis limits ignore the initial transient and isolated extremes.

    Args:
        estimates: An array of shape (sample,) for each parameter name, as `Tracker.run` returns.
        axes: One for each parameter. By default, those of a new figure.
        t: The sample times, of shape (sample,). By default, samples are numbered from 1.
        truth: True values by parameter name, drawn as dotted lines.

    Returns:
        The axes, in the order of `estimates`.

    Raises:
        InputError: If `estimates` is empty or not a mapping, `truth` has another name, or the number of `axes` is
            wrong.
    """
    if not isinstance(estimates, Mapping) or not estimates:
        raise InputError("estimates must map at least one parameter name to an array, as Tracker.run returns.")
    truth = truth or {}
    for name in truth:
        if name not in estimates:
            raise build_name_error("tracked parameter", name, estimates)
    axes = resolve_axes(axes, len(estimates))
    x_label = "sample" if t is None else "time"
    for ax, (name, estimate) in zip(axes, estimates.items(), strict=True):
        values = to_real_array(estimate, name)
        visible_levels = _compute_settled_range(values)
        if name in truth:
            visible_levels.append(truth[name])
            ax.axhline(truth[name], color=MEASURED_COLOR, linestyle=":", linewidth=1)
        ax.set_ylim(compute_axis_limits(np.array(visible_levels), margin=0.3))
        x = np.arange(1.0, values.size + 1) if t is None else to_real_array(t, "t")
        plot_decimated(ax, x, values, color=MODEL_COLOR, linewidth=1)
        label_axes(ax, x_label if ax is axes[-1] else "", name)
    return axes


def _require_fit(fit: FitResult) -> FitResult:
    if not isinstance(fit, FitResult):
        raise InputError(f"The first argument of this plot must be a Fit, not {type(fit).__name__}.")
    return fit


def _get_dataset_result(fit: FitResult, run: int) -> DatasetResult:
    parts = _require_fit(fit).require_parts()
    return parts[require_integer(run, "run", 1, len(parts)) - 1]


def _require_record(data: Record | Spectrum | None) -> Record:
    if not isinstance(data, Record):
        raise InputError("This plot needs a time-domain record. For a spectrum, use bode or nyquist.")
    return data


def _iterate_spectra(fit: FitResult) -> Iterator[tuple[Spectrum, Indices]]:
    """Yield each fitted spectrum with the rows of its outliers."""
    return ((part.data, part.outliers) for part in fit.parts if isinstance(part.data, Spectrum))


def _compute_cross_correlation(signal: Floats, reference: Floats) -> Floats:
    """Return the correlation coefficient of signal[k + lag] and reference[k], indexed by lag (negative included)."""
    first, second = ((x - x.mean()) / (np.linalg.norm(x - x.mean()) or 1.0) for x in (signal, reference))
    padded_size = 2 * first.size  # avoids circular wrap-around
    return np.fft.irfft(np.fft.rfft(first, padded_size) * np.fft.rfft(second, padded_size).conj())


def _build_frequency_grid(fit: FitResult) -> Floats:
    """Return logarithmically spaced frequencies, in Hz, across the bands of all fitted datasets."""
    band_edges = [edge for summary in fit.summaries for edge in summary.band]
    return np.geomspace(min(band_edges), max(band_edges), _FREQUENCY_COUNT)


def _get_frequency_unit(fit: FitResult) -> str:
    is_hertz = any(not summary.timing or summary.source.units.get("time") == "s" for summary in fit.summaries)
    return "Hz" if is_hertz else "cycles per unit of time"


def _build_input_line_styles(fit: FitResult) -> list[dict[str, Any]]:
    """Return the line options for each input's frequency response. Several inputs use Matplotlib's color cycle."""
    labels = [path.label or "model" for path in fit.model.plant.paths]
    return [{"label": label, "color": MODEL_COLOR if len(labels) == 1 else None} for label in labels]


def _shade_band(ax: Axes, x: Floats, edges: Floats, color: Any) -> None:
    """Shade between the two rows of `edges`, without letting a wide band set the axis limits."""
    polygon = ax.fill_between(x, edges[0], edges[1], color=color, alpha=0.2, linewidth=0)
    polygon.remove()  # `fill_between` has no option to skip autoscaling
    ax.add_collection(polygon, autolim=False)
    ax.relim()


def _compute_settled_range(values: Floats) -> list[float]:
    """Return the 1% and 99% quantiles of the finite `values` after the first 5%, or [0] if there are none."""
    settled = subsample_evenly(values[values.size // 20 :], _MAX_QUANTILE_SAMPLES)
    finite = settled[np.isfinite(settled)]
    return [compute_quantile(finite, probability) for probability in (0.01, 0.99)] if finite.size else [0.0]
