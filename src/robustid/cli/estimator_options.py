"""The options that configure the estimator."""

from dataclasses import dataclass
from typing import Any

from robustid.cli import options as opt
from robustid.cli.arguments import parse_assignments, parse_numeric_assignments, parse_range


@dataclass(frozen=True)
class EstimatorOptions:
    fix: opt.Fix = None
    bound: opt.Bound = None
    start: opt.Start = None
    noise_in: opt.NoiseIn = None
    loss: opt.Loss = "correntropy"
    weighting: opt.Weighting = None
    max_iterations: opt.MaxIterations = 200

    def build_fit_options(self) -> dict[str, Any]:
        """Return the keyword arguments of `fit`."""
        bounds = parse_assignments(self.bound, "--bound")
        return {
            "fixed": parse_numeric_assignments(self.fix, "--fix"),
            "start": parse_numeric_assignments(self.start, "--start"),
            "bounds": {name: parse_range(text, "--bound") for name, text in bounds.items()},
            "noise_in": self.noise_in,
            "loss": self.loss,
            "weighting": self.weighting,
            "max_iterations": self.max_iterations,
        }
