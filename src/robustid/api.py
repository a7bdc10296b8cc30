"""`fit`, `compare` and `fit_each`: the validation of their arguments, and the call of the pipeline."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, get_args

import numpy as np

from robustid.data.checks import require_integer, require_positive
from robustid.data.record import Record
from robustid.data.spectrum import Spectrum
from robustid.errors import InputError, build_name_error
from robustid.estimation.options import FitOptions, ProgressReporter
from robustid.estimation.problem import Specification
from robustid.fit_type import Fit
from robustid.io.conversion import convert_units, merge_units
from robustid.models.linear.circuit import Circuit
from robustid.models.linear.discrete import check_uniform
from robustid.models.linear.transfer import Transfer
from robustid.models.model import Model
from robustid.models.presample import OFFSET
from robustid.models.static.baselines import Baseline
from robustid.models.system import Dynamics, System, to_baseline, to_model
from robustid.numerics.threads import limit_blas_threads
from robustid.optimization.losses import LOSSES, Loss, LossName
from robustid.parametrization.constraints import Bounds
from robustid.pipeline import run_pipeline
from robustid.residuals.base import Weighting
from robustid.residuals.output_error import NoiseLocation, check_noise_location
from robustid.results.validation import match_inputs
from robustid.selection import selector
from robustid.selection.structures import CIRCUITS, FRACTIONAL, LAG, SECOND_ORDER

type Data = Record | Spectrum | Sequence[Record | Spectrum]


def fit(
    data: Data,
    model: Dynamics | None = None,
    *,
    baseline: Baseline | str | None = None,
    noise_in: NoiseLocation | None = None,
    loss: LossName = "correntropy",
    fixed: Mapping[str, float] | None = None,
    bounds: Mapping[str, Bounds] | None = None,
    start: Mapping[str, float] | None = None,
    weighting: Weighting | None = None,
    separate_offsets: bool | None = None,
    width: float | None = None,
    max_iterations: int = 200,
    progress: Callable[[str], None] | None = None,
) -> Fit:
    """Fit a model to records, or a formula to spectra. No initial guess is needed.

    Args:
        data: A record, a spectrum, or a list of them that share the model. All are converted to the first record's
            units, which are also those of the result and of `fixed`, `bounds` and `start`.
        model: A formula in s, or any model. Values that it already has are fixed, unless `start` or `bounds` names
            them. For several inputs it is repeated, or give one for each, in a list or by name. With None, a
            search selects one, and the result's `comparison` ranks those that it tried.
        baseline: What adds to the offset: "drift", "charge", or a `Drift`, `ChargeCurve` or `ChargeTable`.
        noise_in: For a discrete model, "equation" or "output". By default it is estimated.
        loss: "correntropy", which rejects outliers, or "squared", "huber" or "cauchy".
        fixed: Values to hold, by name. The output's constant is "offset".
        bounds: (lower, upper) by name. None leaves an end open.
        start: Initial values by name. The search still runs if they leave correlated residuals.
        weighting: Whether errors count as they are ("absolute") or as a fraction of the response ("relative"). By
            default, relative for a spectrum that spans more than a decade, and otherwise absolute.
        separate_offsets: Whether each of several records has its own offset: "run1.offset", "run2.offset", … By
            default they share "offset", unless they clearly differ: each later one then has its own.
        width: The kernel width in the output's units, in place of the adaptive one.
        max_iterations: The most iterations in any one descent.
        progress: Called with the name of the current stage, once for each pass over the data.

    Returns:
        The fitted model with its standard errors, scores and warnings.

    Raises:
        InputError: An argument is invalid, the data cannot determine the model, or the model has no feasible values.
    """
    datasets, unit_warnings = _convert_datasets(_list_datasets(data))
    if not (progress is None or callable(progress)):
        raise InputError(f"progress must be a function that takes the name of a stage, not {progress!r}.")
    options = FitOptions(
        _get_loss(loss), noise_in, weighting, fixed or {}, bounds or {}, start or {}, separate_offsets, width,
        max_iterations, ProgressReporter(progress),
    )  # fmt: skip
    offsets = [f"run{k + 1}.{OFFSET}" for k in range(len(datasets))]
    offsets = offsets if separate_offsets and len(datasets) > 1 else [OFFSET] * len(datasets)
    base = Specification(Transfer(FRACTIONAL), datasets, (), offsets, _validate_options(options, len(datasets)))
    np.empty(16 << 20, dtype=np.uint8)  # after freeing a large block, glibc reuses smaller ones with no page faults
    with np.errstate(all="ignore"), limit_blas_threads():
        if model is None or isinstance(model, _Alternatives):
            result = _select_model(base, model, to_baseline(baseline))
        else:
            result = run_pipeline(_build_specification(base, model, to_baseline(baseline)))
    return replace(result, warnings=(*unit_warnings, *result.warnings)) if unit_warnings else result


def _select_model(base: Specification, models: Sequence[Model] | None, baseline: Baseline | None) -> Fit:
    """Among `models`, or for None among the default ones."""
    specify = partial(_build_specification, baseline=baseline)
    if models is None and (names := [n for n in base.options.constrained_names if n not in base.offset_names]):
        raise InputError(f"{names[0]!r} needs a model that has it. With no model, only the offset can be constrained.")
    if models is None and not any(isinstance(dataset, Spectrum) for dataset in base.datasets):
        repaired = selector.repair_gross_faults(specify(base, FRACTIONAL))
        return selector.select_model(repaired, partial(selector.search_models, baseline=baseline))
    models = models or [*map(Circuit, CIRCUITS), *map(Transfer, (LAG, FRACTIONAL, SECOND_ORDER))]
    return selector.select_model(base, partial(selector.compare_models, models=models, specify=specify))


class _Alternatives(list[Model]):
    """Models to compare, as opposed to a list with one model for each input."""


def compare(data: Data, models: Iterable[Dynamics], **options: Any) -> Fit:
    """Fit each of the `models` to `data`, and return the best one's fit. Its `comparison` ranks them all.

    The `options` are those of `fit`, and apply to every model.

    Raises:
        InputError: `models` is not a list of models, or none of them can be fitted.
    """
    if isinstance(models, str | Model) or not isinstance(models, Iterable) or not (listed := list(models)):
        raise InputError(f"compare needs a list of models, such as ['K/(1 + tau*s)', Discrete(2, 2)], not {models!r}.")
    input_names = _get_input_names(_list_datasets(data))
    return fit(data, _Alternatives(_build_model(model, input_names) for model in listed), **options)


def fit_each(data: Data, model: Dynamics | None = None, **options: Any) -> dict[str, Fit]:
    """Call `fit` with `model` and `options` for each output of the records in `data`. Returns the fits by output name.

    Raises:
        InputError: `data` has a spectrum, the records differ in their outputs, or a fit fails.
    """
    outputs, fits = [record.each_output() for record in _list_datasets(data) if isinstance(record, Record)], {}
    if len(outputs) < len(_list_datasets(data)):
        raise InputError("fit_each takes records. Use fit for a spectrum.")
    if len(set(map(len, outputs))) > 1:
        raise InputError("The records must all have the same outputs.")
    for index, name in enumerate(outputs[0]):
        records = [by_name.get(name, list(by_name.values())[index]) for by_name in outputs]
        try:
            fits[name] = fit(records, model, **options)
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
    return fits


def _list_datasets(data: Data) -> list[Any]:
    datasets: list[Any] = list(data) if isinstance(data, list | tuple) else [data]
    if not datasets or not all(isinstance(dataset, Record | Spectrum) for dataset in datasets):
        raise InputError("fit needs a Record, a Spectrum or a list of them first. Use read(), Record() or Spectrum().")
    return datasets


def _get_input_names(datasets: Sequence[Record | Spectrum]) -> Sequence[str]:
    return next((dataset.input_names for dataset in datasets if isinstance(dataset, Record)), ("u",))


def _convert_datasets(datasets: list[Any]) -> tuple[list[Any], list[str]]:
    """Return the datasets in common units, and a warning for each unit that is not recognized."""
    if len(datasets) == 1:
        return datasets, []
    results = [convert_units(dataset, merge_units(datasets), _get_input_names(datasets)) for dataset in datasets]
    return [result.data for result in results], [warning for result in results for warning in result.warnings]


def _get_loss(name: str) -> Loss:
    if not isinstance(name, str) or name not in LOSSES:
        raise build_name_error("loss", name, LOSSES)
    return LOSSES[name]


def _validate_options(options: FitOptions, dataset_count: int) -> FitOptions:
    if options.weighting not in (None, *get_args(Weighting)):
        raise build_name_error("weighting", options.weighting, get_args(Weighting))
    if options.noise_in is not None:
        check_noise_location(options.noise_in)
    for name in ("fixed", "bounds", "start"):
        if not isinstance(entries := getattr(options, name), Mapping):
            raise InputError(f"{name} must be a dictionary from parameter names, not {entries!r}.")
    if options.width is not None and dataset_count > 1:
        raise InputError("Each of several records and spectra needs a width of its own. Leave width out.")
    width = None if options.width is None else require_positive(options.width, "width")
    return replace(options, width=width, max_iterations=require_integer(options.max_iterations, "max_iterations", 1))


def _build_model(dynamics: Dynamics, input_names: Sequence[str]) -> Model:
    if isinstance(dynamics, list | tuple) and len(dynamics) == len(input_names):
        dynamics = dict(zip(input_names, dynamics, strict=True))
    return System(dynamics) if isinstance(dynamics, Mapping | list | tuple) else to_model(dynamics)


def _build_specification(base: Specification, dynamics: Dynamics, baseline: Baseline | None) -> Specification:
    """`base` with a model that has a path for each input. Raises InputError if the model does not suit the data."""
    model = _build_model(dynamics, names := _get_input_names(base.datasets))
    if len(model.plant.input_labels) == 1 < len(names):
        model = (model if isinstance(model, System) else System(model)).replicate_inputs(names)
    if baseline is not None:
        model = (model if isinstance(model, System) else System(model)).with_baseline(baseline)
    labels = list(model.plant.input_labels)
    if isinstance(dynamics, Mapping) and len(labels) == len(names) > 1 and (unknown := set(labels) - set(names)):
        raise build_name_error("input", min(unknown), names)
    order = labels if len(labels) != len(names) or sorted(labels) == sorted(names) else names
    for dataset in base.datasets:
        if not dataset.scored.any():
            raise InputError(
                "A dataset has no sample with an output. Check the output column, and any window or condition."
            )
        if isinstance(dataset, Record):
            model.plant.check_time_response()
            grid = match_inputs(dataset, order).time_grid
            if model.plant.needs_uniform_steps:
                check_uniform(grid)
        elif not isinstance(model, Transfer):
            raise InputError(f"A spectrum takes a formula or a circuit, with no curve or baseline, not {model}.")
    return replace(base, model=model, input_names=order)
