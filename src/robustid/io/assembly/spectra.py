"""From a table to spectra: one for each sweep of the frequency."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from robustid.data.origin import format_count
from robustid.data.spectrum import Spectrum
from robustid.errors import InputError
from robustid.io.assembly.conditions import parse_condition
from robustid.io.assembly.records import build_origin
from robustid.io.assembly.roles import assign_signal_roles, find_named_columns
from robustid.io.assembly.series import check_equal_lengths, describe_rows, evaluate_conditions
from robustid.io.assembly.signals import parse_signal
from robustid.io.failures import Failure
from robustid.io.options import ReadOptions, RoleKeys
from robustid.io.overrides import ColumnOverrides
from robustid.io.tables.cells import Kind
from robustid.io.tables.table import Column, Table
from robustid.io.units import compute_conversion, find_conversion, is_unit_stated
from robustid.numerics.arrays import Complexes, Floats

_HERTZ_BY_SPELLING = {
    r"(?i:hz|hertz|1/s|s\^?-1|s⁻¹|cps)": 1.0,
    r"(?i:khz)": 1e3,
    r"mHz": 1e-3,
    r"M[Hh]z": 1e6,
    r"(?i:ghz)": 1e9,
}
_ANGULAR = re.compile(r"rad(?![a-z])|rad(?:ian)?s|angular|omega|ω", re.IGNORECASE)
_MIN_SWEEP_POINTS = 4
_MIN_SWEEP_OVERLAP = 0.5  # of the shorter sweep's range, on a logarithmic axis
_MIN_BODE_POINTS = 5


@dataclass(frozen=True, eq=False)
class SpectrumColumns:
    table: Table
    signals: Mapping[str, Column]
    chosen_roles: Sequence[str]


def holds_spectrum(table: Table) -> bool:
    """Return whether the column names are those of a spectrum.

    A potentiostat's time-domain record may have such columns too, but filled with zeros.
    """
    has_response = find_named_columns(table, "real") or _has_polar_columns(table)
    return bool(has_response) and any((c.cells.numbers > 0).any() for c in find_named_columns(table, "frequency"))


def _has_polar_columns(table: Table) -> bool:
    return bool(find_named_columns(table, "modulus") and find_named_columns(table, "phase"))


def choose_spectrum_columns(table: Table, options: ReadOptions, *, by_elimination: bool) -> SpectrumColumns | Failure:
    cartesian: RoleKeys = {"real": options.real, "imag": options.imag}
    polar: RoleKeys = {"modulus": options.modulus, "phase": options.phase}
    is_polar = any(key is not None for key in polar.values())
    if not is_polar and all(key is None for key in cartesian.values()):
        is_polar = not all(find_named_columns(table, role) for role in cartesian) and _has_polar_columns(table)
    keys = {"frequency": options.frequency} | (polar if is_polar else cartesian)
    signals = assign_signal_roles(table, keys, by_elimination=by_elimination)
    if isinstance(signals, Failure):
        return signals
    return SpectrumColumns(table, signals, [role for role, key in keys.items() if key is None])


def build_spectra(
    part: SpectrumColumns, options: ReadOptions, overrides: ColumnOverrides
) -> list[tuple[str, Spectrum]]:
    """Return a title and a spectrum for each sweep."""
    table, notes, columns = part.table, list(part.table.notes), dict(part.signals)
    if part.chosen_roles:
        notes.append("chose " + ", ".join(f"{columns[role].label!r} as {role}" for role in part.chosen_roles))
    if len({column.unit for column in columns.values()}) == 1:  # a label that all three share is not a unit
        columns = {role: column.replace_metadata(unit="") for role, column in columns.items()}
    columns = {role: overrides.apply_to_column(role, column, notes) for role, column in columns.items()}
    conditions = [parse_condition(text) for text in options.conditions]
    condition_columns = [table.get_column(condition.column_key) for condition in conditions]
    check_equal_lengths([*columns.values(), *condition_columns])
    is_selected = evaluate_conditions(conditions, condition_columns)
    has_value = np.any([column.cells.kinds >= Kind.TEXT for column in columns.values()], axis=0)
    if has_value.any() and not has_value.all():
        notes.append(f"{format_count(int((~has_value).sum()), 'row')} without a value skipped")
        columns = {role: column.select_rows(np.flatnonzero(has_value)) for role, column in columns.items()}
        is_selected = None if is_selected is None else is_selected[has_value]
    frequency = _read_frequency(columns["frequency"], options.angular, notes)
    response, unit = (_read_cartesian if "real" in columns else _read_polar)(columns, frequency, notes)
    response = _orient_imaginary_part(columns.get("imag") or columns["phase"], frequency, response, options, notes)
    notes += [f"only where {condition.text}" for condition in conditions]
    origin = build_origin(table, columns, {"frequency": "Hz", "real": unit, "imag": unit, "modulus": "", "phase": ""})
    origin = replace(origin, notes=tuple(notes))
    sweeps = _find_sweeps(frequency)
    if is_selected is not None and sum(is_selected[rows].any() for rows in sweeps) <= 1:
        sweeps = [slice(None)]  # the conditions pick the sweep
    spectra = []
    for rows in sweeps:
        if is_selected is None or len(sweeps) == 1 or is_selected[rows].any():
            spectrum = Spectrum(frequency=frequency[rows], response=response[rows], origin=origin)
            title = describe_rows(columns["frequency"].row_numbers[rows]) if len(sweeps) > 1 else ""
            spectra.append((title, spectrum if is_selected is None else spectrum.where(is_selected[rows])))
    return spectra


def _read_frequency(column: Column, angular: bool | None, notes: list[str]) -> Floats:
    frequency, unit = parse_signal(column, notes), column.unit
    factors = (factor for pattern, factor in _HERTZ_BY_SPELLING.items() if re.fullmatch(pattern, unit))
    factor = next(factors, None if is_unit_stated(unit) else 1.0)
    if angular is None:
        is_in_hertz = "hz" in unit.casefold()
        angular = not is_in_hertz and bool(_ANGULAR.search(unit if column.is_unit_stated else f"{column.label} {unit}"))
    elif factor is None or angular:
        factor = 1.0  # the option states the unit
    if factor is None:
        conversion = find_conversion(unit, "rad/s" if angular else "Hz")
        if isinstance(conversion, Failure) or unit.casefold() == "mhz":
            raise InputError(
                f"The frequency column {column.label!r} is in {unit!r}, which is not a known unit of frequency, or is "
                f"ambiguous. State one with units= (--unit '{column.name}=Hz')."
            )
        factor = conversion.scale
    if angular or factor != 1:
        notes.append(f"frequency converted from {'rad/s' if angular and factor == 1 else unit} to Hz")
    return frequency * factor / (2 * np.pi) if angular else frequency * factor


def _is_negated(column: Column) -> bool:
    return column.label.startswith(("-", "−"))


def _read_cartesian(columns: Mapping[str, Column], frequency: Floats, notes: list[str]) -> tuple[Complexes, str]:
    real, imag = columns["real"], columns["imag"]
    response = parse_signal(real, notes).astype(complex)
    if _is_negated(real):
        response = -response
        notes.append(f"{real.label!r} taken as minus the real part")
    # Z' (a) and Z'' (b) name the parts of a + jb.
    real_unit, imag_unit = ("", "") if (real.unit, imag.unit) == ("a", "b") else (real.unit, imag.unit)
    if (scale := compute_conversion(imag_unit, real_unit).scale) != 1:
        notes.append(f"{imag.label!r} converted from {imag_unit} to {real_unit}")
    response.imag = scale * parse_signal(imag, notes)
    return response, real_unit or imag_unit


def _read_polar(columns: Mapping[str, Column], frequency: Floats, notes: list[str]) -> tuple[Complexes, str]:
    modulus, phase = (parse_signal(columns[role], notes) for role in ("modulus", "phase"))
    unit = columns["modulus"].unit
    if unit.casefold() == "db":
        modulus, unit = 10 ** (modulus / 20), ""
        notes.append("modulus converted from dB")
    elif (is_negative := modulus < 0).any():
        raise InputError(
            f"The modulus {columns['modulus'].describe_cell(is_negative.argmax())} is negative. If the column is in "
            f"decibels, say so with units= (--unit '{columns['modulus'].name}=dB')."
        )
    phase_unit = _find_phase_unit(columns["phase"], frequency, modulus, phase)
    notes.append(f"response computed from the modulus and the phase in {phase_unit}")
    radians = np.radians(phase) if phase_unit == "deg" else phase * compute_conversion(phase_unit, "rad").scale
    return np.asarray(modulus * np.exp(1j * radians), dtype=complex), unit


def _find_phase_unit(column: Column, frequency: Floats, modulus: Floats, phase: Floats) -> str:
    if re.fullmatch(r"deg(?:rees?)?\.?|[°º]|grad", column.unit, re.IGNORECASE):
        return "deg"
    if is_unit_stated(column.unit):
        return column.unit
    # By Bode's relation the phase is about π/2 times the slope of the modulus, and 57 times that in degrees.
    known = np.flatnonzero(np.isfinite(phase) & (frequency > 0) & (modulus > 0))
    known = known[np.unique(frequency[known], return_index=True)[1]]
    log_frequency, log_modulus, angles = np.log(frequency[known]), np.log(modulus[known]), np.abs(phase[known])
    if angles.size and angles.max() > 4 * np.pi:
        return "deg"
    if angles.size >= _MIN_BODE_POINTS and np.ptp(log_modulus) > 0:
        ratio = np.trapezoid(angles, log_frequency) / (np.pi / 2 * np.ptp(log_modulus))
        if 1 / 3 < ratio < 3 or 20 < ratio < 170:
            return "rad" if ratio < 3 else "deg"
    raise InputError(
        f"The phase in {column.label!r} could be in degrees or in radians. State which with units= "
        f"(--unit '{column.name}=deg' or '{column.name}=rad')."
    )


def _orient_imaginary_part(
    column: Column, frequency: Floats, response: Complexes, options: ReadOptions, notes: list[str]
) -> Complexes:
    is_negated = options.negated_imag
    if is_negated is None:
        first_sweep = _find_sweeps(frequency)[0]
        is_negated = _is_negated(column) or _is_acausal(frequency[first_sweep], response[first_sweep])
    if is_negated:
        notes.append(f"{column.label!r} taken as minus the imaginary part")
    return response.conj() if is_negated else response


def _is_acausal(frequency: Floats, response: Complexes) -> bool:
    """A passive response leads in phase where its magnitude rises, and lags where it falls (Bode's relation)."""
    known = np.flatnonzero(np.isfinite(response) & (frequency > 0) & (response != 0))
    z = response[known[np.argsort(frequency[known])]]
    if z.size < _MIN_BODE_POINTS or (z.real > 0).mean() < 0.9:
        return False
    slopes, phases = np.diff(np.log(np.abs(z))), np.angle(z[1:] * z[:-1])
    return bool(np.average(np.sign(slopes * phases), weights=np.abs(phases) + 1e-300) < -0.6)


def _find_sweeps(frequency: Floats) -> list[slice]:
    """Return the rows of each sweep. A run over a new range continues its sweep, and unordered points are one."""
    rows = np.flatnonzero(frequency > 0)
    logarithms = np.log(frequency[rows])
    starts, direction = [0], 0.0
    for index, sign in enumerate(np.sign(np.diff(logarithms)), 1):
        if sign * direction < 0:
            # In a sweep down and back up, the turning frequency is often measured twice.
            is_turn_repeated = index - starts[-1] > 2 and logarithms[index - 1] == logarithms[index - 2]
            starts.append(index - is_turn_repeated)
            direction = 0.0
        else:
            direction = direction or sign
    runs = [logarithms[start:stop] for start, stop in pairwise([*starts, len(rows)])]
    if (
        len(runs) == 1
        or np.median([len(run) for run in runs[:-1]]) < _MIN_SWEEP_POINTS
        or len(runs[0]) < _MIN_SWEEP_POINTS
    ):
        return [slice(None)]
    boundaries, (low, high) = [0], (runs[0].min(), runs[0].max())
    for start, run in zip(starts[1:], runs[1:], strict=True):
        overlap = min(high, run.max()) - max(low, run.min())
        if len(run) >= _MIN_SWEEP_POINTS and overlap > _MIN_SWEEP_OVERLAP * min(high - low, np.ptp(run)):
            boundaries.append(rows[start])
            low, high = run.min(), run.max()
        else:
            low, high = min(low, run.min()), max(high, run.max())
    return [slice(start, stop) for start, stop in pairwise([*boundaries, len(frequency)])]
