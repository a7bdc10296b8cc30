import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import robustid as rid
from tests.support.systems import MODELS

SAVED = Path(__file__).parent.parent / "saved"


def test_save_replaces_other_file_only_with_force(tmp_path):
    (path := tmp_path / "data.json").write_text("[1, 2]")
    with pytest.raises(rid.InputError, match="force=True"):
        rid.save(MODELS["discrete"], path)
    assert path.read_text() == "[1, 2]"
    rid.save(MODELS["discrete"], path, force=True)
    assert rid.load(path) == MODELS["discrete"]


@pytest.mark.parametrize(
    ("corrupt_text", "message"),
    [
        (lambda text: text[: len(text) // 2], "truncated"),
        (lambda text: "", "truncated"),
        (lambda text: "time,u,y\n0,1,2", "not a file that robustid saved"),
        (lambda text: '{"a": 1}', "not a file that robustid saved"),
        (lambda text: text.replace('"format_version": 1', '"format_version": 99'), "version 99.*Upgrade"),
        (lambda text: text.replace('"formula": "', '"formula": "__import__(1)+'), "damaged"),
        (lambda text: text.replace('"kind": "Transfer"', '"kind": "os.system"'), "damaged"),
    ],
)
def test_load_rejects_truncated_foreign_and_damaged_files(corrupt_text, message, tmp_path):
    (tmp_path / "bad.json").write_text(corrupt_text((SAVED / "v1_fit.json").read_text("utf-8")), "utf-8")
    with pytest.raises(rid.InputError, match=message):
        rid.load(tmp_path / "bad.json")


def test_save_preserves_symlink_pipe_and_permissions(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    real, link, pipe, model = tmp_path / "real.json", tmp_path / "link.json", tmp_path / "pipe", MODELS["discrete"]
    real.touch(0o600)
    link.symlink_to(real)
    rid.save(model, "~/link.json")
    assert (link.is_symlink(), real.stat().st_mode & 0o777, rid.load(real).params) == (True, 0o600, model.params)
    os.mkfifo(pipe)
    with ThreadPoolExecutor() as pool:
        received = pool.submit(pipe.read_bytes)
        rid.save(model, pipe)
        assert (json.loads(received.result(10))["holds"], pipe.is_fifo()) == ("model", True)


@pytest.mark.parametrize(
    ("name", "actual_type", "other_type"),
    [("v1_model", rid.System, rid.Fit), ("v1_fit", rid.Fit, rid.Tracker), ("v1_tracker", rid.Tracker, rid.Transfer)],
)
def test_load_checks_expected_type(name, actual_type, other_type):
    path = SAVED / f"{name}.json"
    assert isinstance(rid.load(path, actual_type), actual_type)
    message = f"holds a {actual_type.__name__}, but expected_type is {other_type.__name__}"
    with pytest.raises(rid.InputError, match=message):
        rid.load(path, expected_type=other_type)


def test_load_rejects_expected_type_that_is_not_a_class():
    with pytest.raises(rid.InputError, match="expected_type must be a class"):
        rid.load(SAVED / "v1_fit.json", "fit")
