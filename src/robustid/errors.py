"""The exceptions raised for invalid input."""

from collections.abc import Collection
from difflib import get_close_matches


class InputError(ValueError):
    """A file, record, formula or option is invalid. The message names the cause and the remedy."""


class DivergenceError(InputError):
    """A tracker's estimate diverged.

    Args:
        message: The cause and the remedy.
        sample: The sample at which it diverged, counted from 1, or 0 if unknown. Also an attribute.
        safe_step: A step size below which the update would have been stable, if known. Also an attribute.
    """

    def __init__(self, message: str, sample: int = 0, safe_step: float | None = None) -> None:
        super().__init__(message)
        self.sample, self.safe_step = sample, safe_step


def build_name_error(kind: str, name: object, valid: Collection[str]) -> InputError:
    """Return the error for an unknown `name`, with the closest match and the `valid` names."""
    matches = get_close_matches(str(name), list(valid), n=1)
    hint = f" Did you mean {matches[0]!r}?" if matches else ""
    return InputError(f"There is no {kind} {name!r}.{hint} Choose from: {', '.join(map(repr, valid))}.")
