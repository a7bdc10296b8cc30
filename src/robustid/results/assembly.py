"""From an estimate, its covariance and its diagnostics to the result that a user gets."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from robustid.estimation.user_form import UserEstimate
from robustid.io.conversion import get_response_unit, merge_units
from robustid.models.model import Model
from robustid.models.units import derive_plant_units, derive_transfer_units
from robustid.numerics.arrays import Floats
from robustid.optimization.losses import OUTLIER_WEIGHT
from robustid.results.covariance import Covariance
from robustid.results.dataset_result import DatasetResult
from robustid.results.fit_result import FitResult
from robustid.results.scores import Scores, compute_scores
from robustid.results.validation import BASELINE_RANGE, OUTPUT_RANGE


def build_fitted_model(user: UserEstimate) -> Model:
    """With the first record's offset."""
    model, values = user.estimate.problem.specification.model, user.user_form.values
    fitted = model.with_plant(user.user_form.plant).with_params(**{name: values[name] for name in model.names})
    return fitted.with_params(offset=values[user.offset_names[0]]) if user.offset_names else fitted


def assemble_result[Result: FitResult](
    result_type: type[Result], user: UserEstimate, covariance: Covariance, parts: Sequence[DatasetResult],
    warnings: Iterable[str],
) -> Result:  # fmt: skip
    specification, values = user.estimate.problem.specification, user.user_form.values
    model = build_fitted_model(user)
    names = [*model.names, *user.offset_names]
    fixed = frozenset([*user.constraints.fixed, *user.key_terms])
    rows = [list(values).index(name) for name in names]
    is_free = np.array([name not in fixed for name in names])
    factor = np.nan_to_num(covariance.factor[rows]) * is_free[:, None]
    null_space = np.nan_to_num(covariance.null_space[rows]) * is_free[:, None]
    # The residuals' record has its inputs in the model's order, which may differ from the file's.
    column_units = merge_units([part.output_error.record if part.output_error else part.data for part in parts])
    has_units = any(part.data.origin.units for part in parts)
    return result_type(
        model=model.with_units(column_units),
        structure=specification.model,
        params={name: values[name] for name in names},
        stderr=dict(zip(names, np.where(is_free, covariance.stderr[rows], 0.0).tolist(), strict=True)),
        factored_covariance=Covariance(factor, null_space, covariance.degrees_of_freedom),
        units=_derive_units(model, user.offset_names, column_units) if has_units else {},
        fixed=fixed,
        scale=tuple(_describe_normalization(user)),
        ranges=_compute_ranges(user, parts),
        converged=user.estimate.converged,
        warnings=(*warnings, *specification.warnings),
        scores=pool_scores(parts),
        loss=specification.options.loss.name,
        stated_noise=specification.options.noise_in,
        parts=tuple(parts),
    )


def _derive_units(model: Model, offset_names: Sequence[str], column_units: Mapping[str, str]) -> Mapping[str, str]:
    if not offset_names:  # only spectra were fitted
        response_unit = get_response_unit(column_units)
        return derive_transfer_units(model.plant.linear_blocks[0], model.params, response_unit, None, "s")
    units = derive_plant_units(model.plant, model.params, column_units)
    return units | dict.fromkeys(offset_names, column_units["output"]) if "output" in column_units else units


def pool_scores(parts: Sequence[DatasetResult]) -> Scores:
    """Over the records or, if there is none, the spectra."""
    parts = [part for part in parts if part.output_error] or parts
    if len(parts) == 1:
        return parts[0].scores
    measured = np.concatenate([part.measured[part.data.scored] for part in parts])
    errors = np.concatenate([part.residuals[part.data.scored] for part in parts])
    weights = np.concatenate([part.weights[part.data.scored] for part in parts])
    return compute_scores(measured, errors, weights < OUTLIER_WEIGHT)


def _describe_normalization(user: UserEstimate) -> Iterator[str]:
    plant, values, _ = user.user_form
    fixed = user.constraints.fixed

    def format_key(names: Iterable[str]) -> str:
        return next((f"{name} = {values[name]:g}" for name in names if name in user.key_terms or fixed.get(name)), "")

    for label, curve, linear in ((path.label, path.curve, path.linear) for path in plant.paths if path.curve):
        name = f"the curve of {label}" if label else "the input curve"
        if key := format_key(curve.coefficients):
            yield f"{key} normalises {name}, so the scale is in the dynamics"
        elif not linear.is_continuous and (key := format_key(p.name for p in linear.parameters if p.linear)):
            yield f"{key} is the key term, so the scale is in {name}"
        elif not linear.get_gain_exponents(fixed):
            yield f"the formula has no free gain, so the scale is in {name}"
    if plant.output is not None:
        key = format_key(plant.output.coefficients)
        yield f"{key} normalises the output curve" if key else "the output curve has a scale of its own"


def _compute_ranges(user: UserEstimate, parts: Sequence[DatasetResult]) -> dict[str, tuple[float, float]]:
    ranges: dict[str, tuple[float, float]] = {}
    records = [(part.output_error, part.values) for part in parts if part.output_error]
    factor, shift = user.user_form.latent_map
    for residuals, values in records:
        plant, rows = residuals.plant, residuals.scored_rows[: residuals.inputs.shape[1]]
        input_names = records[0][0].record.input_names  # later records may name theirs differently
        signals: dict[str, Floats] = dict(zip(input_names, residuals.inputs, strict=True))
        if plant.output is not None:
            latent = residuals.simulate_block(plant.build_latent(residuals.presample_times), values)[rows]
            signals[OUTPUT_RANGE] = factor * latent + shift
        if plant.baseline is not None:
            signals[BASELINE_RANGE] = residuals.simulate_block(plant.baseline.source, values)[rows]
        for name, x in signals.items():
            low, high = ranges.get(name, (np.inf, -np.inf))
            ranges[name] = min(low, float(x.min())), max(high, float(x.max()))
    return ranges
