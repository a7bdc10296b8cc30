import subprocess

import numpy as np
import pytest

import robustid as rid
from tests.export.runners import BAND, CELL, DT, require_program


def run_octave(commands, directory):
    command = ["octave-cli", "--eval", f"pkg load control; {commands}"]
    result = subprocess.run(command, cwd=directory, capture_output=True, text=True)
    if "package control is not installed" in result.stderr:
        pytest.skip("Octave's control package is not installed")
    assert result.returncode == 0, result.stderr
    return np.array(result.stdout.split(), dtype=float)


@require_program("octave-cli")
def test_octave_accepts_reserved_words_as_names(tmp_path):
    variables = {"end": "end_model", "function": "function_model", "until": "until_model"}
    variables |= {name: name for name in ("End", "ss", "zeros", "clear", "A", "D")}
    commands = ""
    for index, (name, variable) in enumerate(variables.items()):
        script = rid.approximate("3" if name == "zeros" else "3/(1 + s)", BAND).to_matlab(name=name)
        (tmp_path / f"script{index}.m").write_text(script)
        commands += f"script{index}; script{index}; disp(dcgain({variable})); builtin('clear', '{variable}'); "
    assert run_octave(commands, tmp_path) == pytest.approx([3] * len(variables))


@require_program("octave-cli")
@pytest.mark.parametrize("dt", [None, DT])
def test_matlab_script_gives_model_response_in_octave(dt, tmp_path):
    approximation, frequencies = rid.approximate(CELL, (1e-3, 1)), [1e-3, 1e-2]
    (tmp_path / "model.m").write_text(approximation.to_matlab(dt, name="plant"))
    commands = f"model; z = freqresp(plant, 2*pi*{frequencies})(:); printf('%.12g ', [real(z), imag(z)]')"
    response = run_octave(commands, tmp_path).view(complex)
    assert response == pytest.approx(
        CELL.frequency_response(frequencies), rel=approximation.error + (0.004 if dt else 0)
    )
