"""Progress on standard error, after a delay so that a short run prints none."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from threading import Timer

_SPINNER_DELAY_SECONDS = 1.5
_LOG_DELAY_SECONDS = 6.0


@contextmanager
def show_progress(first_stage: str) -> Iterator[Callable[[str], None]]:
    """Yield the `progress` callback of `fit`.

    A terminal shows a spinner with the current stage and the number of calls. Any other stream gets a line per stage.
    """
    start_time, stage, step_count, printed_stage = time.monotonic(), first_stage, 0, ""

    def report_stage(name: str) -> None:
        nonlocal stage, step_count, printed_stage
        stage, step_count = name, step_count + 1
        elapsed_seconds = time.monotonic() - start_time
        if not sys.stderr.isatty() and name != printed_stage and elapsed_seconds > _LOG_DELAY_SECONDS:
            print(f"{name} ({elapsed_seconds:.0f} s)", file=sys.stderr)
            printed_stage = name

    def show_spinner() -> None:
        from rich.console import Console
        from rich.live import Live
        from rich.spinner import Spinner
        from rich.text import Text

        spinner = Spinner("dots")

        def update_spinner() -> Spinner:
            spinner.update(text=Text(f"{stage}: step {step_count}, {time.monotonic() - start_time:.0f} s"))
            return spinner

        stack.enter_context(Live(console=Console(stderr=True), get_renderable=update_spinner, transient=True))

    with ExitStack() as stack:
        timer = Timer(_SPINNER_DELAY_SECONDS, show_spinner)
        if sys.stderr.isatty():
            timer.start()
        try:
            yield report_stage
        finally:
            timer.cancel()
            if timer.is_alive():
                timer.join()
