"""The time response of a formula and its sensitivities, computed by one mode bank for each branch."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from robustid.models.protocols import InfeasibleValuesError, Signal, SimulationContext, is_growth_tolerable
from robustid.models.symbolic import expression as ex
from robustid.models.symbolic.asymptotes import compute_feedthrough, compute_low_frequency_limit, get_asymptotic_points
from robustid.models.symbolic.formula import Branch
from robustid.numerics.arrays import Complexes, Floats, Numbers
from robustid.numerics.mode_bank import ModeBank
from robustid.numerics.mode_fit import ModeFitter

# The largest relative errors of a mode approximation that are accepted. A fit's trial points need less accuracy.
_MAX_SIMULATION_ERROR, _MAX_FITTING_ERROR = 1e-5, 2e-4


def to_numpy_scalars(values: Mapping[str, float]) -> dict[str, np.float64]:
    """Convert the values to NumPy scalars, which give NaN where Python's floats would raise or turn complex."""
    return {name: np.float64(value) for name, value in values.items()}


def require_feedthrough(branch: Branch, values: Mapping[str, ex.Value], wrt: Sequence[str] = ()) -> Floats:
    """Return the branch's feedthrough and its derivatives. Raise InfeasibleValuesError unless it is causal and real."""
    delay = branch.compute_delay(values)
    if not 0 <= delay < math.inf:
        raise InfeasibleValuesError(
            f"The model is not causal: its dead time is {delay:g}, so the output would lead the input. "
            "Write a delay as exp(-L*s) with L >= 0."
        )
    far_points = get_asymptotic_points(branch.dynamics, values)
    direct = compute_feedthrough(ex.evaluate_with_gradient(branch.dynamics, values, far_points, wrt), far_points)
    if np.isinf(direct[0]):
        raise InfeasibleValuesError(
            "The model is not causal: it grows without limit with s, so it differentiates its input. Raise "
            "the order of the denominator, or swap input and output."
        )
    if np.isnan(direct[0]):
        raise InfeasibleValuesError(
            "The model has no finite real value: it divides by zero, or takes a fractional power of a "
            "negative number. Check the signs of its parameters."
        )
    return direct


class BranchResponse:
    """The stepper of one branch. It starts in steady state at the presample level, with integrators at zero."""

    def __init__(self, branch: Branch, context: SimulationContext) -> None:
        self._branch, self._context = branch, context
        self._values = to_numpy_scalars(context.values)
        delay_derivatives = ex.evaluate_expression(branch.delay, self._values, context.wrt)[1]
        self._names = tuple(name for name in context.wrt if name in branch.names)
        direct = require_feedthrough(branch, self._values, self._names)
        self._lag = branch.compute_delay(self._values) / context.time_grid.step

        def sample_transfer(s: Complexes) -> Numbers:
            rows = ex.evaluate_with_gradient(branch.dynamics, self._values, s / context.time_grid.step, self._names)
            return rows - direct[:, None]

        mode_sum = self._get_fitter().fit_transfer(sample_transfer, context.tolerance, floor=1e-3 * abs(direct[0]))
        if not mode_sum.error <= (
            _MAX_FITTING_ERROR if context.wrt else max(_MAX_SIMULATION_ERROR, 2 * context.tolerance)
        ):
            raise InfeasibleValuesError(
                "The model cannot be simulated accurately: it has too many resonances in this record's "
                "band, or is not analytic for Re s > 0. Add damping, or keep only the resonances that matter."
            )
        if not context.allow_unstable and not is_growth_tolerable(mode_sum.modes.growth, context.time_grid):
            raise InfeasibleValuesError("The model is unstable.")
        self._modes = mode_sum.modes
        self._weights = np.column_stack([mode_sum.weights, direct, np.zeros(direct.size)])
        for name, derivative in delay_derivatives.items():
            rate = self._modes.differentiate_weights(self._weights[0]) / context.time_grid.step
            self._weights[1 + self._names.index(name)] -= derivative * rate
        self._banks: dict[int, ModeBank] = {}

    def _get_fitter(self) -> ModeFitter:
        # Rounding down to a decade lets one fitter serve while the dead time varies.
        decade = math.floor(math.log10(self._context.time_grid.compute_min_interval(self._lag)) + 1e-9)
        key = id(self._branch), decade
        if key not in self._context.cache:
            self._context.cache[key] = ModeFitter(self._context.time_grid.span, 10.0**decade)
        fitter: ModeFitter = self._context.cache[key]
        return fitter

    def __call__(self, signal: Signal) -> Signal:
        response = self._filter_row(signal, 0, self._weights, self._names)
        if not signal.parameter_names:
            return response
        parts = [
            response,
            *(self._filter_row(signal, row, self._weights[:1], ()) for row in range(1, len(signal.rows))),
        ]
        rows, presample = np.vstack([part.rows for part in parts]), np.concatenate([part.presample for part in parts])
        return Signal.from_rows(signal.ticks, rows, presample, response.parameter_names + signal.parameter_names)

    def _filter_row(self, signal: Signal, row: int, weights: Floats, names: tuple[str, ...]) -> Signal:
        """Filter one row of `signal`, with one output for each row of `weights`: G, then its derivatives by `names`."""
        grid, level = self._context.time_grid, signal.presample[row]
        if row not in self._banks:
            self._banks[row] = ModeBank(self._modes, hold=self._context.hold, lag=self._lag, tolerance=grid.tolerance)
        rows = self._banks[row].process_chunk(signal.ticks, signal.rows[row] - level, weights)
        presample = np.zeros(len(rows))
        if level != 0:
            for term in self._branch.terms:
                gain, order = compute_low_frequency_limit(term, self._values, names)
                if order[0] == 0:
                    presample += level * gain
                else:
                    rows += level * _compute_integrator_step(gain, order, (signal.ticks - grid.ticks[0]) * grid.step)
            rows += presample[:, None]
        return Signal.from_rows(signal.ticks, rows, presample, names)


def _compute_integrator_step(gain: Floats, order: Floats, t: Floats) -> Floats:
    """Return the step response of gain/s^order, and its derivatives."""
    unit_response = t ** order[0] / math.gamma(1 + order[0])
    rows: Floats = gain[:, None] * unit_response
    if order[1:].any():
        digamma = (math.lgamma(1 + order[0] + 1e-5) - math.lgamma(1 + order[0] - 1e-5)) / 2e-5
        rows[1:] += order[1:, None] * (rows[0] * (np.log(t + (t == 0)) - digamma))
    return rows
