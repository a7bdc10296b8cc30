"""Noise models: each turns a record's output error into the prediction errors that are white under it."""

from typing import Protocol

from robustid.models.plant import Plant
from robustid.numerics.statistics import compute_quantile, subsample_evenly
from robustid.residuals.base import Weighting
from robustid.residuals.equation_error import EquationError, find_complete_rows, has_equation_form
from robustid.residuals.output_error import NoiseLocation, OutputError


class NoiseModel(Protocol):
    name: NoiseLocation

    def supports_plant(self, plant: Plant, weighting: Weighting | None) -> bool: ...

    def build_residuals(self, output_error: OutputError) -> OutputError:
        """The prediction errors, with `noise_in` equal to `name`."""


class OutputNoise:
    """White noise on the output."""

    name: NoiseLocation = "output"

    def supports_plant(self, plant: Plant, weighting: Weighting | None) -> bool:
        return True

    def build_residuals(self, output_error: OutputError) -> OutputError:
        return output_error


class EquationNoise:
    """White noise in the difference equation (ARX)."""

    name: NoiseLocation = "equation"

    def supports_plant(self, plant: Plant, weighting: Weighting | None) -> bool:
        return has_equation_form(plant) and weighting != "relative"

    def build_residuals(self, output_error: OutputError) -> OutputError:
        complete = output_error.with_rows(find_complete_rows(output_error.plant, output_error.scored_rows))
        medians = tuple(compute_quantile(subsample_evenly(u, 1024), 0.5) for u in output_error.inputs)
        return EquationError(complete.plant, complete.samples, complete.hold, medians, complete.is_centered)


EQUATION_NOISE, OUTPUT_NOISE = EquationNoise(), OutputNoise()
NOISE_MODELS: tuple[NoiseModel, ...] = (EQUATION_NOISE, OUTPUT_NOISE)
"""In the order in which a fit tries them, the cheapest first."""
