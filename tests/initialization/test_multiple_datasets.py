"""Joint fits to several datasets reach the global optimum with no initial guess."""

import numpy as np
import pytest

import robustid as rid
from tests.support.block_systems import CELL, CELL_TRUTH, LAG, OCV, make_drive_cycle, simulate_system_record
from tests.support.fits import FIRST_ORDER_DISCRETE, FRACTIONAL_LAG, FRACTIONAL_LAG_TRUTH, assert_covers
from tests.support.signals import assert_near, make_multisine, make_prbs, simulate_record


def test_impulse_and_free_decay_determine_a_continuous_model():
    k = np.arange(30.0)
    impulse = rid.Record(u=k == 0, y=np.where(k > 0, 0.5 ** (k - 1), 0), dt=1)
    fit = rid.fit([impulse, rid.Record(u=0 * k, y=8 * 0.5**k, dt=1)], "K/(1 + tau*s)")
    assert fit.params == pytest.approx({"K": 2, "tau": 1 / np.log(2), "offset": 0}, abs=1e-6)
    assert [part.initial for part in fit.parts] == ["rest", pytest.approx(4)]


def test_impulse_and_free_decay_determine_a_discrete_model():
    impulse = rid.Record(u=np.eye(12)[0], y=np.append(0, 0.5 ** np.arange(11)), dt=1)
    decay = rid.Record(u=np.zeros(8), y=8 * 0.5 ** np.arange(8), dt=1)
    fit = rid.fit([impulse, decay], FIRST_ORDER_DISCRETE)
    assert fit.params == pytest.approx({"a1": -0.5, "b0": 1, "offset": 0}, abs=1e-6)
    assert fit.rmse < 1e-5


def test_records_share_parameters_but_not_initial_state_noise_or_offset():
    records = [
        simulate_record(
            FRACTIONAL_LAG,
            FRACTIONAL_LAG_TRUTH | {"offset": 1},
            3 + make_prbs(500),
            noise=0.01,
            dt=0.05,
            initial="steady",
        ),
        simulate_record(
            FRACTIONAL_LAG,
            FRACTIONAL_LAG_TRUTH | {"offset": -2},
            make_multisine(400),
            noise=0.2,
            seed=1,
            dt=6,
            hold="linear",
            initial=5.0,
        ),
    ]
    fit = rid.fit(records, FRACTIONAL_LAG, separate_offsets=True)
    assert_covers(fit, FRACTIONAL_LAG_TRUTH | {"run1.offset": 1, "run2.offset": -2})
    assert [(part.hold, part.initial) for part in fit.parts] == [
        ("zoh", "steady"),
        ("linear", pytest.approx(5, abs=0.3)),
    ]
    assert [part.scores.rmse for part in fit.parts] == pytest.approx([0.01, 0.2], rel=0.1)
    assert fit.stderr["tau"] < 0.9 * min(rid.fit(record, FRACTIONAL_LAG).stderr["tau"] for record in records)
    assert (fit.warnings, fit.weights.size) == ((), 900)
    assert (
        rid.fit(records, FRACTIONAL_LAG, separate_offsets=True, fixed={"run2.offset": -2}).params["run2.offset"] == -2
    )


def test_step_tests_at_several_levels_determine_an_input_curve():
    model, truth = rid.Hammerstein(rid.Polynomial(2), LAG), {"K": 2, "tau": 20, "c1": 1, "c2": 0.3, "offset": 1}
    records = [
        simulate_system_record(model.with_params(**truth), level * (np.arange(200) > 9), seed=level)
        for level in (1, 2, 4)
    ]
    assert_near(rid.fit(records, model), truth)


def test_records_may_begin_at_different_states_of_charge():
    fit = rid.fit([make_drive_cycle(0.95), make_drive_cycle(0.7, 1000, seed=1)], CELL, baseline=OCV)
    assert_near(fit, CELL_TRUTH | {"start": 0.95, "capacity": -4000})
