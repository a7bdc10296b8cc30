"""Public records, split as they are fitted and tested. docs/results.md credits them."""

import numpy as np

import robustid as rid


def read_heating_plate(directory):
    return rid.read(directory / "daisy-heating/heating_system.dat", time=1, input=2, output=3)


def read_dryer(directory):
    return rid.read(directory / "daisy-dryer/dryer.dat", dt=0.08, input=1, output=2).split(0.5)


def read_tanks(directory):
    path = directory / "cascaded-tanks/dataBenchmark.csv"
    return [rid.read(path, dt=4, input=f"u{part}", output=f"y{part}") for part in ("Est", "Val")]


def read_drive_cycles(directory):
    """Read US06 and HWFET, each until 2.2 Ah has been drawn."""
    cycles = []
    for name in ("us06", "hwfet"):
        record = rid.read(directory / f"panasonic/{name}.mat", time="Time", input="Current", output="Voltage")
        drawn_charge = -np.cumsum(record.u[:-1] * np.diff(record.t)) / 3600
        cycles.append(record.window(end=record.t[np.argmax(drawn_charge > 2.2)]))
    return cycles
