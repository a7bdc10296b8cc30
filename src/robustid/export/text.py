"""Validation and escaping of users' names and text in generated code."""

import re
from collections.abc import Collection

from robustid.errors import InputError

_ASCII_SPELLINGS = str.maketrans({
    "\N{GREEK CAPITAL LETTER OMEGA}": "Ohm", "\N{OHM SIGN}": "Ohm", "\N{MICRO SIGN}": "u",
    "\N{GREEK SMALL LETTER MU}": "u", "°": "deg", "℃": "degC", "²": "^2", "³": "^3", "·": "*",
})  # fmt: skip


def require_identifier(name: str) -> str:
    """Return `name`, or raise InputError if it is not an identifier in every export's language."""
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,39}", name):
        raise InputError(f"name must be a letter followed by up to 39 letters, digits or _, not {name!r}.")
    return name


def avoid_reserved_name(name: str, reserved: Collection[str], *, ignore_case: bool = False) -> tuple[str, list[str]]:
    """Return a name that is not `reserved`, and a note for the header comment if it differs from `name`."""
    if (name.lower() if ignore_case else name) not in reserved:
        return name, []
    return f"{name}_model", [f"The name is {name}_model, because {name} is a reserved word."]


def escape_comment(text: str) -> str:
    """Return `text` as one line of ASCII that cannot end a comment in any export's language."""
    ascii_text = re.sub(r"[^ -~]", "?", text.translate(_ASCII_SPELLINGS)).replace("\\", "/")
    return re.sub(r"\?(?=\?)|\*(?=/)|/(?=\*)", r"\g<0> ", ascii_text)
