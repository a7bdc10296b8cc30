"""Notes and warnings on standard error."""

import sys
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from robustid.io.conversion import Converted


def print_note(note: str) -> None:
    print(f"Note: {note}", file=sys.stderr)


def print_conversions(converted: Converted[Any]) -> None:
    """Print the notes and warnings of a unit conversion."""
    for note in converted.notes:
        print_note(note)
    for warning in converted.warnings:
        print(f"Warning: {warning}", file=sys.stderr)
