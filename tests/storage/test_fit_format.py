import numpy as np
import pytest

import robustid as rid
from tests.support.systems import make_noisy_fit


@pytest.fixture(scope="module")
def fit_and_record():
    return make_noisy_fit()


def test_loaded_fit_keeps_everything_but_samples(fit_and_record, tmp_path):
    fit, validation_record = fit_and_record
    rid.save(fit, tmp_path / "fit.json")
    loaded = rid.load(tmp_path / "fit.json")
    assert repr(loaded) == repr(fit)
    assert loaded.interval() == fit.interval()
    assert loaded.derived("K*tau") == fit.derived("K*tau")
    assert loaded.validate(validation_record) == fit.validate(validation_record)
    assert (loaded.ranges, loaded.noise.law, list(loaded.outliers)) == (fit.ranges, fit.noise.law, list(fit.outliers))
    with pytest.raises(rid.InputError, match="holds no samples"):
        _ = loaded.residuals


def test_infinite_stderr_round_trips(fit_and_record, tmp_path):
    fit = rid.fit(fit_and_record[1], "A*B/(1 + tau*s)")
    rid.save(fit, tmp_path / "fit.json")
    assert rid.load(tmp_path / "fit.json").stderr == fit.stderr
    assert np.isinf(fit.stderr["A"])
