import os
import resource
import subprocess
import sys
from pathlib import Path


def run_help(stdout, **options):
    arguments = [sys.executable, "-m", "robustid", "fit", "--help"]
    process = subprocess.run(arguments, stdout=stdout, stderr=subprocess.PIPE, text=True, check=False, **options)
    return process.returncode, process.stderr


def test_full_standard_output_gives_one_message():
    with Path("/dev/full").open("w") as stdout:
        status, stderr = run_help(stdout)
    assert (status, stderr.count("\n"), "standard output: No space left" in stderr) == (2, 1, True)


def test_partial_write_to_unbuffered_standard_output_is_detected(tmp_path):
    with (tmp_path / "out").open("w") as stdout:
        status, stderr = run_help(
            stdout,
            env=os.environ | {"PYTHONUNBUFFERED": "1", "PYTHONDONTWRITEBYTECODE": "1"},
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)),
        )
    assert (status, stderr.count("\n"), "standard output: File too large" in stderr) == (2, 1, True)


def test_closed_pipe_exits_without_a_message():
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as stdout:
        assert run_help(stdout) == (141, "")
