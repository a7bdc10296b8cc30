"""Hashes of values, functions and files that are the same in every process."""

import hashlib
import os
import re
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache, cached_property
from importlib import metadata
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any

import numpy as np

_PACKAGE_DIRECTORY = Path(__file__).parents[1]
_DISTRIBUTIONS = ("robustid", "numpy", "scipy", "pandas")


def hash_value(value: Any) -> str:
    """Return 32 hexadecimal digits that depend on the content of `value`, and not on addresses or on PYTHONHASHSEED.

    The user's functions and classes are hashed with their code, defaults, closures and the globals that they use.
    Those of installed libraries are hashed by name.
    """
    return _Hasher().compute_hash(value).hex()[:32]


def hash_file(path: Path) -> str:
    """Return a hash of the content. It is random for a pipe or an unreadable file, whose results are never reused."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
    return os.urandom(16).hex()


def hash_installation() -> str:
    """Return a hash of the versions of robustid and its numerical libraries, and of robustid's source code."""
    return hash_value(([metadata.version(name) for name in _DISTRIBUTIONS], _hash_source_files()))


@cache
def _hash_source_files() -> list[str]:
    """Hash robustid's modules, because two installations from git can share a version number."""
    return [hash_file(path) for path in sorted(_PACKAGE_DIRECTORY.rglob("*.py"))]


class _Hasher:
    def __init__(self) -> None:
        self._depth_by_id: dict[int, int] = {}  # the objects being hashed, to detect cycles

    def compute_hash(self, value: Any) -> bytes:
        if value is None or type(value) in (bool, int, float, complex, str):
            return hashlib.sha256(ascii(value).encode()).digest()
        if type(value) is bytes:
            return hashlib.sha256(b"bytes" + value).digest()
        if id(value) in self._depth_by_id:
            return self.compute_hash(f"cycle to depth {self._depth_by_id[id(value)]}")
        self._depth_by_id[id(value)] = len(self._depth_by_id)
        if type(value) in (set, frozenset):
            hashes = sorted(map(self.compute_hash, value))
        else:
            hashes = list(map(self.compute_hash, _list_components(value)))
        del self._depth_by_id[id(value)]
        return hashlib.sha256(type(value).__qualname__.encode() + b"".join(hashes)).digest()


def _list_components(value: Any) -> list[Any]:
    """Return the values that determine `value`."""
    if type(value) in (list, tuple):
        return list(value)
    if type(value) in (dict, MappingProxyType):
        return list(value.items())
    match value:
        case np.ndarray() if type(value) is np.ndarray:
            content = value.tolist() if value.dtype.hasobject else value.tobytes()
            return [str(value.dtype), value.shape, content]
        case ModuleType():
            return [value.__name__]
        case CodeType():
            return [value.co_code, value.co_names, value.co_consts]
        case FunctionType():
            return _list_function_components(value)
        case MethodType():
            return [value.__func__, value.__self__]
        case staticmethod() | classmethod():
            return [value.__func__]
        case property():
            return [value.fget]
        case cached_property():
            return [value.func]
        case type() if _is_library(value.__module__):
            return [value.__module__, value.__qualname__]
        case type():
            members = {name: member for name, member in vars(value).items() if callable(member) or name[:2] != "__"}
            return [value.__qualname__, value.__bases__, members]
    return _list_object_components(value)


def _list_function_components(function: FunctionType) -> list[Any]:
    components = [function.__qualname__, function.__defaults__, function.__kwdefaults__]
    variables = []
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # the variable is unassigned
            variables.append(cell.cell_contents)
    if _is_library(function.__module__):
        return [*components, function.__module__, variables]
    names = sorted(set(_iterate_names(function.__code__)))
    variables += [function.__globals__[name] for name in names if name in function.__globals__]
    modules = [module for module in variables if isinstance(module, ModuleType)]
    for module in modules:  # the list grows during the loop, to follow `package.module.function`
        if not _is_library(module.__name__):
            attributes = [vars(module)[name] for name in names if name in vars(module)]
            modules += [member for member in attributes if isinstance(member, ModuleType) and member not in modules]
            variables += attributes
    return [*components, function.__code__, variables]


def _iterate_names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _iterate_names(constant)


def _list_object_components(value: Any) -> list[Any]:
    """Return what `pickle` would store, except for cached properties."""
    if wrapped := getattr(value, "__dict__", {}).get("__wrapped__"):  # as from `functools.cache` or Numba
        return [type(value), wrapped]
    try:
        reduced = value.__reduce_ex__(4)
    except Exception:  # such as a lock or an open file
        return [re.sub(r" at 0x[0-9a-fA-F]+", "", repr(value))]
    if isinstance(reduced, str):
        return [reduced]
    constructor, arguments, state, items, pairs = (*reduced, None, None, None)[:5]
    if isinstance(state, Mapping):
        cached = {name for name in state if isinstance(getattr(type(value), str(name), None), cached_property)}
        state = {name: state[name] for name in sorted(state.keys() - cached, key=str)}
    return [
        constructor,
        arguments,
        state or None if isinstance(state, dict) else state,
        [*(items or ()), *(pairs or ())],
    ]


@cache
def _is_library(module_name: str | None) -> bool:
    if (module_name or "").partition(".")[0] in sys.stdlib_module_names - {"__main__"}:
        return True
    file_name = getattr(sys.modules.get(module_name or ""), "__file__", None)
    if file_name is None or module_name == "__main__":
        return False
    directories = (_PACKAGE_DIRECTORY, sysconfig.get_path("purelib"), sysconfig.get_path("platlib"))
    path = Path(file_name)
    return "site-packages" in path.parts or any(path.is_relative_to(directory) for directory in directories)
