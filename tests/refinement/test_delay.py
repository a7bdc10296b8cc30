"""Refinement of a dead time, in which the cost can be discontinuous."""

import numpy as np
import pytest

import robustid as rid


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 8, 12])
def test_delay_with_feedthrough_is_recovered_on_uneven_steps(seed):
    rng, formula = np.random.default_rng(seed), "exp(-L*s)*(D + K/(1 + tau*s))"
    t, u = np.cumsum(rng.uniform(0.7, 1.3, 2000)), rid.prbs(2000, dwell=5, seed=0)
    system = rid.Transfer(formula).with_params(L=12 + seed / 24, D=0.8, K=2, tau=30)
    fit = rid.fit(rid.Record(u=u, y=system.simulate(u, t=t) + rng.normal(0, 0.02, t.size), t=t), formula)
    assert fit.params["L"] == pytest.approx(system.params["L"], abs=0.015)
