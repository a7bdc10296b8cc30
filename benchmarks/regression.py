"""Record the results of the scenarios, and compare two records: before and after a change to the estimator.

python -m benchmarks.regression record FILE [--first-seed 0] [--only FAMILY ...]
python -m benchmarks.regression compare BEFORE AFTER
"""

import argparse
import json
import time
from itertools import groupby
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed

import robustid as rid
from benchmarks.scenarios import get_scenario, list_scenarios

MATERIAL_RATIO = 1.5  # of two errors
MIN_ERROR = 1e-6  # below this, errors are rounding


def run_scenario(key):
    scenario, start_time = get_scenario(key), time.process_time()
    try:
        fit = rid.fit(scenario.data, scenario.model, **scenario.options)
    except rid.InputError as error:
        return {"error": np.inf, "seconds": time.process_time() - start_time, "warnings": [str(error)]}
    seconds = time.process_time() - start_time
    return {
        "error": float(np.nan_to_num(scenario.compute_error(fit), nan=np.inf, posinf=np.inf)),
        "seconds": seconds,
        "model": str(fit.model),
        "params": fit.params,
        "stderr": dict(fit.stderr),
        "median_error": fit.scores.median_error,
        "width": fit.width,
        "conditions": [fit.hold, fit.initial, fit.noise_in],
        "converged": fit.converged,
        "warnings": fit.warnings,
    }


def run_scenarios(keys, run=run_scenario):
    return dict(zip(keys, Parallel(-1, batch_size=2)(delayed(run)(key) for key in keys), strict=True))


def compute_error_ratios(before, after, keys):
    errors = np.clip([[results[key]["error"] for key in keys] for results in (before, after)], MIN_ERROR, 1e3)
    return errors[1] / errors[0]


def format_comparison(label, before, after, keys):
    ratios = compute_error_ratios(before, after, keys)
    seconds = [sum(results[key]["seconds"] for key in keys) for results in (before, after)]
    warned = [sum(bool(results[key]["warnings"]) for key in keys) for results in (before, after)]
    return (
        f"| {label} | {len(keys)} | {np.sum(ratios > MATERIAL_RATIO)} | {np.sum(ratios < 1 / MATERIAL_RATIO)} | "
        f"{np.exp(np.log(ratios).mean()):.3f} | {seconds[1] / seconds[0]:.2f} | {warned[0]} → {warned[1]} |"
    )


HEADER = "| | Fits | Worse | Better | Error ratio | CPU time ratio | With a warning |\n" + "|---" * 7 + "|"


def print_comparison(before, after):
    keys = [key for key in after if key in before]
    print(HEADER)
    for family, members in groupby(keys, lambda key: key.split("/")[0]):
        print(format_comparison(family, before, after, list(members)))
    print(format_comparison("all", before, after, keys))
    for key, ratio in zip(keys, compute_error_ratios(before, after, keys), strict=True):
        if ratio > (1.05 if key.startswith("measured") else MATERIAL_RATIO):
            print(f"{key}: error {before[key]['error']:.3g} → {after[key]['error']:.3g}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["record", "compare"])
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--only", nargs="+", default=[""], help="prefixes of the scenarios' keys")
    arguments = parser.parse_args()
    if arguments.action == "record":
        keys = [key for key in list_scenarios(arguments.first_seed) if key.startswith(tuple(arguments.only))]
        arguments.files[0].write_text(json.dumps(run_scenarios(keys)))
    else:
        print_comparison(*(json.loads(path.read_text()) for path in arguments.files))
