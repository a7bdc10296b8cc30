import subprocess

import numpy as np
import pytest

import robustid as rid
from tests.export.runners import BAND, COMPILERS, DT, STRICT_FLAGS, assert_close, require_program, run_c
from tests.support.commands import run_command
from tests.support.systems import MODELS, make_inputs


@pytest.mark.slow
@require_program("gcc")
@pytest.mark.parametrize("real", ["double", "float"])
@pytest.mark.parametrize("name", MODELS)
def test_c_agrees_with_simulate(name, real, tmp_path):
    model = MODELS[name]
    approximation, u = rid.approximate(model, BAND, tolerance=1e-3), make_inputs(model)
    y = run_c(approximation.to_c(DT), u, tmp_path, real)
    assert_close(y, model.simulate(u, dt=DT), approximation.error + (1e-9 if real == "double" else 1e-5))


@require_program("gcc")
@pytest.mark.parametrize("name", ["fractional", "discrete", "polynomial", "wiener"])
def test_c_reset_gives_steady_state(name, tmp_path):
    model = MODELS[name]
    approximation, u = rid.approximate(model, BAND, tolerance=1e-3), make_inputs(model)
    assert_close(
        run_c(approximation.to_c(DT), u, tmp_path, initial_input=0.7),
        model.simulate(u, dt=DT, initial=0.7),
        approximation.error + 1e-9,
    )


@pytest.mark.slow
@require_program("g++")
@pytest.mark.parametrize("name", MODELS)
def test_cpp_agrees_with_simulate_under_backward_hold(name, tmp_path):
    model = MODELS[name]
    approximation, u = rid.approximate(model, BAND, tolerance=1e-3), make_inputs(model) + 0.5
    y = run_c(approximation.to_c(DT, hold="backward"), u, tmp_path, compiler="g++")
    assert_close(y, model.simulate(u, dt=DT, hold="backward"), approximation.error + 1e-9)


@require_program("gcc")
@pytest.mark.parametrize(("delay", "expected"), [(0, [7, 2, 5, 9]), (1, [0, 7, 2, 5]), (0.5, [0, 1.5, 4, 7.5])])
def test_c_backward_hold_matches_closed_form(delay, expected, tmp_path):
    source = rid.approximate(f"exp(-{delay}*s)*(1 + 1/s)", BAND).to_c(1, hold="backward")
    assert run_c(source, [7.0, 1, 2, 3], tmp_path) == pytest.approx(expected)


@pytest.mark.slow
@pytest.mark.parametrize("compiler", [pytest.param(name, marks=require_program(name)) for name in COMPILERS])
def test_c_accepts_reserved_words_as_names(compiler, tmp_path):
    approximation = rid.approximate(MODELS["basis"], (0.01, 1))
    names = ["int", "class", "double", "main", "pow", "s", "u", "NULL", "std", "state", "real_"]
    headers = "".join(approximation.to_c(DT, name=name) for name in names)
    calls = "".join(f"{{ {n}_state x; {n}_reset(&x, 0); if ({n}_step(&x, 1) > 9) return 1; }}\n" for n in names)
    (tmp_path / "main.c").write_text(f"{headers}int main(void) {{\n{calls}return 0; }}\n")
    subprocess.run(
        [*COMPILERS[compiler], *STRICT_FLAGS, "-O0", "main.c", "-o", "main", "-lm"], cwd=tmp_path, check=True
    )
    subprocess.run([tmp_path / "main"], check=True)


@require_program("gcc")
def test_c_takes_step_and_hold_from_jittery_log(tmp_path):
    model, rng = rid.Transfer("K/(1 + tau*s)").with_params(K=2, tau=0.5), np.random.default_rng(0)
    u, t = make_inputs(model), DT * np.arange(400) + rng.normal(0, 0.003, 400)
    y = model.simulate(u, t=t, hold="backward") + rng.normal(0, 1e-3, 400)
    rid.save(rid.fit(rid.Record(u=u, y=y, t=t), str(model)), tmp_path / "fit.json")
    assert run_command("export", tmp_path / "fit.json", "--out", tmp_path / "x.h").status == 0
    source = (tmp_path / "x.h").read_text()
    assert "once every 0.1 units" in source
    assert_close(run_c(source, u, tmp_path), model.simulate(u, dt=DT, hold="backward"), 1e-3)
    tracker = rid.Tracker(str(model))
    tracker.run(u, y, t=t)
    assert_close(run_c(rid.approximate(tracker, BAND).to_c(), u, tmp_path), run_c(source, u, tmp_path), 1e-3)
