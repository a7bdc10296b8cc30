import json

import pandas as pd
import pytest

from tests.support.block_systems import CELL, OCV, make_drive_cycle
from tests.support.commands import run_command


def test_baseline_table_is_read_from_a_file(tmp_path):
    table_path, log_path, cycle = tmp_path / "ocv.csv", tmp_path / "cycle.csv", make_drive_cycle(0.9, 1500)
    pd.DataFrame(dict(zip(("soc", "ocv"), OCV.table, strict=True))).to_csv(table_path, index=False)
    pd.DataFrame({"t": cycle.t, "u": cycle.u, "y": cycle.y}).to_csv(log_path, index=False)
    result = run_command("fit", log_path, "--circuit", CELL, "--baseline", f"table:{table_path}", "--json")
    assert json.loads(result.stdout)["params"]["start"] == pytest.approx(0.9, abs=1e-3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--input-curve", "pol:2"], "poly:N"),
        (["--input-curve", "poly:2.5"], "whole number"),
        (["--input-curve", "deadzone"] * 3, "once for each of the 2 inputs"),
        (["--output-curve", "spline:3,1"], "rising knots"),
        (["--baseline", "table:nowhere.csv"], "nowhere.csv"),
        (["--at", "1"], "one level for each"),
        (["--model", "1/s"], "Give either"),
    ],
)
def test_invalid_model_option_is_rejected(two_input_arguments, arguments, message):
    status, stdout, stderr = run_command("fit", *two_input_arguments, "--output", "T2", *arguments)
    assert (status, stdout) == (2, "")
    assert message in stderr
