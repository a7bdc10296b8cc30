"""Models with several inputs reach the global optimum with no initial guess."""

import pandas as pd
import pytest

import robustid as rid
from tests.support.block_systems import FRACTIONAL, LAG, make_levels, simulate_system_record
from tests.support.signals import assert_near


@pytest.mark.slow
def test_each_input_has_its_own_curve_dynamics_and_delay():
    u = pd.DataFrame({"valve": make_levels(), "heater": make_levels(seed=1, dwell=23)})
    models = {"heater": "K*exp(-L*s)/(1 + tau*s)", "valve": rid.Hammerstein(rid.DeadZone(), FRACTIONAL)}
    truth = {"heater.K": 2, "heater.L": 12.5, "heater.tau": 30, "valve.K": -1, "valve.L": 2.2, "valve.tau": 6}
    truth |= {"alpha": 0.8, "slope": 1, "low": -0.5, "high": 0.3}
    y = simulate_system_record(rid.System(models).with_params(**truth), u[["heater", "valve"]].to_numpy()).y
    fit = rid.fit(rid.Record(u=u, y=y, dt=1), models)
    assert_near(fit, truth)
    assert fit.gain([1, 1]) == pytest.approx((2, -1), rel=0.01)
    swapped = rid.Record(u=u[["heater", "valve"]], y=y, dt=1)
    assert fit.validate(swapped).median_error == pytest.approx(fit.scores.median_error, rel=0.01)
    with pytest.raises(rid.InputError, match="no input 'pump'"):
        rid.fit(swapped, {"heater": LAG, "pump": LAG})
    with pytest.raises(rid.InputError, match="3 inputs, and the record has 2"):
        rid.fit(swapped, [LAG] * 3)
