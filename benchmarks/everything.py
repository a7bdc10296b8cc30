"""Every public call at three sizes beside its best peer or one pass over the data, and every command.

python -m benchmarks.everything
"""

import contextlib
import io
import os
import subprocess
import sys
import tempfile
import time
from functools import cache

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.signal import lfilter

import robustid as rid

SIZES = (500, 50_000, 500_000)
FORMULA = "K*exp(-L*s)/(1 + (tau*s)^alpha)"
SYSTEM = rid.Transfer(FORMULA).with_params(K=2, L=0.83, tau=4, alpha=0.75)
DISCRETE = rid.Discrete(2, 2, 1).with_params(a1=-1.2, a2=0.5, b0=1, b1=0.4)


def measure_best_time(call):
    """Return the least wall time in seconds of 2 to 20 calls, repeating for about 0.3 s."""
    times = []
    while len(times) < 2 or (sum(times) < 0.3 and len(times) < 20):
        start_time = time.perf_counter()
        call()
        times.append(time.perf_counter() - start_time)
    return min(times)


def build_library_jobs(count):
    """Map each label to a call and its peer. A peer of None stands for one simulation."""
    rng = np.random.default_rng(count)
    inputs = rng.uniform(-1, 1, (count // 10, 5)).repeat(10, axis=0)
    u, noise, t = inputs[:, 0].copy(), 0.01 * rng.standard_cauchy(count), np.cumsum(rng.uniform(0.05, 0.15, count))
    intermittent_input = u * (np.arange(count) % (count // 2) < count // 10)

    def simulate_record(true_input, recorded_input=None, **sampling):
        sampling = sampling or {"dt": 0.1}
        return rid.Record(
            u=true_input if recorded_input is None else recorded_input,
            y=SYSTEM.simulate(true_input, **sampling) + noise,
            **sampling,
        )

    regular, uneven, intermittent, nonlinear = (
        simulate_record(u),
        simulate_record(u, t=t),
        simulate_record(intermittent_input),
        simulate_record(np.tanh(2 * u), u),
    )
    lags = sum(rid.Transfer(f"{k + 1}/(1 + {k + 1}*s)").simulate(inputs[:, k], dt=0.1) for k in range(5))
    five_inputs, discrete = (
        rid.Record(u=inputs, y=lags + noise, dt=0.1),
        rid.Record(u=u, y=DISCRETE.simulate(u) + noise, dt=1),
    )
    frequency = np.geomspace(1e-3, 1, count // 10)
    spectrum = rid.Spectrum(
        frequency=frequency, response=SYSTEM.frequency_response(frequency) * (1 + noise[: frequency.size] / 10)
    )
    pd.DataFrame({"t": regular.t, "u": u, "y": regular.y}).to_csv("log.csv", index=False, float_format="%.7g")
    fit = rid.fit(regular, FORMULA)
    study = {"noises": {"": rid.Stable(1, scale=0.01)}, "estimators": {"": FORMULA}}

    def render_plot(plot):
        plot()
        plt.gcf().savefig(io.BytesIO())
        plt.close("all")

    plot_with_matplotlib = lambda: render_plot(lambda: plt.plot(regular.t, regular.y))  # noqa: E731
    return {
        "`simulate`": (lambda: SYSTEM.simulate(u, dt=0.1), None),
        "`simulate`, uneven": (lambda: SYSTEM.simulate(u, t=t), None),
        "`simulate`, discrete": (
            lambda: DISCRETE.simulate(u),
            ("`lfilter`", lambda: lfilter(*DISCRETE.polynomials(), u)),
        ),
        "`fit`": (lambda: rid.fit(regular, FORMULA), None),
        "`fit`, uneven": (lambda: rid.fit(uneven, FORMULA), None),
        "`fit`, long rests": (lambda: rid.fit(intermittent, FORMULA), None),
        "`fit`, spline curve": (lambda: rid.fit(nonlinear, rid.Hammerstein(rid.Spline(8), FORMULA)), None),
        "`fit`, misspecified model": (lambda: rid.fit(nonlinear, FORMULA), None),
        "`fit`, five inputs": (lambda: rid.fit(five_inputs, "K/(1 + tau*s)"), None),
        "`fit`, discrete": (lambda: rid.fit(discrete, rid.Discrete(2, 2, 1)), None),
        "`fit`, a spectrum a tenth as long": (lambda: rid.fit(spectrum, FORMULA), None),
        "`fit`, no model": (lambda: rid.fit(regular), None),
        "`fit`, two records": (lambda: rid.fit([regular, intermittent], FORMULA), None),
        "`compare`, two models": (lambda: rid.compare(regular, [FORMULA, "K*exp(-L*s)/(1 + tau*s)"]), None),
        "`batch` of four, one core": (
            lambda: rid.batch([regular] * 4, FORMULA, workers=1),
            ("one `fit`", lambda: rid.fit(regular, FORMULA)),
        ),
        "`monte_carlo` of four, one core": (
            lambda: rid.monte_carlo(SYSTEM, u, dt=0.1, runs=4, workers=1, **study),
            ("one `fit`", lambda: rid.fit(regular, FORMULA)),
        ),
        "`validate`": (lambda: fit.validate(intermittent), None),
        "`band`": (lambda: fit.band(u, dt=0.1), None),
        "`Tracker.run`": (lambda: rid.Tracker(FORMULA, dt=0.1).run(u, regular.y), None),
        "`Tracker.run`, uneven": (lambda: rid.Tracker(FORMULA).run(u, uneven.y, t), None),
        "`save` and `load`": (lambda: (rid.save(fit, "fit.json"), rid.load("fit.json")), None),
        "`approximate` and `to_c`": (lambda: rid.approximate(fit).to_c(), None),
        "`plot.response`": (lambda: render_plot(lambda: rid.plot.response(fit)), ("`plt.plot`", plot_with_matplotlib)),
        "`plot.residuals`": (
            lambda: render_plot(lambda: rid.plot.residuals(fit)),
            ("`plt.plot`", plot_with_matplotlib),
        ),
        "`plot.correlations`": (
            lambda: render_plot(lambda: rid.plot.correlations(fit)),
            ("`plt.plot`", plot_with_matplotlib),
        ),
        "`plot.bode`": (lambda: render_plot(lambda: rid.plot.bode(fit)), ("`plt.plot`", plot_with_matplotlib)),
        "`plot.history`": (
            lambda: render_plot(lambda: rid.plot.history({"K": regular.y})),
            ("`plt.plot`", plot_with_matplotlib),
        ),
        "`write_report`": (lambda: rid.write_report(fit, "report.html"), ("`plt.plot`", plot_with_matplotlib)),
    }


def build_command_jobs():
    def make_job(line):
        return lambda: subprocess.run(
            [sys.executable, "-m", "robustid", *line.split()], check=True, capture_output=True
        )

    model = "--model " + FORMULA.replace(" ", "")
    lines = (
        f"fit log.csv {model}",
        "validate fit.json log.csv",
        "simulate fit.json log.csv",
        f"track log.csv {model}",
        f"batch log.csv {model}",
        "export fit.json --to c",
    )
    peer = (
        "pandas' whole process",
        lambda: subprocess.run([sys.executable, "-c", "import pandas; pandas.read_csv('log.csv')"], check=True),
    )
    return {f"`robustid {line.split()[0]}`": (make_job(line), peer) for line in lines}


def report_startup_times():
    for label, line in (
        ("robustid --help", "-m robustid --help"),
        ("import robustid", "-c __import__('robustid')"),
        ("import padasip", "-c __import__('padasip')"),
    ):
        seconds = measure_best_time(
            lambda line=line: subprocess.run([sys.executable, *line.split()], capture_output=True)
        )
        print(f"{label}: {seconds:.2f} s")
    start_time = time.perf_counter()
    subprocess.run(
        [sys.executable, "-m", "robustid", "example"], env=os.environ | {"NUMBA_CACHE_DIR": "cold"}, capture_output=True
    )
    print(f"first run, with an empty compilation cache: {time.perf_counter() - start_time:.1f} s")


def main(label_filter=""):
    plt.switch_backend("agg")
    times, peers, measure_once = {}, {}, cache(measure_best_time)
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        for count in SIZES:
            jobs = build_library_jobs(count) | build_command_jobs()
            jobs["`save` and `load`"][0]()
            for label, (call, peer) in jobs.items():
                if label_filter in label:
                    times.setdefault(label, []).append(measure_once(call))
                    name, peer_call = peer or ("one simulation", jobs["`simulate`"][0])
                    peers[label] = name, measure_once(peer_call)
        print(f"| Call | {' | '.join(f'{count:,}' for count in SIZES)} | Largest size, relative to |")
        print("|---" * 5 + "|")
        for label, job_times in times.items():
            name, peer_seconds = peers[label]
            cells = " | ".join(f"{seconds:.2g}" for seconds in job_times)
            print(f"| {label} | {cells} | {job_times[-1] / peer_seconds:.2g} × {name} |")
        if not label_filter:
            report_startup_times()


if __name__ == "__main__":
    main(*sys.argv[1:])
