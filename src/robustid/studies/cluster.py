"""Tasks on a Dask cluster.

The client is asynchronous, on an event loop in a separate thread. The synchronous one blocks forever once the
workers are gone, and races with its own shutdown when the scheduler closes.
"""

import asyncio
import logging
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from importlib import metadata
from queue import SimpleQueue
from threading import Event
from typing import Any

from robustid.errors import InputError
from robustid.studies.tasks import ExecutorError, WorkerCrash, run_task

type _Tasks = Mapping[int, Callable[[], Any]]

_MAX_SUBMITTED_TASKS = 2000  # tasks that the cluster holds at a time
_CONNECT_TIMEOUT, _STATUS_INTERVAL = 10, 0.25  # seconds
_WORKER_TIMEOUT_KEY, _DEFAULT_WORKER_TIMEOUT = "robustid.worker-timeout", "20s"
_CLIENT_LOGGERS = ("distributed.client", "distributed.batched")


def run_on_cluster[Result](
    tasks: Mapping[int, Callable[[], Result]], address: str
) -> Iterator[tuple[int, Result | WorkerCrash]]:
    """Yield each task's index and result, in order of completion.

    Raises:
        InputError: If the scheduler is unreachable, closes or has no workers, or a worker cannot run this robustid.
    """
    session = _ClusterSession(address)
    with ExitStack() as stack:
        for logger in map(
            logging.getLogger, _CLIENT_LOGGERS
        ):  # they log tracebacks for failures that are raised as InputError
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL)
        thread = stack.enter_context(ThreadPoolExecutor(1))
        stack.callback(session.stop.set)
        completion = thread.submit(asyncio.run, session.run(tasks))
        completion.add_done_callback(lambda _: session.results.put(None))
        while (item := session.results.get()) is not None:
            yield item
        completion.result()


class _ClusterSession:
    def __init__(self, address: str) -> None:
        try:
            import dask.config
            import dask.utils
            import distributed
        except ImportError:
            raise InputError('Dask is not installed. Install it with: pip install "dask[distributed]"') from None
        self._distributed, self._address, self._version = distributed, address, metadata.version("robustid")
        self._worker_timeout = dask.utils.parse_timedelta(dask.config.get(_WORKER_TIMEOUT_KEY, _DEFAULT_WORKER_TIMEOUT))
        self._workers: list[str] = []
        self.results, self.stop = SimpleQueue[tuple[int, Any] | None](), Event()

    async def run(self, tasks: _Tasks) -> None:
        """Put every task's index and result on `results`, unless `stop` is set or the cluster fails."""
        try:
            self._client = await self._distributed.Client(
                self._address, timeout=_CONNECT_TIMEOUT, set_as_default=False, asynchronous=True
            )
        except (OSError, ValueError) as error:
            raise InputError(
                f"No Dask scheduler answers at {self._address!r} ({error}). Start one, or check the address."
            ) from None
        try:
            async with asyncio.TaskGroup() as group:
                work_task = group.create_task(self._run_tasks(tasks))
                await self._monitor_cluster(work_task)
                work_task.cancel()
        except ExceptionGroup as errors:
            error_or_group: Exception = errors
            while isinstance(error_or_group, ExceptionGroup):
                error_or_group = error_or_group.exceptions[0]
            raise error_or_group from None
        finally:
            with suppress(OSError):
                await self._client.close(timeout=_CONNECT_TIMEOUT)

    async def _run_tasks(self, tasks: _Tasks) -> None:
        unsubmitted, crashed_indices = iter(tasks), []

        async def consume_tasks() -> None:
            for index in unsubmitted:
                if isinstance(result := await self._run_task(index, tasks[index]), WorkerCrash):
                    crashed_indices.append(index)
                else:
                    self.results.put((index, result))

        async with asyncio.TaskGroup() as group:
            for _ in range(min(len(tasks), _MAX_SUBMITTED_TASKS)):
                group.create_task(consume_tasks())
        # Dask fails every task that a dead worker held. If there are several, each is retried alone to find the cause.
        for index in crashed_indices:
            result = WorkerCrash() if len(crashed_indices) == 1 else await self._run_task_alone(index, tasks[index])
            self.results.put((index, result))

    async def _run_task_alone(self, index: int, task: Callable[[], Any]) -> Any:
        """Run `task` on a single worker, so that Dask cannot reschedule it and crash the others."""
        self._workers = []  # the last list may name a worker that has died since
        while not self._workers:
            await asyncio.sleep(_STATUS_INTERVAL)
        worker = self._workers[0]
        attempt = asyncio.create_task(self._run_task(index, task, worker))
        while worker in self._workers and not attempt.done():
            await asyncio.wait([attempt], timeout=_STATUS_INTERVAL)
        return WorkerCrash() if attempt.cancel() else attempt.result()

    async def _run_task(self, index: int, task: Callable[[], Any], worker: str | None = None) -> Any:
        # Nested, so that it is pickled by value: it must load where robustid is missing, the scheduler included.
        def run_robustid_task(payload, expected_version):  # type: ignore[no-untyped-def]
            import pickle
            from importlib.metadata import version

            try:
                function, arguments = pickle.loads(payload)
                if version("robustid") != expected_version:
                    return None, f"it has robustid {version('robustid')}"
            except Exception as error:
                return None, f"{type(error).__name__}: {error}"
            return function(*arguments)

        payload = self._distributed.protocol.pickle.dumps((run_task, (index, task)))
        try:
            future = self._client.submit(run_robustid_task, payload, self._version, pure=False, workers=worker)
            try:
                returned_index, result = await future
            finally:
                future.release()
        except self._distributed.KilledWorker:
            return WorkerCrash()
        except Exception as error:
            is_disconnected = isinstance(error, CancelledError | self._distributed.comm.CommClosedError)
            if is_disconnected or self._client.status != "running":
                raise self._build_connection_error() from None
            raise
        if returned_index is None:
            raise ExecutorError(
                f"A Dask worker cannot run this task ({result}). Install robustid {self._version}, and every module "
                "that your functions use, on all workers."
            )
        return result

    async def _monitor_cluster(self, work_task: asyncio.Task[None]) -> None:
        """Update `_workers` until `work` is done or `stop` is set, and raise if no task can make progress."""
        workers_seen_at = time.monotonic()
        while not (await asyncio.wait([work_task], timeout=_STATUS_INTERVAL))[0] and not self.stop.is_set():
            if self._client.status != "running":
                raise self._build_connection_error()
            try:
                async with asyncio.timeout(max(self._worker_timeout, _CONNECT_TIMEOUT)):
                    self._workers = list(await self._client.nthreads())
            except Exception:  # the type depends on how far the client has got in closing
                raise self._build_connection_error() from None
            if self._workers:
                workers_seen_at = time.monotonic()
            elif time.monotonic() - workers_seen_at > self._worker_timeout:
                raise ExecutorError(
                    f"The Dask scheduler at {self._address!r} has had no workers for {self._worker_timeout:g} s. Start "
                    "one with `dask worker`, or set DASK_ROBUSTID__WORKER_TIMEOUT (such as 10min) to wait longer."
                )

    def _build_connection_error(self) -> ExecutorError:
        return ExecutorError(
            f"The Dask scheduler at {self._address!r} has closed, stopped answering or cancelled the tasks. "
            "Restart it, and run again."
        )
