import numpy as np
import pandas as pd
import pytest

import robustid as rid
from tests.support.block_systems import LAG, make_levels, simulate_system_record


@pytest.fixture(scope="package")
def markup_name():
    """A column name that must be escaped in HTML, and is invalid as Matplotlib math text."""
    return "<b>$x_{$&"


@pytest.fixture(scope="package")
def log_path(tmp_path_factory, markup_name):
    """A log of a Hammerstein system, with a spike of 1e9 at t = 70."""
    system = rid.Hammerstein(rid.Polynomial(2), LAG).with_params(K=2, tau=8, c1=1, c2=0.3)
    record, path = simulate_system_record(system, make_levels(600)), tmp_path_factory.mktemp("log") / "log.csv"
    y = record.y + 1e9 * (np.arange(600) == 70)
    pd.DataFrame({"t [s]": record.t, f"{markup_name} [A]": record.u, "y [V]": y}).to_csv(path, index=False)
    return path


@pytest.fixture(scope="package")
def fit(log_path):
    return rid.compare(rid.read(log_path, input=2), [LAG, rid.Hammerstein(rid.Polynomial(2), LAG)])
