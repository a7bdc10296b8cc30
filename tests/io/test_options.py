"""The options of `read` are declared alike for run time and for type checkers."""

import inspect
from typing import get_type_hints

import robustid as rid
from robustid.io.options import ReadOptions, RecordKeywords, SpectrumKeywords


def test_overloads_declare_the_options_of_the_signature():
    signature = {
        name: hint for name, hint in inspect.get_annotations(rid.read).items() if name not in ("source", "return")
    }
    assert get_type_hints(RecordKeywords) | get_type_hints(SpectrumKeywords) == signature == get_type_hints(ReadOptions)
