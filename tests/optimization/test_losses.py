import numpy as np
import pytest

from robustid.optimization.losses import LOSSES


@pytest.mark.parametrize("loss", LOSSES.values(), ids=LOSSES)
def test_weight_and_curvature_match_finite_differences(loss):
    x, step = np.linspace(-4, 4, 16), 1e-4
    below, center, above = (loss.compute_terms(x + shift) for shift in (-step, 0, step))
    assert center.weight * x == pytest.approx((above.loss - below.loss) / (2 * step), abs=1e-7)
    assert center.curvature == pytest.approx((above.loss - 2 * center.loss + below.loss) / step**2, abs=1e-6)
