"""Guesses for a formula on one record, by a search on the record's compressed form.

The states of fixed modes do not depend on the parameters, and a formula's weights on them follow from its values at
the poles' mirror images. So weighted least squares over a record reduces to a small triangular system. Its optimum is
only near the true one, but near enough to rank guesses.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from robustid.estimation.estimate import InitialGuess
from robustid.estimation.problem import Problem
from robustid.initialization.base import Regressors, ScoredValues, SearchStrategy, list_initial_states
from robustid.initialization.delay_scan import scan_delays
from robustid.initialization.subsample import compute_search_weights, draw_subsample
from robustid.initialization.surrogate import SearchSpace, Surrogate
from robustid.models.presample import OFFSET, PRESAMPLE_LEVEL
from robustid.models.symbolic import expression as ex
from robustid.models.symbolic.asymptotes import compute_feedthrough, compute_leading_integrator, get_asymptotic_points
from robustid.numerics.arrays import Floats
from robustid.numerics.compression import CompressedRecord, FixedBank, compress_record
from robustid.residuals.base import Values
from robustid.residuals.output_error import OutputError
from robustid.thresholds import SEARCH


def search_formula(
    problem: Problem, residuals: OutputError, strategy: SearchStrategy, start: Values, errors: Floats | None,
    get_regressors: Regressors = lambda rows: np.empty((0, rows.size)),
) -> list[InitialGuess]:  # fmt: skip
    """Best first, under each initial state. The values in `start` are not drawn at random.

    `errors` are the residuals of the best estimate, if there is one.
    """
    states = [(initial, levels[PRESAMPLE_LEVEL]) for initial, levels in list_initial_states(problem, residuals)]
    levels = list(dict.fromkeys(level for _, level in states))
    known = {**problem.constraints.fixed, **start}
    search = SearchSpace(problem.with_residuals(replace(residuals, initial=None)), strategy, start)
    has_presample = any(initial is None or level != 0 for initial, level in states)
    compressor = _RecordCompressor(search, residuals, strategy, has_presample, get_regressors)

    def compute_delay_costs(delays: Values) -> tuple[float, float]:
        data = compressor.compress_at({**known, **delays}, compressor.subsample.weights)
        points = np.vstack([search.get_points({**delays, PRESAMPLE_LEVEL: level}, 128) for level in levels])
        return min(map(data.record.compute_min_cost, levels)), Surrogate(search, data).solve_amplitudes(points)[1].min()

    weights = None
    if errors is not None and strategy.uses_residuals:
        weights, _ = compute_search_weights(compressor.subsample.measured, errors[compressor.subsample.indices])
    variants = [replace(residuals, initial=initial, allow_unstable=strategy.growth > 0) for initial, _ in states]
    survivor_count = min(1 + 3 * search.dimension**2 // 4, SEARCH.max_survivors) * strategy.breadth
    optima, optimum_variants = list[ScoredValues](), list[OutputError]()
    for delays in scan_delays(problem, residuals, known, compute_delay_costs):
        surrogate = Surrogate(search, compressor.compress_at({**known, **delays}, weights))
        survivors = {x: surrogate.screen_points({**delays, PRESAMPLE_LEVEL: x}, survivor_count) for x in levels}
        batch = [variant for variant, (_, level) in zip(variants, states, strict=True) for _ in survivors[level]]
        is_held = np.tile(search.space.get_mask(search.formula.delays), (len(batch), 1))
        is_held[:, -1] = [variant.initial is not None for variant in batch]  # the presample level
        ends = surrogate.optimize_points(np.vstack([survivors[level] for _, level in states]), is_held)
        for (values, score), variant in zip(ends, batch, strict=True):
            optima.append(ScoredValues(values, score + variant.compute_penalty({})))
        optimum_variants += batch
    return [InitialGuess(problem.with_residuals(optimum_variants[k]), *optima[k]) for k in search.rank_distinct(optima)]


class _RecordCompressor:
    """Compresses one record for each choice of dead times."""

    def __init__(
        self, search: SearchSpace, residuals: OutputError, strategy: SearchStrategy, has_presample: bool,
        get_regressors: Regressors,
    ) -> None:  # fmt: skip
        self._branches, self._residuals, self._has_presample = search.formula.branches, residuals, has_presample
        self._offset = search.fixed.get(OFFSET)
        self.polarity = residuals.plant.linear_blocks[0].polarity
        self.subsample = draw_subsample(residuals.samples, strategy.distrusts_rare_levels)
        self._regressors = get_regressors(self.subsample.rows)
        self.bank = FixedBank(residuals.excitation[0].span, ringing=strategy.allows_resonance, growth=strategy.growth)
        self.terms = [(k, term) for k, branch in enumerate(self._branches) for term in branch.terms]
        values = search.to_columns(search.points)
        self.high_s = get_asymptotic_points(ex.build_sum(*search.formula.terms), values) ** 0.6  # orders may yet grow
        low_s = 1 / self.high_s
        self.s = np.concatenate([self.bank.points / residuals.scales.step, low_s, self.high_s])
        """The bank's points, then two towards zero and two towards infinity."""
        limits = (ex.evaluate_with_gradient(term, values, low_s, (), len(search.points)) for _, term in self.terms)
        # G near s = 0 matters only for an integrator, or where no offset absorbs the steady state.
        self.needs_low_limit = has_presample and (
            self._offset is not None or any(compute_leading_integrator(limit, low_s)[1].any() for limit in limits)
        )

    def compress_at(self, delays: Values, weights: Floats | None) -> _CompressedResponse:
        """Without `weights`, they come from a regression on the modes."""
        grid, (u,) = self._residuals.excitation
        bank, subsample, rows, hold = self.bank, self.subsample, self.subsample.rows, self._residuals.hold
        lags = [max(branch.compute_delay(delays), 0.0) / grid.step for branch in self._branches]
        inputs = [self.polarity * bank.compute_states(grid, u, rows, lag, hold) for lag in lags]
        steps = [self.polarity * bank.compute_step_states(grid, rows, lag) for lag in lags if self._has_presample]
        if weights is None:
            regressors = np.vstack([*inputs, *(states[1:-6:2] for states in steps), self._regressors])
            weights = subsample.compute_regression_weights(regressors)
        y, weights = subsample.y - (self._offset or 0.0), weights * np.square(subsample.scaling)
        free = np.vstack([np.ones(y.size), self._regressors]) if self._offset is None else None
        return _CompressedResponse(self, compress_record(bank, inputs, steps, y, weights, free))


class _CompressedResponse:
    def __init__(self, compressor: _RecordCompressor, record: CompressedRecord) -> None:
        self._compressor, self.record = compressor, record
        self.target, self.unexplained, self.count = record.target, record.unexplained, record.count

    def compute_response(self, term: int, values: Mapping[str, ex.Value], wrt: Sequence[str], batch: int) -> Floats:
        compressor = self._compressor
        if term >= len(compressor.terms):  # a series inductor, which no sample shows
            return np.zeros((1 + len(wrt), batch, self.target.size))
        branch, expression = compressor.terms[term]
        bank, step_map = compressor.bank, self.record.step_maps[branch]
        stack = ex.evaluate_with_gradient(expression, values, compressor.s, wrt, batch)
        features = bank.compute_features(stack[..., :-4], compute_feedthrough(stack[..., -2:].real, compressor.high_s))
        per_level = -features @ step_map  # the response to a unit presample level
        if compressor.needs_low_limit:  # G tends to gain / s**order
            gain, order = compute_leading_integrator(stack[..., -4:-2].real, 1 / compressor.high_s)
            integrates, s = order[0] > 0, compressor.s[:-4]
            order_gradient = np.concatenate([0 * order[:1], order[1:]])[..., None]
            integrator = s ** -order[0, :, None] * (gain[..., None] - gain[0, :, None] * np.log(s) * order_gradient)
            per_level += bank.compute_features(integrator * integrates[:, None], 0 * gain) @ step_map
            per_level += (compressor.polarity * gain * ~integrates)[..., None] * self.record.constant
        response: Floats = features @ self.record.input_maps[branch] + values[PRESAMPLE_LEVEL] * per_level
        if PRESAMPLE_LEVEL in wrt:
            response[1 + wrt.index(PRESAMPLE_LEVEL)] = per_level[0]
        return response
