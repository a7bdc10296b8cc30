"""Parameter values of models."""

import pickle

import pytest

import robustid as rid


def test_models_are_immutable_values():
    model = rid.Transfer("K/(s+a)")
    changed = model.with_params(K=2)
    assert dict(model.params) == {}
    assert changed == pickle.loads(pickle.dumps(changed)) != model
    with pytest.raises(TypeError):
        changed.params["K"] = 3
    with pytest.raises(rid.InputError, match="'K', 'a', 'offset'"):
        model.with_params(k=1)
