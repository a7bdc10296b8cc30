import functools
import os
import subprocess
import sys
import threading
from types import ModuleType

import numpy as np
import pandas as pd
import pytest

import robustid as rid
from robustid.data.origin import Origin
from robustid.studies.fingerprint import hash_file, hash_value


def create_record(**changes):
    return rid.Record(**{"u": np.arange(2000.0), "y": np.ones(2000), "dt": 1} | changes)


def define_function(source, **variables):
    exec(source, namespace := {"__name__": "__main__", **variables})
    return namespace["f"]


def create_module(source):
    exec(source, vars(module := ModuleType("user_module")))
    return module


VALUE_FACTORIES = {
    "units": lambda n: create_record(origin=Origin(units={"input": "m" * n + "A"})),
    "names": lambda n: create_record(origin=Origin(names={"input": f"u{n}"})),
    "scored": lambda n: create_record().without(1000, 1000 + n),
    "step_time": lambda n: create_record(u=None, step=1, step_time=-n),
    "spectrum": lambda n: rid.Spectrum(frequency=[1, 2], response=[1j, n]),
    "nested_dict": lambda n: {"units": {"I": {"scale": n}}},
    "long_array": lambda n: np.insert(np.zeros(5000), 2500, n),
    "frame": lambda n: pd.DataFrame({"a": ["x"] * 99 + [str(n)] + ["x"] * 99}),
    "model_value": lambda n: rid.Transfer("K/(1 + s)").with_params(K=n),
    "basis_function": lambda n: rid.Hammerstein(rid.Basis([lambda u: u**n]), "1/(1 + s)"),
    "partial": lambda n: functools.partial(rid.Record.window, end=n),
    "default": lambda n: lambda record, end=n: record.window(None, end),
    "nested_code": lambda n: define_function(f"def f(): return lambda: {n}"),
    "global": lambda n: define_function("def g(): return END\ndef f(): return g() or f()", END=n),
    "cached_function": lambda n: functools.cache(define_function(f"def f(): return {n}")),
    "method_code": lambda n: define_function(f"class C:\n def __call__(self): return {n}\nf = C()"),
    "module_function": lambda n: define_function("f = lambda: m.g()", m=create_module(f"def g(): return {n}")),
    "beside_lock": lambda n: (threading.Lock(), n),
}


@pytest.mark.parametrize("create_value", VALUE_FACTORIES.values(), ids=VALUE_FACTORIES)
def test_hash_depends_only_on_content(create_value):
    assert hash_value(create_value(1)) == hash_value(create_value(1)) != hash_value(create_value(2))


def test_hash_is_unchanged_by_fitting():
    u = rid.prbs(200, dwell=10, seed=0)
    model = rid.Transfer("K/(1 + tau*s)")
    record = rid.Record(u=u, y=model.with_params(K=2, tau=3).simulate(u, dt=1), dt=1)
    expected = hash_value((model, record))
    rid.fit(record, model)
    assert hash_value((model, record)) == expected


def test_hash_is_independent_of_hash_seed():
    code = """
from robustid.studies.fingerprint import hash_value
a, b, c, d = "abcd"
print(hash_value([{"x", "y", "z"}, lambda name: name in {"p", "q", "r"} and a + b + c + d]))
"""
    outputs = {
        subprocess.check_output([sys.executable, "-c", code], env=os.environ | {"PYTHONHASHSEED": seed})
        for seed in "12"
    }
    assert len(outputs) == 1


def test_file_hash_depends_on_content_not_size_or_time(tmp_path):
    (path := tmp_path / "data").write_text("1")
    before, status = hash_file(path), path.stat()
    path.write_text("2")
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert hash_file(path) != before
    path.write_text("1")
    assert hash_file(path) == before
