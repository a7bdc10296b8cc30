import io

import pandas as pd
import pytest

from tests.support.cells import MODEL
from tests.support.commands import run_command


def test_missing_file_gives_an_error_row_and_status_1(log_path, tmp_path):
    paths = [log_path, tmp_path / "missing.csv"]
    status, stdout, stderr = run_command("batch", *paths, "--model", MODEL, "--workers", 1, "--fix", "tau=8")
    table = pd.read_csv(io.StringIO(stdout))
    assert (status, table.tau[0], table.K[0]) == (1, 8, pytest.approx(2, rel=0.01))
    assert "missing.csv" in table.error[1]
    assert "2 rows: 0 with findings, 1 with an error" in stderr


def test_repeated_step_is_rejected(log_path):
    result = run_command("batch", log_path, "--model", MODEL, "--step", 1, "--step", 2)
    assert (result.status, result.stderr) == (2, "Error: Give --step once, not 2 times.\n")
