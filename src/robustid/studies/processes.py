"""Tasks in worker processes on this machine."""

import faulthandler
import os
import threading
import time
import warnings
from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import suppress
from typing import Any

from joblib import Parallel, delayed
from joblib.externals.loky import ProcessPoolExecutor
from joblib.externals.loky.process_executor import TerminatedWorkerError

from robustid.studies.tasks import ExecutorError, WorkerCrash, run_task

_MAX_ATTEMPTS = 2  # one crash may have a cause outside the task
_PARENT_POLL_SECONDS = 1.0


def run_in_processes[Result](
    tasks: Mapping[int, Callable[[], Result]], process_count: int
) -> Iterator[tuple[int, Result | WorkerCrash]]:
    """Yield each task's index and result, in order of completion."""
    pending = dict(tasks)
    if min(process_count, len(pending)) > 1:
        # joblib's shared pool is reused between calls, but a crash breaks all of it and does not identify the task.
        # Its memory-mapped arguments are disabled, as they need disk space.
        pool = Parallel(
            process_count, return_as="generator_unordered", max_nbytes=None,
            initializer=_initialize_worker, initargs=(os.getpid(),),
        )  # fmt: skip
        results = pool(delayed(run_task)(*item) for item in tasks.items())
        try:
            with suppress(BrokenExecutor):
                for index, result in results:
                    del pending[index]
                    yield index, result
        finally:
            with warnings.catch_warnings(action="ignore"):  # joblib warns if the caller stops early, as on a full disk
                results.close()
    yield from _run_isolated(pending, process_count)


def _run_isolated[Result](
    tasks: Mapping[int, Callable[[], Result]], process_count: int
) -> Iterator[tuple[int, Result | WorkerCrash]]:
    """Run one task at a time in each process, so that a crash identifies its task. That task is then retried."""
    queue, crash_counts = deque(tasks), Counter[int]()
    idle: list[_Worker] = []
    running: dict[Future[Any], tuple[int, _Worker]] = {}
    try:
        while queue or running:
            while queue and len(running) < process_count:
                index, worker = queue.popleft(), idle.pop() if idle else _Worker()
                running[worker.submit_call(run_task, index, tasks[index])] = index, worker
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                index, worker = running.pop(future)
                if not isinstance(error := future.exception(), BrokenExecutor):
                    idle.append(worker)
                    yield future.result()
                    continue
                worker.kill_process()
                if not isinstance(error, TerminatedWorkerError) or worker.startup.exception():
                    cause = str(error.__cause__ or error).strip('\n"').splitlines()[-1]
                    raise ExecutorError(
                        f"A worker process cannot start or load its task ({cause}). Use one worker (workers=1)."
                    )
                crash_counts[index] += 1
                if crash_counts[index] < _MAX_ATTEMPTS:
                    queue.append(index)
                else:
                    yield index, WorkerCrash()
    finally:
        for worker in (*idle, *(worker for _, worker in running.values())):
            worker.kill_process()


class _Worker:
    """One worker process, with an executor of its own."""

    def __init__(self) -> None:
        self._executor = ProcessPoolExecutor(1, initializer=_initialize_worker, initargs=(os.getpid(),))
        self.startup = self.submit_call(os.getpid)
        """Fails only if the process cannot start."""

    def submit_call(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        future: Future[Any] = Future()
        try:
            future = self._executor.submit(function, *arguments)
        except BrokenExecutor as error:  # the process died while idle
            future.set_exception(error)
        return future

    def kill_process(self) -> None:
        self._executor.shutdown(kill_workers=True)


def _initialize_worker(parent_id: int) -> None:
    # A crash is reported as a result, so loky's traceback dump is disabled unless the user has asked for it.
    if os.environ.setdefault("PYTHONFAULTHANDLER", "") == "":
        faulthandler.disable()
    if os.name == "posix":  # elsewhere an orphan keeps its parent id
        threading.Thread(target=_exit_with_parent, args=(parent_id,), daemon=True).start()


def _exit_with_parent(parent_id: int) -> None:
    """Exit once the parent has died. An orphan would keep its memory, and hold the output pipes open."""
    while os.getppid() == parent_id:
        time.sleep(_PARENT_POLL_SECONDS)
    os._exit(1)
