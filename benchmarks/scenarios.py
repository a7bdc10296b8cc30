"""Seeded fitting problems that together reach every initializer and refiner, and fits of the measured records.

Each scenario has an error to minimise. For simulated data, it is the RMS distance of the fitted response from the
noise-free one, relative to the latter's standard deviation. For measured data, it is a free-run RMSE.
"""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np

import robustid as rid
from benchmarks.systems import (
    draw_curve,
    draw_formula_case,
    draw_hammerstein_case,
    draw_input,
    draw_noise,
    draw_structure,
)
from tests.support import measured as measured_records

NOISE_KINDS = (2.0, 1.5, 1.0, "bursts")
LAG, TWO_LAGS = "K/(1 + tau*s)", "K/((1 + tau1*s)*(1 + tau2*s))"


@dataclass(frozen=True)
class Scenario:
    data: object
    model: object
    compute_error: Callable[[rid.Fit], float]
    options: dict = field(default_factory=dict)


def build_scenario(data, model, noise_free, **options):
    """`noise_free` has one array for each of `data`, or is the one array."""
    datasets, noise_free = (data, noise_free) if isinstance(data, list) else ([data], [noise_free])

    def compute_error(fit):
        errors = []
        for dataset, part, expected in zip(datasets, fit.parts, noise_free, strict=True):
            if isinstance(dataset, rid.Spectrum):
                errors.append(np.sqrt(np.mean(np.abs((dataset.response - part.residuals) / expected - 1) ** 2)))
            else:
                errors.append(np.nanstd(dataset.y - part.residuals - expected) / expected.std())
        return float(np.mean(errors))

    return Scenario(data, model, compute_error, options)


def draw_transfer(rng, sample_count, max_terms=2):
    """Return a stable model with corners inside the band of `sample_count` samples at dt = 1, and its formula."""
    while True:
        term_count = int(rng.integers(1, max_terms + 1))
        corners = np.sort(np.exp(rng.uniform(np.log(12 / sample_count), np.log(0.4), term_count)))
        formula, values = draw_structure(rng, term_count, corners, rng.choice([-1, 1]) * rng.uniform(0.5, 3))
        if (system := rid.Transfer(formula).with_params(**values)).is_stable():
            return system, formula


def draw_levels(rng, sample_count):
    return np.repeat(rng.uniform(-1.7, 1.7, sample_count), rng.integers(3, 30))[:sample_count]


def add_noise(rng, noise_free, kinds=NOISE_KINDS):
    scale = 10 ** rng.uniform(-2.5, -1.3) * noise_free.std()
    return noise_free + draw_noise(rng, kinds[rng.integers(len(kinds))], noise_free.size, scale)


def draw_formula(rng):
    case = draw_formula_case(int(rng.integers(1 << 31)))
    return build_scenario(case.record, case.model, case.noise_free)


def draw_hammerstein(rng):
    case = draw_hammerstein_case(int(rng.integers(1 << 31)))
    return build_scenario(case.record, case.model, case.noise_free)


def draw_conditions(rng):
    """Any hold and initial state, on even or uneven steps."""
    count, skipped = int(rng.choice([500, 1500])), int(rng.choice([0, 0, 300]))
    system, formula = draw_transfer(rng, count)
    u = draw_input(rng, rng.choice(["prbs", "multisine"]), count + skipped) + rng.choice([0, 2])
    t = np.cumsum(rng.uniform(0.4, 1.6, u.size)) if rng.random() < 0.4 else np.arange(u.size, dtype=float)
    initial = ["rest", "steady", float(rng.normal())][rng.integers(3)]
    y = system.simulate(u, t=t, hold=rng.choice(["zoh", "linear", "backward"]), initial=initial)[skipped:]
    return build_scenario(rid.Record(u=u[skipped:], y=add_noise(rng, y), t=t[skipped:]), formula, y)


def draw_delay(rng):
    count = int(rng.choice([500, 2000]))
    formula = rng.choice(
        ["K*exp(-L*s)/(1 + tau*s)", "exp(-L*s)*(D + K/(1 + tau*s))", "K*exp(-L*s)*(1 - T*s)/(1 + tau*s)^2"]
    )
    values = {"K": 2, "L": rng.uniform(0, 40), "tau": 10 ** rng.uniform(0, 1.5), "D": 0.7, "T": rng.uniform(1, 9)}
    system = rid.Transfer(str(formula))
    u = draw_input(rng, rng.choice(["prbs", "multisine", "step"]), count)
    t = np.cumsum(rng.uniform(0.7, 1.3, count)) if rng.random() < 0.3 else np.arange(count, dtype=float)
    y = system.with_params(**{name: values[name] for name in system.names}).simulate(u, t=t)
    return build_scenario(rid.Record(u=u, y=add_noise(rng, y), t=t), system, y)


def draw_oscillator(rng):
    """Lightly damped or slowly growing."""
    count, frequency = 1000, 10 ** rng.uniform(-1.5, -0.2)
    growth_rate = rng.choice([-frequency * rng.uniform(0.005, 0.1), rng.uniform(0.5, 5) / count])
    system = rid.Transfer("b/(s^2 + a1*s + a0)" if rng.random() < 0.7 else "b/(s + a1)")
    values = {"b": frequency**2, "a1": -2 * growth_rate if "a0" in system.names else -growth_rate, "a0": frequency**2}
    u = draw_input(rng, "prbs", count)
    y = system.with_params(**{name: values[name] for name in system.names}).simulate(u, dt=1)
    return build_scenario(rid.Record(u=u, y=add_noise(rng, y, NOISE_KINDS[:3]), dt=1), system, y)


def draw_wiener(rng):
    u, tau = draw_levels(rng, 1500), 10 ** rng.uniform(0.3, 1.5)
    latent = rid.Transfer(LAG).with_params(K=1, tau=tau).simulate(u, dt=1)
    curve, values = draw_curve(rng, latent)
    y = curve.with_params(**values)(latent)
    free_knots = type(curve)(len(curve.names) + 1) if isinstance(curve, rid.Spline | rid.PiecewiseLinear) else curve
    return build_scenario(rid.Record(u=u, y=add_noise(rng, y), dt=1), rid.Wiener(LAG, free_knots), y)


def draw_two_inputs(rng):
    systems, formulas = zip(*(draw_transfer(rng, 1500, 1) for _ in range(2)), strict=True)
    u = np.column_stack([draw_levels(rng, 1500) + rng.choice([0, 2]) for _ in systems])
    y = rid.System(list(systems)).simulate(u, dt=1, initial=rng.choice(["rest", "steady"]))
    return build_scenario(rid.Record(u=u, y=add_noise(rng, y), dt=1), list(formulas), y)


def draw_several_datasets(rng):
    system, formula = draw_transfer(rng, 600)
    datasets, noise_free, offset_scale = [], [], rng.choice([0, 1])
    for kind in rng.choice(["step", "prbs", "multisine"], rng.integers(2, 4)):
        u = draw_input(rng, kind, 600)
        noise_free.append(system.simulate(u, dt=1, initial=rng.choice(["rest", "steady"])))
        datasets.append(rid.Record(u=u, y=add_noise(rng, noise_free[-1]) + offset_scale * rng.normal(), dt=1))
    if rng.random() < 0.3:
        frequency = np.geomspace(1e-3, 0.3, 30)
        noise_free.append(system.frequency_response(frequency))
        datasets.append(rid.Spectrum(frequency=frequency, response=noise_free[-1] * (1 + 0.01 * rng.normal(size=30))))
    return build_scenario(datasets, formula, noise_free)


def draw_spectrum(rng):
    text = rng.choice(["R0-p(R1,CPE1)", "R0-p(R1,C1)-p(R2,CPE2)", "L0-R0-p(R1,CPE1)-p(R2-W1,C2)", "R0-p(R1-Wo1,CPE1)"])
    circuit, values = rid.Circuit(str(text)), {}
    for name in circuit.names:
        is_order = name.startswith("CPE") and name.endswith("_1")
        decades = {"L": (-7, -6), "R": (-2.3, -1.5), "C": (-1, 1.5), "W": (-2.5, -1.5)}[name[0]]
        values[name] = (
            rng.uniform(0.6, 0.95) if is_order else 10 ** rng.uniform(*((1, 2) if name == "Wo1_1" else decades))
        )
    frequency = np.geomspace(1e-2, 1e4, rng.choice([50, 70, 900]))
    response = circuit.with_params(**values).frequency_response(frequency)
    noise = (
        0.004 * (rng.normal(size=(frequency.size, 2)) @ [1, 1j]) * np.where(rng.random(frequency.size) < 0.05, 100, 1)
    )
    return build_scenario(rid.Spectrum(frequency=frequency, response=response * (1 + noise)), circuit, response)


def draw_sensor_fault(rng):
    system, formula = draw_transfer(rng, 1000, 1)
    u = draw_levels(rng, 1000)
    noise_free = system.simulate(u, dt=1)
    y, fault = add_noise(rng, noise_free, NOISE_KINDS[:1]), rng.integers(3)
    if fault == 0:
        y = np.minimum(y, np.quantile(y, rng.uniform(0.6, 0.9)))
    for start in rng.integers(20, 900, 5) if fault else ():
        if fault == 1:
            y[start : start + rng.integers(10, 60)] = y[start]
        else:
            u[start] = 40.0
    return build_scenario(rid.Record(u=u, y=y, dt=1), formula, noise_free)


def draw_battery(rng):
    circuit, baseline = rid.Circuit("R0-p(R1,C1)"), rng.choice(["drift", "charge"])
    u = draw_levels(rng, 2000) + 0.5
    cell = circuit.with_params(R0=0.02, R1=0.015, C1=10 ** rng.uniform(2.3, 3.5)).with_polarity(rng.choice([-1, 1]))
    argument = np.arange(2000.0) if baseline == "drift" else np.cumsum(np.append(0, u[:-1]))
    argument /= np.ptp(argument)
    y = cell.simulate(u, dt=1) + 0.1 * argument + (0.2 * argument**3 if baseline == "charge" else 0)
    return build_scenario(rid.Record(u=u, y=add_noise(rng, y), dt=1), circuit, y, baseline=str(baseline))


def draw_undermodelled(rng):
    """The model lacks a term, so that the residuals hold model error."""
    system, _ = draw_transfer(rng, 1000, 3)
    u = draw_input(rng, rng.choice(["step", "prbs"]), 1000)
    y = system.simulate(u, dt=1)
    model = rng.choice([LAG, TWO_LAGS, "D + K/(1 + tau*s)"])
    return build_scenario(rid.Record(u=u, y=add_noise(rng, y), dt=1), str(model), y)


def draw_long_record(rng):
    system, formula = draw_transfer(rng, 3000)
    u = draw_levels(rng, 100_000)
    y = system.simulate(u, dt=1)
    return build_scenario(rid.Record(u=u, y=add_noise(rng, y, NOISE_KINDS[:3]), dt=1), formula, y)


def draw_selection(rng):
    scenario = [draw_hammerstein, draw_wiener, draw_delay, draw_conditions][rng.integers(4)](rng)
    return Scenario(scenario.data, None, scenario.compute_error)


# Each family's generator, and its number of scenarios.
FAMILIES = {
    "formula": (draw_formula, 100),
    "hammerstein": (draw_hammerstein, 100),
    "conditions": (draw_conditions, 60),
    "delay": (draw_delay, 40),
    "oscillator": (draw_oscillator, 30),
    "wiener": (draw_wiener, 30),
    "two_inputs": (draw_two_inputs, 20),
    "several_datasets": (draw_several_datasets, 30),
    "spectrum": (draw_spectrum, 40),
    "sensor_fault": (draw_sensor_fault, 24),
    "battery": (draw_battery, 16),
    "undermodelled": (draw_undermodelled, 40),
    "long_record": (draw_long_record, 10),
    "selection": (draw_selection, 24),
}


@cache
def load_measured_scenarios():
    """Empty unless ROBUSTID_RECORDS names the records' directory."""
    if "ROBUSTID_RECORDS" not in os.environ:
        return {}
    directory = Path(os.environ["ROBUSTID_RECORDS"])

    def build_measured_scenario(data, model, **options):
        training, test = data if isinstance(data, list | tuple) else (data, data)
        return Scenario(training, model, lambda fit: fit.validate(test).rmse, options)

    pulse = rid.read(directory / "samsung-21700/sample_hppc_pulse.xlsx")
    pulses = rid.read(directory / "samsung-21700/multipulse_hppc.xlsx", time="Time", input="Current", output="Voltage")
    heater = rid.read(directory / "tclab-dropouts/tclab-data-example.csv", input="Q1", output="T1")
    heaters = rid.read(directory / "tclab-mimo/2nd_order_MIMO_data.txt", time=1, input=[2, 3], output=4).split(0.25)
    borehole = rid.read(directory / "borehole-trt/Linz.csv", input="P", output="Tf").split(0.3)
    creep = rid.read(directory / "polystyrene/creep_ps145_data.csv", step=1, step_time=0)
    spectrum = rid.read(directory / "eis-exports/exampleData.csv", frequency=1, real=2, imag=3)
    spectrum = spectrum.where(spectrum.response.imag < 0)
    plate, dryer, tanks = (
        measured_records.read_heating_plate(directory).split(0.3),
        measured_records.read_dryer(directory),
        measured_records.read_tanks(directory),
    )
    cycles = measured_records.read_drive_cycles(directory)
    return {
        "pulse_cpe": build_measured_scenario(pulse, "R0 + 1/(Q*s^alpha) + 1/(C*s)"),
        "pulse_rc": build_measured_scenario(pulse, rid.Circuit("R0-p(R1,C1)-C2")),
        "pulses": build_measured_scenario(pulses.split(0.3), rid.Circuit("R0-p(R1,C1)-p(R2,C2)-C3")),
        "heater_two_lags": build_measured_scenario(heater, TWO_LAGS),
        "heater_delay": build_measured_scenario(heater, "K*exp(-L*s)/(1 + tau*s)"),
        "two_heaters": build_measured_scenario(heaters, "K*exp(-L*s)/(1 + tau*s)"),
        "borehole": build_measured_scenario(borehole, "K/(1 + sqrt(tau*s))"),
        "creep": build_measured_scenario(
            creep, "1/(V*s^alpha) + 1/(G*s^beta)", weighting="relative", fixed={"offset": 0}
        ),
        "plate": build_measured_scenario(plate, rid.Hammerstein(rid.Polynomial(2), "1/(1+(tau*s)^alpha)")),
        "dryer": build_measured_scenario(dryer, rid.Discrete(2, 2, 3)),
        "dryer_drift": build_measured_scenario(dryer, rid.Discrete(2, 2, 3), baseline="drift"),
        "tanks": build_measured_scenario(tanks, rid.Wiener(TWO_LAGS, rid.Spline(5))),
        "tanks_linear": build_measured_scenario(tanks, TWO_LAGS),
        "cycle_one_rc": build_measured_scenario(cycles, rid.Circuit("R0-p(R1,C1)"), baseline="charge"),
        "cycle_two_rc": build_measured_scenario(cycles, rid.Circuit("R0-p(R1,C1)-p(R2,C2)"), baseline="charge"),
        "spectrum_one_arc": build_measured_scenario(spectrum, rid.Circuit("R0-p(R1-Wo1,CPE1)")),
        "spectrum_two_arcs": build_measured_scenario(spectrum, rid.Circuit("R0-p(R1,C1)-p(R2-Wo1,C2)")),
    }


def list_scenarios(first_seed=0):
    """Return the keys that `get_scenario` accepts."""
    simulated = [f"{family}/{first_seed + k}" for family, (_, count) in FAMILIES.items() for k in range(count)]
    return [*simulated, *(f"measured/{name}" for name in load_measured_scenarios())]


def get_scenario(key):
    family, name = key.split("/")
    if family == "measured":
        return load_measured_scenarios()[name]
    return FAMILIES[family][0](np.random.default_rng([list(FAMILIES).index(family), int(name)]))
