"""Startup of a new process."""

import subprocess
import sys

import pytest


def run_python(code):
    return subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True)


def test_help_loads_no_heavy_library():
    code = """
import sys
from robustid.cli.main import app
app(["--help"], standalone_mode=False)
print(*sorted({"numpy", "scipy", "numba", "pandas", "matplotlib", "jinja2"} & sys.modules.keys()), file=sys.stderr)
"""
    process = run_python(code)
    assert ("Usage:" in process.stdout, process.stderr.split()) == (True, [])


@pytest.mark.slow
def test_simulation_runs_without_a_writable_cache_directory():
    # Root ignores file permissions, so Numba's probe for a writable directory is made to fail instead.
    code = """
import tempfile, numba.extending
def raise_permission_error(*args, **kwargs): raise PermissionError("read-only file system")
tempfile.TemporaryFile = raise_permission_error
import robustid
from robustid.numerics import mode_bank
assert {kernel.stats.cache_path for kernel in filter(numba.extending.is_jitted, vars(mode_bank).values())} == {None}
print(robustid.Transfer("1/s").simulate(u=[1, 1], dt=2)[1])
"""
    assert float(run_python(code).stdout) == pytest.approx(2)
