"""`robustid track`."""

import signal
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

import robustid as rid
from robustid.cli import options as opt
from robustid.cli.arguments import parse_numeric_assignments
from robustid.cli.model_options import ModelOptions
from robustid.cli.notices import print_conversions, print_note
from robustid.cli.reading import FormatOptions, RecordOptions, require_record
from robustid.errors import InputError
from robustid.outputs import output_kinds
from robustid.outputs.output_file import OutputFile

if TYPE_CHECKING:
    from robustid import Record, Tracker
    from robustid.io.live import Batch
    from robustid.online.feed import Feed, Update
    from robustid.online.setup import TrackerSetup

_CHECKPOINT_INTERVAL_SECONDS = 1.0
_EXIT_INTERRUPTED = 130  # as shells report SIGINT

DataSource = Annotated[
    Path, Argument(metavar="FILE", help="A data file as for fit, or - for a live pipe.", readable=False)
]
PriorFile = Annotated[
    Path | None, Option("--from", metavar="SAVED.json", help="A saved fit or model, in place of --model.")
]
Memory = Annotated[
    float | None,
    Option(metavar="SECONDS", help="The time constant of exponential forgetting. [default: no forgetting]"),
]
MemorySamples = Annotated[float | None, Option(metavar="N", help="The same, in samples.")]
Horizon = Annotated[
    float | None,
    Option(metavar="SECONDS", help="The length of input history that a fractional model keeps. [default: 1e9 steps]"),
]
PrintInterval = Annotated[int, Option(metavar="N", min=1, help="Print every Nth row.")]
Checkpoint = Annotated[Path | None, Option(metavar="FILE.json", help="Save the state here, and resume from it.")]
SeenRows = Annotated[
    int | None,
    Option(metavar="N", min=0, help="The checkpoint already has FILE's first N rows. [default: detected]"),
]
PlotPath = Annotated[Path | None, Option(metavar="FILE.png", help="Plot the estimates' history at the end.")]
JsonLines = Annotated[bool, Option("--json", help="Print JSON lines, not CSV.")]


def run_track(
    file: DataSource,
    *,
    model_options: ModelOptions,
    prior_path: PriorFile = None,
    memory: Memory = None,
    memory_samples: MemorySamples = None,
    horizon: Horizon = None,
    record_options: RecordOptions,
    format_options: FormatOptions,
    fix: opt.Fix = None,
    start: opt.Start = None,
    noise_in: opt.NoiseIn = None,
    every: PrintInterval = 1,
    checkpoint: Checkpoint = None,
    seen_rows: SeenRows = None,
    plot: PlotPath = None,
    as_json: JsonLines = False,
    force: opt.Force = False,
) -> None:
    """Estimate a model's parameters online, row by row. No initial guess or step size is needed."""
    from robustid.cli.track_history import HistoryPlot, format_history
    from robustid.online.feed import Feed
    from robustid.online.setup import TrackerSetup

    input_paths, resumed = [file, prior_path, record_options.input_file, *model_options.files], None
    if checkpoint is not None:
        checkpoint_file = OutputFile(checkpoint, output_kinds.SAVED_TRACKER, inputs=input_paths, force=force)
        resumed = rid.load(checkpoint) if checkpoint_file.has_previous_result() else None
    elif seen_rows is not None:
        raise InputError("--seen-rows counts the rows that a checkpoint already has. Give --checkpoint too.")
    read_options = record_options.build_read_options()
    tracker_options: dict[str, Any] = {
        "memory": memory,
        "memory_samples": memory_samples,
        "horizon": horizon,
        "noise_in": noise_in,
        "hold": read_options["hold"],
        "initial": read_options["initial"],
        "start": parse_numeric_assignments(start, "--start"),
    }
    prior = rid.load(prior_path) if prior_path else None
    model_options.check_notation(record_options.input)
    if model_options.has_dynamics == (prior is not None):
        raise InputError("Give the model to track: --model, --circuit or --discrete, or else --from a saved fit.")
    history_plot = None
    if plot is not None:
        history_plot = HistoryPlot(OutputFile(plot, output_kinds.PLOT, inputs=[*input_paths, checkpoint], force=force))

    with _catch_signals() as stop, ExitStack() as cleanup:
        batches = _read_batches(file, read_options | format_options.build_read_options())
        first_batch = next(batch for batch in batches if batch.record is not None or stop.is_set())
        if first_batch.record is None:
            raise typer.Exit(_EXIT_INTERRUPTED)
        setup = TrackerSetup(model_options.build_model if prior is None else prior, first_batch.record, resumed)
        tracker = setup.create_tracker(parse_numeric_assignments(fix, "--fix"), tracker_options)
        print_conversions(converted := setup.convert_record(first_batch.record))
        feed = Feed(tracker, converted.data, file.name, seen_rows, print_note)
        if history_plot is not None:
            cleanup.callback(history_plot.write_image)
        updates = _generate_updates(feed, setup, chain([first_batch], batches), stop)
        needs_header = not as_json
        for update in updates if checkpoint is None else _save_periodically(updates, tracker, checkpoint, force):
            if update is None:
                continue
            if history_plot is not None:
                history_plot.add_samples(update.rows[:, 0], update.history)
            # Select the rows whose number in the whole stream, counted from 1, is a multiple of `every`.
            selected = slice((len(update.rows) - tracker.samples - 1) % every, None, every)
            text = format_history(update.rows, update.history, selected, as_json=as_json, include_header=needs_header)
            print(text, end="", flush=True)
            needs_header = False
    if stop.is_set():
        if feed.buffered_count:
            print_note(f"{feed.buffered_count:,} rows not used, because they may repeat the checkpoint's")
        raise typer.Exit(_EXIT_INTERRUPTED)
    params = tracker.model.params
    estimates = [f"{name} = {params[name]:.6g} ± {stderr:.2g}" for name, stderr in tracker.stderr.items()]
    print(f"After {tracker.samples:,} samples: {', '.join(estimates)}", file=sys.stderr)


@contextmanager
def _catch_signals() -> Iterator[Event]:
    """Turn SIGINT and SIGTERM into an event. An exception would leave a chunk half consumed."""
    stop = Event()
    with ExitStack() as restore:
        for number in (signal.SIGINT, signal.SIGTERM):
            restore.callback(signal.signal, number, signal.signal(number, lambda *_: stop.set()))
        yield stop


def _read_batches(file: Path, options: dict[str, Any]) -> Iterator[Batch]:
    from robustid.io.live import read_growing_file, read_pipe

    def read_record(source: Any) -> Record:
        record = require_record(rid.read(source, **options), "track")
        if record.y.ndim > 1:
            raise InputError("A tracker supports one output. Give --output once.")
        return record

    if str(file) == "-":
        yield from read_pipe(sys.stdin.fileno(), read_record, print_note)
    else:
        yield read_growing_file(file, read_record, print_note)


def _generate_updates(
    feed: Feed, setup: TrackerSetup, batches: Iterator[Batch], stop: Event
) -> Iterator[Update | None]:
    """Yield updates until `stop` is set. None follows each batch, so that an idle pipe's checkpoint is saved too."""
    for batch in batches:
        record = None if batch.record is None else setup.convert_record(batch.record).data
        updates = feed.push_batch(record, batch.start, is_last=batch.is_last, ends_mid_line=batch.ends_mid_line)
        for update in chain(updates, [None]):
            yield update
            if stop.is_set():
                return


def _save_periodically(
    updates: Iterator[Update | None], tracker: Tracker, path: Path, force: bool
) -> Iterator[Update | None]:
    """Pass `updates` on. Each is saved only after the caller has printed it, so a kill loses no output."""
    saved_time, saved_count = time.monotonic(), tracker.samples
    try:
        for update in updates:
            yield update
            if tracker.samples > saved_count and time.monotonic() - saved_time > _CHECKPOINT_INTERVAL_SECONDS:
                saved_count = tracker.samples
                rid.save(tracker, path, force=force)
                saved_time = time.monotonic()
    except InputError:
        if tracker.samples > saved_count:  # the rows before a bad one have been printed
            rid.save(tracker, path, force=force)
        raise
    rid.save(tracker, path, force=force)
