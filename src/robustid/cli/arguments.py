"""Parsers for option values. Each names its `option` in the `InputError` that it raises."""

from collections.abc import Sequence

from robustid.errors import InputError


def parse_number(text: str, option: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InputError(f"{option} needs a number, not {text!r}.") from None


def parse_number_list(text: str, option: str) -> list[float]:
    """Parse comma-separated numbers."""
    return [parse_number(item, option) for item in text.split(",")]


def parse_range(text: str, option: str) -> tuple[float | None, float | None]:
    """Parse LOW:HIGH. An omitted limit is None."""
    if text.count(":") != 1:
        raise InputError(f"{option} needs two numbers with a colon between them, as in 10:30 or 10:, not {text!r}.")
    low, high = (parse_number(limit, option) if limit.strip() else None for limit in text.split(":"))
    return low, high


def parse_assignments(texts: Sequence[str] | None, option: str) -> dict[str, str]:
    """Parse the values of a repeatable NAME=VALUE option. A name may occur only once."""
    assignments: dict[str, str] = {}
    for text in texts or ():
        name, separator, value = (part.strip() for part in text.partition("="))
        if not separator:
            raise InputError(f"{option} needs NAME=VALUE, not {text!r}.")
        if name in assignments:
            raise InputError(f"{option} names {name!r} twice. Give it once.")
        assignments[name] = value
    return assignments


def parse_numeric_assignments(texts: Sequence[str] | None, option: str) -> dict[str, float]:
    """Parse the values of a repeatable NAME=NUMBER option."""
    return {name: parse_number(value, option) for name, value in parse_assignments(texts, option).items()}


def broadcast_values[Value](
    values: Sequence[Value] | None, count: int, option: str, plural_noun: str
) -> list[Value | None]:
    """Return `count` values of an option that is given `count` times, once, or not at all (None).

    `plural_noun` names what is counted, for the error message.
    """
    if not values:
        return [None] * count
    if len(values) not in (1, count):
        raise InputError(f"Give {option} once, or once for each of the {count} {plural_noun}.")
    return [values[0]] * count if len(values) == 1 else list(values)
