import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

import robustid as rid
from robustid.estimation.criterion import Assessment, DatasetErrors, compute_score_difference
from robustid.optimization.losses import CORRENTROPY, SQUARED
from robustid.residuals.output_error import OutputError
from tests.support.signals import make_prbs

COUNT = 4000
SOURCE = OutputError.from_record(rid.Transfer("K").plant, rid.Record(u=make_prbs(COUNT), y=np.arange(COUNT), dt=1))
NOISE = np.random.default_rng(0).normal(size=(2, COUNT))


def assess_errors(errors, loss=SQUARED, width=1.0, rows=None, penalty=0.0, parameter_count=0):
    return Assessment([DatasetErrors(errors, loss, width, SOURCE, rows)], penalty, parameter_count)


def test_white_gaussian_errors_give_the_likelihood_ratio_and_the_bic_penalty():
    smaller, larger = NOISE[0], 1.1 * NOISE[1]
    expected = COUNT * np.log(np.mean(larger**2) / np.mean(smaller**2)) + 3 - 2 * np.log(COUNT)
    difference = compute_score_difference(assess_errors(larger, penalty=3), assess_errors(smaller, parameter_count=2))
    assert difference == pytest.approx(expected)


def test_correlated_errors_count_as_fewer_samples():
    errors = lfilter([1], [1, -0.9], NOISE[0])
    effective_count = compute_score_difference(assess_errors(1.1 * errors), assess_errors(errors)) / np.log(1.1**2)
    assert effective_count == pytest.approx(COUNT * (1 - 0.9) / (1 + 0.9), rel=0.5)


def test_outlier_size_does_not_matter_under_correntropy():
    small, large = (np.where(np.arange(COUNT) % 50, NOISE[0], size) for size in (100.0, 1e9))
    difference = compute_score_difference(assess_errors(large, CORRENTROPY, 3), assess_errors(small, CORRENTROPY, 3))
    assert difference == pytest.approx(0, abs=1e-9)


def test_only_common_rows_are_compared():
    is_kept, errors = np.arange(COUNT) >= 100, np.append(np.full(100, 50.0), NOISE[0, 100:])
    partial, whole = assess_errors(errors[is_kept], rows=is_kept), assess_errors(errors, rows=np.ones(COUNT, bool))
    assert compute_score_difference(partial, whole) == pytest.approx(0, abs=1e-9)


@given(st.floats(0.1, 10), st.floats(1, 9), st.floats(-0.9, 0.99))
def test_exchanging_the_fits_changes_only_the_sign(scale, width, pole):
    first = assess_errors(scale * lfilter([1], [1, -pole], NOISE[0]), CORRENTROPY, scale * width, parameter_count=3)
    second = assess_errors(NOISE[1], CORRENTROPY, 3.0, penalty=5)
    assert compute_score_difference(first, second) == pytest.approx(-compute_score_difference(second, first))
