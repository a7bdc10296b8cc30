"""Independent tasks in this process, in worker processes, or on a Dask cluster."""

import multiprocessing
from collections.abc import Callable, Generator, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from robustid.data.checks import require_integer
from robustid.errors import InputError
from robustid.studies.tasks import WorkerCrash, run_task


class ExecutorOptions(NamedTuple):
    """Where tasks run."""

    workers: int | None = None
    """The number of processes on this machine. By default, one per core. With 1, tasks run in the calling process."""
    scheduler: str | None = None
    """The address of a Dask scheduler, whose workers are used instead."""
    isolate: bool = False
    """Whether to use a worker process even for one worker or one task, so that a crash cannot kill the caller."""


def iterate_results[Result](
    function: Callable[..., Result], arguments: Sequence[tuple[Any, ...]], executor: ExecutorOptions, label: str
) -> Generator[tuple[int, Result | WorkerCrash]]:
    """Yield the index and the result of `function` for each tuple of `arguments`, in order of completion.

    A progress bar shows on a terminal or in a notebook, unless `label` is empty.
    """
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import track

    results = _run_tasks({index: partial(function, *values) for index, values in enumerate(arguments)}, executor)
    console = Console(stderr=True)
    is_visible = bool(label) and (console.is_terminal or console.is_jupyter)
    yield from track(results, escape(label), len(arguments), console=console, transient=True, disable=not is_visible)


def map_with_progress[Result](
    function: Callable[..., Result], arguments: Sequence[tuple[Any, ...]], executor: ExecutorOptions, label: str
) -> list[Result]:
    """Return the results in the order of `arguments`. A task that kills its worker raises `InputError`."""
    results = {}
    for index, result in iterate_results(function, arguments, executor, label):
        if isinstance(result, WorkerCrash):
            raise InputError(f"Run {index + 1} failed. {result.message} Use fewer workers.")
        results[index] = result
    return [results[index] for index in range(len(arguments))]


def _run_tasks[Result](
    tasks: dict[int, Callable[[], Result]], executor: ExecutorOptions
) -> Iterator[tuple[int, Result | WorkerCrash]]:
    from joblib import cpu_count

    from robustid.studies.cluster import run_on_cluster
    from robustid.studies.processes import run_in_processes

    process_count = cpu_count() if executor.workers is None else require_integer(executor.workers, "workers", 1)
    if tasks and executor.scheduler is not None:
        return run_on_cluster(tasks, executor.scheduler)
    can_isolate = not multiprocessing.current_process().daemon  # a daemon process may not have children
    if (executor.isolate and can_isolate) or min(process_count, len(tasks)) > 1:
        return run_in_processes(tasks, process_count)
    return (run_task(*item) for item in tasks.items())
