"""Write the bundled simulated records. The response comes from Mittag-Leffler functions, not the library."""

from pathlib import Path

import numpy as np
import pandas as pd

from tests.support.oracles import compute_mittag_leffler_response, superpose_steps

R0, R1, TAU, ALPHA, OFFSET = 0.012, 0.02, 15.0, 0.65, 3.7

rng = np.random.default_rng(1)
time = 0.25 * np.arange(800)
CURRENTS = {
    "simulated_pulse": -3.0 * ((time >= 10) & (time < 50)) + 2.0 * ((time >= 110) & (time < 140)),
    "simulated_pulse_2": 1.5 * ((time >= 20) & (time < 35)) - 2.5 * ((time >= 90) & (time < 160)),
}
for name, current in CURRENTS.items():
    relaxation = superpose_steps(
        lambda t, n: compute_mittag_leffler_response(ALPHA, -(TAU**-ALPHA), t, n).real, time, current, "zoh"
    )
    voltage = OFFSET + R0 * current + R1 * TAU**-ALPHA * relaxation + rng.normal(0, 3e-4, time.size)
    voltage[rng.choice(time.size, 12, replace=False)] += rng.choice([-1, 1], 12) * rng.uniform(0.01, 0.2, 12)
    voltage[(time >= 70) & (time < 74)] = 0.0
    table = pd.DataFrame({"time": time, "current": current + 0.0, "voltage": voltage.round(5)})
    table.to_csv(Path(__file__).parents[1] / f"src/robustid/samples/{name}.csv", index=False)
