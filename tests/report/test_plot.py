import numpy as np
import pytest
from matplotlib.figure import Figure

import robustid as rid
from tests.support.block_systems import LAG, simulate_system_record
from tests.support.signals import make_prbs, simulate_record


def test_bode_linearizes_outside_a_dead_zone():
    system = rid.Hammerstein(rid.DeadZone(), LAG).with_params(K=2, tau=8, slope=1, low=-0.3, high=0.4)
    u = np.random.default_rng(0).uniform(-1, 1, 60).repeat(10)
    fit = rid.fit(simulate_system_record(system, u), system.without_values())
    assert fit.operating_point[0] > 0.4
    assert rid.plot.bode(fit, Figure().subplots(2))[0].lines[0].get_ydata()[0] == pytest.approx(2, rel=0.05)


def test_response_marks_a_spike_at_the_edge_without_rescaling(fit):
    ax = Figure().subplots()
    assert rid.plot.response(fit, ax) is ax
    low, high = ax.get_ylim()
    assert -10 < low < high < 15
    (upper_markers,) = (line for line in ax.lines if line.get_marker() == "^")
    assert (70, high) in zip(*upper_markers.get_data(), strict=True)
    assert ax.get_ylabel() == "y (V)"


def test_response_decimates_a_long_record_and_keeps_its_extremes():
    fit = rid.fit(simulate_record(LAG, {"K": 2, "tau": 8}, make_prbs(100_000), noise=0.05), LAG)
    measured = rid.plot.response(fit, Figure().subplots()).lines[0].get_ydata()
    assert measured.size < 5000
    assert measured.max() == np.delete(fit.parts[0].data.y, fit.outliers).max()


def test_bode_nyquist_and_curves_match_the_model(fit):
    gain, phase = (ax.lines[0] for ax in rid.plot.bode(fit, Figure().subplots(2), at=0.5))
    expected = fit.linearised(0.5).frequency_response(gain.get_xdata())
    assert gain.get_ydata() * np.exp(1j * np.radians(phase.get_ydata())) == pytest.approx(expected)
    assert rid.plot.nyquist(fit, Figure().subplots(), at=0.5).lines[0].get_ydata() == pytest.approx(-expected.imag)
    x, y = rid.plot.curves(fit, Figure().subplots())[0].lines[0].get_data()
    assert y == pytest.approx(x + 0.3 * x**2, abs=0.01)


def test_correlations_show_a_missing_term_at_its_lag():
    u = make_prbs(3000, dwell=1)
    fit = rid.fit(rid.Record(u=u, y=u + 0.3 * np.roll(u, 5) + np.random.default_rng(0).normal(0, 0.3, 3000), dt=1), "K")
    lags, values = rid.plot.correlations(fit, Figure().subplots()).lines[1].get_data()
    assert (lags[values.argmax()], values.max()) == pytest.approx((5, 0.707), abs=0.03)


def test_history_limits_ignore_the_initial_transient():
    estimates = {"a": np.append(1e6, np.ones(99)), "b": np.linspace(0, 2, 100)}
    axes = rid.plot.history(estimates, Figure().subplots(2), truth={"a": 1.1})
    assert axes[0].get_ylim()[1] < 2


def test_history_rejects_a_wrong_number_of_axes():
    with pytest.raises(rid.InputError, match="needs 2 axes"):
        rid.plot.history({"a": np.ones(9), "b": np.ones(9)}, Figure().subplots())
