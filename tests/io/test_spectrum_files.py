"""Spectra: units, signs, polar form and sweeps."""

import io

import numpy as np
import pytest

import robustid as rid
from tests.support.tables import join_lines, read_content

HERTZ = np.geomspace(1e4, 0.1, 30)
Z = 1 + 3 / (1 + 0.1j * HERTZ)
MODULUS, RADIANS = np.abs(Z), np.angle(Z)


def write_columns(header, *columns):
    return join_lines(header, *(",".join(map(str, row)) for row in zip(*columns, strict=True)))


@pytest.mark.parametrize(
    ("header", "columns"),
    [
        ("freq/Hz,Re(Z),Im(Z)", (HERTZ, Z.real, Z.imag)),
        ("f (kHz),Z',-Z''", (HERTZ / 1e3, Z.real, -Z.imag)),
        ("Frequency (KHz),Zre,Zim", (HERTZ / 1e3, Z.real, Z.imag)),
        ("Frequency(khz),Zre,Zim", (HERTZ / 1e3, Z.real, Z.imag)),
        ("Freq (mHz),Zre,Zim", (HERTZ * 1e3, Z.real, Z.imag)),
        ("Freq (rpm),Zre,Zim", (HERTZ * 60, Z.real, Z.imag)),
        ("omega,real,imag", (2 * np.pi * HERTZ, Z.real, Z.imag)),
        ("Angular frequency (1/s),G',G''", (2 * np.pi * HERTZ, Z.real, Z.imag)),
        ("f,Zre,Zim", (HERTZ, Z.real, -Z.imag)),
        ("f,-Z',-Z''", (HERTZ, -Z.real, -Z.imag)),
        ("f,Zreal (Ω),Zimag (mΩ)", (HERTZ, Z.real, 1e3 * Z.imag)),
        ("Frequency(Hz),E Real,E Imag,Z Real,Z Imag", (HERTZ, MODULUS, MODULUS, Z.real, Z.imag)),
        ("f,|Z|,phase (deg)", (HERTZ, MODULUS, np.degrees(RADIANS))),
        ("f,|Z|,-phase", (HERTZ, MODULUS, -np.degrees(RADIANS))),
        ("f,Zmod,Zphz", (HERTZ, MODULUS, RADIANS)),
        ("f,Magnitude (dB),Phase (rad)", (HERTZ, 20 * np.log10(MODULUS), RADIANS)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_spectrum_is_in_hertz_with_its_true_sign(header, columns):
    spectrum = read_content(write_columns(header, *columns))
    assert (spectrum.frequency, spectrum.response) == (pytest.approx(HERTZ), pytest.approx(Z))


@pytest.mark.parametrize("unit", ["furlongs", "MHZ", "mhz", "V"])
def test_unknown_frequency_unit_is_rejected(unit):
    text = write_columns(f"Frequency ({unit}),Zre,Zim", HERTZ, Z.real, Z.imag)
    with pytest.raises(rid.InputError, match="--unit 'Frequency=Hz'"):
        read_content(text)
    assert read_content(text, units={"Frequency": "Hz"}).frequency == pytest.approx(HERTZ)


def test_phase_unit_that_the_data_cannot_show_is_rejected():
    text = write_columns("a,b,c", HERTZ, np.ones(30), np.full(30, -0.5))
    with pytest.raises(rid.InputError, match="degrees or in radians"):
        read_content(text, frequency=1, modulus=2, phase=3)
    spectrum = read_content(text, frequency=1, modulus=2, phase=3, units={"c": "rad"})
    assert spectrum.response == pytest.approx(np.exp(-0.5j))


@pytest.mark.parametrize(
    ("order", "expected_lengths"),
    [
        ([*range(30)] * 3, [30, 30, 30]),
        ([*range(30), *range(29, -1, -1)], [30, 30]),
        ([*range(30), *range(12)], [30, 12]),
        ([*range(15, 30), *range(15)], [30]),
        (np.repeat(range(30), 3), [90]),
        (np.random.default_rng(0).permutation(30), [30]),
    ],
    ids=["repeated", "down and up", "aborted", "two ranges", "repeated points", "unordered"],
)
def test_sweeps_are_separate_datasets(order, expected_lengths):
    text = write_columns("f,re,im", HERTZ[order], Z.real[order], Z.imag[order])
    assert [len(spectrum) for spectrum in rid.read_all(io.StringIO(text))] == expected_lengths


def test_condition_picks_one_sweep():
    text = write_columns(
        "f,re,im,cycle", *(np.tile(values, 2) for values in (HERTZ, Z.real, Z.imag)), np.repeat([1, 2], 30)
    )
    assert read_content(text, only="cycle = 2").scored.tolist() == [False] * 30 + [True] * 30
