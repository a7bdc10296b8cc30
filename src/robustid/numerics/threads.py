"""Restriction of BLAS to one thread.

The matrices are small, so more threads gain nothing, and on a busy machine their contention is very slow.
Threaded sums also round differently, which would make results depend on the number of cores.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from threading import Lock
from typing import Any

_limit_lock = Lock()


@cache
def _get_controller() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Limit BLAS to one thread. The limit is process-wide, so only the outermost caller sets and restores it."""
    with ExitStack() as cleanup:
        if _limit_lock.acquire(blocking=False):
            cleanup.callback(_limit_lock.release)
            cleanup.enter_context(_get_controller().limit(limits=1, user_api="blas"))
        yield
