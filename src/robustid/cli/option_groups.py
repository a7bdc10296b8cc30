"""Dataclasses as groups of options, so that commands can share options that are declared once."""

import inspect
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from functools import wraps
from typing import Any


def expand_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Wrap `command` so that Typer sees the fields of each dataclass parameter as separate options.

    The wrapper takes keyword arguments only, and builds the dataclass instances from them.
    """
    parameters = inspect.signature(command).parameters
    group_types: dict[str, Any] = {
        name: parameter.annotation for name, parameter in parameters.items() if is_dataclass(parameter.annotation)
    }

    @wraps(command)
    def run_command(**options: Any) -> None:
        groups = {
            name: group_type(**{field.name: options.pop(field.name, field.default) for field in fields(group_type)})
            for name, group_type in group_types.items()
        }
        command(**options, **groups)

    expanded: list[inspect.Parameter] = []
    for name, parameter in parameters.items():
        members = inspect.signature(group_types[name]).parameters.values() if name in group_types else [parameter]
        expanded += [member.replace(kind=inspect.Parameter.KEYWORD_ONLY) for member in members]
    run_command.__signature__ = inspect.Signature(expanded)  # type: ignore[attr-defined]
    run_command.__annotations__ = {parameter.name: parameter.annotation for parameter in expanded}
    return run_command
