"""How often 95% intervals cover the truth, pooled over the parameters.

python -m benchmarks.coverage [RUNS]
"""

import sys

import numpy as np
from joblib import Parallel, delayed
from scipy.signal import lfilter

import robustid as rid
from tests.support.examples import HAMMERSTEIN, HAMMERSTEIN_TRUTH

MODELS = {
    "fractional": (rid.Transfer("b/(s^alpha + a0)"), {"b": 3, "alpha": 0.8, "a0": 1}, 10),
    "Hammerstein, discrete": (HAMMERSTEIN, HAMMERSTEIN_TRUTH, 1),
    "Hammerstein, fractional": (
        rid.Hammerstein(rid.Polynomial(2), "K/(1 + (tau*s)^alpha)"),
        {"K": 2, "tau": 0.8, "alpha": 0.7, "c1": 1, "c2": 0.4},
        10,
    ),
}
NOISES = {
    "Gaussian": lambda count, rng: 0.2 * rng.normal(size=count),
    "Cauchy": lambda count, rng: 0.1 * rng.standard_cauchy(count),
    "skewed stable": rid.Stable(1.3, beta=0.8, scale=0.1).sample,
    "AR(1)": lambda count, rng: 0.05 * lfilter([1], [1, -0.9], rng.normal(size=count + 100))[100:],
}


def evaluate_coverage(label, noise, count, seed):
    (model, truth, dwell), rng = MODELS[label], np.random.default_rng(seed)
    u = np.repeat(rng.normal(size=count // dwell), dwell)
    y = model.with_params(**truth).simulate(u, dt=0.1) + NOISES[noise](count, rng)
    fit = rid.fit(rid.Record(u=u, y=y, dt=0.1), model)
    truth = truth | ({} if noise == "skewed stable" else {"offset": 0})
    is_covered = [
        low <= truth[name] <= high for name, (low, high) in fit.interval().items() if name in truth.keys() - fit.fixed
    ]
    return np.mean(is_covered), bool(fit.warnings)


if __name__ == "__main__":
    runs = int(sys.argv[1]) if sys.argv[1:] else 500
    print(f"| Model | Samples | {' | '.join(NOISES)} | Fits with a warning |\n{'|---' * (len(NOISES) + 3)}|")
    for label in MODELS:
        for count in (500, 16_000):
            results = [
                Parallel(-1)(delayed(evaluate_coverage)(label, noise, count, seed) for seed in range(runs))
                for noise in NOISES
            ]
            coverages, warning_rates = np.mean(results, axis=1).T
            print(
                f"| {label} | {count:,} | {' | '.join(f'{s:.1%}' for s in coverages)} | {warning_rates.mean():.1%} |",
                flush=True,
            )
