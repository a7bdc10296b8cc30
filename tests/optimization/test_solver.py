import numpy as np
import pytest
from scipy.optimize import least_squares

import robustid as rid
from robustid.estimation.objective import RobustCost
from robustid.optimization.losses import HUBER
from robustid.optimization.solver import ParameterSpace, minimize_batch
from robustid.residuals.base import Member
from robustid.residuals.output_error import OutputError
from robustid.residuals.stacked import StackedResiduals
from tests.support.signals import make_multisine, make_prbs, simulate_record


def test_batch_descent_on_stacked_records_agrees_with_scipy():
    model = rid.Transfer("K/(1 + tau*s)")
    noise_scales = {
        simulate_record(str(model), {"K": 2, "tau": 8}, make_prbs(300), noise=0.05): 0.05,
        simulate_record(str(model), {"K": 2.2, "tau": 7}, make_multisine(200), noise=0.5, dt=0.5): 0.5,
    }
    members = (Member(OutputError.from_record(model.plant, r), noise_scale=scale) for r, scale in noise_scales.items())
    space = ParameterSpace.from_parameters(model.parameters, [{"K": 1}, {"tau": 1}])
    cost = RobustCost(StackedResiduals(model.plant, tuple(members)), 1.0, HUBER, space.names, {"offset": 0.0})
    end, converged = minimize_batch(cost, space, np.array([[1.0, 20.0], [5.0, 2.0]]), 1e-9, 100)

    def compute_residuals(point):
        trial = model.with_params(K=point[0], tau=point[1])
        return np.concatenate([(r.y - trial.simulate(u=r.u, dt=r.dt)) / scale for r, scale in noise_scales.items()])

    expected = least_squares(compute_residuals, [2, 8], loss="huber", diff_step=1e-5).x
    assert converged.all()
    assert end.points == pytest.approx(np.array([expected, expected]), rel=2e-4)
