"""An initializer, a refiner or a noise model is added by listing it, with no other change."""

from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.signal import lfilter

import robustid as rid
from robustid import pipeline
from robustid.estimation import problem
from robustid.estimation.estimate import InitialGuess
from robustid.refinement.base import RefinementStep
from robustid.residuals.output_error import OutputError
from tests.support.signals import make_prbs, simulate_record

FORMULA, TRUTH = "K*exp(-L*s)/(1 + tau*s)", {"K": 2.0, "L": 60.0, "tau": 2.0}
WRONG_DELAY = TRUTH | {"L": 300.0}
RECORD = simulate_record(FORMULA, TRUTH, make_prbs(1000, dwell=3), noise=0.02)


def make_initializer(values):
    return SimpleNamespace(
        supports_problem=lambda problem: True, generate_guesses=lambda problem, solve: [InitialGuess(problem, values)]
    )


def make_step(values):
    return RefinementStep(
        SimpleNamespace(propose_alternatives=lambda best, solve: [InitialGuess(best.problem, values)])
    )


def fit_delay(monkeypatch, initial_values, alternatives=()):
    monkeypatch.setattr(pipeline, "INITIALIZERS", tuple(map(make_initializer, initial_values)))
    monkeypatch.setattr(pipeline, "REFINERS", tuple(map(make_step, alternatives)))
    return rid.fit(RECORD, FORMULA).params["L"]


def test_first_initializer_with_a_feasible_guess_is_used(monkeypatch):
    assert fit_delay(monkeypatch, [TRUTH | {"L": -1.0}, TRUTH, WRONG_DELAY]) == pytest.approx(60, abs=0.1)
    assert fit_delay(monkeypatch, [WRONG_DELAY, TRUTH]) > 200


def test_fit_fails_if_no_guess_is_feasible(monkeypatch):
    with pytest.raises(rid.InputError, match="No values were found"):
        fit_delay(monkeypatch, [TRUTH | {"L": -1.0}])


@pytest.mark.parametrize(("first", "alternative"), [(WRONG_DELAY, TRUTH), (TRUTH, WRONG_DELAY)])
def test_alternative_is_kept_only_if_it_is_better(monkeypatch, first, alternative):
    assert fit_delay(monkeypatch, [first], [alternative]) == pytest.approx(60, abs=0.1)


@dataclass(frozen=True, eq=False)
class DifferencedError(OutputError):
    noise_in = "random walk"

    def _subtract_prediction(self, values, wrt, tolerance):
        ((errors, jacobian),) = super()._subtract_prediction(values, wrt, tolerance)
        yield np.diff(errors, prepend=0.0), np.diff(jacobian, prepend=0.0)

    @property
    def _is_offset_additive(self):
        return False


@pytest.mark.parametrize(("denominator", "expected"), [([1], "output"), ([1, -1], "random walk")])
def test_listed_noise_model_is_selected_by_the_data(monkeypatch, denominator, expected):
    random_walk = SimpleNamespace(
        name="random walk",
        supports_plant=lambda plant, weighting: True,
        build_residuals=lambda other: DifferencedError(other.plant, other.samples, other.hold, other.initial),
    )
    monkeypatch.setattr(problem, "NOISE_MODELS", (*problem.NOISE_MODELS, random_walk))
    u, noise = make_prbs(1000), lfilter([0.02], denominator, np.random.default_rng(0).normal(size=1000))
    record = rid.Record(u=u, y=rid.Transfer("2/(1 + 5*s)").simulate(u, dt=1) + noise, dt=1)
    fit = rid.fit(record, "K/(1 + tau*s)", fixed={"offset": 0})
    assert fit.noise_in == expected
    assert fit.params["tau"] == pytest.approx(5, abs=4 * fit.stderr["tau"])
