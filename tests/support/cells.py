"""Simulated logs of first-order systems, for the tests of batches and commands."""

import numpy as np
import pandas as pd

import robustid as rid

MODEL = "K/(1 + tau*s)"


def simulate_cell(gain):
    """Return a log of `MODEL` with K = `gain`, tau = 5 and Cauchy noise. The integer `gain` is also the seed."""
    u = rid.prbs(300, dwell=15, seed=gain)
    y = rid.Transfer(f"{gain}/(1 + 5*s)").simulate(u, dt=1) + 0.01 * np.random.default_rng(gain).standard_cauchy(300)
    return pd.DataFrame({"t": np.arange(300.0), "u": u, "y": y})
