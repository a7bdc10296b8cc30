from pathlib import Path

import pytest

import robustid as rid
from robustid.outputs import output_kinds as kinds
from robustid.outputs.output_file import OutputFile

RELEASED = Path(__file__).parent / "released"
SAVED = Path(__file__).parents[1] / "saved"
MEASUREMENT = b"time,current,voltage\n0,0,3.7\n1,1,3.8\n"
KIND_BY_SAMPLE_PATH = {
    SAVED / "v1_model.json": kinds.SAVED_MODEL,
    SAVED / "v1_fit.json": kinds.SAVED_MODEL,
    SAVED / "v1_tracker.json": kinds.SAVED_TRACKER,
    RELEASED / "simulation.csv": kinds.SIMULATION,
    RELEASED / "table.csv": kinds.BATCH_TABLE,
    RELEASED / "table.csv.resume": kinds.RESUME_FILE,
    RELEASED / "report.html": kinds.REPORT,
    RELEASED / "plot.png": kinds.PLOT,
    RELEASED / "plot.svg": kinds.PLOT,
    RELEASED / "plot.pdf": kinds.PLOT,
    RELEASED / "export.h": kinds.EXPORTS["c"],
    RELEASED / "export.cir": kinds.EXPORTS["spice"],
    RELEASED / "export.m": kinds.EXPORTS["matlab"],
    RELEASED / "export.py.txt": kinds.EXPORTS["python"],
    Path(rid.__file__).parent / "samples" / "simulated_pulse.csv": kinds.EXAMPLE,
}
ALL_KINDS = list(dict.fromkeys([*KIND_BY_SAMPLE_PATH.values(), kinds.REPRODUCTION_PAGE, kinds.REPRODUCTION_TABLE]))


@pytest.mark.parametrize("path", KIND_BY_SAMPLE_PATH, ids=lambda path: path.name)
def test_released_output_matches_only_its_own_kind(path):
    assert [kind for kind in ALL_KINDS if kind.matches_file(path)] == [KIND_BY_SAMPLE_PATH[path]]


@pytest.mark.parametrize(
    "content",
    [MEASUREMENT, b"\n", b"\0" * 99, b'{"format": "other"}', b'{"t": [1]}\n', b"file,error\na,1\n", b'"' * 300_000],
    ids=lambda content: repr(content[:20]),
)
def test_foreign_file_is_replaced_only_with_force(content, tmp_path):
    (path := tmp_path / "data").write_bytes(content)
    for kind in ALL_KINDS:
        with pytest.raises(rid.InputError, match="--force"):
            OutputFile(path, kind)
    assert path.read_bytes() == content
    OutputFile(path, kinds.REPORT, force=True).write(b"new")
    assert path.read_bytes() == b"new"


@pytest.mark.parametrize("name", ["export.h", "export.cir", "export.m", "export.py.txt"])
def test_export_with_appended_code_is_foreign(name, tmp_path):
    (tmp_path / name).write_bytes((RELEASED / name).read_bytes() + b"user_code(1)\n")
    assert not KIND_BY_SAMPLE_PATH[RELEASED / name].matches_file(tmp_path / name)
