"""Migration of a decoded JSON document from format version 1 to version 2."""

import base64
from typing import Any

import msgspec
import numpy as np

from robustid.data.origin import list_roles
from robustid.io.conversion import get_spectrum_units
from robustid.online.position import MAX_TAIL_ROWS
from robustid.storage.arrays import pack_array, unpack_array
from robustid.storage.model_format import check_field
from robustid.storage.position_format import SavedFingerprint, SavedPosition, SavedSourceSummary, SavedStream

_FINGERPRINT_OUTPUTS = 256  # version 1 hashed only 8 rows, which any two idle logs share


class _Version1Position(msgspec.Struct):
    prefix_digest: str = msgspec.field(name="source")
    row_count: int = msgspec.field(name="rows")
    time_shift: float = msgspec.field(name="shift")


def migrate_version_1(document: dict[str, Any]) -> None:
    """Rewrite `document` in place."""
    if fit := document.get("fit"):
        _migrate_units(document["model"], fit)
    if tracker := document.get("tracker"):
        position = _build_position(tracker, len(document["model"]["paths"]))
        tracker["position"], tracker["provisional_row"] = msgspec.to_builtins(position, str_keys=True), None


def _migrate_units(model: dict[str, Any], fit: dict[str, Any]) -> None:
    """Version 1 kept no unit for a spectrum's model, and numbered the inputs' units in the file's order."""
    datasets = fit["measurements"]
    record = next((dataset for dataset in datasets if dataset["timing"]), None)
    if record is None:
        model["units"] = get_spectrum_units(datasets[0]["source"]["units"])
        return
    names, columns, units = record["timing"]["inputs"], record["source"]["columns"], model.get("units", {})
    input_roles = list_roles("input", len(names))
    # A column's label is its name and then its unit.
    column_names = [
        max((name for name in names if columns.get(role, "").startswith(name)), key=len, default="")
        for role in input_roles
    ]
    if sorted(column_names) == sorted(names):
        new_roles = {role: input_roles[names.index(name)] for role, name in zip(input_roles, column_names, strict=True)}
        model["units"] = {new_roles.get(role, role): unit for role, unit in units.items()}


def _build_position(tracker: dict[str, Any], input_count: int) -> SavedPosition:
    """Version 1 kept a digest of 8 rows and a row count. The samples in the tracker's state supply the last rows."""
    legacy = msgspec.convert(tracker["bookmark"], _Version1Position)
    stream = msgspec.convert(tracker["stream"], SavedStream)
    samples = unpack_array(base64.b64decode(tracker["engine"].get("kept", "")), -1, input_count + 2)
    if not legacy.prefix_digest or legacy.row_count < 1:
        return SavedPosition([], b"", 0.0, legacy.time_shift)
    tail = samples[-min(legacy.row_count, MAX_TAIL_ROWS) :]
    end_time = (stream.time or 0.0) - legacy.time_shift
    if stream.needs_uniform_steps or stream.time is None:  # the time column holds indices
        tail[:, 0] = end_time - (stream.step or 1.0) * np.arange(len(tail))[::-1]
    else:
        duration = np.ptp(tail[:, 0]) if len(tail) else 0.0
        is_resolvable = not duration or np.spacing(abs(legacy.time_shift)) < duration
        check_field(is_resolvable, "tracker.bookmark.shift", "is too large")
        tail[:, 0] -= legacy.time_shift
    tail[np.isnan(tail[:, -1]), 1:] = np.nan  # where the output is missing, the input may have been filled in
    tail[-1:, 1:] = np.nan  # the last line may have been truncated
    start_time = end_time
    if len(tail) > 1:
        start_time -= float(np.ptp(tail[:, 0])) * (legacy.row_count - 1) / (len(tail) - 1)
    outputs = [None if np.isnan(output) else output for output in tail[-_FINGERPRINT_OUTPUTS:-1, -1].tolist()]
    summary = SavedSourceSummary(
        name="",
        time_kind="none" if stream.time is None else "elapsed",
        start_time=start_time,
        end_time=end_time,
        time_shift=legacy.time_shift,
        row_count=legacy.row_count,
        digests={},
        legacy=SavedFingerprint(legacy.prefix_digest, outputs),
    )
    return SavedPosition([summary], pack_array(tail), start_time, legacy.time_shift)
