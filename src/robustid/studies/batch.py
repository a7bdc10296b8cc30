"""One model fitted to each of many files, records or groups of rows."""

import inspect
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from robustid.api import fit
from robustid.errors import InputError, build_name_error
from robustid.io.reader import read as read_file
from robustid.models.system import to_model
from robustid.outputs.atomic import is_stream
from robustid.outputs.output_file import expand_user, find_named_files
from robustid.studies.batch_job import UNITS_KEY, BatchJob, ModelSource, append_warnings
from robustid.studies.batch_sources import Data, LabeledSource, Source, expand_sources
from robustid.studies.batch_table import TableFile, build_table
from robustid.studies.fingerprint import hash_file, hash_value
from robustid.studies.parallel import ExecutorOptions, iterate_results
from robustid.studies.resume import ResumeFile, Rows
from robustid.studies.tasks import ExecutorError, WorkerCrash

if TYPE_CHECKING:
    import pandas as pd


class _Task(NamedTuple):
    key: str
    """A hash of everything that its rows depend on."""
    labels: dict[str, str]
    """The leading cells of its rows."""
    data: Path | Data | InputError
    """An error if the group could not be read."""


def batch(
    sources: Iterable[Source] | Mapping[str, Source],
    model: ModelSource = None,
    *,
    read: Mapping[str, Any] | None = None,
    group: str | int | None = None,
    prepare: Callable[[Data], Data] | None = None,
    out: str | os.PathLike[str] | None = None,
    force: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: bool = True,
    **options: Any,
) -> "pd.DataFrame":  # noqa: UP037 (`inspect.signature` evaluates it, and pandas is imported late)
    """Fit one model to each of many sources, in parallel. A source that fails gets an `error` and the rest continue.

    Args:
        sources: Paths, glob patterns, records or spectra, in a list or by label.
        model: As for `fit`, or a function from the input names to such a model. With None, each fit selects its own.
        read: The keyword arguments of `read`, for each path.
        group: A column, by name or by number from 1: each block of consecutive rows with one value in it is fitted
            separately. Or "pulses", to split each file just before its input leaves zero.
        prepare: A function applied to each record or spectrum before the fit, such as one that selects a window.
        out: A CSV file for the table. Until the run ends, finished rows are stored in `out` + ".resume", so that the
            same call resumes an interrupted run.
        force: Whether to replace an `out` that is not a batch table, or an earlier table although a source matches
            no file or every row has an error.
        workers: The number of processes. By default, one per core. With 1, the fits run in the calling process.
        scheduler: The address of a Dask scheduler. Its workers must see the files at the same paths.
        progress: Whether to show a progress bar on a terminal.
        **options: The keyword arguments of `fit`.

    Returns:
        One row for each source, dataset, group and output, in the order of `sources`. The columns are `file`; `group`,
        `output` and `model` where they apply; each parameter with its `.stderr` and its 95% limits `.low` and `.high`;
        the fields of `Scores`; `converged`; `findings` (the warnings, joined by " | "); and `error`. Data is converted
        to the units of the first row that states any, and a row that cannot be converted says so in `findings`.

    Raises:
        InputError: If there is no source, an option is unknown, `out` may not be replaced or cannot be written, or
            the cluster fails. An earlier table is then unchanged, and finished rows remain in the resume file.
    """
    _check_option_names(read or {}, read_file)
    _check_option_names(options, fit)
    job = BatchJob(to_model(model) if isinstance(model, str) else model, read or {}, group, prepare, options)
    table_path = None if out is None else expand_user(out)
    resume_path = None if table_path is None or is_stream(table_path) else _get_resume_path(table_path)
    labeled = expand_sources(sources, filter(None, (table_path, resume_path)))
    inputs = [*(data for _, data in labeled if isinstance(data, Path)), *find_named_files(read)]
    missing_labels = [label for label, data in labeled if isinstance(data, Path) and not data.exists()]
    table_file = None if table_path is None else TableFile(table_path, inputs=inputs, force=force)
    if table_file is not None:
        table_file.check_missing_sources(missing_labels)

    with ResumeFile(resume_path, inputs=inputs, force=force) as resume_file:
        tasks = _create_tasks(job, labeled, is_resumable=resume_path is not None)
        if group is not None:
            tasks = _split_tasks(job, tasks, _choose_executor(workers, None, len(tasks), resume_file), progress)
        executor = _choose_executor(workers, scheduler, len(tasks), resume_file)
        rows_by_task = _fit_tasks(job, tasks, executor, resume_file, progress)
        rows_by_task = _unify_units(job, tasks, rows_by_task, executor, resume_file, progress)
        table = build_table([task.labels | row for task, rows in zip(tasks, rows_by_task, strict=True) for row in rows])
        if table_file is not None:
            table_file.write_table(table)
        # A mistyped command must not discard the rows of an interrupted run that it did not use.
        is_likely_mistyped = missing_labels or (table.error != "").all()
        if not (is_likely_mistyped and resume_file.rows_by_key.keys() - {task.key for task in tasks}):
            resume_file.delete_on_exit()
    return table


def _check_option_names(names: Iterable[str], function: Callable[..., Any]) -> None:
    valid_names = list(inspect.signature(function).parameters)[1:]
    for name in names:
        if name not in valid_names:
            raise build_name_error(f"option of {function.__name__}", name, valid_names)


def _get_resume_path(table_path: Path) -> Path:
    """Resolve a symbolic link first: /dev/stdout, for example, is a link in a directory that cannot be written."""
    return Path(f"{os.path.realpath(table_path) if table_path.is_symlink() else table_path}.resume")


def _choose_executor(
    workers: int | None, scheduler: str | None, task_count: int, resume_file: ResumeFile
) -> ExecutorOptions:
    """Run one worker or one task in this process, which saves a second of startup, unless the last run was killed."""
    is_in_process = workers == 1 or (workers is None and task_count == 1)
    return ExecutorOptions(workers, scheduler, isolate=resume_file.was_killed or not is_in_process)


def _create_tasks(job: BatchJob, sources: Sequence[LabeledSource], *, is_resumable: bool) -> list[_Task]:
    if not is_resumable:
        return [_Task("", {"file": label}, data) for label, data in sources]
    fingerprint = job.compute_fingerprint()
    return [
        _Task(
            hash_value((fingerprint, label, hash_file(data) if isinstance(data, Path) else data)), {"file": label}, data
        )
        for label, data in sources
    ]


def _split_tasks(job: BatchJob, tasks: Sequence[_Task], executor: ExecutorOptions, progress: bool) -> list[_Task]:
    """Return one task for each group of each file. Workers read the files, because reading can crash too."""
    subtasks = [[task] for task in tasks]
    indices = [index for index, task in enumerate(tasks) if isinstance(task.data, Path)]
    arguments = [(tasks[index].data,) for index in indices]
    with closing(iterate_results(job.split_groups, arguments, executor, "Reading" if progress else "")) as results:
        for position, groups in results:
            task = tasks[index := indices[position]]
            if isinstance(groups, WorkerCrash):
                groups = [({}, InputError(groups.message))]
            subtasks[index] = [
                _Task(hash_value((task.key, number)), task.labels | labels, data)
                for number, (labels, data) in enumerate(groups)
            ]
    return [subtask for group in subtasks for subtask in group]


def _fit_tasks(
    job: BatchJob, tasks: Sequence[_Task], executor: ExecutorOptions, resume_file: ResumeFile, progress: bool
) -> list[Rows]:
    """Return the rows of each task. Errors are not stored for resuming, as their cause may be transient."""
    rows_by_index: dict[int, Rows] = {}
    for index, task in enumerate(tasks):
        if isinstance(task.data, InputError):
            rows_by_index[index] = [{"error": str(task.data)}]
        elif task.key in resume_file.rows_by_key:
            rows_by_index[index] = resume_file.rows_by_key[task.key]
    indices = [index for index in range(len(tasks)) if index not in rows_by_index]
    arguments = [(tasks[index].data,) for index in indices]
    try:
        with closing(iterate_results(job.compute_rows, arguments, executor, "Fitting" if progress else "")) as results:
            for position, result in results:
                index = indices[position]
                rows_by_index[index] = rows = [{"error": result.message}] if isinstance(result, WorkerCrash) else result
                if not all("error" in row for row in rows):
                    resume_file.store_rows(tasks[index].key, rows)
    except ExecutorError as error:
        if rows_by_index.keys().isdisjoint(indices):
            raise
        if resume_file.path is not None:
            raise InputError(f"{error} Finished rows are kept in {str(resume_file.path)!r}.") from None
        # Without a resume file, only the returned table can keep the finished rows.
        rows_by_index = {index: [{"error": str(error)}] for index in indices} | rows_by_index
    return [rows_by_index[index] for index in range(len(tasks))]


def _unify_units(
    job: BatchJob,
    tasks: Sequence[_Task],
    rows_by_task: list[Rows],
    executor: ExecutorOptions,
    resume_file: ResumeFile,
    progress: bool,
) -> list[Rows]:
    """Refit each task whose units differ from the first row's, so that every column has one unit.

    Files are read only by the workers, so their units are not known before the first fits.
    """
    units_by_task = [[row[UNITS_KEY] for row in rows if UNITS_KEY in row] for rows in rows_by_task]
    rows_by_task = [[{name: row[name] for name in row if name != UNITS_KEY} for row in rows] for rows in rows_by_task]
    # Each entry is a task's index, the units by role, and the input names. A time unit alone is not a mismatch.
    stated_units = [
        (index, units, input_names)
        for index, row_units in enumerate(units_by_task)
        for units, input_names in row_units
        if units.keys() - {"time"}
    ]
    if not stated_units:
        return rows_by_task
    _, target_units, target_input_names = stated_units[0]
    indices = sorted({index for index, units, _ in stated_units if units != target_units})
    if not indices:
        return rows_by_task
    target = (target_units, target_input_names)
    retried = [tasks[index]._replace(key=hash_value((tasks[index].key, target))) for index in indices]
    converted = _fit_tasks(replace(job, units=target), retried, executor, resume_file, progress)
    for index, new_rows in zip(indices, converted, strict=True):
        errors = [row["error"] for row in new_rows if "error" in row]
        if len(errors) <= sum("error" in row for row in rows_by_task[index]):
            rows_by_task[index] = new_rows
        else:
            warning = f"This row is in its file's own units, which differ from the first row's. {errors[0]}"
            rows_by_task[index] = [append_warnings(row, [warning]) for row in rows_by_task[index]]
    return rows_by_task
