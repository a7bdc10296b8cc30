"""Models and assertions that the estimator's tests share."""

import numpy as np

import robustid as rid

FIRST_ORDER_DISCRETE = rid.Discrete(na=1, nb=1, nk=1)
FRACTIONAL_LAG = "K/(1 + (tau*s)^alpha)"
FRACTIONAL_LAG_TRUTH = {"K": 2.0, "tau": 15.0, "alpha": 0.7}


def assert_covers(fit, truth, sigmas=4):
    for name, value in truth.items():
        assert abs(fit.params[name] - value) < sigmas * fit.stderr[name] < np.inf, name


def replace_output(record, y):
    return rid.Record(u=record.u, y=y, dt=record.dt)
