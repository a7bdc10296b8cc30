"""A passive impedance as a SPICE subcircuit of parallel RC pairs in series (Foster's form)."""

from collections.abc import Iterator, Mapping
from itertools import islice

import numpy as np

from robustid.data.origin import format_count
from robustid.errors import InputError
from robustid.export.spice_units import compute_si_scales
from robustid.export.terms import Term, describe_error, fit_terms
from robustid.export.text import avoid_reserved_name, escape_comment
from robustid.models.linear.transfer import Transfer
from robustid.numerics.arrays import Complexes, Floats
from robustid.numerics.rational import Rational, fit_rc_chain, generate_rational_fits

_MAX_RC_PAIRS = 30
_RESERVED_NAMES = ("gnd", "temper")  # ngspice substitutes these wherever they occur
# A simulator needs a DC path, so a series capacitor gets a shunt of this many times its impedance at the band's start.
_LEAKAGE_RATIO = 1e9
_NOT_PASSIVE_MESSAGE = (
    "The model is not the impedance of resistors and capacitors in this band, as it has a dead time, a resonance "
    "or terms of both signs. Export it as C or as state-space matrices."
)


def format_subcircuit(
    model: Transfer, units: Mapping[str, str], band: tuple[float, float], tolerance: float, name: str, title: str
) -> str:
    """Return the netlist, in SI units. `model` and `band` are in `units`, and `title` is the first comment line."""
    term, error, sign = _fit_passive_term(model, band, tolerance)
    si = compute_si_scales(units)
    scales = {"R": si.impedance, "C": si.time / si.impedance, "L": si.time * si.impedance}
    name, name_notes = avoid_reserved_name(name, _RESERVED_NAMES, ignore_case=True)
    accuracy = describe_error(error, (band[0] / si.time, band[1] / si.time))
    notes = [title, f"{format_count(term.rational.order, 'capacitor')}; {accuracy}", *name_notes, *si.notes]
    if sign * model.polarity < 0:
        notes.append("The model's input is the current out of node p.")
    stages = _list_stages(term, band[0])
    nodes = ["p", *(f"n{index}" for index in range(1, len(stages))), "n"]
    elements = (
        f"{kind}{index} {nodes[index]} {nodes[index + 1]} {value * scales[kind]:.12e}"
        for index, stage in enumerate(stages)
        for kind, value in stage.items()
    )
    comments = (f"* {escape_comment(note)}" for note in (*notes, "The offset and any baseline are left out."))
    return "\n".join([*comments, f".subckt {name} p n", *elements, f".ends {name}", ""])


def _fit_passive_term(model: Transfer, band: tuple[float, float], tolerance: float) -> tuple[Term, float, int]:
    """Return a term with positive elements, its relative error, and the sign that makes `model` an impedance."""
    z, has_inductance = model.frequency_response(np.geomspace(*band, 200)), bool(model.formula.inductances)
    sign = -1 if (z.real - z.imag).sum() < 0 and not has_inductance else 1
    has_negative_resistance = (sign * z.real < -tolerance * np.abs(z)).any()
    is_capacitive = (sign * z.imag <= tolerance * np.abs(z)).all()
    if has_negative_resistance or not (has_inductance or is_capacitive):
        raise InputError(_NOT_PASSIVE_MESSAGE)
    try:
        (term, *other_terms), error = fit_terms(model.with_polarity(sign), band, tolerance, _generate_rc_fits)
    except InputError as cause:
        raise InputError(_NOT_PASSIVE_MESSAGE) from cause
    if other_terms or term.delay or term.rational.direct < 0 or not _is_rc_chain(term.rational):
        raise InputError(_NOT_PASSIVE_MESSAGE)
    return term, error, sign


def _is_rc_chain(rational: Rational) -> bool:
    poles = rational.poles
    return bool((poles.imag == 0).all() and (poles.real <= 0).all() and (rational.residues.real > 0).all())


def _generate_rc_fits(response: Complexes, s: Complexes, magnitudes: Floats) -> Iterator[Rational]:
    for rational in islice(generate_rational_fits(response, s, magnitudes, stable=True), _MAX_RC_PAIRS + 1):
        yield rational if _is_rc_chain(rational) else fit_rc_chain(rational, response, s, magnitudes)


def _list_stages(term: Term, min_frequency: float) -> list[dict[str, float]]:
    """Return the stages in series. Each maps the letters of its parallel elements to their values."""
    rational, stages = term.rational, []
    if term.inductance:
        stages.append({"L": term.inductance})
    if rational.direct:
        stages.append({"R": rational.direct})
    for pole, residue in sorted(zip(rational.poles.real, rational.residues.real, strict=True)):
        stages.append({"R": residue / (-pole or 2 * np.pi * min_frequency / _LEAKAGE_RATIO), "C": 1 / residue})
    return stages
