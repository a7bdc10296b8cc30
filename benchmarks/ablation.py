"""What each refiner earns: the scenarios in which it changes the estimate are fitted again without it.

python -m benchmarks.ablation [FIRST_SEED]
"""

import sys
from dataclasses import dataclass, replace
from functools import partial
from unittest.mock import patch

from benchmarks.regression import HEADER, format_comparison, run_scenario, run_scenarios
from benchmarks.scenarios import list_scenarios
from robustid import pipeline
from robustid.estimation.multistart import run_multistart
from robustid.initialization import search
from robustid.refinement import base


@dataclass(frozen=True)
class TaggedGuesses:
    """A refiner's alternatives, with its name."""

    name: str
    guesses: object

    def __iter__(self):
        return iter(self.guesses)


@dataclass(frozen=True)
class TaggingRefiner:
    refiner: object

    def propose_alternatives(self, estimate, solve):
        return TaggedGuesses(get_name(self.refiner), self.refiner.propose_alternatives(estimate, solve))


def get_name(refiner):
    strategies = (name for name, value in vars(search).items() if value is getattr(refiner, "strategy", refiner))
    return next((f"{name.lower()} search" for name in strategies), None) or refiner.__name__.rpartition(".")[2]


def run_without(omitted, key):
    """The result also lists the refiners whose alternatives were accepted."""
    accepted = set()

    def run_and_record(guesses, estimate):
        if (best := run_multistart(guesses, estimate)) is not estimate and isinstance(guesses, TaggedGuesses):
            accepted.add(guesses.name)
        return best

    kept = (step for step in pipeline.REFINERS if get_name(step.refiner) != omitted)
    steps = [replace(step, refiner=TaggingRefiner(step.refiner)) for step in kept]
    with patch.object(pipeline, "REFINERS", steps), patch.object(base, "run_multistart", run_and_record):
        return run_scenario(key) | {"accepted": accepted}


if __name__ == "__main__":
    keys = [key for key in list_scenarios(int(sys.argv[1]) if sys.argv[1:] else 0) if not key.startswith("selection")]
    baseline = run_scenarios(keys, partial(run_without, None))
    print(HEADER)
    for name in (get_name(step.refiner) for step in pipeline.REFINERS):
        if affected := [key for key in keys if name in baseline[key]["accepted"]]:
            print(
                format_comparison(name, baseline, run_scenarios(affected, partial(run_without, name)), affected),
                flush=True,
            )
        else:
            print(f"| {name} | 0 |")
