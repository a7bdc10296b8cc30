"""Batch fits of a stream's first samples. Their global search finds the minimum that the recursion then tracks."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np

from robustid import api
from robustid.data.record import Record
from robustid.fit_type import Fit
from robustid.models.model import Model
from robustid.numerics.arrays import Floats
from robustid.online.adaptive.initialization import initialize_from_samples, linearize_fit
from robustid.online.adaptive.linearization import Linearization, Predictor
from robustid.online.adaptive.newton_filter import FilterState
from robustid.online.adaptive.options import OPTIONS
from robustid.online.settings import TrackerSettings


class BatchFit(NamedTuple):
    samples: Floats
    """The fitted samples, with the inputs as the fit repaired them."""
    linearization: Linearization
    predictor: Predictor
    """It has processed `samples`."""
    filter_state: FilterState
    is_well_determined: bool
    is_final: bool
    """Whether the recursion needs no further batch fit."""


def fit_samples(
    model: Model, start: Mapping[str, float], settings: TrackerSettings, samples: Floats, age_steps: Floats,
    *, has_stamps: bool,
) -> BatchFit:  # fmt: skip
    """Fit `model` to `samples`. `age_steps` holds the time from each sample to the next, in memories.

    Raises:
        InputError: `fit` rejects the samples, for example because the output is constant.
    """
    ages = np.append(np.cumsum(age_steps[::-1])[::-1], 0.0)
    is_recent = (ages < OPTIONS.max_fit_age) | (np.arange(ages.size) >= ages.size - OPTIONS.min_fit_window)
    age_weights = np.exp(-ages) * is_recent
    record = Record(
        u=samples[:, 1:-1], y=np.where(age_weights > 0, samples[:, -1], np.nan), hold=settings.hold,
        initial=settings.initial, **({"t": samples[:, 0]} if has_stamps else {"dt": settings.dt or 1.0}),
    )  # fmt: skip
    fit = api.fit(record, model, start=start, noise_in=settings.noise_in, max_iterations=OPTIONS.max_fit_iterations)
    record, output_error = cast(Record, fit.parts[0].data), fit.parts[0].output_error
    samples = np.column_stack([samples[:, 0], record.u, samples[:, -1]])
    linearization = _linearize_batch_fit(fit, record, samples[0], settings, has_stamps=has_stamps)
    predictor = linearization.create_predictor()
    filter_state = initialize_from_samples(linearization, predictor(samples), samples[:, -1], age_weights, fit.width)

    is_determined = fit.converged and bool(np.isfinite(list(fit.stderr.values())).all())
    is_well_determined = is_determined and all(
        fit.stderr[name] < OPTIONS.max_relative_stderr * abs(fit.params[name])
        for name, is_nonlinear in zip(linearization.free_names, linearization.is_nonlinear, strict=True)
        if is_nonlinear
    )
    # Without steps in the input, identifying the hold takes more samples.
    is_hold_uncertain = (
        settings.hold is None
        and model.plant.is_continuous
        and output_error
        and not output_error.samples.has_stepped_input
    )
    required_count = OPTIONS.max_fit_samples if is_hold_uncertain else OPTIONS.sufficient_fit_samples
    has_enough_samples = len(samples) >= required_count or not age_weights.all()
    is_window_full = len(samples) >= OPTIONS.max_fit_samples
    is_final = (is_well_determined and has_enough_samples) or (is_determined and is_window_full)
    return BatchFit(samples, linearization, predictor, filter_state, is_well_determined, is_final)


def _linearize_batch_fit(
    fit: Fit, record: Record, first_sample: Floats, settings: TrackerSettings, *, has_stamps: bool
) -> Linearization:
    """`fit` is of this stream, so the input levels that it estimated before the first sample apply."""
    initial = fit.initial if record.initial not in (None, "estimate") or fit.initial == "rest" else None
    linearization = linearize_fit(fit, first_sample, initial, settings, record.time_grid.step, has_stamps=has_stamps)
    free_levels = set(linearization.free_names) & set(fit.model.plant.level_names)
    levels = {name: value for name, value in fit.parts[0].values.items() if name in free_levels}
    return replace(linearization, values=linearization.values | levels)
