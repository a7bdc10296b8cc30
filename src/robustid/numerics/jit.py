"""Compilation of per-sample loops."""

import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any, cast

import numba
import numpy as np
from numba.core import event

from robustid.numerics.arrays import Floats
from robustid.numerics.jit_cache import VerifiedCache

LANES = 8  # doubles in a vector register; padding to a multiple avoids a scalar remainder loop

# Reassociation lets loops vectorize. The "nnan" and "ninf" flags are off, so that overflow stays detectable.
# Detect it with abs(x) < inf: math.isfinite computes x - x, which reassociation can fold to 0.
_OPTIONS = {"fastmath": {"reassoc", "contract", "nsz", "arcp"}, "error_model": "numpy", "nogil": True}
INLINED = {**_OPTIONS, "forceinline": True}


class _CompileNotice(event.Listener):  # type: ignore[misc]
    """Prints one notice when compilation starts. Loading from the cache does not trigger it."""

    is_printed = False

    def on_start(self, compile_event: Any) -> None:
        module = compile_event.data["dispatcher"].py_func.__module__ or ""
        if not self.is_printed and module.startswith("robustid.") and sys.__stderr__:
            print("robustid is compiling a few loops. It takes some seconds, once.", file=sys.__stderr__)
            self.is_printed = True

    def on_end(self, compile_event: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())


def compile_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile on first call, and cache the machine code if a cache directory is writable.

    The cache is keyed on one file, so a compiled function may only call helpers from its own file.
    """
    dispatcher = numba.njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # neither the package directory nor the home directory is writable
        dispatcher._cache = VerifiedCache(function)  # what `cache=True` sets; Numba has no public way to replace it
    return cast(Function, dispatcher)


def compile_inline[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a helper that is inlined into the kernels that call it."""
    return cast(Function, numba.njit(**INLINED)(function))


def allocate_aligned_zeros(rows: int, columns: int) -> Floats:
    """Return zeros aligned to a cache line, since vector loads that straddle two lines are slow."""
    buffer = np.zeros(rows * columns + LANES)
    start = -buffer.ctypes.data // buffer.itemsize % LANES
    return buffer[start : start + rows * columns].reshape(rows, columns)
