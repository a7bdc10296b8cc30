import numpy as np
import pytest

import robustid as rid
from tests.support import transcriptions
from tests.support.examples import EXAMPLE_1, EXAMPLE_2, HAMMERSTEIN, draw_stable_noise

MCC, LMS = rid.MccSga(step=0.003, width=1.5), rid.LmsSgd(step=0.003)
NEAR_TRUTH = {"a0": 0.8, "b": 2.8}


@pytest.fixture(scope="module")
def example_1():
    u = EXAMPLE_1.simulate_signals()[0]
    return u, transcriptions.solve_integral_equation(u, [0, 0.8], [1], 3, EXAMPLE_1.dt)


def run_tracker(method, u, y, start=NEAR_TRUTH, example=EXAMPLE_1):
    tracker = rid.Tracker(example.known_orders, dt=example.dt, method=method, start=start)
    tracker.run(u=u, y=y)
    return tracker


@pytest.mark.slow
@pytest.mark.parametrize(("method", "width"), [(MCC, 1.5), (LMS, None)])
def test_gradient_method_equals_literal_equations(example_1, method, width):
    u, y = example_1[0], example_1[1] + draw_stable_noise(1.8, 0, 0.1, 16_000, 0)
    history = rid.Tracker(EXAMPLE_1.known_orders, dt=0.001, method=method).run(u=u, y=y)
    expected = transcriptions.run_gradient_method(
        transcriptions.build_regressors(u, y, [0, 0.8], 0.001), y, [0, 0], 0.003, width
    )
    assert np.column_stack([history["a0"], history["b"]]) == pytest.approx(expected, abs=1e-6 * np.abs(expected).max())


def test_three_term_model_equals_literal_equations():
    u, y = (signal[:3000] for signal in EXAMPLE_2.simulate_signals())
    tracker = rid.Tracker(EXAMPLE_2.known_orders, dt=EXAMPLE_2.dt, method=rid.MccSga(1e-4, 5), start={"a0": 4})
    history = tracker.run(u, y)
    expected = transcriptions.run_gradient_method(
        transcriptions.build_regressors(u, y, [0, 1.1, 2.2], EXAMPLE_2.dt), y, [4, 0, 0], 1e-4, 5
    )
    assert np.column_stack([history[name] for name in ("a0", "a1", "b")]) == pytest.approx(expected, abs=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method", "start", "end"),
    [
        (MCC, {}, (0.7954, 2.4160)),
        (LMS, {}, (1.0820, 3.2341)),
        (MCC, NEAR_TRUTH, (1.0083, 3.0238)),
        (LMS, NEAR_TRUTH, (1.0085, 3.0243)),
    ],
)
def test_example_1_ends_at_known_estimates(example_1, method, start, end):
    params = run_tracker(method, *example_1, start).params
    assert (params["a0"], params["b"]) == pytest.approx(end, abs=1e-4)


def test_errors_match_table_1(example_1):
    errors = [
        EXAMPLE_1.compute_error(run_tracker(rid.MccSga(step, 1.5), *example_1).params)
        for step in (0.003, 0.005, 0.007, 0.01)
    ]
    assert errors == pytest.approx([0.008, 0.027, 0.039, 0.048], abs=6e-4)
    # This step exceeds the bound, but the estimate recovers.
    assert EXAMPLE_1.compute_error(run_tracker(rid.LmsSgd(0.007), *example_1).params) < 0.05
    assert run_tracker(MCC, *example_1).step_bound == pytest.approx(0.0065, abs=1e-4)


def test_divergence_error_gives_sample_and_safe_step(example_1):
    tracker = rid.Tracker(EXAMPLE_1.known_orders, dt=0.001, method=rid.LmsSgd(0.01), start=NEAR_TRUTH)
    with pytest.raises(rid.DivergenceError, match=r"diverged at sample \d+.*below 0\.006") as caught:
        tracker.run(*example_1)
    assert EXAMPLE_1.compute_error(run_tracker(rid.LmsSgd(caught.value.safe_step), *example_1).params) < 0.05
    for access in (lambda: tracker.params, lambda: tracker.update(1, 1)):
        with pytest.raises(rid.DivergenceError):
            access()
    sample_tracker = rid.Tracker(EXAMPLE_1.known_orders, dt=0.001, method=rid.LmsSgd(0.01), start=NEAR_TRUTH)
    with pytest.raises(rid.DivergenceError) as caught_again:
        list(map(sample_tracker.update, *example_1, strict=True))
    assert caught_again.value.sample == caught.value.sample == sample_tracker.samples + 1


def test_example_2_violates_step_bound():
    stalled = run_tracker(MCC, *EXAMPLE_2.simulate_signals(), {}, EXAMPLE_2)
    assert EXAMPLE_2.compute_error(stalled.params) == pytest.approx(0.98, abs=0.02)
    assert 2 / stalled.step_bound == pytest.approx(6.5e5, rel=0.02)
    with pytest.raises(rid.DivergenceError):
        run_tracker(LMS, *EXAMPLE_2.simulate_signals(), {}, EXAMPLE_2)


def test_mcc_with_wide_kernel_equals_lms(example_1):
    assert run_tracker(rid.MccSga(0.003, 1e5), *example_1, {}).params == pytest.approx(
        run_tracker(LMS, *example_1, {}).params
    )


def test_only_mcc_stays_finite_under_levy_noise(example_1):
    u, y = example_1
    divergence_count = 0
    for seed in range(30):
        noisy_y = y + draw_stable_noise(0.5, 1, 1e-5, u.size, seed)
        assert EXAMPLE_1.compute_error(run_tracker(MCC, u, noisy_y).params) < 10
        try:
            run_tracker(LMS, u, noisy_y)
        except rid.DivergenceError:
            divergence_count += 1
    assert divergence_count >= 3


def test_numerator_is_tracked_with_fixed_values_and_offset():
    u = rid.prbs(20_000, dwell=40, seed=0)
    model = rid.Transfer("(b1*s^n + b0)/(2*s + 4*a1*s^n + a0)").with_params(n=0.5, a0=3, a1=0.25, offset=7)
    y = model.with_params(b1=-1, b0=2).simulate(u, dt=0.001, hold="linear")
    tracker = rid.Tracker(model, dt=0.001, method=rid.LmsSgd(2.0), start={"b0": 2})
    assert list(tracker.run(u, y)) == ["b1", "b0"]
    assert tracker.params == pytest.approx({"n": 0.5, "a0": 3, "a1": 0.25, "offset": 7, "b1": -1, "b0": 2}, rel=0.1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rid.Tracker("b/(s^alpha + a)", dt=1, method=MCC), "known orders"),
        (lambda: rid.Tracker("K/(1 + tau*s)", dt=1, method=MCC), "highest power"),
        (lambda: rid.Tracker("b*exp(-s)/(s + a)", dt=1, method=MCC), "cannot track"),
        (lambda: rid.Tracker("c + b/(s + a)", dt=1, method=MCC), "cannot track"),
        (lambda: rid.Tracker("b*s^2/(s + a)", dt=1, method=MCC), "not causal"),
        (lambda: rid.Tracker("b/(s + a)", method=MCC), "dt"),
        (lambda: rid.Tracker("1/(s + 1)", dt=1, method=MCC), "nothing to track"),
        (lambda: rid.Tracker("b/(s + a)", dt=1, method=MCC, start={"c": 1}), "'b', 'a'"),
        (lambda: rid.Tracker(HAMMERSTEIN, method=MCC), "HierarchicalSg"),
        (lambda: rid.Tracker("b/(s + a)", dt=1, method=MCC).update([1, 2], [1, 2]), "use run"),
        (lambda: rid.MccSga(0, 1), "step must be positive"),
    ],
)
def test_gradient_method_rejects_invalid_arguments(call, message):
    with pytest.raises(rid.InputError, match=message):
        call()
