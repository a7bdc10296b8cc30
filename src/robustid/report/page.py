"""A fit as HTML: a self-contained report, and a fragment for a notebook."""

import base64
import io
import os
from collections.abc import Callable, Iterator
from functools import cache, partial
from importlib.metadata import version
from importlib.resources import files
from typing import Any, Literal, NamedTuple

import jinja2

from robustid.data.origin import format_count
from robustid.data.record import Record
from robustid.data.spectrum import Spectrum
from robustid.errors import InputError
from robustid.estimation.initial_state import STATE_SAMPLES
from robustid.outputs import output_kinds
from robustid.outputs.output_file import OutputFile
from robustid.report import tables
from robustid.report.curves import tabulate_curves
from robustid.results.fit_result import FitResult
from robustid.results.validation import Validation

type _PlotFunction = Callable[[Any], object]
"""Draws on one Matplotlib axes, or on an array of them."""

_MAX_RESPONSE_PLOTS = 6
_MAX_COMPARISON_ROWS = 12
_HALF_WIDTH, _FULL_WIDTH = 5.2, 10.5  # inches
# Thresholds of the verdict, on `inlier_fit_percent`.
_MIN_USABLE_PERCENT, _MIN_USABLE_PERCENT_WITH_WARNINGS, _MIN_GOOD_PERCENT = 10.0, 50.0, 80.0


class _Verdict(NamedTuple):
    grade: Literal["good", "doubtful", "bad"]
    """A CSS class."""
    headline: str
    detail: str


class _Figure(NamedTuple):
    caption: str
    image: str
    """A PNG data URI."""
    narrow_image: str | None = None
    """For a full-width figure, the version for narrow screens."""


def write_report(
    fit: FitResult,
    path: str | os.PathLike[str],
    *,
    validation: Record | Spectrum | None = None,
    command: str = "",
    state_samples: int = STATE_SAMPLES,
    force: bool = False,
) -> None:
    """Write a self-contained HTML page with the verdict, model, parameters, scores, plots and warnings of a fit.

    Args:
        fit: The result of `fit` or `load`. A loaded fit has no samples, so its page has no plots of them.
        path: The file to write. An earlier report there is replaced.
        validation: Other measurements on which to score the model.
        command: The command that produced the fit, shown on the page.
        state_samples: The number of leading validation samples that may determine the initial state.
        force: Whether to replace a file that is not a report. The fit's data files are never replaced.

    Raises:
        InputError: If `fit` is not a fit, `validation` does not match the model's inputs or units, or `path` may not
            be replaced or cannot be written.
    """
    if not isinstance(fit, FitResult):
        raise InputError(f"The first argument of write_report must be a Fit, not {type(fit).__name__}.")
    origins = [data.origin for data in (*(part.data for part in fit.parts), validation) if data is not None]
    input_paths = [input_path for origin in origins for input_path in origin.paths]
    output = OutputFile(path, output_kinds.REPORT, inputs=input_paths, force=force)
    scores = None if validation is None else fit.validate(validation, state_samples=state_samples)
    source_names = (summary.source.name.strip("'\"") for summary in fit.summaries)
    figures = [*_render_data_figures(fit, validation, state_samples), *_render_curve_figures(fit)]
    frequency_response_error = ""
    try:
        figures += _render_frequency_figures(fit)
    except InputError as error:  # zero gain, or no operating point, as with an integrator before an output curve
        frequency_response_error = str(error)
    html = _load_template().render(
        **_build_template_context(fit, scores),
        is_full_page=True,
        title=", ".join(dict.fromkeys(filter(None, source_names))),
        figures=figures,
        frequency_response_error=frequency_response_error,
        command=command or f"robustid.fit(data, {fit.structure!r})",
        version=version("robustid"),
    )
    output.write(html.encode(errors="backslashreplace"))  # a file name may contain undecodable bytes


def render_fragment(fit: FitResult) -> str:
    """Return the report without its plots and headings, as an HTML fragment for a notebook."""
    return _load_template().render(**_build_template_context(fit, None), is_full_page=False)


@cache
def _load_template() -> jinja2.Template:
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    return environment.from_string((files(__package__) / "page.html.jinja").read_text("utf-8"))


def _build_template_context(fit: FitResult, validation: Validation | None) -> dict[str, Any]:
    comparison = tables.build_comparison_table(fit, _MAX_COMPARISON_ROWS)
    return {
        "verdict": _build_verdict(fit, validation),
        "field_groups": filter(None, [*tables.build_field_groups(fit), tables.build_validation_fields(validation)]),
        "parameters": tables.build_parameter_table(fit),
        "scores": tables.build_score_table(fit, validation),
        "warnings": tables.collect_warnings(fit, validation),
        "comparison": [(model, *numbers) for *numbers, model in comparison],
    }


def _build_verdict(fit: FitResult, validation: Validation | None) -> _Verdict:
    scores, warning_count = validation or fit.scores, len(tables.collect_warnings(fit, validation))
    fit_percent = scores.inlier_fit_percent
    data_description = "the estimation data" if validation is None else "the validation data"
    if scores.outliers:
        data_description += f", excluding {format_count(scores.outliers, 'outlier')}"
    rmse = f"{scores.inlier_rmse:.3g} {fit.units.get('offset', '')}".rstrip()
    detail = f"The model has a fit of {tables.format_percent(fit_percent)} on {data_description}: an RMSE of {rmse}."
    if not fit.converged:
        return _Verdict("bad", "Do not use: the fit did not converge", detail)
    # `not >`, so that a NaN score is unusable too.
    if not fit_percent > (_MIN_USABLE_PERCENT_WITH_WARNINGS if warning_count else _MIN_USABLE_PERCENT):
        return _Verdict("bad", "Do not rely on this model: it explains little of the output", detail)
    if warning_count:
        return _Verdict("doubtful", f"Use with care: {format_count(warning_count, 'warning')}", detail)
    if fit_percent > _MIN_GOOD_PERCENT:
        return _Verdict("good", "No problem was found", detail)
    return _Verdict("good", "No problem was found, but the noise level is high", detail)


def _render_data_figures(fit: FitResult, validation: Record | Spectrum | None, state_samples: int) -> Iterator[_Figure]:
    """Yield the figures that show samples. A loaded fit has only those of `validation`."""
    from robustid.report import plot

    for run, part in enumerate(fit.parts[:_MAX_RESPONSE_PLOTS], 1):
        if isinstance(part.data, Record):
            prefix = f"{part.label}: " if part.label else ""
            caption = f"{prefix}Measured output and the model's free run."
            yield _render_full_width_figure(caption, partial(plot.response, fit, run=run))
    if isinstance(validation, Record):
        plot_validation = partial(plot.response, fit, validation=validation, state_samples=state_samples)
        yield _render_full_width_figure("Validation.", plot_validation)
    if not fit.parts:
        return
    is_record = isinstance(fit.parts[0].data, Record)
    if is_record:
        yield _Figure("Input.", _render_image(partial(plot.inputs, fit)))
    yield _Figure("Residuals.", _render_image(partial(plot.residuals, fit)))
    if is_record:
        caption = "Residual correlations. Values outside the grey 99% band indicate unmodelled structure."
        yield _Figure(caption, _render_image(partial(plot.correlations, fit)))


def _render_curve_figures(fit: FitResult) -> Iterator[_Figure]:
    from robustid.report import plot

    if curve_count := len(tabulate_curves(fit, 2)):
        image = _render_image(partial(plot.curves, fit), curve_count, share_x=False)
        yield _Figure("Static curves, over the range that the data covers.", image)


def _render_frequency_figures(fit: FitResult) -> list[_Figure]:
    from robustid.report import plot

    plant, title = fit.model.plant, "Frequency response"
    if any(curve is not plant.baseline for curve in plant.curves):
        title += f" at a steady input of {', '.join(f'{level:.3g}' for level in fit.operating_point)}"
    return [
        _Figure(f"{title}, with its 95% confidence band.", _render_image(partial(plot.bode, fit), 2)),
        _Figure("Nyquist plot.", _render_image(partial(plot.nyquist, fit))),
    ]


def _render_full_width_figure(caption: str, draw_plot: _PlotFunction) -> _Figure:
    return _Figure(caption, _render_image(draw_plot, width=_FULL_WIDTH), _render_image(draw_plot))


def _render_image(
    draw_plot: _PlotFunction, axes_count: int = 1, *, width: float = _HALF_WIDTH, share_x: bool = True
) -> str:
    """Call `draw_plot` on the stacked axes of a new figure, and return the figure as a PNG data URI."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(width, 1.6 * max(axes_count, 2)), layout="constrained")
    draw_plot(figure.subplots(axes_count, sharex=share_x))
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=140)
    return "data:image/png;base64," + base64.b64encode(image.getvalue()).decode()
