"""User code that must pass `mypy --strict`. It is never run.

Each `type: ignore` marks a mistake that must be reported: strict mode rejects an ignore that is not needed.
"""

from pathlib import Path
from typing import Any, assert_type

import robustid as rid


def read_without_options() -> None:
    print(rid.read("log.csv").y)
    assert_type(rid.read("log.csv", encoding="cp1251"), Any)


def read_record(path: Path) -> None:
    training, test = rid.read(path, time="t").split(0.3)
    assert_type(training, rid.Record)
    assert_type(test, rid.Record)
    assert_type(rid.read(path, input=["u1", "u2"], hold="zoh", units={"Time": "ms"}), rid.Record)
    assert_type(rid.read_all(path, dt=0.1), list[rid.Record])


def read_spectrum(path: Path) -> None:
    spectrum = rid.read(path, frequency=1, real=2, imag=3)
    assert_type(spectrum, rid.Spectrum)
    print(spectrum.response)
    assert_type(rid.read_all(path, angular=True), list[rid.Spectrum])


def read_with_mistakes(path: Path) -> None:
    rid.read(path, tiem="t")  # type: ignore[call-overload]
    rid.read_all(path, tiem="t")  # type: ignore[call-overload]
    rid.read(path, hold="cubic")  # type: ignore[call-overload]
    rid.read(path, time="t", frequency="f")  # type: ignore[call-overload]
    print(rid.read(path, time="t").response)  # type: ignore[attr-defined]


def load_saved_objects(path: Path, record: rid.Record) -> None:
    print(rid.load(path).params, rid.load(path).validate(record))
    assert_type(rid.load(path, rid.Fit), rid.Fit)
    print(rid.load(path, rid.Tracker).interval())  # type: ignore[attr-defined]
