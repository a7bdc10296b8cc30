"""Every kind of file that a release saved opens, and gives the results that the release computed from it."""

import json
from pathlib import Path

import pytest

import robustid as rid
from tests.saved.write_release_files import compute_outputs

DIRECTORY = Path(__file__).parents[1] / "saved" / "release_0_1_0"
EXPECTED_OUTPUTS = dict(map(json.loads, (DIRECTORY / "outputs.jsonl").read_text().splitlines()))
NAMES = sorted(path.stem for path in DIRECTORY.glob("*.json"))


def approximate_floats(node):
    """Wrap each float of a JSON value in `pytest.approx`, which does not recurse."""
    if isinstance(node, dict):
        return {key: approximate_floats(value) for key, value in node.items()}
    if isinstance(node, list):
        return list(map(approximate_floats, node))
    return pytest.approx(node, rel=1e-6, abs=1e-12, nan_ok=True) if isinstance(node, float) else node


def read_document(path):
    return json.loads(path.read_text("utf-8"))


def has_pending_batch_fit(path):
    engine = read_document(path).get("tracker", {}).get("engine", {})
    return engine.get("next_fit") is not None and engine.get("prior") is None


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_released_file_gives_released_outputs(name):
    path = DIRECTORY / f"{name}.json"
    actual, expected = compute_outputs(path), dict(EXPECTED_OUTPUTS[name])
    if "later" in expected and has_pending_batch_fit(path):
        actual_later, expected_later = actual.pop("later"), expected.pop("later")
        assert actual_later["samples"] == expected_later["samples"]
        for parameter, stderr in expected_later["stderr"].items():
            assert actual_later["params"][parameter] == pytest.approx(expected_later["params"][parameter], abs=stderr)
    assert actual == approximate_floats(expected)


@pytest.mark.parametrize("name", NAMES)
def test_released_file_keeps_every_field_when_saved_again(name, tmp_path):
    loaded = rid.load(DIRECTORY / f"{name}.json")
    rid.save(loaded, tmp_path / "copy.json")
    old, new = read_document(DIRECTORY / f"{name}.json"), read_document(tmp_path / "copy.json")
    assert (new["model"], new.get("fit")) == (old["model"], old.get("fit"))
    for key in old.get("tracker", {}).keys() - {"bookmark"}:  # version 2 replaces it with "position"
        assert new["tracker"][key] == old["tracker"][key]
    assert repr(rid.load(tmp_path / "copy.json")) == repr(loaded)
