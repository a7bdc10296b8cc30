"""Parameter error against the Cramér–Rao bound, and how often a fit with no initial guess finds the optimum.

python -m benchmarks.accuracy [--runs 100] [--systems 200] [--first-seed 1000] [--state-hold]
"""

import argparse

import numpy as np
from joblib import Parallel, delayed

import robustid as rid
from benchmarks.systems import compute_excess_loss, draw_formula_case
from tests.support.examples import EXAMPLE_1, EXAMPLE_2, draw_stable_noise

# Example, stable noise (alpha, beta, scale, location), and the bounds on RMS error with orders known and estimated.
CASES = [
    (EXAMPLE_1, (2.0, 0, 0.5, 0), (2.2e-3, 3.6e-3)),
    (EXAMPLE_1, (1.0, 0, 0.1, 0), (4.4e-4, 7.3e-4)),
    (EXAMPLE_1, (1.0, 0, 0.1, 0.1), (4.4e-4, 7.3e-4)),
    (EXAMPLE_1, (1.0, 0, 0.1, -0.1), (4.4e-4, 7.3e-4)),
    (EXAMPLE_1, (0.5, 1, 1e-5, 0), (np.nan, np.nan)),
    (EXAMPLE_1, (2.0, 0, 0, 0), (np.nan, np.nan)),
    (EXAMPLE_2, (1.5, 0, 0.2, 0), (1.5e-3, 2.0e-2)),
    (EXAMPLE_2, (1.2, 0, 0.1, 0), (7.6e-4, 9.6e-3)),
    (EXAMPLE_2, (2.0, 0, 0, 0), (np.nan, np.nan)),
]


def compute_run_errors(example, stable_parameters, hold, seed, state_hold):
    u, y = example.simulate_signals(hold)
    alpha, beta, scale, location = stable_parameters
    noise = draw_stable_noise(alpha, beta, scale, u.size, seed, location) if scale else 0.0
    record = rid.Record(u=u, y=y + noise, dt=example.dt, hold=hold if state_hold else None)
    return [
        example.compute_error(rid.fit(record, model).params) for model in (example.known_orders, example.free_orders)
    ]


def report_error_bounds(runs, state_hold):
    print("| Example | Noise S(α, β, γ, μ) | Input | Orders known | ÷ bound | Orders estimated | ÷ bound |")
    print("|---|---|---|---|---|---|---|")
    for example, stable_parameters, bounds in CASES:
        for hold in ("linear", "zoh"):
            seeds = range(runs if stable_parameters[2] else 1)
            errors = Parallel(-1)(
                delayed(compute_run_errors)(example, stable_parameters, hold, seed, state_hold) for seed in seeds
            )
            rms = np.sqrt(np.mean(np.square(errors), axis=0))
            cells = " | ".join(f"{e:.1e} | {e / b:.2f}".replace("nan", "") for e, b in zip(rms, bounds, strict=True))
            print(
                f"| {example.number} | {stable_parameters if stable_parameters[2] else 'none'} | {hold} | {cells} |",
                flush=True,
            )


def compute_case_excess_loss(draw_case, seed):
    case = draw_case(seed)
    return compute_excess_loss(rid.fit(case.record, case.model), rid.fit(case.record, case.model, start=case.truth))


def report_random_systems(seeds, draw_case=draw_formula_case):
    excess = np.array(Parallel(-1)(delayed(compute_case_excess_loss)(draw_case, seed) for seed in seeds))
    success_count = np.count_nonzero(excess <= 1e-3)
    print(f"\n{success_count} of {excess.size} random systems end within 0.1% of a fit initialized at the true values")
    for seed, case_excess in zip(seeds, excess, strict=True):
        if not case_excess <= 1e-3:
            print(f"  seed {seed}: {case_excess:.2%} more loss; {draw_case(seed).description}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--systems", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--state-hold", action="store_true", help="pass the true hold to the fit")
    options = parser.parse_args()
    if options.runs:
        report_error_bounds(options.runs, options.state_hold)
    if options.systems:
        report_random_systems(range(options.first_seed, options.first_seed + options.systems))
