"""`robustid track --checkpoint` uses every row exactly once."""

import io
import shutil
import sys
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest

import robustid as rid
from tests.support.commands import run_command

MODEL, SAVED = "K/(1 + tau*s)", Path(__file__).parents[1] / "saved"
TIME, INPUT, OUTPUT = "time (s)", "current (A)", "voltage (V)"


def make_log(seed=0, row_count=120):
    """Every log begins with the same 8 idle rows."""
    generator = np.random.default_rng(seed)
    u = np.append(np.zeros(8), np.resize(np.repeat([1.0, -1.0], 5 + seed), row_count - 8))
    y = rid.Transfer("2/(1 + 10*s)").simulate(u, dt=1) + generator.normal(0, 0.01, row_count) * (u != 0)
    return pd.DataFrame({TIME: np.arange(row_count), INPUT: u, OUTPUT: y.round(6)})


class TrackSession:
    """Runs the command repeatedly on one checkpoint."""

    def __init__(self, directory):
        self.directory, self.checkpoint = directory, directory / "state.json"

    def run_track(self, log, *options, name="log.csv", pipe=False, model=("--model", MODEL)):
        path = self.directory / name
        path.write_text(log if isinstance(log, str) else log.to_csv(index=False))
        with path.open() as file, patch.object(sys, "stdin", file):
            return run_command("track", "-" if pipe else path, *model, "--checkpoint", self.checkpoint, *options)

    def feed_log(self, *arguments, **options):
        """Run the command, and return the measured output of each printed row."""
        result = self.run_track(*arguments, **options)
        assert result.status == 0, result.stderr
        return pd.read_csv(io.StringIO(result.stdout)).measured.tolist() if result.stdout else []

    @property
    def tracker(self):
        return rid.load(self.checkpoint)


@pytest.fixture
def session(tmp_path):
    return TrackSession(tmp_path)


def run_uninterrupted(log):
    tracker = rid.Tracker(MODEL)
    tracker.run(log[INPUT], log[OUTPUT], log[TIME])
    return tracker.params


@pytest.mark.parametrize("pipe", [False, True])
def test_daily_logs_with_equal_first_rows_are_each_used_once(session, pipe):
    first, second = make_log(0), make_log(1)
    assert session.feed_log(first, pipe=pipe) == first[OUTPUT].tolist()
    assert session.feed_log(second, pipe=pipe) == second[OUTPUT].tolist()
    assert session.feed_log(first, pipe=pipe) == session.feed_log(second, pipe=pipe) == []
    assert session.tracker.samples == 240


@pytest.mark.parametrize("pipe", [False, True])
def test_overlapping_times_are_used_once(session, pipe):
    log = make_log(row_count=600)
    session.feed_log(log[:400], pipe=pipe)
    assert session.feed_log(log[200:], pipe=pipe) == log[OUTPUT][400:].tolist()
    assert (session.tracker.samples, session.tracker.params) == (600, pytest.approx(run_uninterrupted(log), rel=1e-9))


def test_logs_without_times_are_matched_by_their_rows(session):
    first, second = (make_log(seed).drop(columns=TIME) for seed in (0, 1))
    counts = [len(session.feed_log(log, "--dt", 1)) for log in (first[:80], first[50:], second, first)]
    assert counts == [80, 40, 120, 0]
    assert "sampling step is 1" in session.run_track(second, "--dt", 2).stderr
    assert "had no times" in session.run_track(make_log(2)).stderr


@pytest.mark.parametrize(("cut_length", "pipe"), [(1, False), (5, False), (5, True), (12, False), (17, False)])
def test_truncated_last_line_is_replaced_when_completed(session, cut_length, pipe):
    log = make_log()
    session.feed_log(log[:104].to_csv(index=False)[:-cut_length], pipe=pipe)
    expected = log[OUTPUT][104 if cut_length == 1 else 103 :].tolist()
    assert session.feed_log(log, pipe=pipe) == expected
    assert (session.tracker.samples, session.tracker.params) == (120, pytest.approx(run_uninterrupted(log), rel=1e-9))


def test_complete_last_line_without_terminator_is_used(session):
    first, second = (make_log(seed).to_csv(index=False).rstrip() for seed in (0, 1))
    assert [len(session.feed_log(text)) for text in (first, first, second, first)] == [120, 0, 120, 0]
    assert session.tracker.samples == 240


def test_dated_logs_keep_their_gap_and_order(session):
    log = make_log(row_count=400)
    log = log.assign(time=pd.Timestamp("2026-03-01 23:59:00") + pd.to_timedelta(log.pop(TIME), unit="s"))
    assert [len(session.feed_log(part)) for part in (log[:100], log[50:150], log[300:], log[:100])] == [100, 50, 100, 0]
    assert session.tracker.stream.time == 399
    result = session.run_track(log[150:300])
    assert result.status == 2 and "150 rows that the checkpoint has not read" in result.stderr


def test_conflicting_overlap_is_rejected_until_seen_rows_is_given(session):
    session.feed_log(make_log(0))
    before, other = session.checkpoint.read_bytes(), make_log(1, 160)[60:]
    result = session.run_track(other)
    assert (result.status, session.checkpoint.read_bytes()) == (2, before)
    assert "--seen-rows 0" in result.stderr and "--seen-rows 60" in result.stderr
    assert [len(session.feed_log(other, "--seen-rows", 60)) for _ in range(2)] == [40, 0]


def test_next_file_is_converted_to_checkpoint_units(session):
    log = make_log()
    session.feed_log(log[:80])
    in_milli = pd.DataFrame({TIME: log[TIME], "current (mA)": 1e3 * log[INPUT], "voltage (mV)": 1e3 * log[OUTPUT]})
    assert "converted from mA to A" in session.run_track(in_milli[60:]).stderr
    assert (session.tracker.samples, session.tracker.params) == (120, pytest.approx(run_uninterrupted(log), rel=1e-6))
    assert session.tracker.model.units == {"time": "s", "input": "A", "output": "V"}
    for unit in ("kPa", "Strom"):
        assert "--unit" in session.run_track(make_log(1).rename(columns={INPUT: f"current ({unit})"})).stderr


def test_saved_fit_converts_and_reorders_inputs(session):
    heat, flow = make_log(0), make_log(1)[INPUT]
    columns = {"flow (l/h)": 60 * flow, "heat (W)": 1e3 * heat[INPUT], "y (K)": heat[OUTPUT] - 0.5 * flow}
    log, model = pd.DataFrame({TIME: heat[TIME], **columns}), ("--from", SAVED / "v1_two_inputs_fit.json")
    session.feed_log(log[:60], "--input", "heat", "--input", "flow", "--output", "y", model=model)
    session.feed_log(log, "--input", "flow", "--input", "heat", "--output", "y", model=model)
    assert session.tracker.samples == 120
    assert session.tracker.params == pytest.approx({"G": -0.5, "K": 2, "tau": 10, "offset": 0}, rel=0.03, abs=0.01)


def test_discrete_model_continues_one_step_after_a_gap(session):
    log, model = make_log(row_count=200), ("--discrete", "1,1,1")
    session.feed_log(log[:100], model=model)
    assert "one step after" in session.run_track(log[150:], model=model).stderr
    assert (session.feed_log(log[160:], model=model), session.tracker.samples) == ([], 150)


@pytest.mark.parametrize(("rows", "new_count"), [(slice(200), 0), (slice(260), 60), (slice(150, 260), 60), (None, 200)])
def test_version_1_checkpoint_resumes(session, rows, new_count):
    """Release 0.1.0 wrote it after the log's first 200 rows."""
    shutil.copy(SAVED / "v1_checkpoint.json", session.checkpoint)
    log = pd.read_csv(SAVED / "checkpoint_log.csv")
    assert len(session.feed_log(make_log(1, 200) if rows is None else log[rows])) == new_count
    assert (session.feed_log(log[:200]), session.tracker.samples) == ([], 200 + new_count)
    assert session.tracker.params["tau"] == pytest.approx(10, rel=0.05)


def test_other_files_are_replaced_only_with_force(session):
    plot = session.directory / "plot.png"
    for path in (plot, session.checkpoint):
        path.write_text("measurements")
        assert f"{path.name}' exists" in session.run_track(make_log(), "--plot", plot).stderr
        assert path.read_text() == "measurements"
    assert session.run_track(make_log(), "--plot", plot, "--force").status == 0
    assert session.tracker.samples == 120 and plot.read_bytes().startswith(b"\x89PNG")
