import re

import pandas as pd
import pytest

import robustid as rid
from robustid.studies.papers import examples, printed
from robustid.studies.papers.reproduce import reproduce_papers
from tests.support.examples import EXAMPLE_1, EXAMPLE_2


def test_inputs_and_printed_values_match_the_paper():
    assert examples.EXAMPLE_1.u == pytest.approx(EXAMPLE_1.simulate_signals()[0], abs=1e-9)
    assert examples.EXAMPLE_2.u == pytest.approx(EXAMPLE_2.simulate_signals()[0], abs=1e-9)
    assert [error for error, _ in printed.TABLES_3_AND_4[1, 1, 1e-2, 0.1].values()] == [0.122, 0.156]


@pytest.mark.slow
def test_reproduce_writes_the_page_and_every_linked_file(tmp_path):
    page = reproduce_papers(tmp_path / "out", runs=2, workers=1)
    text = page.read_text("utf-8")
    linked = set(re.findall(r'(?:src|href)="([^"]+)"', text))
    assert linked == {path.name for path in page.parent.iterdir()} - {"index.html"}
    assert {f"figure{k}.png" for k in range(1, 12)} | {f"table{k}.csv" for k in range(1, 6)} <= linked
    assert "LMS-SGD diverges in 2 of 2 runs" in text
    table_1 = pd.read_csv(page.parent / "table1.csv")
    assert table_1[table_1.method == "MCC-SGA"].from_near.tolist() == pytest.approx(
        [0.008, 0.027, 0.039, 0.048], abs=6e-4
    )
    table_2 = pd.read_csv(page.parent / "table2.csv").set_index(["method", "source"]).sort_index()
    assert table_2.rms_error["MCC-SGA", "printed"].tolist() == pytest.approx([0.013, 0.15, 0.25], rel=0.03)
    assert table_2.rms_error["default fit", "no start"].max() < 0.005


def test_reproduce_refuses_a_directory_with_other_files(tmp_path):
    (tmp_path / "table1.csv").write_text("mine")
    with pytest.raises(rid.InputError, match="holds other files"):
        reproduce_papers(tmp_path, runs=2, workers=1)
    with pytest.raises(rid.InputError, match="Cannot write"):
        reproduce_papers(tmp_path / "table1.csv", runs=2, workers=1)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
