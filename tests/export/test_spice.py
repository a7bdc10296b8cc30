import subprocess

import numpy as np
import pytest

import robustid as rid
from tests.export.runners import BAND, CELL, assert_close, require_program
from tests.support.systems import MODELS, fill_values


def run_ngspice(ladder, source, analysis, directory, name="ladder"):
    (directory / "test.cir").write_text(
        f"test\n{ladder}X1 a 0 {name}\nI1 0 a {source}\n.control\n{analysis}\nwrdata out.txt v(a)\nquit\n.endc\n.end\n"
    )
    subprocess.run(["ngspice", "-b", "test.cir"], cwd=directory, check=True, capture_output=True)
    return np.loadtxt(directory / "out.txt").T


@pytest.mark.slow
@require_program("ngspice")
@pytest.mark.parametrize(
    "model", [CELL, MODELS["circuit"], fill_values(rid.Circuit("L0-R0-p(R1,CPE1)"), L0=1e-4)], ids=str
)
def test_ngspice_agrees_with_model(model, tmp_path):
    ladder = rid.approximate(model, (1e-3, 1e3)).to_spice()
    error = float(ladder.split("at most ")[1].split()[0]) * 1.05
    assert all(float(line.split()[-1]) > 0 for line in ladder.splitlines() if line[0] in "RCL")
    frequencies, real, imag = run_ngspice(ladder, "dc 0 ac 1", "ac dec 20 1e-3 1e3", tmp_path)
    assert np.abs((real + 1j * imag) / model.frequency_response(frequencies) - 1).max() <= error <= 0.0105
    t, y = run_ngspice(ladder, "pwl(0 0 1 2 10 2 11 0)", "tran 0.01 30", tmp_path)
    if not model.formula.inductances:
        uniform_times = np.arange(0, 30, 0.05)
        expected = model.simulate(np.interp(uniform_times, [0, 1, 10, 11], [0, 2, 2, 0]), dt=0.05, hold="linear")
        assert_close(np.interp(uniform_times, t, y) * model.polarity, expected, error)


@require_program("ngspice")
@pytest.mark.parametrize(("name", "expected"), [("gnd", "gnd_model"), ("Temper", "Temper_model"), ("end", "end")])
def test_ngspice_accepts_reserved_words_as_names(name, expected, tmp_path):
    ladder = rid.approximate("1 + 2/(1 + s)", BAND).to_spice(name=name)
    assert run_ngspice(ladder, "dc 1", "op", tmp_path, expected)[-1] == pytest.approx(3)
    assert (f"The name is {expected}" in ladder) == (name != expected)


@pytest.mark.parametrize(
    ("units", "impedance_scale", "time_scale", "note"),
    [
        ({"input": "mA", "output": "V", "time": "s"}, 1e3, 1, "input is converted from mA to A"),
        ({"input": "A", "output": "mV", "time": "min"}, 1e-3, 60, "from 1.667e-06 to 0.8333 Hz"),
        ({"input": "µA"}, 1e6, 1, "output has no unit: V is assumed"),
        ({"response": "mΩ"}, 1e-3, 1, "converted from mOhm to Ohm"),
        ({"input": "W", "output": "°C"}, 1, 1, "1 V here represents 1 degC"),
        ({}, 1, 1, "input has no unit: A is assumed"),
    ],
)
def test_spice_values_are_si(units, impedance_scale, time_scale, note):
    model = rid.Circuit("L0-R0-p(R1,C1)").with_params(L0=1e-3, R0=2, R1=3, C1=4).with_units(units)
    ladder = rid.approximate(model, BAND).to_spice()
    values = [float(line.split()[-1]) for line in ladder.splitlines() if line[0] in "RCL"]
    assert values == pytest.approx(
        [
            1e-3 * impedance_scale * time_scale,
            2 * impedance_scale,
            3 * impedance_scale,
            4 * time_scale / impedance_scale,
        ],
        abs=0,
        rel=1e-6,
    )
    assert note in ladder


@require_program("ngspice")
@pytest.mark.parametrize("is_spectrum", [False, True])
def test_ngspice_gives_ohms_for_files_in_milli_units(is_spectrum, tmp_path):
    if is_spectrum:
        frequencies = np.geomspace(1e-3, 1, 30)
        z = 50 + 30 / (1 + 20j * np.pi * frequencies)
        header, columns = "Frequency (Hz),Z real (mΩ),Z imag (mΩ)", [frequencies, z.real, z.imag]
    else:
        t = np.arange(100.0)
        voltage = 3.7 + (t >= 10) * 2 * (0.05 - 0.03 * np.expm1(-(t - 10) / 10))
        header, columns = "time (s),current (mA),voltage (V)", [t, 2000.0 * (t >= 10), voltage]
    np.savetxt(tmp_path / "log.csv", np.transpose(columns), delimiter=",", header=header, comments="", encoding="utf-8")
    rid.save(rid.fit(rid.read(tmp_path / "log.csv"), rid.Circuit("R0-p(R1,C1)")), tmp_path / "fit.json")
    approximation = rid.approximate(rid.load(tmp_path / "fit.json"))
    frequencies, real, imag = run_ngspice(approximation.to_spice(), "dc 0 ac 1", "ac dec 3 1e-3 1", tmp_path)
    assert real + 1j * imag == pytest.approx(0.05 + 0.03 / (1 + 20j * np.pi * frequencies), rel=1e-4)
    for text in (approximation.to_matlab(), approximation.to_python(), approximation.to_c(1)):
        assert ("response in mOhm" if is_spectrum else "input in mA") in text
