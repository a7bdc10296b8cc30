"""The interface of an initializer, and what the searches share."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

from robustid.data.conditions import Initial
from robustid.estimation.estimate import InitialGuess, Solve
from robustid.estimation.problem import Problem
from robustid.models.linear.circuit import Circuit
from robustid.numerics.arrays import Floats, Indices
from robustid.residuals.output_error import OutputError


class Initializer(Protocol):
    """A class or a module with these two functions."""

    def supports_problem(self, problem: Problem) -> bool: ...

    def generate_guesses(self, problem: Problem, solve: Solve) -> Iterable[InitialGuess]:
        """Best first. If none is feasible, the next initializer is tried. `solve` is for simpler subproblems."""


@dataclass(frozen=True)
class SearchStrategy:
    seed: int = 0
    breadth: int = 1
    """A multiple of the default number of points."""
    uses_residuals: bool = False
    """Whether to weight the samples by the residuals of the best estimate."""
    distrusts_rare_levels: bool = False
    """Whether to treat output levels that few samples have as bursts."""
    flips_signs: bool = False
    """Whether to try negative coefficients where no linear amplitude supplies the sign."""
    allows_resonance: bool = False
    growth: float = 0.0
    """The e-folds of unstable growth over the record to allow for."""


type Regressors = Callable[[Indices], Floats]
"""At given rows, signals of which the output may contain any multiple, of shape (signal, row)."""


class ScoredValues(NamedTuple):
    values: dict[str, float]
    score: float
    """Lower is better. Differences are in χ²."""


def list_circuit_indices(problem: Problem) -> list[int]:
    """The inputs whose polarity a fit must find, because a circuit's elements are positive."""
    is_searchable = problem.output_error is not None and problem.plant.output is None
    return [k for k, block in enumerate(problem.plant.linear_blocks) if is_searchable and isinstance(block, Circuit)]


def reverse_polarity(problem: Problem, index: int) -> Problem:
    circuit, residuals = problem.plant.linear_blocks[index], problem.output_error
    assert isinstance(circuit, Circuit) and residuals is not None
    plant = problem.plant.with_linear(index, circuit.with_polarity(-circuit.polarity))
    return problem.with_residuals(replace(residuals, plant=plant))


def list_initial_states(problem: Problem, residuals: OutputError) -> list[tuple[Initial | None, dict[str, float]]]:
    """Each `initial` that the record permits, with its presample levels. For None, they are initial guesses."""
    stated, names = residuals.record.initial, problem.plant.level_names
    if stated is not None and (levels := OutputError.from_record(problem.plant, residuals.record).known_levels):
        return [(stated, levels)]
    known: list[tuple[Initial | None, dict[str, float]]] = [("rest", dict.fromkeys(names, 0.0))]
    has_free_dynamics = any(parameter.name in problem.plant.names for parameter in problem.constraints.free)
    if stated is None and residuals.samples.has_constant_input and has_free_dynamics:
        return known  # a free level would trade off against the gain
    if residuals.inputs[:, 0].any():
        known.append(("steady", dict(zip(names, residuals.inputs[:, 0].tolist(), strict=True))))
    estimated = [(None, levels) for _, levels in known]
    return [*estimated] if stated == "estimate" else [*known, *estimated]
