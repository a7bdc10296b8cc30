"""Unit conversion: spellings, factors, offsets and errors."""

import math
import random
import subprocess
import sys

import pytest

from robustid import InputError
from robustid.io.units import Conversion, compute_conversion

EQUAL_SPELLINGS = [
    ("A", "Amps", "amp", "AMPS", "amperes", "Adc", "[A]"),
    ("V", "Volts", "Volt", "v", "VDC", "V DC"),
    ("mV", "mv", "millivolts", "mVolt"),
    ("Ω", "\u2126", "Ohm", "ohms", "OHM"),
    ("mOhm", "mohm", "mΩ", "milliohm", "mOhms"),
    ("kOhm", "KOhm", "kΩ", "KOHM"),
    ("Ohm.cm²", "Ω·cm^2", "ohm*cm**2", "Ωcm2", "Ohm cm2", "cm²·Ω", "ohm-cm2"),
    ("µA", "μA", "uA", "microamps"),
    ("°C", "degC", "deg C", "ºC", "℃", "C", "Deg. C", "degrees Celsius", "° C", "oC"),
    ("°F", "degF", "F", "deg_F"),
    ("mA.h", "mAh", "mA·h", "mA h", "mAhr", "mA-hr", "mah"),
    ("L/min", "l/min", "lpm", "LPM", "litres per minute", "L min-1", "L·min⁻¹", "l/min."),
    ("m3/h", "m^3/h", "m³/hr", "m^(3)/h"),
    ("W/m.K", "W/(m·K)", "W/m/K"),
    ("barg", "bar(g)", "bar (g)", "BARG"),
    ("bar", "bara", "Bar"),
    ("kW", "KW", "kw"),
    ("N", "Newtons"),
    ("rpm", "RPM", "rev/min", "U/min"),
    ("%", "percent", "%RH"),
    ("kHz", "KHz", "khz"),
    ("NTU", "ntu"),
    ("[EIS]", "EIS"),
]


@pytest.mark.parametrize("spellings", EQUAL_SPELLINGS, ids=lambda spellings: spellings[0])
def test_equal_spellings_need_no_conversion(spellings):
    for spelling in spellings:
        assert compute_conversion(spelling, spellings[0]) == compute_conversion(spellings[0], spelling) == (1, 0)


@pytest.mark.parametrize(
    ("source", "target", "scale", "offset"),
    [
        ("mA", "Amps", 1e-3, 0), ("ma", "amps", 1e-3, 0), ("μA", "mA", 1e-3, 0), ("mohm", "KOhm", 1e-6, 0),
        ("MOhm", "mOhm", 1e9, 0), ("Ohm.cm²", "Ω m2", 1e-4, 0), ("V/mA", "Ω", 1e3, 0), ("mA.h", "Ah", 1e-3, 0),
        ("mAh", "C", 3.6, 0), ("mF", "F", 1e-3, 0), ("°C", "K", 1, 273.15), ("C", "K", 1, 273.15),
        ("°F", "deg C", 5 / 9, -160 / 9), ("C", "F", 1.8, 32), ("ºC", "mK", 1e3, 273150), ("°F/min", "K/s", 1 / 108, 0),
        ("l/h", "lpm", 1 / 60, 0), ("m3/h", "L/min", 1000 / 60, 0), ("cfm", "L/min", 28.316846592, 0),
        ("kPa", "bar", 0.01, 0), ("psi", "mbar", 68.94757293168, 0), ("psig", "barg", 0.06894757293168, 0),
        ("mmHg", "Pa", 133.322387415, 0), ("ppm", "%", 1e-4, 0), ("KW", "W", 1e3, 0), ("kN", "Newtons", 1e3, 0),
        ("rpm", "Hz", 1 / 60, 0), ("rpm", "rad/s", math.pi / 30, 0), ("rad/s", "Hz", 0.5 / math.pi, 0),
        ("1/min", "rpm", 1, 0), ("1/s", "Hz", 1, 0), ("deg", "rad", math.pi / 180, 0), ("g", "m/s²", 9.80665, 0),
        ("g", "kg", 1e-3, 0), ("min.", "s", 60, 0), ("mS", "s", 1e-3, 0), ("Hours", "s", 3600, 0),
        ("0.1 mA", "A", 1e-4, 0), ("10^-3 V", "V", 1e-3, 0), ("knots", "m/s", 1852 / 3600, 0),
        ("mVrms", "Vrms", 1e-3, 0), ("mV vs. Ref", "V vs. Ref", 1e-3, 0), ("widgets/s", "widgets/min", 60, 0),
    ],
)  # fmt: skip
def test_conversion_has_expected_scale_and_offset(source, target, scale, offset):
    assert compute_conversion(source, target) == pytest.approx((scale, offset), rel=1e-11)
    assert compute_conversion(target, source) == pytest.approx((1 / scale, -offset / scale), rel=1e-11)


@pytest.mark.parametrize("placeholder", ["", "-", "[-]", "a.u.", "arb. units", "n/a"])
def test_placeholder_states_no_unit(placeholder):
    assert compute_conversion(placeholder, "mV") == compute_conversion("mV", placeholder) == Conversion()


@pytest.mark.parametrize(
    ("source", "target", "cause"),
    [
        ("V", "A", "different quantities"), ("Ohm.cm²", "Ω", "different quantities"), ("%", "deg", "different"),
        ("Nm", "nm", "different"), ("Pa", "pA", "different"), ("counts", "%", "different"), ("C", "V", "different"),
        ("barg", "bar", "gauge"), ("psig", "kPa", "gauge"), ("-", "%", "fraction"), ("mfoo", "foo", "not a known"),
        ("mFoo", "MFoo", "not a known"), ("sccm", "L/min", "different"), ("dBm", "mW", "not a known"),
        ("pH", "mH", "not a known"), ("MA", "A", "ambiguous"), ("MV", "mV", "ambiguous"), ("mhz", "Hz", "ambiguous"),
        ("MOHM", "Ohm", "ambiguous"), ("mhz", "MHz", "ambiguous"), ("Vpp", "V", "not a known"),
    ],
)  # fmt: skip
def test_error_names_cause_and_remedy(source, target, cause):
    for pair in ((source, target), (target, source)):
        with pytest.raises(InputError, match=f"{cause}.*--unit.*--scale"):
            compute_conversion(*pair)


@pytest.mark.parametrize(
    "text",
    ["9**9**9", "m**9**9**9", "(((9^30)^30)^30)^30 m", "1e99^30 m", "(" * 5000, "m/0", "m" * 10**5, "exit()"],
    ids=lambda text: text[:20],
)
def test_unit_text_is_never_evaluated(text):
    with pytest.raises(InputError):
        compute_conversion(text, "m")


def test_random_text_converts_or_raises_input_error():
    generator = random.Random(0)
    tokens = [*"mkMVACFKgs/()^.-*°%Ω²0129 ", "**", "Ohm", "deg", "1e99", "^30", "^0.5", "bar", "rpm", "decibel", "nan"]
    for _ in range(3000):
        source, target = ("".join(generator.choices(tokens, k=generator.randint(1, 6))) for _ in range(2))
        try:
            scale, offset = compute_conversion(source, target)
        except InputError:
            continue
        assert 0 < scale < math.inf and math.isfinite(offset)


def test_spellings_and_prefixes_do_not_load_pint():
    code = (
        "import sys; from robustid.io.units import compute_conversion as convert\n"
        "convert('Amps', 'A'), convert('deg C', 'C'), convert('mA.h', 'Ah'), convert('-', 'V')\n"
        "assert 'pint' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
