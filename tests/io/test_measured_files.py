"""Instrument files, as they were saved."""

import numpy as np
import pytest

import robustid as rid

CELL = {"time": "Time", "input": "Current", "output": "Voltage"}

# The file, how to read it, its rows, and its last output.
FILES = [
    ("samsung-21700/sample_hppc_pulse.xlsx", {}, 403, 4.17163),
    ("samsung-21700/multipulse_hppc.xlsx", CELL, 1194, None),
    ("panasonic/us06.mat", CELL, 48_061, 3.34114),
    ("panasonic/hwfet.mat", {}, 75_955, None),
    ("panasonic/eis.csv", {"frequency": "ActFreq", "real": "Zreal1", "imag": "Zimg1"}, 54, None),
    (
        "supercap-maxwell/C_A4_DUT2_V1_Maxwell_25F_cut.csv",
        {"time": "time", "step": -3, "output": "value"},
        4894,
        0.002623,
    ),
    ("supercap-maxwell/C_A3_DUT2_V2_Maxwell_25F_cut.csv", {"step": -0.3, "output": "value"}, 29_126, None),
    ("daisy-heating/heating_system.dat", {"time": 1, "input": 2, "output": 3}, 801, 120.536),
    ("daisy-dryer/dryer.dat", {"dt": 0.08, "input": 1, "output": 2}, 1000, 4.6830789),
    ("tclab-dropouts/tclab-data-example.csv", {"input": "Q1", "output": "T1"}, 801, None),
    ("tclab-mimo/2nd_order_MIMO_data.txt", {"input": "heater 1", "output": "Temperature 1"}, 201, 49.93),
    ("cascaded-tanks/dataBenchmark.csv", {"dt": 4, "input": "uEst", "output": "yEst"}, 1024, 3.6831),
    ("borehole-trt/Linz.csv", {"time": "t [s]", "input": "P [W]", "output": "Tf"}, 4658, 25.63663705),
    ("polystyrene/creep_ps145_data.csv", {"step": 1, "step_time": 0}, 7199, 0.0006090759538),
    ("polystyrene/oscillation_ps145_data.csv", {}, 32, 30467 + 26961j),
    ("eis-exports/exampleData.csv", {"frequency": 1, "real": 2, "imag": 3}, 66, 0.01577148266 + 0.01015747456j),
    ("eis-exports/exampleDataBioLogic.mpt", {}, 43, 110.97003 - 2.3458567j),
    ("formats/gcpl.issue_149.mpt", {"time": "time/s", "input": "<I>/mA", "output": "Ewe/V"}, 132, None),
    ("formats/sample_data_maccor.csv", {}, 15, 3.716),
    ("formats/short.lvm", {"dt": 3.90625e-5, "input": 2, "output": "Response (Trigger)"}, 10, 1.212775),
    ("formats/long_single_header_multi_ch.lvm", {"dt": 0.000977, "input": "F", "output": "m_1"}, 16_384, 0.235689),
    ("formats/posemat7.mat", {"dt": 1, "input": "in", "output": "zn"}, 16_782, 2739),
    ("formats/scope_22.csv", {"time": "x-axis", "input": "1", "output": "4"}, 1000, 0.1424219),
]


@pytest.mark.parametrize(("name", "options", "rows", "last"), FILES, ids=[case[0] for case in FILES])
def test_every_row_is_read(records, name, options, rows, last):
    data = rid.read(records / name, **options)
    values = data.response if isinstance(data, rid.Spectrum) else data.y
    assert len(data) == rows
    assert np.isfinite(values).all()
    assert last is None or values[-1] == pytest.approx(last)
