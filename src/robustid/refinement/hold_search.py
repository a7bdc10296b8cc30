"""A wrong hold can move the optimum too far for a local step, so model error prompts a search under another."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from robustid.estimation.estimate import Estimate, InitialGuess, Solve, initialize_offsets
from robustid.estimation.residual_statistics import count_transient_outliers
from robustid.initialization import search
from robustid.models.protocols import InfeasibleValuesError
from robustid.refinement.base import is_promising
from robustid.refinement.hold import get_open_residuals


def propose_alternatives(estimate: Estimate, solve: Solve) -> Iterator[InitialGuess]:
    if (residuals := get_open_residuals(estimate)) is None:
        return
    if estimate.has_structure or count_transient_outliers(residuals.measured - estimate.errors, estimate.is_outlier):
        # A ramp lies between the other two holds, so it too can make the backward hold win.
        other = replace(residuals, hold="linear" if residuals.hold == "backward" else "backward")
        for guess in search.search_guesses(estimate.problem.with_residuals(other), search.DEFAULT, estimate)[:1]:
            with suppress(InfeasibleValuesError):
                values = initialize_offsets(guess.problem, guess.values)[0]
                if is_promising(estimate, complete := InitialGuess(guess.problem, values, adapts_width=True)):
                    yield complete
