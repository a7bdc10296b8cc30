"""A model as a C99 step function, rendered from `step.c.jinja`."""

from collections.abc import Sequence
from importlib.resources import files
from typing import NamedTuple

import jinja2
import numpy as np

from robustid.data.conditions import Hold
from robustid.export.c_curves import format_curve_body, format_real
from robustid.export.discretization import discretize_term
from robustid.export.terms import InputDynamics, Term
from robustid.export.text import escape_comment
from robustid.models.linear.discrete import Discrete
from robustid.models.model import Model
from robustid.models.presample import OFFSET
from robustid.models.static.baselines import Integral
from robustid.numerics.arrays import Complexes


class _Tap(NamedTuple):
    lag: int
    gain: float
    is_between_samples: bool
    """Whether a fractional dead time makes it read the input between two sample times."""


class _Mode(NamedTuple):
    """One row of a `DiscreteTerm`."""

    lag: int
    increment: complex
    gains: Complexes


class _Filter(NamedTuple):
    """One input's dynamics: the sum of `taps` and `modes`, followed by a section for each of `cascade_poles`."""

    delay_line_size: int
    taps: list[_Tap]
    modes: list[_Mode]
    cascade_poles: list[complex]
    dc_gain: float | None
    """None for a discrete integrator."""


def format_c_header(
    model: Model, dynamics: Sequence[InputDynamics], dt: float, hold: Hold, name: str, notes: Sequence[str]
) -> str:
    """`name` prefixes every identifier, and `notes` are the first lines of the header comment."""
    plant, values = model.plant, model.require_values()
    curves = {f"f{index}": path.curve for index, path in enumerate(plant.paths)}
    curves |= {"g": plant.output, "baseline": plant.baseline}
    bodies = {label: format_curve_body(curve, values, name) for label, curve in curves.items() if curve is not None}
    input_notes = [f"u[{index}] is {path.label}" for index, path in enumerate(plant.paths) if path.label]
    baseline_source = plant.baseline.source if plant.baseline else None
    environment = jinja2.Environment(
        undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True, keep_trailing_newline=True
    )
    environment.filters["real"] = lambda value: format_real(value, name)
    return environment.from_string((files(__package__) / "step.c.jinja").read_text("utf-8")).render(
        name=name,
        notes=list(map(escape_comment, [*notes, *input_notes])),
        dt=dt,
        hold=hold,
        filters=[
            _build_cascade_filter(block) if isinstance(block, Discrete) else _build_modal_filter(block, dt, hold)
            for block in dynamics
        ],
        curves=bodies,
        needs_math=any("_libm(" in body for body in bodies.values()),
        offset=values.get(OFFSET, 0.0),
        charge_input=baseline_source.input_index if isinstance(baseline_source, Integral) else None,
    )


def _build_modal_filter(terms: Sequence[Term], dt: float, hold: Hold) -> _Filter:
    discrete_terms = [discretize_term(term, dt, hold) for term in terms]
    modes = [
        _Mode(term.lag, increment, gains)
        for term in discrete_terms
        for increment, gains in zip(term.increments, term.gains, strict=True)
    ]
    taps = [
        _Tap(term.lag + index, gain, term.fraction > 0)
        for term in discrete_terms
        for index, gain in enumerate(term.feedthrough)
        if gain
    ]
    delay_line_size = max(term.lag for term in discrete_terms) + 3
    return _Filter(delay_line_size, taps, modes, [], sum(term.dc_gain for term in terms))


def _build_cascade_filter(block: Discrete) -> _Filter:
    """In single precision, the direct form would move slow poles. A cascade of sections does not."""
    (b, a), dc_gain = block.polynomials(), block.compute_dc_gain()
    poles = np.roots(a).astype(complex)
    taps = [_Tap(lag, gain, is_between_samples=False) for lag, gain in enumerate(b) if gain]
    cascade_poles = list(poles[(poles.imag >= 0) & (poles != 0)])
    return _Filter(b.size, taps, [], cascade_poles, dc_gain if np.isfinite(dc_gain) else None)
