"""The task wrapper and the failure types that the process and Dask executors share."""

from collections.abc import Callable
from dataclasses import dataclass

from robustid.errors import InputError
from robustid.numerics.threads import limit_blas_threads


class ExecutorError(InputError):
    """The cluster or the process pool has failed, so that no further task can run."""


@dataclass(frozen=True)
class WorkerCrash:
    """The result of a task that repeatedly killed the process running it."""

    message: str = "The worker process crashed or ran out of memory, on every attempt."


def run_task[Result](index: int, task: Callable[[], Result]) -> tuple[int, Result]:
    """Return `index` with the result. BLAS threads are limited, so that workers do not oversubscribe the cores."""
    with limit_blas_threads():
        return index, task()
