"""Minimizing the cost while the kernel width adapts to the residuals."""

from dataclasses import replace

import numpy as np

from robustid.estimation.estimate import Estimate, minimize_cost
from robustid.estimation.options import SearchBudget
from robustid.estimation.problem import Problem
from robustid.estimation.residual_statistics import ResidualStatistics
from robustid.numerics.statistics import MAD_TO_SIGMA
from robustid.residuals.base import Values
from robustid.thresholds import KERNEL_WIDTH, SOLVER


def minimize_adaptively(problem: Problem, values: Values, error_scale: float) -> Estimate | None:
    """Descend from `values`, whose residuals are about `error_scale`. Returns None if their response overflows."""
    if problem.options.budget == SearchBudget.SCREENING:
        return _screen_model(problem, values, error_scale)
    errors, jacobian = problem.linearize_at(values, error_scale)
    if not (np.isfinite(errors).all() and np.isfinite(np.square(jacobian).sum())):
        return None
    statistics = ResidualStatistics(problem.residuals, errors, jacobian)
    width = max(problem.options.width or 0.0, statistics.conservative_width)
    if problem.options.width is None and (sigmas := problem.options.loss.width_in_sigmas):
        width = _scale_width(sigmas, statistics)
    estimate = minimize_cost(problem, values, width, tolerance=SOLVER.coarse_tolerance)
    return estimate and adapt_kernel_width(estimate)


def _screen_model(problem: Problem, values: Values, error_scale: float) -> Estimate | None:
    """A few iterations at up to three widths."""
    width = problem.options.width or 6 * error_scale + 1e-7 * problem.residuals.output_scale
    for _ in range(3):
        estimate = minimize_cost(problem, values, width, max_iterations=7, tolerance=0.5)
        if estimate is None or problem.options.width or 0.6 < _choose_width(estimate) / width < 3:
            break
        values, width = estimate.values, _choose_width(estimate)
    return estimate


def adapt_kernel_width(estimate: Estimate) -> Estimate:
    """Alternate between choosing the width and descending, then converge at the last width."""
    options = estimate.problem.options
    estimate = _iterate_width(estimate)
    if options.width is None and options.loss.width_in_sigmas is None and estimate.variance_inflation > 1:
        estimate = _reject_bursts(estimate)
    if not estimate.is_precise:
        estimate = estimate.reoptimize_at(estimate.width)
    if estimate.converged or options.budget < SearchBudget.FULL or options.max_iterations < SOLVER.stall_iterations:
        return estimate
    # Towards an optimum at infinity the steps never shrink, so the reduction is tested, like SciPy's ftol.
    further = minimize_cost(estimate.problem, estimate.values, estimate.width, max_iterations=SOLVER.stall_iterations)
    if further and estimate.cost - further.cost < SOLVER.negligible_reduction * further.significant_cost:
        return replace(further, converged=further.converged or estimate.cost >= further.cost)
    return further or estimate


def _scale_width(sigmas: float, statistics: ResidualStatistics) -> float:
    return max(sigmas * MAD_TO_SIGMA * statistics.median_error, statistics.resolution)


def _choose_width(estimate: Estimate) -> float:
    options = estimate.problem.options
    if options.width is not None:
        # Correlated residuals could trap a narrow kernel on a part of the record, so it narrows gradually.
        if estimate.width == options.width or estimate.variance_inflation == 1:
            return options.width
        start = min(estimate.width, estimate.statistics.conservative_width)
        return max(options.width, KERNEL_WIDTH.narrowing_factor * start)
    if options.loss.width_in_sigmas is not None:
        return _scale_width(options.loss.width_in_sigmas, estimate.statistics)
    statistics = estimate.statistics
    return statistics.efficient_width if estimate.variance_inflation == 1 else statistics.conservative_width


def _iterate_width(estimate: Estimate) -> Estimate:
    """Descend at one width after another, until a width repeats."""
    widths, stated = [estimate.width], estimate.problem.options.width
    while len(widths) <= KERNEL_WIDTH.max_steps:
        width = _choose_width(estimate)
        if np.abs(np.log(width / np.array(widths))).min() <= (0.0 if stated else KERNEL_WIDTH.log_tolerance):
            break
        estimate = estimate.reoptimize_at(width, SOLVER.tolerance if width == stated else SOLVER.coarse_tolerance)
        widths.append(width)
    return estimate


def _reject_bursts(best: Estimate) -> Estimate:
    """Narrow the kernel, and return the last estimate that rejects more bursts and little else.

    Bursts within the width bias the fit, and the resulting residuals then call for that same width.
    """
    estimate, max_loss = best, KERNEL_WIDTH.max_information_loss
    fraction, min_gain = best.statistics.compute_burst_fraction(best.width), KERNEL_WIDTH.min_burst_gain
    if best.statistics.compute_burst_fraction(best.statistics.min_width) < fraction + min_gain / 2:
        return best
    for _ in range(KERNEL_WIDTH.max_steps):
        width = max(KERNEL_WIDTH.narrowing_factor * estimate.width, estimate.statistics.min_width)
        if width > 0.85 * estimate.width or estimate.statistics.compute_information_loss(width) > 2 * max_loss:
            break
        estimate = estimate.reoptimize_at(width, SOLVER.coarse_tolerance)
        if estimate.statistics.compute_information_loss(width) > max_loss:
            continue
        if estimate.variance_inflation == 1 and (white := _iterate_width(estimate)).variance_inflation == 1:
            return white
        new_fraction = estimate.statistics.compute_burst_fraction(width)
        if width > 0.85 * estimate.statistics.efficient_width and new_fraction > fraction + min_gain:
            best, fraction = estimate, new_fraction
    return best
