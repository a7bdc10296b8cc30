"""The default tracker: beside the batch fit, after a jump, on a very long stream, and beside padasip's RLS.

python -m benchmarks.tracking [accuracy] [jump] [endurance] [speed]
"""

import pickle
import time

import numpy as np

import robustid as rid
from benchmarks.harness import measure_median_times, print_timing_row, run_sections
from robustid.studies.papers import examples, printed
from tests.support.examples import EXAMPLE_1, EXAMPLE_2

LAG = "K/(1 + (tau*s)^alpha)"
TRUTH = {"K": 2.0, "tau": 3.0, "alpha": 0.7, "offset": 1.0}


def compare_with_batch(label, system, u, model, noises, runs, **options):
    estimators = {"batch": model, "tracker": rid.Tracker(model, dt=options.get("dt"))}
    table = rid.monte_carlo(system, u, noises=noises, estimators=estimators, runs=runs, **options)
    for noise, (batch, online) in table.groupby("noise", sort=False).rms_error:
        print(f"| {label} | {noise} | {batch:.2g} | {online:.2g} | {online / batch:.2f} |", flush=True)


def report_accuracy(runs=30):
    print("| System | Noise | Batch | Tracker | Ratio |\n|---|---|---|---|---|")
    papers = ((examples.EXAMPLE_1, EXAMPLE_1, printed.TABLE_2), (examples.EXAMPLE_2, EXAMPLE_2, printed.TABLE_5))
    for example, forms, distributions in papers:
        noises = {f"S{parameters}": rid.Stable(*parameters) for parameters in distributions}
        for orders, model in (("known", forms.known_orders), ("unknown", forms.free_orders)):
            options = {"dt": example.dt, "hold": "linear", "scored": list(example.truth)}
            compare_with_batch(
                f"Example {forms.number}, orders {orders}", example.system, example.u, model, noises, runs, **options
            )
    noises = {"Gaussian": examples.HAMMERSTEIN_NOISE, "Cauchy": rid.Stable(1, scale=0.1)}
    system = examples.HAMMERSTEIN.with_params(**examples.HAMMERSTEIN_TRUTH)
    for noise_location in ("equation", "output"):
        label = f"Hammerstein, noise in the {noise_location}"
        compare_with_batch(
            label, system, examples.draw_gaussian_input, examples.HAMMERSTEIN, noises, runs, noise_in=noise_location
        )
    system, u = rid.Transfer(LAG).with_params(**TRUTH), rid.prbs(200_000, dwell=40, seed=0)
    compare_with_batch(
        "Fractional lag, 200,000 samples", system, u, LAG, noises, runs, dt=0.1, scored=["K", "tau", "alpha"]
    )


def report_jump(runs=10):
    for memory in (500, 2000, 20_000):
        max_errors = []
        for seed in range(runs):
            u, jump_row = rid.prbs(12 * memory, dwell=20, seed=seed), 6 * memory
            y = rid.Transfer(LAG).with_params(**TRUTH | {"offset": 0}).simulate(u, dt=0.1)
            y = y * np.where(np.arange(u.size) < jump_row, 1, 1.3) + 0.01 * np.random.default_rng(seed).standard_cauchy(
                u.size
            )
            gain = rid.Tracker(LAG, dt=0.1, memory_samples=memory).run(u, y)["K"]
            max_errors.append(np.abs(gain[jump_row + 3 * memory :] / 2.6 - 1).max())
        print(f"memory {memory}: worst gain error from three memories after the jump on: {max(max_errors):.1%}")


def report_endurance(count=10_000_000):
    rng = np.random.default_rng(0)
    u = rid.prbs(count, dwell=40, seed=0) * (np.arange(count) % 1_000_000 < 100_000)
    y = rid.Transfer(LAG).with_params(**TRUTH).simulate(u, dt=0.1) + 0.01 * rng.standard_cauchy(count)
    y[rng.random(count) < 1e-3] = 1e12
    for memory in (None, 5000):
        tracker, sizes, max_error = rid.Tracker(LAG, dt=0.1, memory_samples=memory), [], 0.0
        for first_row in range(0, count, 20_000):
            history = tracker.run(u[first_row : first_row + 20_000], y[first_row : first_row + 20_000])
            sizes.append(len(pickle.dumps(tracker)))
            max_error = max(
                [max_error, *(np.abs(history[name] / value - 1).max() for name, value in TRUTH.items() if first_row)]
            )
        early_size, late_size = max(sizes[:50]) / 1e6, max(sizes[-50:]) / 1e6
        print(
            f"memory {memory}: worst error {max_error:.2%}; state {early_size:.2f} MB early on, {late_size:.2f} MB late"
        )


def report_speed():
    import padasip

    for count in (16_000, 1_000_000):
        u = rid.prbs(count, dwell=40, seed=0)
        y = rid.Transfer(LAG).with_params(**TRUTH).simulate(u, dt=0.1) + 0.01 * np.random.default_rng(
            0
        ).standard_cauchy(count)
        regressors = np.column_stack([u, np.roll(u, 1), np.roll(y, 1), np.ones(count)])
        pairs = list(zip(u.tolist(), y.tolist(), strict=True))

        def run_updates(_, reads_params=False, pairs=pairs):
            tracker = rid.Tracker(LAG, dt=0.1)
            for sample in pairs:
                tracker.update(*sample)
                if reads_params:
                    _ = tracker.params
            return tracker.params

        def run_padasip_updates(_, y=y, regressors=regressors):
            adapt = padasip.filters.FilterRLS(4, mu=1.0).adapt
            for sample in zip(y.tolist(), regressors, strict=True):
                adapt(*sample)

        run_tracker = lambda _, u=u, y=y: rid.Tracker(LAG, dt=0.1).run(u, y)  # noqa: E731
        run_padasip = lambda _, y=y, x=regressors: padasip.filters.FilterRLS(4, mu=1.0).run(y, x)  # noqa: E731
        print_timing_row(f"`run`, {count:,} samples", *measure_median_times(run_tracker, run_padasip, repeats=3))
        print_timing_row(f"{count:,} `update`s", *measure_median_times(run_updates, run_padasip_updates, repeats=1))
        if count < 100_000:
            print_timing_row(
                f"{count:,} `update`s, each followed by `params`",
                *measure_median_times(lambda _: run_updates(_, True), run_padasip_updates, repeats=1),
            )
    tracker, update_times = rid.Tracker(LAG, dt=0.1), []
    for sample in pairs:
        start_time = time.perf_counter()
        tracker.update(*sample)
        update_times.append(time.perf_counter() - start_time)
    print(
        f"slowest update {max(update_times):.3f} s; after the first 16,384 samples {max(update_times[16_384:]):.3f} s"
    )


if __name__ == "__main__":
    run_sections(accuracy=report_accuracy, jump=report_jump, endurance=report_endurance, speed=report_speed)
