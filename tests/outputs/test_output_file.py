import os

import pytest

import robustid as rid
from robustid.outputs import output_kinds as kinds
from robustid.outputs.output_file import OutputFile

MEASUREMENT = b"time,current,voltage\n0,0,3.7\n1,1,3.8\n"


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_input_is_never_replaced(link, tmp_path):
    (data_path := tmp_path / "data.csv").write_bytes(MEASUREMENT)
    link(data_path, tmp_path / "link.csv")
    with pytest.raises(rid.InputError, match="being read"):
        OutputFile(tmp_path / "link.csv", kinds.SIMULATION, inputs=[None, "-", data_path], force=True)


def test_file_created_during_the_work_is_kept(tmp_path):
    output = OutputFile(path := tmp_path / "new" / "out.csv", kinds.SIMULATION)
    assert not list(tmp_path.iterdir())
    path.parent.mkdir()
    path.write_bytes(MEASUREMENT)
    with pytest.raises(rid.InputError, match="--force"):
        output.write(b"new")
    assert path.read_bytes() == MEASUREMENT


@pytest.mark.parametrize(
    ("name", "message"), [("", "is a directory"), ("file/out", "Not a directory"), ("x" * 300, "too long")], ids=len
)
def test_unwritable_path_is_refused_before_the_work(name, message, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(rid.InputError, match=message):
        OutputFile(tmp_path / name, kinds.REPORT, force=True)
