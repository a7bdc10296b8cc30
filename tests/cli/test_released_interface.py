"""The commands, options, JSON keys and table columns of release 0.1.0's manual. Users' scripts depend on them."""

import json

import numpy as np
import pytest
import typer

import robustid as rid
from robustid.cli.main import app
from tests.support.cells import MODEL
from tests.support.commands import run_command

FORMAT_OPTIONS = "--sheet --decimal --day-first --month-first"
RECORD_OPTIONS = "--time --input --output --dt --step --step-time --hold --initial"
SPECTRUM_OPTIONS = "--frequency --real --imag --rad-per-s --hertz --negated-imag --plain-imag"
SELECTION_OPTIONS = "--window --skip --only --repair-input"
MODEL_OPTIONS = "--model --circuit --discrete --input-curve --output-curve --baseline"
ESTIMATOR_OPTIONS = "--fix --bound --start --noise-in --loss --weighting --max-iterations"
RECORD_FILE_OPTIONS = f"{FORMAT_OPTIONS} {RECORD_OPTIONS}"
DATA_FILE_OPTIONS = f"{RECORD_FILE_OPTIONS} {SPECTRUM_OPTIONS} {SELECTION_OPTIONS}"
OPTIONS_BY_COMMAND = {
    "fit": f"{DATA_FILE_OPTIONS} {MODEL_OPTIONS} {ESTIMATOR_OPTIONS} --compare --spectrum --holdout --validate "
    "--state-samples --separate-offsets --shared-offset --at --save --report --json",
    "validate": f"{DATA_FILE_OPTIONS} --state-samples --json",
    "simulate": f"{RECORD_FILE_OPTIONS} --out --charge",
    "export": "--out --to --band --tolerance --dt --at --name",
    "track": f"{RECORD_FILE_OPTIONS} {MODEL_OPTIONS} --from --memory --memory-samples --horizon --fix --start "
    "--noise-in --every --checkpoint --plot --json",
    "batch": f"{DATA_FILE_OPTIONS} {MODEL_OPTIONS} {ESTIMATOR_OPTIONS} --group --out --workers --scheduler",
    "example": "--out --second",
    "reproduce": "--out --runs --workers --scheduler",
}

SCORE_KEYS = "samples rmse fit_percent median_error outliers inlier_rmse inlier_fit_percent"
FIT_KEYS = f"model params stderr units fixed converged warnings loss scale ranges curves correlation {SCORE_KEYS}"
DATASET_KEYS = f"read weighting width noise {SCORE_KEYS}"
RECORD_KEYS = f"{DATASET_KEYS} noise_in hold initial resting_output polarity outlier_times"
SPECTRUM_KEYS = f"{DATASET_KEYS} outlier_frequencies"
VALIDATION_KEYS = f"{SCORE_KEYS} initial warnings"
TRACK_KEYS = "time measured prediction outlier K K.stderr"
BATCH_COLUMNS = f"file group model K K.stderr K.low K.high {SCORE_KEYS} converged findings error"


def find_missing(expected, actual):
    """Return the space-separated names in `expected` that are not in `actual`."""
    return [name for name in expected.split() if name not in actual]


@pytest.mark.parametrize("command", OPTIONS_BY_COMMAND)
def test_command_accepts_its_released_options(command):
    parameters = typer.main.get_command(app).commands[command].params
    options = {option for parameter in parameters for option in (*parameter.opts, *parameter.secondary_opts)}
    assert not find_missing(OPTIONS_BY_COMMAND[command], options)


def test_record_fit_has_the_released_keys(fit_log):
    options = ["--input-curve", "poly:1", "--at", 1, "--holdout", 0.25, "--compare", "--model K/s --input-curve poly:1"]
    result = json.loads(fit_log("--json", *options).stdout)
    assert not find_missing(f"{FIT_KEYS} {RECORD_KEYS} operating_point validation comparison", result)
    assert not find_missing("source rows columns units notes", result["read"])
    assert not find_missing("alpha beta scale loc", result["noise"])
    assert not find_missing("x y knots", next(iter(result["curves"].values())))
    assert not find_missing("at gain model params", result["operating_point"])
    assert not find_missing("model options score unknowns rmse median_error note", result["comparison"][0])
    assert not find_missing(VALIDATION_KEYS, result["validation"])


def test_spectrum_and_joint_fits_have_the_released_keys(fit_log, tmp_path):
    frequency = np.geomspace(1e-3, 1, 25)
    response = rid.Transfer(MODEL).with_params(K=2, tau=8).frequency_response(frequency)
    np.savetxt(path := tmp_path / "spectrum.txt", np.column_stack([frequency, response.real, response.imag]))
    options = ["--frequency", 1, "--real", 2, "--imag", 3, "--model", MODEL, "--json"]
    assert not find_missing(f"{FIT_KEYS} {SPECTRUM_KEYS}", json.loads(run_command("fit", path, *options).stdout))
    joint = json.loads(fit_log("--spectrum", path, *options).stdout)
    assert not find_missing(FIT_KEYS, joint)
    assert not find_missing(RECORD_KEYS, joint["parts"][0])
    assert not find_missing(SPECTRUM_KEYS, joint["parts"][1])


@pytest.mark.slow
def test_several_outputs_are_nested_under_one_key(two_input_arguments):
    result = json.loads(run_command("fit", *two_input_arguments, "--output", "T1", "--output", "T2", "--json").stdout)
    assert (list(result), list(result["outputs"])) == (["outputs"], ["T1", "T2"])
    assert not find_missing(f"{FIT_KEYS} {RECORD_KEYS}", result["outputs"]["T2"])


def test_validate_has_the_released_keys(saved_fit_path, log_path):
    result = json.loads(run_command("validate", saved_fit_path, log_path, "--json").stdout)
    assert not find_missing(VALIDATION_KEYS, result)


def test_track_has_the_released_keys_and_columns(log_path):
    arguments = ["track", log_path, "--model", MODEL, "--every", 400]
    assert not find_missing(TRACK_KEYS, json.loads(run_command(*arguments, "--json").stdout))
    assert not find_missing(TRACK_KEYS, run_command(*arguments).stdout.splitlines()[0].split(","))


def test_batch_has_the_released_columns(log_path):
    result = run_command("batch", log_path, "--group", "pulses", "--workers", 1)
    assert not find_missing(BATCH_COLUMNS, result.stdout.splitlines()[0].split(","))
