import numpy as np
import pytest

import robustid as rid
from robustid.models import composition
from robustid.residuals import cache
from tests.support.signals import make_prbs, simulate_record

FORMULA = "K*exp(-L*s)/(1 + tau*s)"


def test_fit_does_not_depend_on_caching_or_chunk_size(monkeypatch):
    complete = simulate_record(FORMULA, {"K": 2, "L": 3.3, "tau": 8}, make_prbs(900), noise=0.02)
    record = rid.Record(u=complete.u, y=np.where(np.arange(900) % 7, complete.y, np.nan), dt=1)
    expected = rid.fit(record, FORMULA)
    monkeypatch.setattr(composition, "CHUNK_SIZE", 128)
    monkeypatch.setattr(cache, "MAX_JACOBIAN_SAMPLES", 300)
    monkeypatch.setattr(cache, "_MAX_CACHED_NUMBERS", 0)
    actual = rid.fit(record, FORMULA)
    for name, value in expected.params.items():
        assert actual.params[name] == pytest.approx(value, abs=0.2 * expected.stderr[name])
