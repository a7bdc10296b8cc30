import errno

import numba
import pytest

from robustid.numerics import jit_cache
from robustid.numerics.jit import compile_kernel


def add_one(value):
    return value + 1


def flip_middle_bytes(content):
    middle = len(content) // 2
    return content[:middle] + bytes(byte ^ 0xFF for byte in content[middle : middle + 8]) + content[middle + 8 :]


def count_cache_hits():
    function = compile_kernel(add_one)
    assert function(1) == 2
    return function.stats.cache_hits.total()


@pytest.fixture(autouse=True)
def use_empty_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
@pytest.mark.parametrize("corrupt", [lambda content: b"", lambda content: content[:-20], flip_middle_bytes])
def test_corrupt_cache_is_recompiled_and_repaired(pattern, corrupt, tmp_path):
    assert count_cache_hits() == 0
    (path,) = tmp_path.rglob(pattern)
    path.write_bytes(corrupt(path.read_bytes()))
    assert [count_cache_hits(), count_cache_hits()] == [0, 1]


def test_full_disk_does_not_stop_compilation(monkeypatch):
    def raise_disk_full(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(jit_cache._VerifiedCacheFile, "_save_data", raise_disk_full)
    assert [count_cache_hits(), count_cache_hits()] == [0, 0]
