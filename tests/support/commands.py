"""Runs the `robustid` command in this process."""

import io
import sys
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple
from unittest.mock import patch

import pytest

from robustid.cli.main import run_cli


class CommandResult(NamedTuple):
    status: int
    stdout: str
    stderr: str


def run_command(*arguments):
    """Run `robustid` with `arguments`, each converted to a string, and return its exit status and output."""
    stdout, stderr = io.StringIO(), io.StringIO()
    with (
        patch.object(sys, "argv", ["robustid", *map(str, arguments)]),
        patch("robustid.cli.main.gc"),  # keeps the command from changing the garbage collector of the test process
        redirect_stdout(stdout),
        redirect_stderr(stderr),
        pytest.raises(SystemExit) as exit_info,
    ):
        run_cli()
    return CommandResult(exit_info.value.code or 0, stdout.getvalue(), stderr.getvalue())
