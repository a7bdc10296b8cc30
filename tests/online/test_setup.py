"""A tracker that `robustid track` creates or resumes, in a subprocess."""

import io
import json
import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest

import robustid as rid
from tests.online.signals import FORMULA, TRUTH, simulate_stream

TRACK_COMMAND = [sys.executable, "-m", "robustid", "track", "--model", FORMULA, "--memory", "100"]


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    path, (u, y) = tmp_path_factory.mktemp("track") / "log.csv", simulate_stream(3000)
    pd.DataFrame({"t": np.arange(3000) / 10, "u": u, "y": y}).to_csv(path, index=False)
    table = subprocess.check_output([*TRACK_COMMAND, path, "--plot", path.with_suffix(".png")])
    return path, pd.read_csv(io.BytesIO(table))


@pytest.mark.slow
def test_track_command_estimates_and_plots_from_file(log):
    path, table = log
    assert table.iloc[-1][list(TRUTH)].to_dict() == pytest.approx(TRUTH, rel=0.02)
    assert path.with_suffix(".png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.slow
@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGKILL], ids=["Ctrl-C", "kill"])
def test_interrupted_pipe_resumes_from_checkpoint(signal_number, log, tmp_path):
    (path, uninterrupted), state = log, tmp_path / "state.json"
    lines, pipes = path.read_bytes().splitlines(keepends=True), {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*TRACK_COMMAND, "-", "--json", "--checkpoint", state], **pipes) as process:
        process.stdin.write(b"".join([*lines[:100], b"9.85,1,0x#!7\n", *lines[100:201]]))
        process.stdin.flush()
        assert [json.loads(process.stdout.readline())["time"] for _ in range(200)][-1] == pytest.approx(19.9)
        deadline = time.monotonic() + 30
        while signal_number == signal.SIGKILL and not (state.exists() and rid.load(state).samples == 200):
            assert time.monotonic() < deadline
            time.sleep(0.1)
        process.send_signal(signal_number)
        process.wait(30)
    remaining_rows = pd.read_csv(io.BytesIO(subprocess.check_output([*TRACK_COMMAND, path, "--checkpoint", state])))
    pd.testing.assert_frame_equal(remaining_rows, uninterrupted[200:].reset_index(drop=True))
