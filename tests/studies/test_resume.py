import os
import resource
from importlib import metadata

import numpy as np
import pandas as pd
import pytest

import robustid as rid
from robustid.studies import batch_job
from robustid.studies.resume import ResumeFile
from tests.support.cells import MODEL, simulate_cell

KEY = "a" * 32


class FitCounter:
    """Counts the fits of in-process batches, and interrupts them after `limit`."""

    count, limit = 0, None

    def __call__(self, *arguments, **options):
        if self.count == self.limit:
            self.count, self.limit = 0, None
            raise KeyboardInterrupt
        self.count += 1
        return rid.fit(*arguments, **options)


@pytest.fixture
def fit_counter(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for gain in (1, 2, 3):
        simulate_cell(gain).to_csv(f"cell{gain}.csv", index=False)
    monkeypatch.setattr(batch_job, "fit", counter := FitCounter())
    return counter


def run_batch(sources="cell*.csv", **options):
    return rid.batch(sources, MODEL, out="table.csv", workers=1, **options)


def interrupt_batch(fit_counter, *arguments, **options):
    fit_counter.limit = 2
    with pytest.raises(KeyboardInterrupt):
        run_batch(*arguments, **options)


def test_pulses_resume_with_each_row_once(fit_counter):
    pulse = np.repeat([0.0, 1, 0], [20, 30, 100])
    y = np.concatenate([rid.Transfer(f"{gain}/(1 + 5*s)").simulate(pulse, dt=1) for gain in (1, 2, 3)])
    pd.DataFrame({"t": range(450), "u": np.tile(pulse, 3), "y": y.round(3)}).to_csv("pulses.csv", index=False)
    interrupt_batch(fit_counter, "pulses.csv", group="pulses", read={"input": "u", "output": "y"})
    table = run_batch("pulses.csv", group="pulses", read={"output": "y", "input": "u"})
    assert (fit_counter.count, list(table.group), list(table.K)) == (
        1,
        ["1", "2", "3"],
        pytest.approx([1, 2, 3], rel=0.01),
    )


def test_new_version_refits(fit_counter, monkeypatch):
    interrupt_batch(fit_counter)
    monkeypatch.setattr(metadata, "version", lambda name: "99")
    run_batch()
    assert fit_counter.count == 3


def test_changed_file_alone_is_refitted(fit_counter):
    interrupt_batch(fit_counter)
    simulate_cell(5).to_csv("cell1.csv", index=False)
    assert (list(run_batch().K), fit_counter.count) == (pytest.approx([5, 2, 3], rel=0.01), 2)


@pytest.mark.parametrize("mistyped_options", [{"sources": "cel_*.csv"}, {"read": {"output": "volts"}}])
def test_mistyped_call_keeps_interrupted_rows(fit_counter, mistyped_options):
    interrupt_batch(fit_counter)
    assert (run_batch(**mistyped_options).error != "").all()
    assert (run_batch().K.count(), fit_counter.count) == (3, 1)


def test_mistyped_call_keeps_finished_table(fit_counter, tmp_path):
    run_batch()
    expected, fit_counter.count = (tmp_path / "table.csv").read_bytes(), 0
    for mistyped_options, message in [
        ({"sources": "cel_*.csv"}, "No file matches 'cel_"),
        ({"sources": ["cell1*.csv", "cel2*.csv"]}, "No file matches 'cel2"),
        ({"read": {"output": "volts"}}, "Every row has an error.*volts"),
        ({"group": "cycle"}, "Every row has an error.*cycle"),
    ]:
        with pytest.raises(rid.InputError, match=message):
            run_batch(**mistyped_options)
    assert ((tmp_path / "table.csv").read_bytes(), fit_counter.count) == (expected, 0)
    assert not (tmp_path / "table.csv.resume").exists()
    assert len(run_batch("cel_*.csv", force=True)) == 1


def test_same_call_replaces_its_table(fit_counter, tmp_path):
    (tmp_path / "~$cell.csv").write_text("locked")
    (tmp_path / os.fsdecode(b"\xff.csv")).write_text("no table")
    first, second = (run_batch(["*.csv", "cell1*", "missing.csv"]) for _ in range(2))
    pd.testing.assert_frame_equal(first, second)
    assert list(first.file) == ["cell1.csv", "cell2.csv", "cell3.csv", "~$cell.csv", "\\udcff.csv", "missing.csv"]


def test_foreign_resume_file_is_replaced_only_with_force(fit_counter, tmp_path):
    (tmp_path / "table.csv.resume").write_text("notes\n")
    with pytest.raises(rid.InputError, match="not a resume file"):
        run_batch()
    assert (tmp_path / "table.csv.resume").read_text() == "notes\n"
    assert len(run_batch("cell1.csv", force=True)) == 1


def test_full_disk_stops_before_any_fit(fit_counter, tmp_path):
    (tmp_path / "table.csv.resume").symlink_to("/dev/full")
    with pytest.raises(rid.InputError, match=r"table\.csv\.resume.*No space left"):
        run_batch()
    assert fit_counter.count == 0


def test_file_size_limit_keeps_complete_rows(tmp_path):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(rid.InputError, match="ulimit"), ResumeFile(tmp_path / "resume") as resume_file:
        resume_file.store_rows(KEY, [{"K": 1}])
        resource.setrlimit(resource.RLIMIT_FSIZE, (60, limits[1]))
        try:
            resume_file.store_rows("b" * 32, [{"K": 2}])
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    with ResumeFile(tmp_path / "resume") as resume_file:
        assert (resume_file.rows_by_key, resume_file.was_killed) == ({KEY: [{"K": 1}]}, False)


def test_concurrent_batch_is_refused(tmp_path):
    with ResumeFile(tmp_path / "resume"), pytest.raises(rid.InputError, match="Another batch"):
        ResumeFile(tmp_path / "resume").__enter__()


def test_kill_is_detected_and_corrupt_lines_are_skipped(tmp_path):
    with ResumeFile(path := tmp_path / "resume") as resume_file:
        resume_file.store_rows(KEY, [{"K": 1}])
        content_at_kill = path.read_bytes()
    path.write_bytes(content_at_kill + b'\xff\n[1]\n{"b": 1}\n{')
    with ResumeFile(path) as resume_file:
        assert (resume_file.rows_by_key, resume_file.was_killed) == ({KEY: [{"K": 1}]}, True)
