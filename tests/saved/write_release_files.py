"""Write one saved file of each kind, and what the same release computes from it, to a directory.

The files in `release_0_1_0` are frozen: commit 34fd40a wrote them. For a later release, check it out and run

    PYTHONPATH=CHECKOUT/src python tests/saved/write_release_files.py tests/saved/release_X_Y_Z

The data are simulated. Only the public interface is used, so that any release can run `compute_outputs`.
"""

import json
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import robustid as rid

DT = 0.1
FREQUENCIES = np.geomspace(0.01, 3, 24)
FIRST_ORDER, FRACTIONAL, FIXED_LAG = "K/(1 + tau*s)", "K/(1 + (tau*s)^alpha)", "1/(1 + (2*s)^0.7)"
CIRCUIT = rid.Circuit("R0-p(R1,C1)")
HAMMERSTEIN = rid.Hammerstein(rid.Polynomial(2), rid.Discrete(1, 2, 1))
CELL = rid.System(FIRST_ORDER, baseline=rid.ChargeCurve(3))
TWO_INPUTS = rid.System({"heat": FIRST_ORDER, "fan": "G/(1 + 0.5*s)"})

TRUE_SYSTEMS = {
    "first_order": rid.Transfer(FIRST_ORDER).with_params(K=2, tau=1.5, offset=1),
    "fractional": rid.Transfer(FRACTIONAL).with_params(K=2, tau=1.5, alpha=0.7, offset=1),
    "monic": rid.Transfer("3/(s^0.8 + 1)"),
    "circuit": CIRCUIT.with_params(R0=0.5, R1=2, C1=0.6),
    "discrete": rid.Discrete(2, 2, 1).with_params(a1=-1.2, a2=0.5, b0=1, b1=0.4),
    "hammerstein": HAMMERSTEIN.with_params(a1=-0.7, b1=0.4, c1=1, c2=0.5),
    "wiener": rid.Wiener("1/(1 + 1.5*s)", rid.Polynomial(2)).with_params(c1=2, c2=0.6),
    "cell": rid.Transfer("0.5/(1 + 0.8*s) + 0.02/s").with_params(offset=3),
    "two_inputs": TWO_INPUTS.with_params(K=2, tau=1.5, G=-0.7),
}
INPUT_BIASES = {"cell": 0.4}  # a net current, so that the charge leaves the first knots

# File name: the true system, the count of samples before saving, and the tracker's model and settings.
TRACKERS = {
    "tracker_unused": ("fractional", 0, FRACTIONAL, {"dt": DT, "start": {"K": 1.5}}),
    "tracker_formula_before_first_fit": ("fractional", 30, FRACTIONAL, {"dt": DT}),
    "tracker_formula": ("fractional", 150, FRACTIONAL, {"dt": DT, "hold": "zoh", "initial": "rest", "horizon": 1e4}),
    "tracker_formula_long_history": ("fractional", 2060, FRACTIONAL, {"dt": DT, "memory": 15}),
    "tracker_discrete_before_first_fit": ("discrete", 30, rid.Discrete(2, 2, 1), {}),
    "tracker_discrete": ("discrete", 150, rid.Discrete(2, 2, 1), {"memory_samples": 500, "noise_in": "output"}),
    "tracker_hammerstein_before_first_fit": ("hammerstein", 30, HAMMERSTEIN, {}),
    "tracker_hammerstein": ("hammerstein", 150, HAMMERSTEIN, {"noise_in": "equation"}),
    "tracker_charge_before_first_fit": ("cell", 30, CELL, {"dt": DT}),
    "tracker_charge": ("cell", 280, CELL, {"dt": DT}),
    "tracker_two_inputs": ("two_inputs", 150, TWO_INPUTS, {"dt": DT}),
    "tracker_time_stamps": ("first_order", 150, FIRST_ORDER, {}),
    "tracker_pending_input_spike": ("first_order", 150, FIRST_ORDER, {"dt": DT}),
    "tracker_from_fit_unused": ("fractional", 0, "fit_record", {"dt": DT, "memory": 50}),
    "tracker_from_fit": ("fractional", 150, "fit_record", {"dt": DT, "memory": 50}),
    "tracker_mcc_sga": ("monic", 150, "b/(s^0.8 + a0)", {"dt": DT, "method": rid.MccSga(0.002, 1.5)}),
    "tracker_lms_sgd": ("monic", 150, "b/(s^0.8 + a0)", {"dt": DT, "method": rid.LmsSgd(0.002), "start": {"b": 2}}),
    "tracker_hierarchical_sg": ("hammerstein", 150, HAMMERSTEIN, {"method": rid.HierarchicalSg(3, 0.99, 5.0)}),
    "tracker_hierarchical_sg_linear": ("discrete", 150, rid.Discrete(2, 2, 1), {"method": rid.HierarchicalSg()}),
}
CHECKPOINT_NAME, CHECKPOINT_ROWS = "checkpoint", 150
NEXT_SAMPLE_COUNT, LATER_SAMPLE_COUNT = 20, 1200  # no batch fit falls within the first count


def count_inputs(model):
    return len(getattr(model, "inputs", [None]))


def make_inputs(input_count, sample_count):
    """Irregular steps in [-1, 1], without a random generator, whose stream NumPy may change."""
    step_index = np.arange(sample_count)[:, None] // 7
    return np.sin(step_index**2 * (1.0 + np.arange(input_count))).squeeze()


def make_noise(sample_count, seed=0):
    """Uniform noise within ±0.01 from a hash of the index, and a spike every 97 samples."""
    index = np.arange(sample_count) + 10_000 * seed
    uniform = np.array([pow(int(k) + 2, 65_537, 1_000_003) for k in index]) / 1_000_003
    return 0.02 * (uniform - 0.5) + 1.0 * (index % 97 == 60)


def simulate_signals(system_name, sample_count, seed=0, **conditions):
    system = TRUE_SYSTEMS[system_name]
    u = (-1) ** seed * make_inputs(count_inputs(system), sample_count) + INPUT_BIASES.get(system_name, 0)
    return u, system.simulate(u, dt=DT, **conditions) + make_noise(sample_count, seed)


def simulate_record(system_name, seed=0, offset=0.0, **conditions):
    u, y = simulate_signals(system_name, 300, seed, **conditions)
    return rid.Record(u=u, y=y + offset, dt=DT)


def simulate_stream(name):
    """Return the columns u, y and perhaps t of the tracker's whole stream."""
    system_name, saved_count = TRACKERS[name][:2]
    u, y = simulate_signals(system_name, saved_count + LATER_SAMPLE_COUNT, seed=1)
    if name == "tracker_pending_input_spike":
        u[saved_count - 2] = 1e3
    return (u, y, 500 + DT * np.arange(y.size)) if name == "tracker_time_stamps" else (u, y)


def fill_values(model, **values):
    unset = [name for name in model.names if name not in values and name not in model.params]
    return model.with_params(**values, **{name: 0.3 + 0.17 * (index % 4) for index, name in enumerate(unset)})


def build_models():
    curves = {
        "polynomial": rid.Polynomial(3),
        "piecewise_linear": rid.PiecewiseLinear([-1, 0, 0.2, 1]),
        "spline": rid.Spline([-0.8, 0, 0.3, 0.9]),
        "dead_zone": rid.DeadZone(),
        "saturation": rid.Saturation(),
        "basis": rid.Basis(["u*abs(u)", np.tanh]),
    }
    baselines = {
        "drift": rid.Drift(2),
        "charge_curve": rid.ChargeCurve([-9, -1, 2, 9]),
        "charge_table": rid.ChargeTable([-9, -1, 0, 2, 9], [3, 3.5, 3.6, 3.9, 4.2]),
    }
    models = {
        "transfer": rid.Transfer("K*exp(-L*s)/(1 + (tau*s)^alpha)").with_params(offset=1),
        "circuit": rid.Circuit("R0-p(R1,CPE1)").with_units({"time": "s", "input": "mA", "output": "V"}),
        "circuit_negative_polarity": rid.Circuit("R0-p(R1,C1)-W2").with_polarity(-1),
        "discrete": rid.Discrete(2, 2, 3).with_params(a1=-1.35, a2=0.75, offset=-2),
        "hammerstein_discrete": HAMMERSTEIN,
        "hammerstein_wiener": rid.Hammerstein(rid.DeadZone(), FIXED_LAG, rid.Polynomial(2), baseline=rid.Drift(1)),
        "system_two_inputs": rid.System(
            {"heat": rid.Hammerstein(rid.Saturation(), FIXED_LAG), "fan": FIRST_ORDER},
            output=rid.Polynomial(2),
            baseline=rid.ChargeCurve([-9, -1, 2, 9], input=2),
        ),
        **{f"hammerstein_{name}": rid.Hammerstein(curve, FIXED_LAG) for name, curve in curves.items()},
        **{f"wiener_{name}": rid.Wiener(FIXED_LAG, curve) for name, curve in curves.items()},
        **{f"system_{name}": rid.System(FIXED_LAG, baseline=baseline) for name, baseline in baselines.items()},
    }
    unfitted = rid.Hammerstein(rid.Spline(4), FRACTIONAL, baseline="charge").with_params(alpha=0.5)
    return {f"model_{name}": fill_values(model) for name, model in models.items()} | {"model_without_values": unfitted}


def build_fits():
    response = TRUE_SYSTEMS["circuit"].frequency_response(FREQUENCIES)
    noise = make_noise(FREQUENCIES.size, 2) + 1j * make_noise(FREQUENCIES.size, 4)
    spectrum = rid.Spectrum(frequency=FREQUENCIES, response=response * (1 + noise))
    first_order, cell = simulate_record("first_order"), simulate_record("circuit")
    u = make_inputs(1, 300)
    equation_noise = rid.Discrete(2, 1).with_params(a1=-1.2, a2=0.5, b0=1).simulate(make_noise(300))
    arx = rid.Record(u=u, y=TRUE_SYSTEMS["discrete"].simulate(u) + equation_noise, dt=DT)
    t = DT * np.cumsum(1 + np.arange(300) % 3)
    uneven = rid.Record(u=u, y=TRUE_SYSTEMS["first_order"].simulate(u, t=t, hold="linear") + make_noise(300), t=t)
    warm_u, warm_y = simulate_signals("first_order", 340, initial=2.0)
    offset_records = [first_order, simulate_record("first_order", 1, offset=0.5)]
    return {
        "fit_record": rid.fit(simulate_record("fractional"), FRACTIONAL),
        "fit_least_squares_fixed": rid.fit(first_order, FIRST_ORDER, loss="squared", fixed={"tau": 1.5}),
        "fit_uneven_steps": rid.fit(uneven, FIRST_ORDER),
        "fit_negative_polarity": rid.fit(rid.Record(u=-cell.u, y=cell.y, dt=DT), CIRCUIT),
        "fit_equation_error": rid.fit(arx, rid.Discrete(2, 2, 1), noise_in="equation"),
        "fit_separate_offsets": rid.fit(offset_records, FIRST_ORDER, separate_offsets=True),
        "fit_spectrum": rid.fit(spectrum, CIRCUIT),
        "fit_record_and_spectrum": rid.fit([cell, spectrum], CIRCUIT),
        "fit_compared": rid.compare(first_order, [FIRST_ORDER, FRACTIONAL, rid.Discrete(1, 1, 1)]),
        "fit_chosen": rid.fit(first_order),
        "fit_estimated_state": rid.fit(rid.Record(u=warm_u[8:], y=warm_y[8:], dt=DT, initial="estimate"), FIRST_ORDER),
        "fit_undetermined": rid.fit(first_order, "A*B/(1 + tau*s)"),
        "fit_hammerstein": rid.fit(simulate_record("hammerstein"), HAMMERSTEIN),
        "fit_wiener_spline": rid.fit(simulate_record("wiener"), rid.Wiener(FIRST_ORDER, rid.Spline(4))),
        "fit_charge_baseline": rid.fit(simulate_record("cell"), CELL),
        "fit_two_inputs": rid.fit(simulate_record("two_inputs"), TWO_INPUTS),
    }


def build_tracker(name, fits):
    _, saved_count, model, settings = TRACKERS[name]
    tracker = rid.Tracker(fits.get(model, model), **settings)
    if saved_count:
        tracker.run(*(column[:saved_count] for column in simulate_stream(name)))
    return tracker


def run_track_command(checkpoint, row_count):
    """Give the first `row_count` rows of one log to `robustid track`, and return the rows that it prints."""
    u, y = simulate_signals("first_order", row_count)
    lines = [f"{index * DT:.1f},{u[index]:.4f},{y[index]:.4f}\n" for index in range(row_count)]
    with TemporaryDirectory() as directory:
        Path(directory, "log.csv").write_text("".join(["time (s),current (A),voltage (V)\n", *lines]))
        options = ["--model", FIRST_ORDER, "--memory", "100", "--json", "--checkpoint", checkpoint.resolve()]
        command = [sys.executable, "-m", "robustid", "track", Path(directory, "log.csv"), *options]
        return [json.loads(line) for line in subprocess.check_output(command).splitlines()]


def compute_model_outputs(model):
    outputs = {
        "type": type(model).__name__,
        "text": str(model),
        "params": dict(model.params),
        "units": dict(model.units),
    }
    if set(model.names) <= set(model.params):
        outputs["simulation"] = model.simulate(make_inputs(count_inputs(model), 200), dt=DT)[9::38]
    return outputs


def compute_fit_outputs(fit):
    u, law = make_inputs(count_inputs(fit.model), 200), fit.noise.law
    record = rid.Record(u=u, y=fit.model.simulate(u, dt=DT) + make_noise(200), dt=DT, hold="zoh", initial="rest")
    attributes = "params stderr units scale ranges converged warnings loss hold initial noise_in polarity width dt"
    return {name: getattr(fit, name) for name in attributes.split()} | {
        "model": compute_model_outputs(fit.model),
        "structure": str(fit.structure),
        "fixed": sorted(fit.fixed),
        "resting_output": fit.resting_output,
        "scores": asdict(fit.scores),
        "outliers": fit.outliers,
        "noise": [law and [law.alpha, law.beta, law.scale, law.loc], fit.noise.times, fit.noise.stretches],
        "interval": fit.interval(0.9),
        "covariance": fit.covariance.to_numpy(),
        "band_stderr": fit.band(u, dt=DT).stderr[9::38],
        "gain_band": tuple(fit.frequency_band([0.05, 0.5])[0]),
        "comparison": [[str(candidate.model), *candidate[1:]] for candidate in fit.comparison],
        "validation_rmse": fit.validate(record).rmse,
    }


def compute_tracker_outputs(name, tracker):
    """Continue the stream. "later" depends on new batch fits, which another release need not repeat exactly."""
    _, saved_count, _, settings = TRACKERS[name]
    columns, outputs = simulate_stream(name), {}
    for stage, count in (("saved", 0), ("next", NEXT_SAMPLE_COUNT), ("later", LATER_SAMPLE_COUNT)):
        if count:
            tracker.run(*(column[tracker.samples : saved_count + count] for column in columns))
        outputs[stage] = {"samples": tracker.samples, "params": tracker.params, "step_bound": tracker.step_bound}
        if "method" not in settings:
            outputs[stage] |= {"stderr": tracker.stderr, "prediction": tracker.prediction, "outlier": tracker.outlier}
    return outputs


def compute_outputs(path):
    """Return what the installed release computes from the saved file, as JSON types."""
    loaded = rid.load(path)
    if path.stem == CHECKPOINT_NAME:
        with TemporaryDirectory() as directory:
            rows = run_track_command(path.copy_into(directory), CHECKPOINT_ROWS + NEXT_SAMPLE_COUNT)
        outputs = {"model": compute_model_outputs(loaded.model), "row_count": len(rows), "rows": [rows[0], rows[-1]]}
    elif isinstance(loaded, rid.Tracker):
        outputs = compute_tracker_outputs(path.stem, loaded)
    else:
        outputs = compute_fit_outputs(loaded) if isinstance(loaded, rid.Fit) else compute_model_outputs(loaded)
    return json.loads(json.dumps(outputs, default=lambda value: getattr(value, "tolist", lambda: dict(value))()))


def write_files(directory):
    directory.mkdir(exist_ok=True)
    fits = build_fits()
    for name, value in (build_models() | fits | {name: build_tracker(name, fits) for name in TRACKERS}).items():
        rid.save(value, directory / f"{name}.json")
    run_track_command(directory / f"{CHECKPOINT_NAME}.json", CHECKPOINT_ROWS)
    lines = [json.dumps([path.stem, compute_outputs(path)]) + "\n" for path in sorted(directory.glob("*.json"))]
    (directory / "outputs.jsonl").write_text("".join(lines))


if __name__ == "__main__":
    write_files(Path(sys.argv[1]))
