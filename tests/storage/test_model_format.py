import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import robustid as rid
from tests.support.systems import MODELS, make_inputs


@pytest.mark.parametrize("name", MODELS)
def test_loaded_model_simulates_identically(name, tmp_path):
    model = MODELS[name].with_units({"input": "A"})
    rid.save(model, tmp_path / "model.json")
    loaded, u = rid.load(tmp_path / "model.json"), make_inputs(model)
    assert (type(loaded), str(loaded), loaded.params, loaded.units) == (
        type(model),
        str(model),
        model.params,
        model.units,
    )
    assert np.array_equal(loaded.simulate(u, dt=0.1), model.simulate(u, dt=0.1))


@given(st.floats(allow_nan=False, allow_infinity=False))
def test_any_finite_value_round_trips(tmp_path_factory, value):
    path = tmp_path_factory.getbasetemp() / "value.json"
    rid.save(rid.Transfer("K/(1 + s)").with_params(K=value), path)
    assert rid.load(path).params["K"] == value


def test_save_rejects_python_basis_function(tmp_path):
    with pytest.raises(rid.InputError, match="as a formula"):
        rid.save(rid.Hammerstein(rid.Basis([lambda u: u**3]), "1/(1 + s)"), tmp_path / "model.json")
    assert not list(tmp_path.iterdir())
