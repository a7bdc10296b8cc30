"""What every block must satisfy: exact derivatives, independence of chunking, and a lossless save and load."""

import importlib
import inspect
import pkgutil
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pytest

import robustid as rid
import robustid.models
from robustid.models.composition import Deviation, Parallel, Series
from robustid.models.linear.discrete import LagPolynomial
from robustid.models.parameter import INITIAL_CHARGE
from robustid.models.presample import OFFSET, PRESAMPLE_LEVEL, InputSelector, Offset, PresampleInputs
from robustid.models.protocols import Block, Signal, SimulationContext
from robustid.models.static.curves import TransformedBasis
from robustid.models.static.knots import KnotCurve
from robustid.numerics.time_grid import TimeGrid
from tests.support.systems import MODELS, fill_values, make_inputs

SAMPLE_COUNT, PRESAMPLE_COUNT, DT = 60, 6, 0.25
KNOTS = [-0.8, 0.1, 0.3, 0.9]
LAG = rid.Transfer("K/(1 + tau*s)").with_params(K=2, tau=1.5)
DISCRETE = rid.Discrete(2, 3, 1).with_params(a1=-0.6, a2=0.3, b0=1, b1=0.4, b2=-0.2)

LINEAR_MODELS = {
    "rational": LAG,
    "fractional": rid.Transfer("K/(1 + (tau*s)^alpha)").with_params(K=2, tau=3, alpha=0.6),
    "dead time": rid.Transfer("K*exp(-L*s)/(1 + tau*s)").with_params(K=2, L=0.37, tau=3),
    "two branches": rid.Transfer("D + exp(-1.234*s)/(s^alpha + a)").with_params(D=1, alpha=1.5, a=1),
    "resonance": rid.Transfer("K/(s^2 + a1*s + a0)").with_params(K=4, a1=0.3, a0=5),
    "integrator": rid.Transfer("R + K/s^alpha").with_params(R=0.3, K=0.1, alpha=0.7),
    "circuit": fill_values(rid.Circuit("R0-p(R1,CPE1)")).with_polarity(-1),
    "difference equation": DISCRETE,
    "finite impulse response": fill_values(rid.Discrete(0, 2, 3)),
}
CURVES = {
    "polynomial": fill_values(rid.Polynomial(3)),
    "piecewise linear": fill_values(rid.PiecewiseLinear(KNOTS)),
    "spline": fill_values(rid.Spline(KNOTS)),
    "dead zone": rid.DeadZone().with_params(slope=2, low=-0.3, high=0.2),
    "saturation": rid.Saturation().with_params(slope=2, low=-0.3, high=0.6),
    "crossed breakpoints": rid.Saturation().with_params(slope=2, low=0.6, high=-0.3),
    "basis": fill_values(rid.Basis(["u*abs(u)", "tanh(u)"])),
}
BASELINES = {
    "drift": fill_values(rid.Drift(2)),
    "charge curve": fill_values(rid.ChargeCurve([-2, -0.5, 1, 3])),
    "charge table": rid.ChargeTable([-1, 0, 1, 2], [3, 3.5, 3.6, 4.2]).with_params(start=0.2, capacity=1.7),
}
TWO_INPUT_SYSTEM = fill_values(
    rid.System(
        [rid.Hammerstein(CURVES["dead zone"], DISCRETE), rid.Hammerstein(CURVES["spline"], LAG)],
        output=rid.Polynomial(2),
        baseline=rid.ChargeCurve([-2, 0.5, 3], input=2),
    )
)
SYSTEMS = {name: model for name, model in MODELS.items() if isinstance(model, rid.System)}
SYSTEMS["all parts"] = TWO_INPUT_SYSTEM
SAVED_MODELS = {
    **LINEAR_MODELS,
    **{name: rid.Hammerstein(curve, LAG) for name, curve in CURVES.items()},
    **{f"output {name}": rid.Wiener(LAG, curve) for name, curve in CURVES.items()},
    **{name: rid.System(LAG, baseline=baseline) for name, baseline in BASELINES.items()},
    **{f"plant, {name}": model for name, model in SYSTEMS.items()},
}


@dataclass(frozen=True)
class Case:
    block: Block
    values: dict
    input_count: int = 1
    needs_uniform_steps: bool = False


def build_downstream_case(block, values, **options):
    """Put `block` behind a curve, so that its input has a presample level and derivatives to propagate."""
    upstream = InputSelector(0, PRESAMPLE_LEVEL), rid.Polynomial(2).with_names(["upstream.c1", "upstream.c2"])
    upstream_values = {PRESAMPLE_LEVEL: 0.45, "upstream.c1": 0.9, "upstream.c2": 0.2}
    return Case(Series((*upstream, block)), upstream_values | dict(values), **options)


def build_plant_case(model, *, is_centered=False, has_reference=False):
    input_count = len(model.plant.paths)
    plant = replace(model.plant, reference=(0.7,) * input_count if has_reference else ())
    times = ((5.0, 2.0),) * input_count
    values = {OFFSET: 1.0, **model.params, **dict.fromkeys(plant.level_names, 0.85)}
    values |= {name: 0.4 for inputs in plant.build_presample_inputs(times) for name in inputs.names}
    if isinstance(plant.baseline, rid.ChargeCurve | rid.ChargeTable):
        values[INITIAL_CHARGE] = 0.35
    return Case(plant.build_block(times, is_centered=is_centered), values, input_count, plant.needs_uniform_steps)


def build_cases():
    taps = {"b0": 1.0, "b1": 0.4, "b2": -0.2}
    cases = {
        "offset": Case(Offset(), {OFFSET: 1.5}),
        "input selector": Case(InputSelector(1, PRESAMPLE_LEVEL), {PRESAMPLE_LEVEL: 0.45}, input_count=2),
        "presample inputs": build_downstream_case(PresampleInputs(("x1", "x2"), (5.0, 2.0)), {"x1": 0.3, "x2": -0.7}),
        "lag polynomial": build_downstream_case(LagPolynomial(tuple(taps), 2, False, False), taps),
        "monic lag polynomial": build_downstream_case(LagPolynomial(tuple(taps), 0, True, False), taps),
        "differenced lag polynomial": build_downstream_case(LagPolynomial(tuple(taps), 1, False, True), taps),
        "difference basis": build_downstream_case(
            DISCRETE.with_difference_basis(True, True), DISCRETE.params, needs_uniform_steps=True
        ),
        "transformed basis": build_downstream_case(
            TransformedBasis(CURVES["spline"], np.tri(3)), CURVES["spline"].params
        ),
        "default curve source": build_downstream_case(CURVES["polynomial"].source, {}),
        "plant, centered": build_plant_case(TWO_INPUT_SYSTEM, is_centered=True),
        "plant, with reference": build_plant_case(TWO_INPUT_SYSTEM, has_reference=True),
    }
    for composite in (Series, Parallel, Deviation):
        block = composite((LAG, CURVES["spline"]))
        cases[composite.__name__.lower()] = build_downstream_case(block, LAG.params | CURVES["spline"].params)
    for name, model in LINEAR_MODELS.items():
        cases[name] = build_downstream_case(model, model.params, needs_uniform_steps=not model.is_continuous)
    for name, curve in CURVES.items():
        cases[name] = build_downstream_case(curve, curve.params)
    for name, baseline in BASELINES.items():
        initial_values = {} if isinstance(baseline, rid.Drift) else {INITIAL_CHARGE: 0.35}
        cases[name] = Case(Series((baseline.source, baseline)), baseline.params | initial_values)
    return cases | {f"plant, {name}": build_plant_case(model) for name, model in SYSTEMS.items()}


CASES = build_cases()
for_every_case = pytest.mark.parametrize("case", CASES.values(), ids=CASES)
for_every_sampling = pytest.mark.parametrize(
    ("is_uniform", "hold"), [(True, "zoh"), (False, "linear"), (False, "backward")]
)


def simulate_block(case, is_uniform=True, hold="zoh", *, values=None, wrt=(), splits=()):
    """Return the output as one signal, after passing the input in chunks that start at the indices `splits`."""
    rng = np.random.default_rng(0)
    u = rng.uniform(-1, 1, (case.input_count, SAMPLE_COUNT))
    is_uniform = is_uniform or case.needs_uniform_steps
    ticks = np.cumsum(np.ones(SAMPLE_COUNT) if is_uniform else rng.uniform(0.6, 1.4, SAMPLE_COUNT))
    ticks -= ticks[PRESAMPLE_COUNT]
    context = SimulationContext(TimeGrid(ticks, DT, is_uniform, 1e-12), hold, values or case.values, wrt)
    with np.errstate(all="ignore"):
        stepper = case.block.create_stepper(context)
        chunks = [
            stepper(Signal.from_inputs(ticks[start:end], u[:, start:end]))
            for start, end in pairwise([0, *splits, SAMPLE_COUNT])
        ]
    for chunk in chunks:
        assert chunk.parameter_names == chunks[0].parameter_names
        np.testing.assert_array_equal(chunk.presample_stack, chunks[0].presample_stack)
    return replace(chunks[0], ticks=ticks, stack=np.concatenate([chunk.stack for chunk in chunks], axis=-1))


def join_presample(signal):
    """Return `signal.stack` with the presample steady state as a first sample."""
    return np.concatenate([signal.presample_stack[..., None], signal.stack], axis=-1)


@pytest.mark.slow
@for_every_sampling
@for_every_case
def test_derivatives_match_finite_differences(case, is_uniform, hold):
    output = simulate_block(case, is_uniform, hold, wrt=list(case.values))
    assert sorted(output.parameter_names) == sorted(case.values)
    for name, derivative in zip(output.parameter_names, join_presample(output)[1:], strict=True):
        delta = 1e-5 * case.values[name]
        below, above = (
            join_presample(simulate_block(case, is_uniform, hold, values=case.values | {name: value}))[0]
            for value in (case.values[name] - delta, case.values[name] + delta)
        )
        expected = (above - below) / (2 * delta)
        assert derivative == pytest.approx(expected, abs=1e-4 * np.abs(expected).max() + 1e-7), name


@for_every_case
def test_a_subset_of_derivatives_matches_the_full_jacobian(case):
    full = simulate_block(case, wrt=list(case.values))
    for names in ([], list(case.values)[::-2], list(case.values)[::2]):
        subset = simulate_block(case, wrt=names)
        assert sorted(subset.parameter_names) == sorted(names)
        assert subset.select_derivatives(names) == pytest.approx(full.select_derivatives(names), rel=1e-5, abs=1e-6)


@pytest.mark.slow
@for_every_sampling
@for_every_case
def test_output_is_independent_of_chunking(case, is_uniform, hold):
    expected = simulate_block(case, is_uniform, hold, wrt=list(case.values))
    for splits in ([1, 4, PRESAMPLE_COUNT, 7, 33, SAMPLE_COUNT - 1], range(1, SAMPLE_COUNT)):
        output = simulate_block(case, is_uniform, hold, wrt=list(case.values), splits=splits)
        assert output.parameter_names == expected.parameter_names
        np.testing.assert_allclose(join_presample(output), join_presample(expected), rtol=1e-11, atol=1e-11)


@pytest.mark.parametrize("model", SAVED_MODELS.values(), ids=SAVED_MODELS)
def test_loaded_model_simulates_identically(model, tmp_path):
    rid.save(model, tmp_path / "model.json")
    loaded, u = rid.load(tmp_path / "model.json"), make_inputs(model, SAMPLE_COUNT)
    assert (type(loaded), loaded) == (type(model), model)
    np.testing.assert_array_equal(loaded.simulate(u, dt=DT, initial=0.4), model.simulate(u, dt=DT, initial=0.4))


def find_block_classes():
    module_names = [module.name for module in pkgutil.walk_packages(robustid.models.__path__, "robustid.models.")]
    return {
        member
        for module_name in module_names
        for _, member in inspect.getmembers(importlib.import_module(module_name), inspect.isclass)
        if member.__module__ == module_name and hasattr(member, "create_stepper")
    }


def find_concrete_block_classes():
    return {cls for cls in find_block_classes() if not inspect.isabstract(cls)} - {Block, KnotCurve}


def test_every_block_class_has_a_case(monkeypatch):
    simulated_classes = set()

    def record_calls(create_stepper):
        def create_recorded_stepper(block, context):
            simulated_classes.add(type(block))
            return create_stepper(block, context)

        return create_recorded_stepper

    for cls in find_block_classes():
        if "create_stepper" in vars(cls):
            monkeypatch.setattr(cls, "create_stepper", record_calls(cls.create_stepper))
    for case in CASES.values():
        simulate_block(case)
    assert simulated_classes == find_concrete_block_classes()


def test_every_public_block_class_is_saved():
    plants = [model.plant for model in SAVED_MODELS.values()]
    parts = [part for plant in plants for part in (*plant.curves, *(path.linear for path in plant.paths))]
    assert {type(part) for part in parts} == {cls for cls in find_block_classes() if cls.__name__ in rid.__all__}
