import runpy

import pytest

import robustid as rid
from tests.support.commands import run_command


def test_python_export_has_the_fitted_pole(saved_fit_path, tmp_path):
    assert run_command("export", saved_fit_path, "--out", path := tmp_path / "plant.py").stderr.startswith("1 state;")
    assert -1 / runpy.run_path(path)["A"][0, 0] == pytest.approx(rid.load(saved_fit_path).params["tau"])


@pytest.mark.parametrize(
    ("export_format", "expected"), [("c", "model_step"), ("spice", ".subckt"), ("matlab", "ss(A, B, C, D)")]
)
def test_export_prints_the_requested_format(saved_fit_path, export_format, expected):
    assert expected in run_command("export", saved_fit_path, "--to", export_format).stdout


def test_export_requires_a_format(saved_fit_path):
    assert "--to c" in run_command("export", saved_fit_path).stderr
