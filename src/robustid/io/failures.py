"""Return values that say why a step of reading failed, for callers that then try an alternative."""

from dataclasses import dataclass

from robustid.errors import InputError


@dataclass(frozen=True)
class Failure:
    message: str
    """The cause and the remedy, for the user."""


class MissingColumn(Failure):
    """A table lacks a required column. Another table of the same file may have it."""


class UnknownUnit(Failure):
    """Two units differ, but one is an unrecognised word that may be a tag, or another spelling of the other."""


def require_success[T](result: T | Failure) -> T:
    """Return `result`, or raise `InputError` with its message if it is a failure."""
    if isinstance(result, Failure):
        raise InputError(result.message)
    return result
