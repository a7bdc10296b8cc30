import os
import signal
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import robustid as rid
from tests.support.cells import MODEL, simulate_cell


@pytest.fixture
def pattern(tmp_path):
    """A glob pattern that matches six logs with K = 1 to 6, and an unreadable file in fourth position."""
    for gain in range(1, 7):
        simulate_cell(gain).to_csv(tmp_path / f"cell{gain}.csv", index=False)
    (tmp_path / "cell3b.csv").write_text("nothing here")
    return str(tmp_path / "cell*.csv")


@dataclass(frozen=True)
class InterruptingPrepare:
    """Logs each record's name. At the fifth file, if a trigger file exists, deletes it and interrupts the process."""

    directory: Path
    kill: bool

    def __call__(self, record):
        if "cell5" in record.origin.name and (self.directory / "trigger").exists():
            (self.directory / "trigger").unlink()
            if self.kill:
                os.kill(os.getpid(), signal.SIGKILL)
            raise KeyboardInterrupt
        with (self.directory / "prepared.log").open("a") as file:
            print(record.origin.name, file=file)
        return record


def test_unreadable_file_gives_an_error_row(pattern):
    table = rid.batch(pattern, MODEL, workers=1)
    fitted_rows, single_fit = table[table.error == ""], rid.fit(rid.read(table.file[0]), MODEL)
    assert list(fitted_rows.K) == pytest.approx(range(1, 7), rel=0.01)
    assert "cell3b" in table.error[3]
    assert (table["tau.low"][0], table["tau.high"][0]) == pytest.approx(single_fit.interval()["tau"])


@pytest.mark.slow
def test_interrupted_run_resumes_without_refitting(pattern, tmp_path):
    (tmp_path / "trigger").touch()
    options = {"workers": 1, "out": tmp_path / "table.csv", "prepare": InterruptingPrepare(tmp_path, kill=False)}
    with pytest.raises(KeyboardInterrupt):
        rid.batch(pattern, MODEL, **options)
    with (tmp_path / "table.csv.resume").open("a") as resume_file:
        resume_file.write('{"cut sho')
    pd.testing.assert_frame_equal(rid.batch(pattern, MODEL, **options), rid.batch(pattern, MODEL, workers=1))
    prepared_names = (tmp_path / "prepared.log").read_text().splitlines()
    assert len(prepared_names) == len(set(prepared_names)) == 6
    assert len(pd.read_csv(tmp_path / "table.csv")) == 7
    assert not (tmp_path / "table.csv.resume").exists()


@pytest.mark.slow
def test_changed_model_value_invalidates_stored_rows(pattern, tmp_path):
    (tmp_path / "trigger").touch()
    options = {"workers": 1, "out": tmp_path / "table.csv", "prepare": InterruptingPrepare(tmp_path, kill=False)}
    with pytest.raises(KeyboardInterrupt):
        rid.batch(pattern, rid.Transfer(MODEL).with_params(tau=4), **options)
    assert set(rid.batch(pattern, rid.Transfer(MODEL).with_params(tau=6), **options).tau.dropna()) == {6}


def test_changed_model_function_invalidates_stored_rows(pattern, tmp_path):
    (tmp_path / "trigger").touch()
    options = {"workers": 1, "out": tmp_path / "table.csv", "prepare": InterruptingPrepare(tmp_path, kill=False)}
    with pytest.raises(KeyboardInterrupt):
        rid.batch(pattern, lambda _: "K/(1 + 4*s)", **options)
    assert rid.batch(pattern, lambda _: "G/(1 + 5*s)", **options).G.count() == 6


def test_changed_closure_value_invalidates_stored_rows(pattern, tmp_path):
    def create_prepare(end):
        return lambda record: InterruptingPrepare(tmp_path, kill=False)(record).window(None, end)

    (tmp_path / "trigger").touch()
    with pytest.raises(KeyboardInterrupt):
        rid.batch(pattern, MODEL, workers=1, out=tmp_path / "table.csv", prepare=create_prepare(50))
    assert (
        rid.batch(pattern, MODEL, workers=1, out=tmp_path / "table.csv", prepare=create_prepare(60)).samples.nunique()
        == 1
    )


@pytest.fixture(scope="module")
def scheduler_address():
    from distributed import LocalCluster

    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, silence_logs=50
    ) as local_cluster:
        yield local_cluster.scheduler_address


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")  # Dask warns when it loses a worker
@pytest.mark.parametrize("executor", ["processes", "dask"])
def test_table_is_unchanged_after_a_worker_is_killed(executor, pattern, tmp_path, request):
    (tmp_path / "trigger").touch()
    options = {"workers": 2} if executor == "processes" else {"scheduler": request.getfixturevalue("scheduler_address")}
    table = rid.batch(pattern, MODEL, prepare=InterruptingPrepare(tmp_path, kill=True), **options)
    assert not (tmp_path / "trigger").exists()
    pd.testing.assert_frame_equal(table, rid.batch(pattern, MODEL, workers=1), check_exact=True)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_monte_carlo_gives_the_same_table_on_dask(scheduler_address):
    system, u = rid.Transfer(MODEL).with_params(K=2, tau=5), rid.prbs(300, dwell=15, seed=0)
    options = {"dt": 1, "noises": {"Cauchy": rid.Stable(1, scale=0.01)}, "estimators": {"ours": MODEL}, "runs": 4}
    local_table, dask_table = (
        rid.monte_carlo(system, u, **options, **executor)
        for executor in ({"workers": 1}, {"scheduler": scheduler_address})
    )
    pd.testing.assert_frame_equal(
        local_table.drop(columns="seconds"), dask_table.drop(columns="seconds"), check_exact=True
    )


def test_group_column_gives_a_row_for_each_block(tmp_path):
    logs = [simulate_cell(gain).assign(cycle=label) for gain, label in enumerate(["=a", "b", "=a"], 1)]
    pd.concat(logs).to_csv(tmp_path / "all.csv", index=False)
    table = rid.batch(tmp_path / "all.csv", MODEL, group="cycle", workers=1, out=tmp_path / "table.csv")
    assert list(table.K) == pytest.approx([1, 2, 3], rel=0.01)
    assert list(pd.read_csv(tmp_path / "table.csv").group) == ["'=a #1", "b", "'=a #2"]


def test_group_pulses_gives_a_row_for_each_pulse(tmp_path):
    pulse = np.repeat([0.0, 1, 0], [20, 30, 100])
    y = np.concatenate([rid.Transfer(f"{gain}/(1 + 5*s)").simulate(pulse, dt=1) for gain in (1, 2, 3)])
    noise = 1e-3 * np.random.default_rng(0).normal(size=450)
    pd.DataFrame({"t": range(450), "u": np.tile(pulse, 3), "y": y + noise}).to_csv(tmp_path / "all.csv", index=False)
    assert list(rid.batch(tmp_path / "all.csv", MODEL, group="pulses", workers=1).K) == pytest.approx(
        [1, 2, 3], rel=0.01
    )


def test_invalid_output_path_or_option_raises(pattern, tmp_path):
    with pytest.raises(rid.InputError, match="overwritten"):
        rid.batch(pattern, MODEL, out=tmp_path / "cell1.csv")
    with pytest.raises(rid.InputError, match="loss"):
        rid.batch(pattern, MODEL, los="huber")
