"""The options of `read`, validated before any file is opened."""

import codecs
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Self, TypedDict
from zoneinfo import ZoneInfo

from robustid.data.checks import require_finite
from robustid.data.conditions import Hold, Initial
from robustid.data.origin import list_roles
from robustid.errors import InputError, build_name_error

type ColumnKey = str | int
"""A column's name, or its number from 1."""
type ColumnKeys = ColumnKey | Sequence[ColumnKey] | None
type RoleKeys = dict[str, ColumnKey | None]
"""By role, the column that the user named, or None for one that must be chosen."""


class CommonKeywords(TypedDict, total=False):
    """The keyword arguments of `read` that apply to both records and spectra."""

    units: Mapping[Any, str] | None
    scale: Mapping[Any, float] | None
    only: str | Sequence[str]
    dataset: int | None
    sheet: str | int | None
    encoding: str | None
    delimiter: str | None
    decimal: str | None
    day_first: bool | None
    timezone: str | None


class RecordKeywords(CommonKeywords, total=False):
    time: ColumnKey | None
    input: ColumnKeys
    output: ColumnKeys
    dt: float | None
    step: float | None
    step_time: float | None
    hold: Hold | None
    initial: Initial | None
    input_file: str | os.PathLike[str] | None
    input_time: ColumnKey | None


class SpectrumKeywords(CommonKeywords, total=False):
    frequency: ColumnKey | None
    real: ColumnKey | None
    imag: ColumnKey | None
    modulus: ColumnKey | None
    phase: ColumnKey | None
    angular: bool | None
    negated_imag: bool | None


_RECORD_OPTIONS = RecordKeywords.__optional_keys__ - CommonKeywords.__optional_keys__
_SPECTRUM_OPTIONS = SpectrumKeywords.__optional_keys__ - CommonKeywords.__optional_keys__
_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """`read` documents each field."""

    time: ColumnKey | None = None
    input: ColumnKeys = None
    output: ColumnKeys = None
    dt: float | None = None
    step: float | None = None
    step_time: float | None = None
    hold: Hold | None = None
    initial: Initial | None = None
    input_file: str | os.PathLike[str] | None = None
    input_time: ColumnKey | None = None
    frequency: ColumnKey | None = None
    real: ColumnKey | None = None
    imag: ColumnKey | None = None
    modulus: ColumnKey | None = None
    phase: ColumnKey | None = None
    angular: bool | None = None
    negated_imag: bool | None = None
    units: Mapping[Any, str] | None = None
    scale: Mapping[Any, float] | None = None
    only: str | Sequence[str] = ()
    dataset: int | None = None
    sheet: str | int | None = None
    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    day_first: bool | None = None
    timezone: str | None = None

    @classmethod
    def from_keywords(cls, keywords: Mapping[str, Any]) -> Self:
        valid_names = [field.name for field in fields(cls)]
        for name in keywords.keys() - valid_names:
            raise build_name_error("option of read", name, valid_names)
        return cls(**keywords)

    def __post_init__(self) -> None:
        self._check_exclusive_options()
        if self.decimal not in (None, ".", ","):
            raise build_name_error("decimal mark", self.decimal, ".,")
        if (character := self.delimiter_character) is not None and (
            len(character) != 1 or not character.isascii() or character.isalnum() or character in '"\r\n\0'
        ):
            raise InputError(f"delimiter must be one punctuation character, 'tab' or 'space', not {self.delimiter!r}.")
        try:
            b"0".decode(codecs.lookup(self.encoding or "utf-8").name, "replace")
        except LookupError, ValueError:
            raise InputError(f"There is no encoding {self.encoding!r}. Give a name such as 'cp1251'.") from None
        try:
            if self.timezone is not None:
                ZoneInfo(self.timezone)
        except KeyError, ValueError, OSError, TypeError:
            raise InputError(
                f"There is no timezone {self.timezone!r}. Give an IANA name such as 'Europe/Berlin', or 'UTC'."
            ) from None
        for name, overrides in (("units", self.units), ("scale", self.scale)):
            if overrides is not None and not isinstance(overrides, Mapping):
                raise InputError(f"{name} must be a dict from column to value, not {overrides!r}.")
        for key, factor in (self.scale or {}).items():
            if require_finite(factor, f"The scale of {key!r}") == 0:
                raise InputError(f"The scale of {key!r} is 0. Give a non-zero factor.")

    def _check_exclusive_options(self) -> None:
        if self.requests_record and self.requests_spectrum:
            raise InputError(
                "Give the options of a record (time, input, output, …) or of a spectrum (frequency, …), not both."
            )
        exclusive_pairs = [("time", "dt"), ("input", "step"), ("input_file", "step"), ("input_file", "dt")]
        exclusive_pairs += [(cartesian, polar) for cartesian in ("real", "imag") for polar in ("modulus", "phase")]
        for first, second in exclusive_pairs:
            if getattr(self, first) is not None and getattr(self, second) is not None:
                raise InputError(f"Give either {first} or {second}, and not both.")
        if self.input_time is not None and self.input_file is None:
            raise InputError("input_time names the time column of input_file. Give input_file too.")

    @property
    def requests_record(self) -> bool:
        return any(getattr(self, name) is not None for name in _RECORD_OPTIONS)

    @property
    def requests_spectrum(self) -> bool:
        return any(getattr(self, name) is not None for name in _SPECTRUM_OPTIONS)

    @property
    def delimiter_character(self) -> str | None:
        return None if self.delimiter is None else _DELIMITER_NAMES.get(str(self.delimiter), str(self.delimiter))

    @property
    def conditions(self) -> list[str]:
        return [self.only] if isinstance(self.only, str) else list(self.only or ())

    @property
    def input_keys(self) -> RoleKeys:
        return _build_role_keys("input", self.input) if self.step is None else {}

    @property
    def output_keys(self) -> RoleKeys:
        return _build_role_keys("output", self.output)


def _build_role_keys(kind: str, columns: ColumnKeys) -> RoleKeys:
    keys: list[Any] = list(columns or [None]) if isinstance(columns, list | tuple) else [columns]
    if len(set(keys)) < len(keys):
        raise InputError(f"A column is named twice among the {kind}s, {columns!r}. Name each once.")
    return dict(zip(list_roles(kind, len(keys)), keys, strict=True))
