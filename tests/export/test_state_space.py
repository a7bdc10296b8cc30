import control
import numpy as np
import pytest

import robustid as rid
from tests.export.runners import BAND, DT, assert_close
from tests.support.systems import LINEAR, MODELS, make_inputs


@pytest.mark.parametrize("name", LINEAR)
def test_python_control_agrees_with_simulate(name):
    model = MODELS[name]
    approximation, u = rid.approximate(model, BAND), make_inputs(model)
    y = control.forced_response(approximation.to_control(DT), U=u).outputs + model.params.get("offset", 0)
    assert_close(y, model.simulate(u, dt=DT), approximation.error + 1e-9)


def test_pade_delay_is_within_tolerance():
    model, frequencies = MODELS["fractional"], np.geomspace(1e-3, 5, 200)
    response = rid.approximate(model, (1e-3, 5)).to_control()(2j * np.pi * frequencies)
    assert np.abs(response / model.frequency_response(frequencies) - 1).max() <= 0.02
