"""The trackers beside padasip, and `Stable.fit` beside levy-stable, in one run.

python -m benchmarks.online_speed
"""

import numpy as np
import padasip
from levy.api import fit as fit_with_levy_stable

import robustid as rid
from benchmarks.harness import TIMING_HEADER, measure_median_times, print_timing_row
from tests.support.examples import EXAMPLE_1


def report_trackers():
    u, y = EXAMPLE_1.simulate_signals()
    regressors, _ = rid.BlockPulse(EXAMPLE_1.dt).regression(u, y, [0, 0.8])  # padasip's time excludes these
    pairs, rows = list(zip(u.tolist(), y.tolist(), strict=True)), list(zip(y.tolist(), regressors, strict=True))
    peers = {
        "MccSga beside GMCC": (rid.MccSga(0.003, 1.5), lambda: padasip.filters.FilterGMCC(2, mu=0.003, w="zeros")),
        "LmsSgd beside LMS": (rid.LmsSgd(0.003), lambda: padasip.filters.FilterLMS(2, mu=0.003, w="zeros")),
    }
    for label, (method, create_peer) in peers.items():

        def create_tracker(method=method):
            return rid.Tracker(EXAMPLE_1.known_orders, dt=EXAMPLE_1.dt, method=method)

        def feed_samples(call, samples):
            for sample in samples:
                call(*sample)

        create_tracker().run(u, y)
        run_times = measure_median_times(
            lambda _: create_tracker().run(u, y),
            lambda _, create_peer=create_peer: create_peer().run(y, regressors),
            repeats=15,
        )
        print_timing_row(f"{label}: `run`, 16,000 samples", *run_times)
        update_times = measure_median_times(
            lambda _: feed_samples(create_tracker().update, pairs),
            lambda _, r=create_peer: feed_samples(r().adapt, rows),
            repeats=15,
        )
        print_timing_row(f"{label}: 16,000 `update`s", *update_times)
    model = rid.Hammerstein(rid.Polynomial(2), rid.Discrete(2, 3))
    noise = np.random.default_rng(0).normal(size=(2, 10**6))
    print_timing_row(
        "HierarchicalSg(5): `run`, 1 million samples",
        *measure_median_times(lambda _: rid.Tracker(model, method=rid.HierarchicalSg(5)).run(*noise), repeats=3),
    )
    print_timing_row(
        "HierarchicalSg(5): 16,000 `update`s",
        *measure_median_times(
            lambda _: feed_samples(rid.Tracker(model, method=rid.HierarchicalSg(5)).update, noise.T[:16_000].tolist()),
            repeats=3,
        ),
    )


def report_stable_fit():
    x = rid.Stable(1.5, 0.3).sample(10_000, seed=0)
    print_timing_row(
        "`Stable.fit`, 10,000 samples, beside levy-stable",
        *measure_median_times(lambda _: rid.Stable.fit(x), lambda _: fit_with_levy_stable(x), repeats=5),
    )
    errors = {
        (alpha, beta): np.sqrt(
            np.mean([(rid.Stable.fit(rid.Stable(alpha, beta).sample(10_000, k)).alpha - alpha) ** 2 for k in range(50)])
        )
        for alpha in (0.6, 0.8, 1, 1.2, 1.4, 1.6, 1.8, 1.9, 2)
        for beta in (0, 0.5, 1)
    }
    print(
        f"\nRMS error of α over 50 runs: at most {max(errors.values()):.3f}, at (α, β) = {max(errors, key=errors.get)}"
    )


if __name__ == "__main__":
    print(TIMING_HEADER)
    report_trackers()
    report_stable_fit()
