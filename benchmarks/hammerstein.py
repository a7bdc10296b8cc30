"""Hammerstein fits against their bounds and beside the alternatives. `measured` needs ROBUSTID_RECORDS.

python -m benchmarks.hammerstein [accuracy] [systems] [speed] [measured]
"""

import os
import warnings
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from scipy.optimize import least_squares
from scipy.signal import lfilter
from sysidentpy.basis_function import Polynomial
from sysidentpy.model_structure_selection import FROLS
from sysidentpy.parameter_estimation import LeastSquares

import robustid as rid
from benchmarks.accuracy import report_random_systems
from benchmarks.harness import TIMING_HEADER, measure_median_times, print_timing_row, run_sections
from benchmarks.systems import draw_hammerstein_case
from tests.support import measured as measured_records
from tests.support.examples import HAMMERSTEIN, HAMMERSTEIN_TRUTH, simulate_hammerstein_record

SYSTEM = HAMMERSTEIN.with_params(**HAMMERSTEIN_TRUTH)
BOUNDS = {("gaussian", "equation"): 0.0057, ("gaussian", "output"): 0.0054}
BOUNDS |= {("cauchy", "equation"): 0.0022, ("cauchy", "output"): 0.0025}
INITIAL_GUESS = {"a1": -1.2, "a2": 0.6, "b1": 0.33, "b2": 0.07, "c1": 0.35, "c2": 1.17}  # 10% to 30% off
KERNEL_WIDTH = 0.2


def fit_frols(record):
    """Fit FROLS with the true lags, degree and term count. It has no lag 0, so the input is advanced a sample."""
    model = FROLS(
        ylag=2, xlag=3, n_terms=9, order_selection=False, basis_function=Polynomial(2), estimator=LeastSquares()
    )
    return model.fit(X=np.roll(record.u, -1)[:, None], y=record.y[:, None].copy())


def compute_run_errors(distribution, noise_location, seed):
    record, u = (
        simulate_hammerstein_record(seed, distribution, noise_location),
        np.random.default_rng([1, seed]).normal(size=3000),
    )
    fit, noise_free = rid.fit(record, HAMMERSTEIN), SYSTEM.simulate(u)
    with warnings.catch_warnings(action="ignore"):
        frols_output = fit_frols(record).predict(X=np.roll(u, -1)[:, None], y=noise_free[:3, None])[:, 0]
    free_runs = [
        np.sqrt(np.mean(np.square(y - noise_free))) / noise_free.std() for y in (fit.model.simulate(u), frols_output)
    ]
    error_norm = np.linalg.norm([fit.params[name] - value for name, value in HAMMERSTEIN_TRUTH.items()])
    return (
        error_norm / np.linalg.norm(list(HAMMERSTEIN_TRUTH.values())),
        *np.nan_to_num(free_runs, nan=np.inf),
        fit.noise_in == noise_location,
    )


def report_accuracy():
    print("| Noise | RMS δ | ÷ bound | Median free-run error | SysIdentPy | Noise located |\n|---|---|---|---|---|---|")
    for (distribution, noise_location), bound in BOUNDS.items():
        parameter_errors, free_run_errors, frols_errors, is_location_correct = np.array(
            Parallel(-1)(delayed(compute_run_errors)(distribution, noise_location, k) for k in range(100))
        ).T
        rms = np.sqrt(np.mean(parameter_errors**2))
        median_errors = f"{np.median(free_run_errors):.2%} | {np.median(frols_errors):.2%}"
        cells = f"{rms:.2%} | {rms / bound:.2f} | {median_errors} | {is_location_correct.sum():.0f}"
        print(f"| {distribution}, {noise_location} | {cells} |", flush=True)

    model = rid.Hammerstein(rid.DeadZone(), "K*exp(-L*s)/(1 + (tau*s)^alpha)")
    system = model.with_params(K=2, L=0.73, tau=3, alpha=0.7, slope=1, low=-0.4, high=0.6)
    u = rid.multilevel(4000, np.linspace(-2, 2, 41), dwell=20, seed=0)
    study = rid.monte_carlo(system, u, dt=0.1, noises={"": rid.Stable(1.2, scale=0.05)}, estimators={"": model}).iloc[0]
    print(f"\n{model}, α = 1.2: RMS δ {study.rms_error:.2%}, {study.rms_error / study.cramer_rao:.2f} times its bound")


def report_systems():
    report_random_systems(range(1000, 1200), draw_hammerstein_case)


def fit_with_scipy(record):
    u, y = record.u, record.y

    def compute_residuals(p):
        return y - p[6] - lfilter([1, p[2], p[3]], [1, p[0], p[1]], u * (p[4] + p[5] * u))

    with warnings.catch_warnings(action="ignore"):
        return least_squares(compute_residuals, [*INITIAL_GUESS.values(), 0], loss="cauchy", f_scale=KERNEL_WIDTH).x


def fit_with_same_settings(record):
    specified = rid.Record(u=record.u, y=record.y, dt=1, initial="rest")
    return rid.fit(specified, HAMMERSTEIN, start=INITIAL_GUESS, loss="cauchy", width=KERNEL_WIDTH, noise_in="output")


def report_speed():
    print(TIMING_HEADER)
    for count, repeats in ((3000, 61), (100_000, 11)):
        records = [simulate_hammerstein_record(seed, "cauchy", "output", count) for seed in range(repeats)]
        fits = (fit_with_same_settings, lambda record: rid.fit(record, HAMMERSTEIN), fit_with_scipy, fit_frols)
        same_settings_time, default_time, scipy_time, frols_time = measure_median_times(
            *(lambda k, f=f, records=records: f(records[k]) for f in fits), repeats=repeats
        )
        print_timing_row(
            f"{count:,} samples, same initial guess and settings, beside SciPy", same_settings_time, scipy_time
        )
        print_timing_row(f"{count:,} samples, all defaults, beside SciPy", default_time, scipy_time)
        print_timing_row(f"{count:,} samples, all defaults, beside FROLS", default_time, frols_time)


def report_measured():
    directory = Path(os.environ["ROBUSTID_RECORDS"])
    plate, dryer, tanks, cycles = (
        read(directory)
        for read in (
            measured_records.read_heating_plate,
            measured_records.read_dryer,
            measured_records.read_tanks,
            measured_records.read_drive_cycles,
        )
    )
    cases = [
        ("Heating plate", (plate, plate), rid.Hammerstein(rid.Polynomial(2), "1/(1+(tau*s)^alpha)"), None),
        *(("Dryer", dryer, rid.Discrete(2, 2, 3), baseline) for baseline in (None, "drift")),
        ("Cascaded tanks", tanks, rid.Wiener("K/((1+tau1*s)*(1+tau2*s))", rid.Spline(5)), None),
        *(
            ("Panasonic", cycles, rid.Circuit(text), "charge")
            for text in ("R0-p(R1,C1)", "R0-p(R1,C1)-p(R2,C2)", "R0-p(R1,C1)-p(R2,C2)-p(R3,C3)", "R0-Zarc1-Zarc2")
        ),
    ]
    for label, (train, test), model, baseline in cases:
        fit = rid.fit(train, model, baseline=baseline)
        print(f"| {label} | {fit.model} | {fit.validate(test).rmse:.4g} |", *fit.warnings, flush=True)


if __name__ == "__main__":
    run_sections(accuracy=report_accuracy, systems=report_systems, speed=report_speed, measured=report_measured)
