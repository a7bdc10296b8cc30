"""Dead times in sampling steps, as functions of the parameters that set them."""

import numpy as np

from robustid.estimation.problem import Problem
from robustid.models.linear.response import to_numpy_scalars
from robustid.models.parameter import Parameter
from robustid.models.symbolic import expression as ex
from robustid.residuals.base import Values


def compute_delay_steps(problem: Problem, values: Values, parameter: Parameter) -> tuple[float, float]:
    """The dead time that `parameter` sets, and its derivative by `parameter`."""
    delays = (branch.delay for transfer in problem.transfers for branch in transfer.formula.branches)
    delay = next(delay for delay in delays if parameter.name in ex.list_parameter_names(delay))
    time, gradient = ex.evaluate_expression(delay, to_numpy_scalars(values), [parameter.name])
    return time / problem.residuals.scales.step, gradient[parameter.name] / problem.residuals.scales.step


def shift_delay(problem: Problem, values: Values, parameter: Parameter, steps: float) -> float:
    """The value of `parameter`, within its bounds, at which its dead time is about `steps` longer."""
    value, (delay, derivative) = values[parameter.name], compute_delay_steps(problem, values, parameter)
    if parameter.transform == "log":  # the dead time is taken to be a power of it
        value *= (max(delay + steps, 0.25) / delay) ** (delay / derivative / value)
    else:
        value += steps / derivative
    return float(np.clip(value, parameter.lower, parameter.upper))
