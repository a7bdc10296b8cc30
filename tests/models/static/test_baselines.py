"""Baselines."""

import pytest

import robustid as rid

LAG = rid.Transfer("K/(1 + tau*s)").with_params(K=2, tau=5)


def test_drift_counts_time_from_the_first_sample():
    drifting = rid.System(LAG, baseline=rid.Drift(2).with_params(drift=1, drift2=0.5))
    assert drifting.simulate([0, 0, 0], t=[10, 11, 14]).tolist() == [0, 1.5, 12]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rid.ChargeTable([1, 1], [3, 4]), "two different charges"),
        (lambda: rid.System("1/s", baseline="drif"), "Did you mean 'drift'"),
        (lambda: rid.System("1/s", baseline=rid.ChargeCurve(input=2)), "input 2"),
    ],
)
def test_invalid_baseline_is_rejected(call, message):
    with pytest.raises(rid.InputError, match=message):
        call()
