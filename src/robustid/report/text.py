"""A fit as plain text for a terminal."""

import textwrap
from collections.abc import Collection, Sequence

import numpy as np

from robustid.data.origin import format_count
from robustid.report import tables
from robustid.report.curves import tabulate_curves
from robustid.results.fit_result import FitResult
from robustid.results.validation import Validation

_LINE_WIDTH, _LABEL_WIDTH = 100, 11  # characters
_CURVE_POINT_COUNT = 7
_MAX_COMPARISON_ROWS = 8


def format_fit(fit: FitResult, validation: Validation | None = None, at: Sequence[float] | None = None) -> str:
    """Return the text for `fit`, with its `validation` and its linearization `at` a steady input if given."""
    return _join_sections(
        "" if fit.converged else "NOT CONVERGED: the values below are the last iterate, not a result.",
        *map(_format_fields, tables.build_field_groups(fit)),
        _format_table(tables.build_parameter_table(fit)),
        *_format_curves(fit),
        "" if at is None else _format_operating_point(fit, at),
        _format_fields(tables.build_validation_fields(validation)),
        _format_scores(fit, validation),
        _format_table(tables.build_comparison_table(fit, _MAX_COMPARISON_ROWS), left_aligned=(4,)),
        _format_warnings(tables.collect_warnings(fit, validation)),
    )


def format_validation(validation: Validation, source_notes: Sequence[str], fit: FitResult | None) -> str:
    """Return the text for `validation`: how its file was read, and its scores below those of `fit` if given."""
    return _join_sections(
        _format_fields([("Read", "; ".join([*source_notes, *validation.notes]))]),
        _format_scores(fit, validation),
        _format_warnings(validation.warnings),
    )


def _join_sections(*sections: str) -> str:
    return "\n\n".join(filter(None, sections))


def _format_fields(fields: tables.Fields) -> str:
    return "\n".join(_wrap_text(label.ljust(_LABEL_WIDTH), text) for label, text in fields)


def _format_warnings(warnings: Sequence[str]) -> str:
    return "\n".join(_wrap_text("Warning: ", warning) for warning in warnings)


def _wrap_text(prefix: str, text: str) -> str:
    indent = " " * len(prefix)
    return textwrap.fill(text, _LINE_WIDTH, initial_indent=prefix, subsequent_indent=indent, break_on_hyphens=False)


def _format_table(rows: Sequence[Sequence[str]], left_aligned: Collection[int] = (0,)) -> str:
    """Align the columns on the right, except those whose index is in `left_aligned`."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]

    def pad_cell(index: int, cell: str) -> str:
        return cell.ljust(widths[index]) if index in left_aligned else cell.rjust(widths[index])

    return "\n".join("   ".join(pad_cell(index, cell) for index, cell in enumerate(row)).rstrip() for row in rows)


def _format_curves(fit: FitResult) -> list[str]:
    return [
        _format_table([[curve.argument, *(f"{x:.4g}" for x in curve.x)], [name, *(f"{y:.4g}" for y in curve.y)]])
        for name, curve in tabulate_curves(fit, _CURVE_POINT_COUNT).items()
    ]


def _format_operating_point(fit: FitResult, at: Sequence[float]) -> str:
    linear_model = fit.linearised(at)
    levels = ", ".join(f"{level:g}" for level in at)
    if any(not low <= level <= high for level, (low, high) in zip(at, fit.ranges.values(), strict=False)):
        levels += " (outside the fitted range)"
    gains = ", ".join(f"{gain:.5g}" for gain in np.atleast_1d(fit.gain(at)))
    parameters = ", ".join(f"{name} = {value:.6g}" for name, value in linear_model.params.items())
    return _format_fields([("At input", levels), ("Gain", gains), ("Linear", f"{linear_model} with {parameters}")])


def _format_scores(fit: FitResult | None, validation: Validation | None) -> str:
    text = _format_table(tables.build_score_table(fit, validation))
    if validation is None or not validation.state_samples:
        return text
    state, samples = tables.describe_initial_state(validation.initial), format_count(validation.state_samples, "sample")
    return f"{text}\nInitial state for validation: {state} (from its first {samples})"
