"""Simulated files in the layouts of instruments and loggers, fitted through the command line."""

import io
import json
from pathlib import Path

import pandas as pd
import pytest

import robustid as rid
from tests.support.commands import run_command

SAMPLES = Path(__file__).parents[1] / "io" / "samples"
CIRCUIT, LAG = ["--circuit", "R0-p(R1,C1)"], ["--model", "K/(1+tau*s)"]
# Each system is its model options, its true parameters and its row count.
CELL = (CIRCUIT, {"R0": 0.05, "R1": 0.03, "C1": 4000}, 48)
ROOM = (LAG, {"K": 5, "tau": 1800}, 48)
SCOPE = (LAG, {"K": 2, "tau": 1e-4}, 70)
SPECTRUM = (CIRCUIT, {"R0": 10, "R1": 100, "C1": 1e-5}, 21)
POWER = "--input power --output temperature"
CASES = [
    ("minutes_beside_clock.txt", "--time TestTime", CELL),
    ("milliseconds_labelled_s.csv", "--time Time --unit Time=ms", CELL),
    ("milliseconds_labelled_s.csv", "--time DateTime", CELL),
    ("epoch_ms.csv", POWER, ROOM),
    ("epoch_ns.csv", POWER, ROOM),
    ("clock_change_spring.csv", POWER + " --timezone Europe/Berlin", ROOM),
    ("clock_change_autumn.csv", POWER, ROOM),
    ("clock_change_autumn.csv", POWER + " --timezone Europe/Berlin", ROOM),
    ("increment_in_header.csv", "--input CH1 --output CH2", SCOPE),
    ("increment_in_header.csv", "--time 1 --input 2 --output 3", SCOPE),
    ("settings_beside_samples.csv", "--time 4 --output 5 --step 1 --step-time 0", SCOPE),
    ("unsigned_current.txt", "", CELL),
    ("negated_real.csv", "--frequency 1 --real 2 --imag 3", SPECTRUM),
    ("mixed_units.csv", "", SPECTRUM),
    ("sweeps.csv", "--dataset 3", (CIRCUIT, {"R0": 10, "R1": 200}, 21)),
    ("table_before_spectrum.DTA", "", SPECTRUM),
    ("table_after_spectrum.DTA", "", SPECTRUM),
    ("text_footer.txt", "--time 1 --output 2 --step 1 --step-time 9", (LAG, {"K": 200, "tau": 60}, 260)),
    ("long_footer.par", "--frequency 2 --real 3 --imag 4", SPECTRUM),
    ("nested_summary_rows.csv", "--time Total_Time", CELL),
    ("line_below_header.z", "", SPECTRUM),
    ("header_in_one_cell.txt", "", SPECTRUM),
    ("tab_before_date.csv", "--time Test_Time", CELL),
    ("midnight_bare_date.txt", "", CELL),
    ("clock_correction.csv", "", (CIRCUIT, CELL[1] | {"C1": 200}, 120)),
    ("on_off.csv", "--input Heater --output Temperature", ROOM),
    ("long_format.csv", "--input sensor.power --output sensor.room", ROOM),
    ("split_output.csv", "--input-file split_input.csv", ROOM),
    ("polar.csv", "", SPECTRUM),
    ("sample_time.mat", "", ROOM),
    ("struct_array.mat", "", (*ROOM[:2], 48 + 30)),
    ("struct_array.mat", "--dataset 2", (*ROOM[:2], 30)),
    ("plain.h5", POWER, ROOM),
]


@pytest.fixture(autouse=True)
def enter_sample_directory(monkeypatch):
    monkeypatch.chdir(SAMPLES)


def split_options(text):
    """Split at spaces. A column name that contains " Time" is written with an underscore."""
    return [option.replace("_Time", " Time") for option in text.split()]


@pytest.mark.slow
@pytest.mark.parametrize(("name", "options", "system"), CASES, ids=[f"{name} {options}" for name, options, _ in CASES])
def test_fit_gives_the_true_values_from_every_row(name, options, system, tmp_path):
    model, expected, row_count = system
    result = run_command("fit", name, *model, *split_options(options), "--save", tmp_path / "fit.json")
    assert result.status == 0, result.stderr
    fit = rid.load(tmp_path / "fit.json")
    assert {key: fit.params[key] for key in expected} == pytest.approx(expected, rel=0.01)
    assert sum(summary.source.rows for summary in fit.summaries) == row_count


@pytest.mark.parametrize(
    ("name", "options", "remedy"),
    [
        ("milliseconds_labelled_s.csv", "--time Time", "--unit 'Time=ms'"),
        ("clock_change_spring.csv", POWER, "--timezone Europe/Berlin"),
        ("sweeps.csv", "", "--dataset"),
        ("polar.csv", "--unit Phse=deg", "'Phse', which is none of the columns"),
    ],
)
def test_ambiguous_file_is_refused_with_its_remedy(name, options, remedy):
    result = run_command("fit", name, *LAG, *split_options(options))
    assert result.status == 2
    assert remedy in result.stderr


@pytest.mark.parametrize("options", [[], ["--group", "cycle number"]])
def test_batch_fits_each_sweep(options):
    result = run_command("batch", "sweeps.csv", *CIRCUIT, "--workers", 1, *options)
    assert pd.read_csv(io.StringIO(result.stdout)).R1.tolist() == pytest.approx([100, 100, 200], rel=0.01)


def write_heater_log(path, unit, factor):
    pd.read_csv("epoch_ms.csv").assign(power=lambda log: factor * log.power, spare=1).rename(
        columns={"power": f"power ({unit})"}
    ).to_csv(path, index=False)
    return path


def test_batch_rows_share_the_first_rows_units(tmp_path):
    paths = [
        write_heater_log(tmp_path / f"{unit}.csv", unit, factor) for unit, factor in (("kW", 1), ("W", 1e3), ("V", 2))
    ]
    table = rid.batch(
        paths, LAG[1], read={"input": "power", "output": "temperature"}, workers=1, out=tmp_path / "table.csv"
    )
    assert table.K.tolist() == pytest.approx([5, 5, 2.5], rel=0.01)
    assert "converted from W to kW" in table.findings[1]
    assert "its file's own units" in table.findings[2]


def test_validate_finds_the_fitted_column_in_another_unit(tmp_path):
    first, second = write_heater_log(tmp_path / "a.csv", "kW", 1), write_heater_log(tmp_path / "b.csv", "W", 1e3)
    run_command("fit", first, *LAG, *POWER.split(), "--save", tmp_path / "fit.json")
    assert json.loads(run_command("validate", tmp_path / "fit.json", second, "--json").stdout)["rmse"] < 0.01


def test_validate_uses_the_fitted_tags(tmp_path):
    tags = ["--input", "sensor.power", "--output", "sensor.room"]
    run_command("fit", "long_format.csv", *LAG, *tags, "--save", tmp_path / "fit.json")
    assert json.loads(run_command("validate", tmp_path / "fit.json", "long_format.csv", "--json").stdout)["rmse"] < 0.01


def test_input_file_is_never_overwritten(tmp_path):
    (input_file := tmp_path / "input.csv").write_bytes(content := Path("split_input.csv").read_bytes())
    fit = rid.fit(rid.read("split_output.csv", input_file=input_file), LAG[1])
    for write in (rid.save, rid.write_report):
        with pytest.raises(rid.InputError, match="being read"):
            write(fit, input_file, force=True)
    assert input_file.read_bytes() == content
