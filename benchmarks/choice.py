"""Automatic structure selection: accuracy on random systems, speed, and measured records (with ROBUSTID_RECORDS).

python -m benchmarks.choice [systems] [speed] [measured]
"""

import os
import time
import warnings
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from scipy.signal import lfilter
from sysidentpy.basis_function import Polynomial
from sysidentpy.model_structure_selection import FROLS
from sysidentpy.parameter_estimation import LeastSquares

import robustid as rid
from benchmarks.harness import run_sections
from benchmarks.systems import draw_curve, draw_difference_equation, draw_noise
from robustid.models.notation import format_options
from tests.support import measured as measured_records

FAMILIES = ("integer", "integer", "fractional", "discrete", "Hammerstein", "Hammerstein")


@dataclass(frozen=True)
class Case:
    family: str
    model: object
    system: object
    record: rid.Record
    validation_input: np.ndarray


def draw_dynamics(rng, is_fractional, max_tau, min_tau):
    """Return a formula and its values, with time constants between `min_tau` and `max_tau`."""
    tau, shorter_tau = np.sort(np.exp(rng.uniform(np.log(min_tau), np.log(max_tau), 2)))[::-1]
    alpha = rng.choice([rng.uniform(0.4, 0.85), rng.uniform(1.15, 1.6)], p=[0.7, 0.3])
    damping = rng.uniform(0.15, 1.5)
    integer_models = [
        ("K/(1 + tau*s)", {"tau": tau}),
        ("K/(1 + a1*s + a2*s^2)", {"a1": 2 * damping * tau, "a2": tau**2}),
        ("K/(1 + tau*s) + K2/(1 + tau2*s)", {"tau": 3 * tau, "tau2": shorter_tau / 2, "K2": rng.uniform(0.4, 1.5)}),
        ("K/(s*(1 + tau*s))", {"tau": shorter_tau, "K": 1 / max_tau}),
    ]
    fractional_models = [("K/(1 + (tau*s)^alpha)", {"tau": tau, "alpha": alpha})] * 3 + [
        ("K/s^alpha", {"alpha": alpha % 1, "K": tau ** -(alpha % 1)})
    ]
    formula, values = (fractional_models if is_fractional else integer_models)[rng.integers(4)]
    extra = rng.choice(["", "delay", "direct"], p=[0.5, 0.3, 0.2])
    if extra == "delay":
        formula, values = f"exp(-L*s)*({formula})", values | {"L": rng.uniform(0.2, 1.5) * shorter_tau}
    elif extra == "direct":
        formula, values = f"D + {formula}", values | {"D": rng.uniform(0.2, 1)}
    return formula, {"K": 1.0} | values


def draw_selection_case(seed, count=None):
    rng = np.random.default_rng([6, seed])
    family, size, dt = FAMILIES[seed % len(FAMILIES)], int(rng.choice([1000, 2000, 4000])), 10 ** rng.uniform(-3, 3)
    count, dwell = count or size, int(rng.choice([1, 5, 20]))
    u, validation_input = np.repeat(rng.uniform(-1.7, 1.7, (2, count // dwell)), dwell, axis=1)
    if family == "discrete" or (family == "Hammerstein" and rng.random() < 0.4):
        while (drawn := draw_difference_equation(rng, 600, 1.0))[0].na > 3:
            pass
        linear, values = drawn[0], drawn[1] | {"b0": 1.0}
    else:
        linear, values = draw_dynamics(
            rng, family == "fractional" or (family == "Hammerstein" and rng.random() < 0.5), size * dt / 40, 3 * dt
        )
        linear = rid.Transfer(linear)
    model = linear
    if family == "Hammerstein":
        curve, curve_values = draw_curve(rng, u)
        model, values = rid.Hammerstein(curve, linear), values | curve_values
    system = model.with_params(**values)
    noise_free = system.simulate(u, dt=dt)
    noise = draw_noise(rng, rng.choice([2.0, 1.5, 1.0]), count, 10 ** rng.uniform(-2.2, -1.1) * noise_free.std())
    if isinstance(linear, rid.Discrete) and rng.random() < 0.4:
        a = linear.with_params(**{name: values[name] for name in linear.names}).polynomials()[1]
        noise = lfilter([1 / np.linalg.norm(lfilter([1.0], a, np.arange(count) == 0))], a, noise)
    return Case(
        family,
        model,
        system,
        rid.Record(u=u, y=noise_free + noise + rng.normal(0, 3) * noise_free.std(), dt=dt),
        validation_input,
    )


def evaluate_system(seed):
    case, start_time = draw_selection_case(seed), time.perf_counter()
    selected, seconds = rid.fit(case.record), time.perf_counter() - start_time
    expected = case.system.simulate(case.validation_input, dt=case.record.dt)
    errors = (
        fit.model.simulate(case.validation_input, dt=case.record.dt, hold=fit.hold) - expected
        for fit in (selected, rid.fit(case.record, case.model))
    )
    selected_error, reference_error = (np.std(error) for error in errors)
    plant = selected.model.plant
    is_fractional_or_nonlinear = (
        plant.paths[0].curve is not None or plant.output is not None or "alpha" in selected.params
    )
    return (
        selected_error / reference_error,
        case.family in ("integer", "discrete"),
        is_fractional_or_nonlinear,
        seconds,
        f"{case.model} as {selected.model}",
    )


def report_systems(seeds=range(200)):
    results = Parallel(-1)(delayed(evaluate_system)(seed) for seed in seeds)
    ratios, integer_flags, complex_flags, times = np.array([result[:4] for result in results]).T
    for seed, (ratio, is_integer, is_complex, seconds, description) in zip(seeds, results, strict=True):
        if ratio > 1.5 or (is_integer and is_complex):
            print(f"  seed {seed}: {ratio:.1f}x in {seconds:.1f} s, {description}")
    print(f"Within 1.5x of the true structure's error: {np.count_nonzero(ratios <= 1.5)} of {ratios.size}")
    print(
        f"Integer-order linear, but selected as fractional or nonlinear: "
        f"{(integer_flags * complex_flags).sum():.0f} of {integer_flags.sum():.0f}"
    )
    print(f"Median time {np.median(times):.2f} s, longest {times.max():.1f} s")


def report_speed():
    for count, system_count in ((16_000, 24), (1_000_000, 6)):
        times = []
        for seed in range(system_count):
            record, start_time = draw_selection_case(seed, count).record, time.perf_counter()
            rid.fit(record)
            times.append(time.perf_counter() - start_time)
        print(
            f"{count:,} samples, {system_count} systems: median {np.median(times):.1f} s, longest {max(times):.1f} s",
            np.round(times, 1),
        )


def generate_measured_cases(directory):
    """Yield a label, the training and test records, and the reference models."""
    lag, fractional, two_lags = "K/(1 + tau*s)", "K/(1 + (tau*s)^alpha)", "K/((1 + tau1*s)*(1 + tau2*s))"
    delayed_lag, square = "K*exp(-L*s)/(1 + tau*s)", rid.Polynomial(2)
    cells = [rid.Circuit(text) for text in ("R0-CPE1-C1", "R0-p(R1,C1)-C2", "R0-p(R1,C1)-p(R2,C2)-C3", "R0-Zarc1-C1")]
    pulses = rid.read(directory / "samsung-21700/multipulse_hppc.xlsx", time="Time", input="Current", output="Voltage")
    yield (
        "Samsung, one pulse; tested on several",
        rid.read(directory / "samsung-21700/sample_hppc_pulse.xlsx"),
        pulses,
        cells,
    )
    yield "Samsung, several pulses", *pulses.split(0.3), cells
    heaters = [lag, fractional, two_lags, delayed_lag]
    hammerstein_models = [rid.Hammerstein(square, formula) for formula in heaters]
    yield "Heating plate", *measured_records.read_heating_plate(directory).split(0.3), heaters + hammerstein_models
    yield (
        "Dryer",
        *measured_records.read_dryer(directory),
        [rid.System(rid.Discrete(2, 2, 3), baseline=baseline) for baseline in (None, "drift")],
    )
    yield (
        "Cascaded tanks",
        *measured_records.read_tanks(directory),
        [rid.Wiener(two_lags, curve) for curve in (rid.Polynomial(3), rid.Spline(5))],
    )
    yield (
        "TCLab, dropouts",
        *rid.read(directory / "tclab-dropouts/tclab-data-example.csv", input="Q1", output="T1").split(0.3),
        heaters,
    )
    two_heaters = rid.read(directory / "tclab-mimo/2nd_order_MIMO_data.txt", time=1, input=[2, 3], output=[4, 5])
    for name, record in two_heaters.each_output().items():
        yield f"TCLab, two heaters, {name}", *record.split(0.25), [lag, two_lags, delayed_lag]
    borehole = rid.read(directory / "borehole-trt/Linz.csv", input="P", output="Tf")
    yield "Borehole", *borehole.split(0.3), ["K/(1 + sqrt(tau*s))", fractional, two_lags]
    drive_cycle_models = [
        rid.System(rid.Circuit(text), baseline="charge") for text in ("R0-p(R1,C1)-p(R2,C2)-p(R3,C3)", "R0-Zarc1-Zarc2")
    ]
    yield "Panasonic", *measured_records.read_drive_cycles(directory), drive_cycle_models
    yield from generate_instrument_cases(directory / "formats")


def generate_instrument_cases(directory):
    cycler = rid.read(directory / "gcpl.issue_149.mpt", time="time/s", input="<I>/mA", output="Ewe/V")
    cells = [rid.System(rid.Circuit(text), baseline="drift") for text in ("R0-p(R1,C1)", "R0-Zarc1")]
    yield "Cycler sample", *cycler.split(0.3), cells
    hammer = rid.read(directory / "long_single_header_multi_ch.lvm", dt=0.000977, input="F", output="m_1")
    yield "Hammer test", *hammer.split(0.3), [rid.Discrete(order, order + 1, 0) for order in (2, 4, 6)]
    scope = rid.read(directory / "scope_22.csv", time="x-axis", input="1", output="4")
    yield "Analogue computer", *scope.split(0.3), ["K/(1 + a1*s + a2*s^2)", "D + K/(1 + a1*s + a2*s^2)"]
    robot = rid.read(directory / "posemat7.mat", dt=1, input="in", output="zn")
    yield "Soft robot", *robot.split(0.3), ["K", "K/(1 + tau*s)"]


def compute_sysidentpy_rmse(train, test):
    """Return the least test RMSE of FROLS over a few lags and degrees. FROLS assumes evenly spaced samples."""
    min_rmse, training_rows, test_rows = np.inf, np.flatnonzero(train.scored), np.flatnonzero(test.scored)
    first_row = max(test_rows[0] - 5, 0)
    u, y = test.filled_inputs.T[first_row : test_rows[-1] + 1], test.y[first_row : test_rows[-1] + 1, None]
    for lags, degree in ((2, 1), (5, 1), (2, 2), (5, 2)):
        xlag = lags if u.shape[1] == 1 else [list(range(1, lags + 1))] * u.shape[1]
        model = FROLS(
            ylag=lags, xlag=xlag, basis_function=Polynomial(degree), estimator=LeastSquares(), n_info_values=12
        )
        with warnings.catch_warnings(action="ignore"), suppress(ValueError, np.linalg.LinAlgError):
            model.fit(X=np.roll(train.filled_inputs.T, -1, axis=0)[training_rows], y=train.y[training_rows, None])
            errors = (model.predict(X=np.roll(u, -1, axis=0), y=y[:lags]) - y)[test_rows[0] - first_row :]
            min_rmse = min(min_rmse, np.sqrt(np.mean(errors**2)))
    return min_rmse


def evaluate_record(label, train, test, models):
    start_time = time.perf_counter()
    selected, seconds = rid.fit(train), time.perf_counter() - start_time
    reference_rmse, model = min((rid.fit(train, candidate).validate(test).rmse, str(candidate)) for candidate in models)
    selected_rmse = selected.validate(test).rmse
    peer_rmse = compute_sysidentpy_rmse(train, test)
    cells = f"{selected_rmse:.3g} | {reference_rmse:.3g} | {selected_rmse / reference_rmse:.2f} | {peer_rmse:.3g}"
    return f"| {label} | `{format_options(selected.structure)}` | {cells} | {seconds:.0f} s | {model} |"


def report_measured():
    print("| Record | Selected | RMSE | Reference RMSE | Ratio | SysIdentPy | Time | Reference |\n" + "|---" * 8 + "|")
    cases = generate_measured_cases(Path(os.environ["ROBUSTID_RECORDS"]))
    for line in Parallel(-1, return_as="generator")(delayed(evaluate_record)(*case) for case in cases):
        print(line, flush=True)


if __name__ == "__main__":
    run_sections(systems=report_systems, speed=report_speed, measured=report_measured)
