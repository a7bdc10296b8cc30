"""The description of the noise that a fit reports."""

import numpy as np
import pytest

import robustid as rid
from tests.support.block_systems import LAG
from tests.support.signals import make_prbs, simulate_record


def test_fit_reports_the_noise_distribution_and_outlier_intervals():
    clean = simulate_record(LAG, {"K": 2, "tau": 8}, make_prbs(8000), dt=0.5)
    y = clean.y + rid.Stable(1.4, beta=0.5, scale=0.02).sample(8000, seed=0)
    y[1000:1010] = 50
    noise = rid.fit(rid.Record(u=clean.u, y=y, dt=0.5), LAG).noise
    assert (noise.law.alpha, noise.law.beta, noise.law.scale * 50) == pytest.approx((1.4, 0.5, 1), abs=0.08)
    assert [500, 504.5, 10] in noise.stretches[:, :3].tolist()
    assert np.array_equal(noise.times, noise.rows * 0.5)
