"""`save` and `load`. Loading builds objects from validated data, and executes nothing from the file."""

import hashlib
import os
import re
from datetime import UTC, datetime
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal, overload

import msgspec
import numpy as np

from robustid.errors import InputError
from robustid.fit_type import Fit
from robustid.models.model import Model
from robustid.online.tracker import Tracker
from robustid.outputs import output_kinds
from robustid.outputs.output_file import OutputFile
from robustid.storage.fit_format import SavedFit, decode_fit, encode_fit
from robustid.storage.migration import migrate_version_1
from robustid.storage.model_format import SavedModel, decode_model, encode_model
from robustid.storage.tracker_format import SavedTracker, decode_tracker, encode_tracker

FORMAT, FORMAT_VERSION = "robustid", 2
MAX_FILE_BYTES = 1 << 30

_NUMBER_LIST = re.compile(rb"\[\n(?:\s*(?:[-+.\deE]+|null),?\n)+\s*\]")


class _Header(msgspec.Struct):
    format: str = ""
    format_version: int = 0


class _SavedFile(_Header, omit_defaults=True, kw_only=True):
    kind: Literal["model", "fit", "tracker"] = msgspec.field(name="holds")
    written_by: str
    written_at: str
    model: SavedModel
    fit: SavedFit | None = None
    tracker: SavedTracker | None = None


def save(obj: Model | Fit | Tracker, path: str | os.PathLike[str], *, force: bool = False) -> None:
    """Write a model, a fit or a tracker as JSON, atomically. Later releases can load the file.

    Args:
        obj: The object to save. A fit is saved without its samples, and a tracker with its whole state.
        path: The file. An earlier saved model or fit is replaced by a model or a fit, and a tracker by a tracker.
        force: Whether to replace any other file too. A file that the fit was read from is never replaced.

    Raises:
        InputError: `obj` has another type or contains Python code, or `path` cannot or may not be written.
        DivergenceError: `obj` is a tracker whose published method has diverged.
    """
    document = msgspec.json.decode(msgspec.json.encode(_encode_file(obj), enc_hook=np.generic.item))
    if isinstance(obj, Tracker):
        document["checksum"] = _compute_checksum(document)
    text = msgspec.json.format(msgspec.json.encode(document))
    text = _NUMBER_LIST.sub(lambda match: b" ".join(match[0].split()), text)  # one line for each list of numbers
    sources = [source for part in obj.parts for source in part.data.origin.paths] if isinstance(obj, Fit) else []
    kind = output_kinds.SAVED_TRACKER if isinstance(obj, Tracker) else output_kinds.SAVED_MODEL
    OutputFile(path, kind, inputs=sources, force=force).write(text + b"\n")


def _encode_file(obj: Model | Fit | Tracker) -> _SavedFile:
    create_file = partial(
        _SavedFile,
        FORMAT,
        FORMAT_VERSION,
        written_by=f"robustid {version('robustid')}",
        written_at=datetime.now(UTC).isoformat(timespec="seconds"),
    )
    match obj:
        case Model():
            return create_file(kind="model", model=encode_model(obj))
        case Fit():
            return create_file(kind="fit", model=encode_model(obj.model), fit=encode_fit(obj))
        case Tracker():
            return create_file(kind="tracker", model=encode_model(obj.engine.model), tracker=encode_tracker(obj))
    raise InputError(f"save takes a model, a fit or a tracker, and then the path; not {type(obj).__name__}.")


def _compute_checksum(document: dict[str, Any]) -> str:
    """Return the digest of a tracker's file. Its state is opaque arrays, in which nothing else would reveal damage."""
    state = msgspec.json.encode([document.get("model"), document.get("tracker")], order="sorted")
    return hashlib.blake2b(state, digest_size=16).hexdigest()


@overload
def load(path: str | os.PathLike[str], expected_type: None = None) -> Any: ...
@overload
def load[T](path: str | os.PathLike[str], expected_type: type[T]) -> T: ...
def load(path: str | os.PathLike[str], expected_type: type[Any] | None = None) -> Any:
    """Read a file that `save` wrote, in this release or an earlier one. It executes nothing from the file.

    Args:
        path: The JSON file.
        expected_type: The class that the result must have, such as `Fit`, `Tracker` or `Transfer`. A type checker
            then infers that class; without it, `Any`.

    Returns:
        The model, fit or tracker. A loaded fit has no samples, and so no residuals.

    Raises:
        InputError: The file is unreadable, damaged, from a later release, not one that `save` wrote, or does not hold
            an instance of `expected_type`.
    """
    if expected_type is not None and not isinstance(expected_type, type):
        raise InputError(f"expected_type must be a class, such as rid.Fit, not {expected_type!r}.")
    loaded = _read_file(path)
    if expected_type is not None and not isinstance(loaded, expected_type):
        raise InputError(
            f"{str(path)!r} holds a {type(loaded).__name__}, but expected_type is {expected_type.__name__}."
        )
    return loaded


def _read_file(path: str | os.PathLike[str]) -> Model | Fit | Tracker:
    name = repr(str(path))
    try:
        with Path(path).expanduser().open("rb") as file:
            text = file.read(MAX_FILE_BYTES).removeprefix(b"\xef\xbb\xbf")
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror}.") from None
    format_version = _read_format_version(text, name)
    try:
        with np.errstate(all="ignore"):
            return _decode_document(msgspec.json.decode(text), format_version)
    # On inconsistent fields, the library's constructors can raise any of these.
    except (ValueError, TypeError, LookupError, ArithmeticError, AttributeError, RecursionError) as error:
        is_described = isinstance(error, InputError | msgspec.DecodeError)
        cause = str(error).rstrip(".") if is_described else f"its fields are inconsistent ({error!r})"
        raise InputError(f"{name} is damaged: {cause}. Restore it, or save it again.") from None


def _read_format_version(text: bytes, name: str) -> int:
    foreign_error = InputError(f"{name} is not a file that robustid saved. Write one with rid.save or --save.")
    try:
        header = msgspec.json.decode(text, type=_Header)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        is_truncated_header = b'{\n  "format": "robustid"'.startswith(text)
        if FORMAT.encode() not in text[:100] and not is_truncated_header:
            raise foreign_error from None
        raise InputError(f"{name} is truncated or damaged ({error}). Restore it, or save it again.") from None
    if header.format != FORMAT or header.format_version < 1:
        raise foreign_error
    if header.format_version > FORMAT_VERSION:
        raise InputError(
            f"{name} has format version {header.format_version}, and this robustid reads up to {FORMAT_VERSION}. "
            "Upgrade robustid."
        )
    return header.format_version


def _decode_document(document: dict[str, Any], format_version: int) -> Model | Fit | Tracker:
    if format_version == 1:
        migrate_version_1(document)
    elif "tracker" in document and document.get("checksum") != _compute_checksum(document):
        raise InputError("The tracker's state does not match its checksum.")
    content = msgspec.convert(document, _SavedFile, str_keys=True)
    match content.kind, content.fit, content.tracker:
        case "model", None, None:
            return decode_model(content.model)
        case "fit", SavedFit() as fit, None:
            return decode_fit(content.model, fit)
        case "tracker", None, SavedTracker() as tracker:
            return decode_tracker(content.model, tracker)
    raise InputError(f"Its top-level keys do not match holds={content.kind!r}.")
