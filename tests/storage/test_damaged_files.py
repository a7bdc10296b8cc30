"""A saved file with any one field changed either works or raises one `InputError`."""

import base64
import copy
import json
import random
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import robustid as rid
from tests.support.commands import run_command
from tests.support.systems import make_inputs

SAVED = Path(__file__).parents[1] / "saved"
DELETE = object()

# Extreme values that are valid, such as a gain of 1e300, may overflow.
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def list_fields(node, path=()):
    """Yield the path and the value of every field. Of a list, only the first and last items count."""
    if isinstance(node, dict | list):
        for key in node if isinstance(node, dict) else sorted({0, len(node) - 1} if node else ()):
            yield (*path, key), node[key]
            yield from list_fields(node[key], (*path, key))


def list_replacements(value):
    replacements = [DELETE, None, "x"]
    if isinstance(value, bool):
        return [*replacements, not value]
    if isinstance(value, int | float):
        return [*replacements, -1, 0, 2 * value + 1, *([10**9, 10**30] if isinstance(value, int) else [1e300, 1e-300])]
    if isinstance(value, list):
        return [*replacements, [], value + value[-1:]]
    if isinstance(value, dict):
        return [*replacements, {}]
    if value is None:
        return ["x", -1, 0.5]
    with suppress(ValueError):  # a packed array
        if count := len(base64.b64decode(value, validate=True)) // 8:
            arrays = (np.full(count, np.nan), np.zeros(count), np.full(count, -1e300), np.ones(count + 1))
            replacements += [base64.b64encode(array.tobytes()).decode() for array in arrays]
    return [*replacements, "", 1]


def list_mutations(document):
    return [(path, new) for path, value in list_fields(document) for new in list_replacements(value) if new != value]


def write_mutated(document, path, replacement, destination):
    node = document = copy.deepcopy(document)
    for key in path[:-1]:
        node = node[key]
    if replacement is DELETE:
        del node[path[-1]]
    else:
        node[path[-1]] = replacement
    destination.write_text(json.dumps(document))
    return destination


def read_document(name):
    return json.loads((SAVED / f"{name}.json").read_text("utf-8"))


def write_log(original, path):
    """Return the options that read a file that suits the `original` model, fit or tracker."""
    model = getattr(original, "model", original)
    u = make_inputs(model, 60)
    frame = pd.DataFrame(u).add_prefix("u").assign(t=0.1 * np.arange(60), y=model.simulate(u, dt=0.1))
    frame.to_csv(path, index=False)
    return {"time": "t", "input": list(frame.columns[:-2]), "output": "y"}


def call_public_methods(path, record):
    loaded = rid.load(path)
    calls = [lambda: repr(loaded), lambda: rid.save(loaded, path.with_name("copy.json"), force=True)]
    calls += [lambda: getattr(loaded, "model", loaded).simulate(record.u, dt=0.1)]
    if isinstance(loaded, rid.Fit):
        calls += [loaded.interval, lambda: loaded.validate(record), lambda: loaded.frequency_band([0.1])]
        calls += [
            lambda: (loaded.correlation, loaded.outliers),
            lambda: rid.Tracker(loaded).run(record.u, record.y, record.t),
        ]
    if isinstance(loaded, rid.Tracker):
        times = None if loaded.stream.time is None else loaded.stream.time + 1 + np.arange(len(record))
        calls += [lambda: loaded.run(record.u, record.y, times), lambda: (loaded.params, loaded.stderr)]
    for call in calls:
        with suppress(rid.InputError):
            call()


def list_commands(path, log, columns):
    options = [log, "--time", "t", *(word for name in columns["input"] for word in ("--input", name))]
    return [
        ("simulate", path, *options),
        ("validate", path, *options, "--output", "y"),
        ("validate", path, *options, "--output", "y", "--json"),
        ("export", path, "--to", "c", "--dt", 0.1, "--band", "0.01:1"),
        ("export", path, "--to", "python"),
        ("track", *options, "--output", "y", "--from", path),
        ("track", *options, "--output", "y", "--model", "K/(1 + tau*s)", "--checkpoint", path),
    ]


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(path.stem for path in SAVED.glob("v1_*.json")))
def test_mutated_field_never_causes_traceback(name, tmp_path):
    document, generator, log = read_document(name), random.Random(0), tmp_path / "log.csv"
    columns = write_log(rid.load(SAVED / f"{name}.json"), log)
    record, mutations, loaded_count = rid.read(log, **columns), list_mutations(document), 0
    for field, replacement in generator.sample(mutations, 25):
        path = write_mutated(document, field, replacement, tmp_path / "mutated.json")
        with suppress(rid.InputError):
            call_public_methods(path, record)
            loaded_count += 1
            result = run_command(*generator.choice(list_commands(path, log, columns)))
            assert result.status == 0 or result.stderr.count("Error: ") == 1, (field, replacement)
    assert loaded_count


def test_change_to_tracker_state_is_detected(tmp_path):
    document = read_document("v2_checkpoint")
    for field, replacement in random.Random(0).sample(list_mutations(document), 150):
        if field[0] in ("model", "tracker", "checksum"):
            with pytest.raises(rid.InputError, match="damaged"):
                rid.load(write_mutated(document, field, replacement, tmp_path / "mutated.json"))


@pytest.mark.parametrize(
    ("name", "field", "replacement", "message"),
    [
        ("v1_fit", ("model", "params", "tau"), -1, r"fit.params.tau is .*, but model.params.tau is -1"),
        ("v1_fit", ("fit", "params", "tau"), -1, r"fit.params.tau is -1"),
        ("v1_fit", ("fit", "stderr", "tau"), -1, "fit.stderr.tau contradicts"),
        ("v1_checkpoint", ("model", "paths", 0, "formula"), "x", "is not the tracker's model"),
        ("v1_checkpoint", ("tracker", "engine", "recursion", "model", "paths", 0, "formula"), "x", "no parameter"),
        ("v1_checkpoint", ("tracker", "stream", "time"), 1000, "tracker.stream contradicts"),
    ],
)
def test_error_names_damaged_field(name, field, replacement, message, tmp_path):
    with pytest.raises(rid.InputError, match=f"is damaged: .*{message}.*Restore it"):
        rid.load(write_mutated(read_document(name), field, replacement, tmp_path / "mutated.json"))


def test_fit_edited_consistently_to_unstable_model_gets_one_message(tmp_path):
    path, log = tmp_path / "fit.json", SAVED / "checkpoint_log.csv"
    rid.save(rid.fit(rid.read(log), "K/(1 + tau*s)"), path)
    document = json.loads(path.read_text("utf-8"))
    document["model"]["params"]["tau"] = -1
    result = run_command("validate", write_mutated(document, ("fit", "params", "tau"), -1, path), log)
    assert result.status == 2 and "is unstable" in result.stderr
