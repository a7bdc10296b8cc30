"""Every kind of residuals has an exact Jacobian."""

from dataclasses import replace

import numpy as np
import pytest

import robustid as rid
from robustid.residuals.base import Member
from robustid.residuals.frequency_error import FrequencyError
from robustid.residuals.noise_models import NOISE_MODELS
from robustid.residuals.output_error import OutputError
from robustid.residuals.stacked import StackedResiduals
from tests.support.signals import make_multisine
from tests.support.systems import fill_values

RECORD = rid.Record(u=make_multisine(300), y=np.where(np.arange(300) % 50 == 7, np.nan, np.arange(1, 301) / 99), dt=1)
FORMULAS = {
    "K*exp(-L*s)*(1 + T*s)/(1 + (tau*s)^a)^2": {"K": 2, "L": 3.4, "T": -2, "tau": 9, "a": 0.8},
    "R + 1/(Q*s^a) + exp(-L*s)/(s^2 + d*s + 0.1)": {"R": 1, "Q": 8, "a": 0.4, "L": 1.7, "d": 0.05},
    "R*coth(sqrt(tau*s))/sqrt(tau*s)": {"R": 2, "tau": 50},
}


def assert_exact_jacobian(residuals, values):
    values = {parameter.name: 0.7 for parameter in residuals.nuisance_parameters} | values
    jacobian = residuals.linearize_at(values, list(values))[1]
    for row, (name, value) in zip(jacobian, values.items(), strict=True):
        below, above = (residuals.linearize_at(values | {name: value * (1 + step)})[0] for step in (-1e-4, 1e-4))
        assert np.abs(row).max() > 0, name
        assert row == pytest.approx((below - above) / (2e-4 * value), abs=2e-4 * np.abs(row).max()), name


@pytest.mark.parametrize("hold", ["zoh", "linear", "backward"])
@pytest.mark.parametrize("is_centered", [False, True])
@pytest.mark.parametrize("formula", FORMULAS)
def test_output_error_with_a_free_state(formula, hold, is_centered):
    residuals = OutputError.from_record(rid.Transfer(formula).plant, RECORD)
    residuals = replace(residuals, hold=hold, initial=None, is_centered=is_centered, presample_times=((20.0, 5.0),))
    assert_exact_jacobian(residuals, FORMULAS[formula] | {"offset": 1})


@pytest.mark.parametrize("is_centered", [False, True])
@pytest.mark.parametrize("noise_model", NOISE_MODELS, ids=lambda model: model.name)
def test_prediction_error_of_each_noise_model(noise_model, is_centered):
    model = fill_values(rid.Hammerstein(rid.Polynomial(2), rid.Discrete(2, 2, 1), baseline=rid.Drift()), a1=-0.9)
    residuals = noise_model.build_residuals(
        replace(OutputError.from_record(model.plant, RECORD), is_centered=is_centered)
    )
    assert residuals.noise_in == noise_model.name
    assert_exact_jacobian(residuals, {**model.params, "offset": 1})


def test_stack_of_records_with_own_offsets_and_a_spectrum():
    model, frequency = rid.Transfer(formula := next(iter(FORMULAS))), np.geomspace(1e-3, 0.3, 20)
    record = replace(OutputError.from_record(model.plant, RECORD, "relative"), initial=None)
    spectrum = FrequencyError(
        model.plant, model.formula, rid.Spectrum(frequency=frequency, response=1j / frequency), "relative"
    )
    members = (
        Member(record, "run1", "offset", 0.5),
        Member(record, "run2", "run2.offset", 2.0),
        Member(spectrum, "run3"),
    )
    assert_exact_jacobian(StackedResiduals(model.plant, members), FORMULAS[formula] | {"offset": 1, "run2.offset": 2})
