"""Every command applies the overwrite policy of `OutputFile` to its output files."""

import resource
from pathlib import Path

import pytest

import robustid as rid
from robustid.report import page
from tests.support.cells import MODEL, simulate_cell
from tests.support.commands import run_command

WRITING_COMMANDS = {
    "batch": ["batch", "run1.csv", "--model", MODEL, "--out"],
    "save": ["fit", "run1.csv", "--model", MODEL, "--save"],
    "report": ["fit", "run1.csv", "--model", MODEL, "--report"],
    "simulate": ["simulate", "model.json", "run1.csv", "--out"],
    "example": ["example", "--out"],
    **{
        export_format: ["export", "model.json", "--band", "0.01:1", "--dt", 0.1, "--to", export_format, "--out"]
        for export_format in ("c", "spice", "matlab", "python")
    },
}


@pytest.fixture(autouse=True)
def prepare_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(page, "_render_image", lambda *arguments, **options: "")  # plotting is slow
    for gain in (1, 2):
        simulate_cell(gain).to_csv(f"run{gain}.csv", index=False)
    rid.save(rid.Transfer(MODEL).with_params(K=2, tau=5), "model.json")


@pytest.mark.parametrize("arguments", WRITING_COMMANDS.values(), ids=WRITING_COMMANDS)
def test_measurement_is_replaced_only_with_force(arguments, monkeypatch):
    measurement = Path("run2.csv").read_bytes()
    with monkeypatch.context() as patch:
        for name in ("read", "load"):  # the refusal precedes all work
            patch.setattr(rid, name, None)
        status, stdout, stderr = run_command(*arguments, "run2.csv")
    assert (status, stdout, stderr.count("\n"), Path("run2.csv").read_bytes()) == (2, "", 1, measurement)
    assert "--force" in stderr
    assert run_command(*arguments, "run2.csv", "--force").status == 0
    assert Path("run2.csv").read_bytes() != measurement
    assert run_command(*arguments, "run2.csv").status == 0


@pytest.mark.parametrize("name", ["batch", "save", "report", "simulate"])
def test_input_is_kept_even_with_force(name):
    measurement = Path("run1.csv").read_bytes()
    status, _, stderr = run_command(*WRITING_COMMANDS[name], "run1.csv", "--force")
    assert (status, "being read" in stderr, Path("run1.csv").read_bytes()) == (2, True, measurement)


@pytest.mark.parametrize("arguments", WRITING_COMMANDS.values(), ids=WRITING_COMMANDS)
def test_full_disk_gives_one_message(arguments):
    status, _, stderr = run_command(*arguments, "/dev/full")
    assert (status, stderr.count("\n"), "No space left" in stderr) == (2, 1, True)


def test_file_size_limit_keeps_the_earlier_result():
    files_before = {path: path.read_bytes() for path in Path().iterdir()}
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        status, _, stderr = run_command(*WRITING_COMMANDS["save"], "model.json")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (status, "File too large" in stderr) == (2, True)
    assert {path: path.read_bytes() for path in Path().iterdir()} == files_before


def test_colliding_output_names_get_distinct_files():
    gains = {"T 1": 1, "T/1": 2, "T_1-1": 3, "Ta": 4, "TA": 5}
    table = simulate_cell(1)
    table.assign(**{name: gain * table.y for name, gain in gains.items()}).to_csv("wide.csv", index=False)
    outputs = [word for number in range(4, 9) for word in ("--output", number)]
    arguments = ["fit", "wide.csv", "--input", "u", *outputs, "--model", MODEL]
    arguments += ["--save", "f.json", "--report", "f.html"]

    Path("f-Ta-2.html").write_text("notes")
    assert (run_command(*arguments).status, list(Path().glob("f-*.json"))) == (2, [])
    status, _, stderr = run_command(*arguments, "--force")
    saved_gains = {path.stem: round(rid.load(path).params["K"]) for path in Path().glob("f-*.json")}
    assert (status, saved_gains) == (0, {"f-T_1-2": 1, "f-T_1-3": 2, "f-T_1-1": 3, "f-Ta-2": 4, "f-TA-1": 5})
    assert {path.stem for path in Path().glob("*.html")} == saved_gains.keys()
    assert "Output 'T/1' is written to f-T_1-3.json and f-T_1-3.html." in stderr


def test_reproduce_keeps_a_foreign_file_in_its_directory():
    Path("index.html").write_text('<meta name="generator" content="robustid reproduce">')
    Path("run1.csv").rename("table1.csv")
    status, _, stderr = run_command("reproduce", "--out", ".")
    assert (status, "'table1.csv' exists" in stderr) == (2, True)
