"""A text summary of the sampling of a record or a spectrum."""

import numpy as np

from robustid.data.origin import format_count
from robustid.data.record import Record
from robustid.data.spectrum import Spectrum

_MIN_GAP_STEPS = 5.0  # an interval longer than this many typical steps is reported as a gap


def describe_sampling(data: Record | Spectrum) -> list[str]:
    if isinstance(data, Spectrum):
        usable = np.isfinite(data.response) & (data.frequency > 0)
        low, high = np.nanmin(data.frequency), np.nanmax(data.frequency)
        notes = [f"{format_count(len(data), 'point')} from {low:.4g} to {high:.4g} Hz"]
    else:
        usable, notes = np.isfinite(data.y), _describe_timing(data)
    counts = {
        "without a value": np.count_nonzero(~usable),
        "left out on request": np.count_nonzero(usable & ~data.scored),
    }
    return [*notes, *(f"{count:,} {reason}" for reason, count in counts.items() if count)]


def _describe_timing(record: Record) -> list[str]:
    unit, step, t = f" {record.origin.units.get('time', '')}".rstrip(), record.time_grid.step, record.t
    notes = [f"{format_count(len(record), 'row')} from {t[0]:.8g} to {t[-1]:.8g}{unit}"]
    if record.dt is not None:
        return [*notes, f"step {step:.6g}{unit}"]
    steps = np.diff(t)
    notes.append(f"uneven steps near {step:.3g}{unit}")
    if repeat_count := int(np.count_nonzero(steps == 0)):
        notes.append(format_count(repeat_count, "repeated stamp"))
    if gap_count := int(np.count_nonzero(steps > _MIN_GAP_STEPS * step)):
        notes.append(f"{format_count(gap_count, 'gap')} of up to {steps.max():.3g}{unit}")
    return notes
