"""Other breakpoints for a dead zone or a saturation."""

from collections.abc import Iterator

from robustid.estimation.estimate import Estimate, InitialGuess, Solve
from robustid.initialization.breakpoints import guess_breakpoints


def propose_alternatives(estimate: Estimate, solve: Solve) -> Iterator[InitialGuess]:
    return guess_breakpoints(estimate)
