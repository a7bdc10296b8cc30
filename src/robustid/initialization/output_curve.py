"""The initializer for a plant with an output curve: its fit without the curve shows what the curve's argument is."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from robustid.data.record import Record
from robustid.estimation.estimate import Estimate, InitialGuess, Solve
from robustid.estimation.options import SearchBudget
from robustid.estimation.problem import GAIN, Problem, Specification, build_problem
from robustid.estimation.user_form import UserEstimate
from robustid.initialization.static import fit_curve
from robustid.models.composition import Parallel
from robustid.models.parameter import Parameter
from robustid.models.plant import Plant
from robustid.models.static.curves import Curve, Polynomial
from robustid.models.static.knots import KnotCurve
from robustid.numerics.arrays import Floats
from robustid.numerics.statistics import compute_running_median
from robustid.optimization.losses import SQUARED
from robustid.parametrization.constraints import is_offset, select_values
from robustid.parametrization.coordinates import LatentSignal
from robustid.parametrization.gain_normalization import GainNormalization, scale_values
from robustid.residuals.base import Values
from robustid.residuals.output_error import OutputError


def supports_problem(problem: Problem) -> bool:
    return not problem.is_parametrized


def generate_guesses(problem: Problem, solve: Solve) -> Iterator[InitialGuess]:
    """Each guess is the solution of a problem whose output curve is conditioned on one estimate of its argument."""
    specification = replace(problem.specification, options=problem.options)
    for subproblem in _generate_problems(specification, solve):
        if estimate := solve(replace(subproblem, specification=problem.specification)):
            yield estimate.to_final_guess()


def _generate_problems(specification: Specification, solve: Solve) -> Iterator[Problem]:
    plant = specification.model.plant
    constraints = GainNormalization(plant, specification.constraints).constraints
    known = {**constraints.fixed, **constraints.start}
    if known.keys() >= set(plant.names) and not any(isinstance(c, KnotCurve) and c.is_rescalable for c in plant.curves):
        steady = (replace(OutputError.from_record(plant, r), initial="steady") for r in specification.records.values())
        latent = np.concatenate([residuals.simulate_block(plant.build_latent(), known) for residuals in steady])
        yield build_problem(specification, latent=LatentSignal(latent))
        return
    options = replace(specification.options, noise_in="output", width=None)
    if (linear := solve(_remove_output_curve(replace(specification, options=options)))) is None:
        return
    yield _restore_output_curve(specification, linear)
    # A linear fit that rejects much may have kept only a flat part of the curve. Ranks straighten any monotonic curve.
    rejected_fraction = (np.abs(linear.errors) > 2 * linear.width).mean()
    if rejected_fraction > 0.1 and options.budget > SearchBudget.SCREENING and not plant.baseline:
        ranked = [_rank_output(record) for record in specification.records.values()]
        options = replace(options, loss=SQUARED, weighting=None)
        if linear := solve(_remove_output_curve(replace(specification, datasets=ranked, options=options))):
            yield _restore_output_curve(specification, linear)


def _rank_output(record: Record) -> Record:
    y = np.full(len(record), np.nan)
    _, levels, counts = np.unique(record.y[record.scored], return_inverse=True, return_counts=True)
    y[record.scored] = (np.cumsum(counts) - counts / 2)[levels]
    return Record(u=record.u, y=y, t=record.t, hold=record.hold, initial=record.initial, origin=record.origin)


def _remove_output_curve(specification: Specification) -> Problem:
    """A path whose gain was in the output curve gets its own, and a fixed offset is freed for the curve's constant."""
    plant, constraints = replace(specification.model.plant, output=None), specification.constraints
    added = [Parameter(name, linear=True) for name in constraints.fixed if is_offset(name)]
    for index, path in enumerate(plant.paths):
        if path.curve is None and not path.linear.get_gain_exponents(constraints.fixed):
            added.append(Parameter(path.qualify_name(GAIN), linear=True))
            plant = plant.with_path(index, replace(path, curve=Polynomial(1).with_names([added[-1].name])))
    free = (*(p for p in constraints.free if p.name in plant.names or is_offset(p.name)), *added)
    fixed, start = select_values(constraints.fixed, plant.names), select_values(constraints.start, plant.names)
    return build_problem(specification, plant, replace(constraints, free=free, fixed=fixed, start=start))


def _restore_output_curve(specification: Specification, linear: Estimate) -> Problem:
    """The whole problem, with initial values from `linear` and from a fit of the curve to its response."""
    original, curve = specification.model.plant, specification.model.plant.output
    assert curve is not None
    plant, values, _ = UserEstimate(linear).user_form
    pairs = zip(original.paths, plant.paths, strict=True)
    paths = tuple(new if old.curve else replace(new, curve=None) for old, new in pairs)  # without the added gains
    plant = replace(plant, paths=paths, output=curve)
    normalization = GainNormalization(plant, specification.constraints)
    x, y, reference = _sample_output_curve(specification, linear, plant, values, normalization.output is not None)
    fixed, exponents = normalization.constraints.fixed, normalization.latent_exponents
    gain = 1.0 if normalization.output or not exponents else _search_gain(curve, x, y, fixed)
    x = gain * x
    values |= scale_values(values, exponents, gain) | fit_curve(curve.distribute_knots(x), x, y, fixed)[0]
    start = normalization.constraints.clip_values(select_values(values, plant.names))
    constraints = replace(specification.constraints, start=start)
    return build_problem(specification, plant, constraints, LatentSignal(x, reference))


def _sample_output_curve(
    specification: Specification, linear: Estimate, plant: Plant, values: Values, needs_reference: bool
) -> tuple[Floats, Floats, tuple[float, ...]]:
    """The curve's sorted argument, a running median of its output, and the argument's `LatentSignal.reference`."""
    arguments, outputs, reference = [], [], tuple[float, ...]()
    for member, record in zip(linear.problem.residuals.members, specification.records.values(), strict=True):
        residuals, local = member.residuals, member.to_local(values)
        assert isinstance(residuals, OutputError)
        # A free state has absorbed part of the missing curve, so it is discarded.
        initial = "steady" if residuals.presample_times else residuals.initial
        residuals = replace(residuals.with_record(record), plant=plant, presample_times=(), initial=initial)
        if needs_reference and not reference:
            reference = tuple((residuals.known_levels or local)[name] for name in plant.level_names)
        rows = np.flatnonzero(record.scored)
        arguments.append(residuals.simulate_block(replace(plant, reference=reference).build_latent(), local)[rows])
        outputs.append(record.y[rows] - residuals.simulate_block(Parallel(plant.get_additive_blocks()), local)[rows])
    x, y = np.concatenate(arguments), np.concatenate(outputs)
    order, ranks = np.argsort(x), np.linspace(0, x.size - 1, min(x.size, 1024)).astype(int)
    return x[order[ranks]], compute_running_median(y[order], ranks, min(x.size // 60 * 2 + 3, 15)), reference


def _search_gain(curve: Curve, x: Floats, y: Floats, fixed: Values) -> float:
    """The gain of the dynamics, for a curve whose argument has a fixed scale."""

    def compute_cost(gain: float) -> float:
        return fit_curve(curve.distribute_knots(gain * x), gain * x, y, fixed)[1]

    knots = curve.knots if isinstance(curve, KnotCurve) and not curve.is_rescalable else np.array([0.0, 1.0])
    coarse = np.append(np.ptp(knots) / (np.ptp(x) or 1.0) * np.geomspace(1e-2, 1e3, 21), 1.0)
    if x.min() * x.max() > 0:  # far from zero, few gains bring the argument among the knots
        coarse = np.append(coarse, np.abs(np.linspace(knots[0], knots[-1], 15)[1:-1] / x.mean()))
    fine = np.exp(np.linspace(-0.5, 0.5, 15) * np.ptp(x) / np.abs(x).max())
    nearest = [min(sign * coarse, key=compute_cost) for sign in (1, -1)]
    positive, negative = (min((gain * fine).tolist(), key=compute_cost) for gain in nearest)
    return float(negative if compute_cost(negative) < 0.7 * compute_cost(positive) else positive)
