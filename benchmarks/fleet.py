"""`robustid batch` on 1,000 simulated files of 2,000 samples, as a whole process."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import robustid as rid

MODEL = "R0 + R1/(1 + (tau*s)^alpha)"


def main(count=1000):
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as directory:
        for k in range(count):
            low, high = [0.008, 0.01, 5, 0.5], [0.016, 0.03, 40, 0.9]
            cell = rid.Transfer(MODEL).with_params(
                **dict(zip(("R0", "R1", "tau", "alpha"), rng.uniform(low, high), strict=True))
            )
            u = 3 * rid.prbs(2000, dwell=60, seed=k)
            y = 3.7 + cell.simulate(u, dt=0.5) + 2e-4 * rng.standard_cauchy(2000)
            frame = pd.DataFrame({"time": 0.5 * np.arange(2000), "current": u, "voltage": y})
            frame.to_csv(Path(directory) / f"cell{k:04}.csv", index=False, float_format="%.6f")
        seconds, tables = {}, {}
        for workers in (2, 1):
            command = [sys.executable, "-m", "robustid", "batch", f"{directory}/*.csv", "--model", MODEL]
            start_time = time.perf_counter()
            tables[workers] = subprocess.check_output([*command, "--workers", str(workers)])
            seconds[workers] = time.perf_counter() - start_time
    print(f"one core {seconds[1]:.1f} s, two {seconds[2]:.1f} s: {seconds[1] / seconds[2]:.2f}x")
    print("identical tables:", tables[1] == tables[2])


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
