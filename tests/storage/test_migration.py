import json
from pathlib import Path

import numpy as np
import pytest

import robustid as rid
from tests.online.signals import SYSTEM
from tests.support.systems import make_inputs

SAVED = Path(__file__).parent.parent / "saved"


@pytest.mark.parametrize("path", sorted(SAVED.glob("v*.json")), ids=lambda path: path.stem)
def test_every_format_version_loads(path):
    loaded = rid.load(path)
    model = getattr(loaded, "model", loaded)
    expected = json.loads((SAVED / "outputs.json").read_text())[path.stem]
    assert model.simulate(make_inputs(model), dt=0.1)[::40] == pytest.approx(expected, rel=1e-6)


def test_version_1_units_are_migrated():
    assert rid.load(SAVED / "v1_spectrum_fit.json").model.units == {"response": "mOhm"}
    model = rid.load(SAVED / "v1_two_inputs_fit.json").model
    assert (list(model.inputs), model.units["input 1"], model.units["input 2"]) == (["flow", "heat"], "L/min", "kW")


@pytest.mark.parametrize("path", sorted(SAVED.glob("v*.json")), ids=lambda path: path.stem)
def test_saving_again_preserves_fields(path, tmp_path):
    loaded = rid.load(path)
    rid.save(loaded, tmp_path / "copy.json")
    old, new = (json.loads(file.read_text("utf-8")) for file in (path, tmp_path / "copy.json"))
    assert (new["format_version"], new.get("fit")) == (2, old.get("fit"))
    assert new.get("tracker", {}).get("engine") == old.get("tracker", {}).get("engine")
    assert repr(rid.load(tmp_path / "copy.json")) == repr(loaded)
    if old["format_version"] == 2:
        assert new == old | {"written_at": new["written_at"], "written_by": new["written_by"]}


def test_version_1_tracker_continues_its_stream():
    tracker, u = rid.load(SAVED / "v1_tracker.json"), rid.prbs(400, dwell=20, seed=0)
    y = SYSTEM.simulate(np.tile(u, 2), dt=0.1)[400:]
    assert np.abs(tracker.run(u, y).prediction - y).max() < 0.03
