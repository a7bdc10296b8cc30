"""Simulation and fitting beside the alternatives, in one run. Read the ratios, not the times.

python -m benchmarks.speed
"""

import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import fft
from scipy.optimize import least_squares

import robustid as rid
from benchmarks.harness import TIMING_HEADER, measure_median_times, print_timing_row
from tests.support.examples import EXAMPLE_1

SYSTEM = rid.Transfer("3/(s^0.8 + 1)")
INITIAL_GUESS = {"b": 2.1, "a0": 1.3, "alpha": 0.6}  # 25% to 30% off
NOISE_SCALE = 0.1
DT = EXAMPLE_1.dt


def simulate_with_pece(u):
    from pycaputo.controller import make_fixed_controller
    from pycaputo.derivatives import CaputoDerivative
    from pycaputo.events import StepCompleted
    from pycaputo.fode.caputo import PECE
    from pycaputo.stepping import evolve

    method = PECE(
        ds=(CaputoDerivative(0.8),),
        control=make_fixed_controller(DT, nsteps=u.size - 1),
        source=lambda t, x: 3 * u[min(round(t / DT), u.size - 1)] - x,
        y0=(np.zeros(1),),
        corrector_iterations=1,
    )
    return np.array([event.y[0] for event in evolve(method, dtinit=DT) if isinstance(event, StepCompleted)])


def fit_with_scipy(u, y):
    """Fit with `least_squares` and a damped FFT simulator whose constant terms are precomputed."""
    length = fft.next_fast_len(2 * u.size, real=True)
    damping = np.exp(-12 * np.arange(u.size) / length)
    z = np.exp(-(12 + 2j * np.pi * np.arange(length // 2 + 1)) / length)
    log_s, spectrum = np.log(2 / DT * (1 - z) / (1 + z)), fft.rfft(u * damping, length)

    def compute_residuals(p):
        b, a0, alpha, offset = p
        return fft.irfft(spectrum * b / (np.exp(alpha * log_s) + a0), length)[: u.size] / damping + offset - y

    return dict(
        zip(
            INITIAL_GUESS,
            least_squares(compute_residuals, [*INITIAL_GUESS.values(), 0], loss="cauchy", f_scale=NOISE_SCALE).x,
            strict=False,
        )
    )


def simulate_noisy_signals(count):
    u = np.resize(EXAMPLE_1.simulate_signals()[0], count)
    y = SYSTEM.simulate(u=u, dt=DT, hold="linear")
    y += NOISE_SCALE * np.random.default_rng(0).standard_cauchy(count)
    return u, y


def fit_with_defaults(u, y):
    return rid.fit(rid.Record(u=u, y=y, dt=DT), EXAMPLE_1.free_orders).params


def fit_with_same_settings(u, y):
    record = rid.Record(u=u, y=y, dt=DT, hold="linear", initial="rest")
    return rid.fit(record, EXAMPLE_1.free_orders, loss="cauchy", width=NOISE_SCALE, start=INITIAL_GUESS).params


def report_simulation():
    u, exact = EXAMPLE_1.simulate_signals()
    output, pece_output = SYSTEM.simulate(u=u, dt=DT, hold="linear"), simulate_with_pece(u)
    errors = [np.abs(y - exact[: y.size]).max() / np.abs(exact).max() for y in (output, pece_output)]
    times = measure_median_times(
        lambda _: SYSTEM.simulate(u=u, dt=DT, hold="linear"), lambda _: simulate_with_pece(u), repeats=3
    )
    print_timing_row(
        "Simulate 16,000 samples, beside pycaputo's PECE", *times, "errors {:.0e} and {:.0e}".format(*errors)
    )
    long_input = np.resize(u, 10**7)
    print_timing_row(
        "Simulate 10 million samples", *measure_median_times(lambda _: SYSTEM.simulate(u=long_input, dt=DT), repeats=3)
    )
    t = np.cumsum(np.random.default_rng(0).uniform(0.5, 1.5, 10**6)) * DT
    print_timing_row(
        "Simulate 1 million samples, irregular steps",
        *measure_median_times(lambda _: SYSTEM.simulate(u=long_input[: t.size], t=t)),
    )


def report_fitting():
    u, noise_free = EXAMPLE_1.simulate_signals()
    outputs = noise_free + NOISE_SCALE * np.random.default_rng(0).standard_cauchy((31, u.size))
    fits = (fit_with_same_settings, fit_with_defaults, fit_with_scipy)
    errors = [np.sqrt(np.mean([EXAMPLE_1.compute_error(fit(u, y)) ** 2 for y in outputs])) for fit in fits]
    same_settings_time, default_time, scipy_time = measure_median_times(
        *(lambda k, fit=fit: fit(u, outputs[k]) for fit in fits), repeats=len(outputs)
    )
    print_timing_row(
        "Fit 16,000 samples, same initial guess and settings",
        same_settings_time,
        scipy_time,
        f"errors {errors[0]:.1e} and {errors[2]:.1e}",
    )
    print_timing_row(
        "Fit 16,000 samples, no initial guess, all defaults",
        default_time,
        scipy_time,
        f"errors {errors[1]:.1e} and {errors[2]:.1e}",
    )
    u, y = simulate_noisy_signals(10**6)
    print_timing_row(
        "Fit 1 million samples, all defaults",
        *measure_median_times(lambda _: fit_with_defaults(u, y), lambda _: fit_with_scipy(u, y), repeats=3),
    )


def report_commands():
    def make_job(*arguments):
        return lambda _: subprocess.run([sys.executable, "-m", *arguments], check=True, stdout=subprocess.DEVNULL)

    print_timing_row("`robustid --help`", *measure_median_times(make_job("robustid", "--help"), repeats=5))
    print_timing_row("`robustid example` (800 rows)", *measure_median_times(make_job("robustid", "example"), repeats=5))
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "long.csv"
        u, y = simulate_noisy_signals(10**6)
        pd.DataFrame({"t": DT * np.arange(u.size), "u": u, "y": y}).to_csv(path, index=False, float_format="%.8g")
        columns = ["--time", "t", "--input", "u", "--output", "y", "--model", EXAMPLE_1.free_orders]
        print_timing_row(
            "`robustid fit`, 1 million rows",
            *measure_median_times(make_job("robustid", "fit", str(path), *columns), repeats=3),
        )
    subprocess.run([sys.executable, "-m", "benchmarks.speed", "memory"], check=True)


def report_memory():
    u, y = simulate_noisy_signals(10**7)
    (seconds,) = measure_median_times(lambda _: fit_with_defaults(u, y))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    print_timing_row("Fit 10 million samples, all defaults", seconds, None, f"peak {peak:.2f} GB for the whole process")


if __name__ == "__main__":
    if sys.argv[1:] == ["memory"]:
        report_memory()
    else:
        print(TIMING_HEADER)
        report_simulation()
        report_fitting()
        report_commands()
