"""The formatted fields and tables that the terminal text and the HTML report share."""

import math

import numpy as np

from robustid.data.conditions import Initial
from robustid.data.origin import format_count
from robustid.models.notation import format_options
from robustid.residuals.equation_error import has_equation_form
from robustid.results.fit_result import FitResult
from robustid.results.summary import DatasetSummary
from robustid.results.validation import Validation

type Fields = list[tuple[str, str]]
"""Pairs of a label and its text."""
type Table = list[tuple[str, ...]]
"""Rows of cells. The first row is the header."""

_MAX_OUTLIER_INTERVALS = 6
_HOLD_DESCRIPTIONS = {
    "zoh": "held between samples",
    "linear": "linear between samples",
    "backward": "held backward, over the interval before each sample",
}
_INITIAL_DESCRIPTIONS = {
    "rest": "at rest",
    "steady": "in steady state at the first input",
    "estimate": "state estimated",
}


def build_field_groups(fit: FitResult) -> list[Fields]:
    """Return one group of fields for the model and one for each dataset. A single dataset joins the model's group."""
    model_fields = [("Model", _format_model_equation(fit)), ("Scale", "; ".join(fit.scale))]
    dataset_groups = [_build_dataset_fields(fit, summary) for summary in fit.summaries]
    groups = [model_fields + dataset_groups[0]] if len(dataset_groups) == 1 else [model_fields, *dataset_groups]
    return [[(label, text) for label, text in group if text] for group in groups]


def build_validation_fields(validation: Validation | None) -> Fields:
    """Return a field with the unit conversions of the validation data, if there were any."""
    return [("Validation", "; ".join(validation.notes))] if validation and validation.notes else []


def collect_warnings(fit: FitResult, validation: Validation | None) -> tuple[str, ...]:
    return fit.warnings + (validation.warnings if validation else ())


def build_parameter_table(fit: FitResult) -> Table:
    """Return each parameter's value, standard error, confidence interval and, if any is known, unit."""
    table: Table = [("Parameter", "Value", "Std. error", "95% interval")]
    for (name, value), (low, high) in zip(fit.params.items(), fit.interval().values(), strict=True):
        stderr = fit.stderr[name]
        if name in fit.fixed or not math.isfinite(stderr):
            table.append((name, f"{value:.6g}", "fixed" if name in fit.fixed else "undetermined", ""))
            continue
        digits = _count_significant_digits(value, stderr)
        stderr_text = f"{float(f'{stderr:.2g}'):g}"  # two digits, as 120 rather than 1.2e+02
        table.append((name, f"{value:.{digits}g}", stderr_text, f"{low:.{digits}g} to {high:.{digits}g}"))
    if not fit.units:
        return table
    units = ["Unit", *(fit.units.get(name, "") for name in fit.params)]
    return [(*row, unit) for row, unit in zip(table, units, strict=True)]


def build_score_table(fit: FitResult | None, validation: Validation | None) -> Table:
    """Return the free-run scores of each fitted dataset and of the validation data."""
    scores_by_label = {summary.label or "fit": summary.scores for summary in (fit.summaries if fit else ())}
    if validation:
        scores_by_label["validation"] = validation
    header = ("Free run", "Samples", "RMSE", "Fit", "Median error", "Outliers", "Inlier RMSE", "Inlier fit")
    rows = [
        (
            label,
            str(scores.samples),
            f"{scores.rmse:.3g}",
            format_percent(scores.fit_percent),
            f"{scores.median_error:.3g}",
            str(scores.outliers),
            f"{scores.inlier_rmse:.3g}",
            format_percent(scores.inlier_fit_percent),
        )
        for label, scores in scores_by_label.items()
    ]
    return [header, *rows]


def build_comparison_table(fit: FitResult, max_rows: int) -> Table:
    """Return the best candidates, each as the command-line options that refit it. Empty if none were compared."""
    if not fit.comparison:
        return []
    rows = [
        (
            f"{candidate.score:.1f}",
            str(candidate.unknowns),
            f"{candidate.rmse:.3g}",
            f"{candidate.median_error:.3g}",
            format_options(candidate.model) + (f"  # {candidate.note}" if candidate.note else ""),
        )
        for candidate in fit.comparison[:max_rows]
    ]
    header = ("Score", "Unknowns", "RMSE", "Median error", f"Model (the best {len(rows)} of {len(fit.comparison)})")
    return [header, *rows]


def format_percent(value: float) -> str:
    if not math.isfinite(value):
        return "n/a"
    return f"{value:.1f}%" if abs(value) < 1e5 else f"{value:.1e}%"


def describe_initial_state(initial: Initial | None) -> str:
    if isinstance(initial, str):
        return _INITIAL_DESCRIPTIONS[initial]
    return "in steady state at input " + ", ".join(f"{level:.5g}" for level in np.atleast_1d(initial or 0.0))


def _count_significant_digits(value: float, stderr: float) -> int:
    """Return the digits of `value` down to about the second digit of `stderr`, limited to between 4 and 9."""
    if not stderr:
        return 9
    return min(max(math.ceil(math.log10(min(abs(value) / stderr + 1, 1e9))) + 1, 4), 9)


def _format_model_equation(fit: FitResult) -> str:
    """Return the output equation and its blocks, as in `y = offset + G f(u),  G = ...,  f = ...`."""
    if not any(summary.timing for summary in fit.summaries):  # spectra determine only the transfer function
        return str(fit.model)
    plant = fit.model.plant
    paths, terms, blocks = plant.paths, [], dict[str, object]()
    for number, path in enumerate(paths, 1):
        subscript, input_name = number if len(paths) > 1 else "", path.label or "u"
        argument = input_name if path.curve is None else f"f{subscript}({input_name})"
        terms.append(f"{'+' if path.linear.polarity > 0 else '-'} G{subscript} {argument}")
        blocks |= {f"G{subscript}": path.linear, f"f{subscript}": path.curve}
    blocks |= {"g": plant.output, "baseline": plant.baseline}
    response = " ".join(terms)
    if plant.output is not None:
        response = f"+ g({response.removeprefix('+ ')})"
    equation = f"y = offset {response}" if plant.baseline is None else f"y = offset + baseline {response}"
    return ",  ".join([equation, *(f"{symbol} = {block}" for symbol, block in blocks.items() if block is not None)])


def _build_dataset_fields(fit: FitResult, summary: DatasetSummary) -> Fields:
    source, distribution = summary.source, summary.noise.law
    columns = (_describe_column(role, label, source.units.get(role, "")) for role, label in source.columns.items())
    fields = [
        (summary.label or "Read", ": ".join(filter(None, [source.name, ", ".join(source.sampling)]))),
        ("Columns", ", ".join(columns)),
        ("Notes", "; ".join(source.notes)),
        *_build_timing_fields(fit, summary),
        ("Loss", _describe_loss(fit, summary)),
    ]
    if distribution:
        parameters = f"α = {distribution.alpha:.2f}, β = {distribution.beta:.1f}, γ = {distribution.scale:.3g}"
        fields.append(("Residuals", f"stable distribution with {parameters}"))
    return [*fields, ("Outliers", _describe_outliers(summary))]


def _build_timing_fields(fit: FitResult, summary: DatasetSummary) -> Fields:
    """Return a record's hold, polarity, noise location and initial state. A spectrum has none."""
    if (timing := summary.timing) is None:
        return []
    plant, fields = fit.model.plant, []
    if any(block.is_continuous for block in plant.linear_blocks):
        fields.append(("Input", _append_provenance(_HOLD_DESCRIPTIONS[timing.hold], "hold" in timing.stated)))
    if timing.polarity < 0:
        fields.append(("Polarity", "-1: the current is positive where it lowers the voltage"))
    if has_equation_form(plant):
        location = "in the equation" if timing.noise_in == "equation" else "on the output"
        fields.append(("Noise", _append_provenance(location, fit.stated_noise is not None)))
    initial_state = _append_provenance(describe_initial_state(timing.initial), "initial" in timing.stated)
    return [*fields, ("Initial", f"{initial_state}, resting output {timing.resting_output:.6g}")]


def _append_provenance(text: str, is_stated: bool) -> str:
    return f"{text} (as stated)" if is_stated else f"{text} (from the data)"


def _describe_column(role: str, label: str, unit: str) -> str:
    is_unit_in_label = unit in label.split() or label.rstrip(")]").endswith(unit)
    return f"{role} {label!r} in {unit}" if unit and not is_unit_in_label else f"{role} {label!r}"


def _describe_loss(fit: FitResult, summary: DatasetSummary) -> str:
    loss = f"{fit.loss} of {summary.weighting} errors"
    if fit.loss == "squared":
        return loss
    width = f"{summary.width:.3g}" if summary.weighting == "absolute" else f"{100 * summary.width:.3g}%"
    return f"{loss}, width {width}"


def _describe_outliers(summary: DatasetSummary) -> str:
    """Return the number of outliers, and the intervals with the largest product of length and peak error."""
    outlier_count = summary.noise.rows.size
    if not outlier_count:
        return "none"
    starts, ends, lengths, peak_errors = summary.noise.stretches.T
    listed = np.sort(np.argsort(-lengths * peak_errors, kind="stable")[:_MAX_OUTLIER_INTERVALS])
    intervals = [
        f"{start:.8g}" if start == end else f"{start:.8g} to {end:.8g}"
        for start, end in zip(starts[listed], ends[listed], strict=True)
    ]
    if unlisted_count := starts.size - listed.size:
        intervals.append(f"and in {format_count(unlisted_count, 'other interval')}")
    axis, fraction = "time" if summary.timing else "frequency", outlier_count / summary.scores.samples
    return f"{format_count(outlier_count, 'sample')} ({fraction:.1%}), at {axis} {', '.join(intervals)}"
