import ctypes
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import partial

import dask
import pytest
from distributed import LocalCluster

import robustid as rid
from robustid.studies import cluster, processes
from robustid.studies.parallel import ExecutorOptions, iterate_results
from robustid.studies.resume import ResumeFile
from robustid.studies.tasks import ExecutorError, WorkerCrash
from tests.support.cells import MODEL, simulate_cell

pytestmark = pytest.mark.filterwarnings("ignore")  # Dask warns when it loses a worker


@contextmanager
def start_cluster(worker_count, **options):
    options = {"processes": False, "protocol": "tcp", "threads_per_worker": 1, "dashboard_address": None} | options
    with LocalCluster(n_workers=worker_count, host="127.0.0.1", silence_logs=50, **options) as local_cluster:
        yield local_cluster


@pytest.fixture
def paths(tmp_path):
    for gain in (1, 2, 3):
        simulate_cell(gain).to_csv(tmp_path / f"cell{gain}.csv", index=False)
    return sorted(tmp_path.iterdir())


@pytest.mark.slow
def test_segmentation_fault_fails_only_its_own_task(capfd):
    arguments = [(partial(abs, -1),), (partial(ctypes.string_at, 0),), (partial(abs, -3),)]
    results = iterate_results(lambda task: task(), arguments, ExecutorOptions(2), "")
    assert sorted(results) == [(0, 1), (1, WorkerCrash()), (2, 3)]
    assert capfd.readouterr().err == ""


def test_stopping_early_does_not_warn(recwarn):
    results = iterate_results(time.sleep, [(0,), (60,), (60,)], ExecutorOptions(2), "")
    assert next(results) == (0, None)
    results.close()
    assert not recwarn.list


@pytest.mark.slow
def test_rerun_after_kill_isolates_a_single_worker(paths, tmp_path, monkeypatch):
    monkeypatch.setattr(processes, "_MAX_ATTEMPTS", 1)
    test_process_id = os.getpid()

    def kill_worker(record):
        assert os.getpid() != test_process_id
        os.kill(os.getpid(), signal.SIGKILL)

    with ResumeFile(resume_path := tmp_path / "table.csv.resume"):
        content_at_kill = resume_path.read_bytes()
    resume_path.write_bytes(content_at_kill)
    table = rid.batch(paths[0], MODEL, prepare=kill_worker, workers=1, out=tmp_path / "table.csv")
    assert list(table.error) == [WorkerCrash().message]


@pytest.mark.slow
def test_dask_worker_crash_fails_only_its_own_task():
    arguments = [(partial(abs, -1),), (partial(os._exit, 1),), (partial(abs, -3),)]
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 0}),
        start_cluster(1, processes=True) as local_cluster,
    ):
        results = iterate_results(
            lambda task: task(), arguments, ExecutorOptions(None, local_cluster.scheduler_address), ""
        )
        assert sorted(results) == [(0, 1), (1, WorkerCrash()), (2, 3)]


def test_scheduler_without_workers_is_reported(paths):
    with (
        dask.config.set({"robustid.worker-timeout": "0.1s"}),
        start_cluster(0) as local_cluster,
        pytest.raises(rid.InputError, match="has had no workers"),
    ):
        rid.batch(paths, MODEL, scheduler=local_cluster.scheduler_address)


def test_worker_that_cannot_import_the_task_is_reported():
    class MissingModule:
        def __reduce__(self):
            return __import__, ("module_that_is_not_installed",)

    with start_cluster(1) as local_cluster, pytest.raises(rid.InputError, match=r"No module named.*Install robustid"):
        list(cluster.run_on_cluster({0: MissingModule()}, local_cluster.scheduler_address))


def test_closed_scheduler_is_reported():
    with start_cluster(0) as local_cluster, ThreadPoolExecutor() as threads:
        results = threads.submit(list, cluster.run_on_cluster({0: int}, local_cluster.scheduler_address))
        while not (local_cluster.scheduler.tasks or results.done()):
            wait([results], timeout=0.01)
        local_cluster.close()
        with pytest.raises(rid.InputError, match="has closed"):
            results.result()


def test_finished_rows_survive_a_cluster_failure(paths, tmp_path, monkeypatch):
    def run_first_task(tasks, address):
        yield 0, tasks[0]()
        raise ExecutorError("The scheduler has closed.")

    monkeypatch.setattr(cluster, "run_on_cluster", run_first_task)
    table = rid.batch(paths, MODEL, scheduler="mock")
    assert list(table.error) == ["", "The scheduler has closed.", "The scheduler has closed."]
    for _ in range(2):
        with pytest.raises(rid.InputError, match="Finished rows are kept"):
            rid.batch(paths, MODEL, scheduler="mock", out=tmp_path / "table.csv")
    assert len((tmp_path / "table.csv.resume").read_text().splitlines()) == 2
