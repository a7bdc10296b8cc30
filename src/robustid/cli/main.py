"""The `robustid` command."""

import atexit
import gc
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

import typer

from robustid.cli.batch import run_batch
from robustid.cli.example import run_example
from robustid.cli.export import run_export
from robustid.cli.fit import run_fit
from robustid.cli.option_groups import expand_option_groups
from robustid.cli.reproduce import run_reproduce
from robustid.cli.simulate import run_simulate
from robustid.cli.stdout import ClosedPipeError, configure_stdout
from robustid.cli.track import run_track
from robustid.cli.validate import run_validate
from robustid.errors import InputError
from robustid.outputs.output_file import NO_SPACE_ERRORS, describe_write_error

_EXIT_INPUT_ERROR = 2
_EXIT_CLOSED_PIPE = 141  # as shells report SIGPIPE
_COMMANDS: dict[str, Callable[..., None]] = {
    "fit": run_fit,
    "validate": run_validate,
    "simulate": run_simulate,
    "export": run_export,
    "track": run_track,
    "batch": run_batch,
    "example": run_example,
    "reproduce": run_reproduce,
}

app = typer.Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)
for name, command in _COMMANDS.items():
    app.command(name)(expand_option_groups(command))


def _show_version(is_requested: bool) -> None:
    if is_requested:
        from importlib.metadata import version

        print(version("robustid"))
        raise typer.Exit


@app.callback()
def _declare_global_options(
    version: bool = typer.Option(False, "--version", callback=_show_version, is_eager=True, help="Show the version."),
) -> None:
    """Identify dynamic systems from dirty measurements."""


def _exit_with_error(message: str) -> NoReturn:
    with suppress(OSError):  # standard error may be on the full disk too
        print(f"Error: {message}", file=sys.stderr)
    sys.exit(_EXIT_INPUT_ERROR)


def run_cli() -> None:
    """Run the command in `sys.argv`, and exit. An invalid input or a full disk prints one line, not a traceback."""
    gc.set_threshold(200_000)  # importing the libraries allocates many objects, but no cyclic garbage
    atexit.register(gc.freeze)  # skips the slow full collection at interpreter shutdown
    configure_stdout()
    try:
        app(prog_name="robustid")
    except InputError as error:
        _exit_with_error(str(error))
    except ClosedPipeError:
        sys.exit(_EXIT_CLOSED_PIPE)
    except OSError as error:
        if error.errno not in NO_SPACE_ERRORS:
            raise
        _exit_with_error(describe_write_error(repr(error.filename) if error.filename else "a temporary file", error))
