"""Results on public measurements, and the spectrum fits beside impedance.py.

ROBUSTID_RECORDS=directory python -m benchmarks.measured
"""

import os
from pathlib import Path

import numpy as np
from impedance.models.circuits import CustomCircuit

import robustid as rid
from benchmarks.harness import TIMING_HEADER, measure_median_times, print_timing_row

RECORDS = Path(os.environ["ROBUSTID_RECORDS"])

# The circuits of impedance.py's examples, with their initial guesses.
CIRCUITS = {
    "R0-p(R1-Wo1,C1)": [0.01, 0.005, 0.001, 200, 0.1],
    "R0-p(R1-Wo1,CPE1)": [0.01, 0.005, 0.001, 200, 0.1, 0.9],
    "R0-p(R1,C1)-p(R2-Wo1,C2)": [0.01, 0.01, 100, 0.01, 0.05, 100, 1],
    "R0-p(R1,C1)-p(R2,C2)-Wo1": [0.01, 0.005, 0.1, 0.005, 0.1, 0.001, 200],
}


def print_fit(label, fit, note=""):
    values = ", ".join(f"{name} = {value:.4g} ± {fit.stderr[name]:.2g}" for name, value in fit.params.items())
    scores = f"RMSE {fit.rmse:.3g}, median {fit.scores.median_error:.3g}, {fit.scores.outliers} outliers"
    print(f"\n{label}: {fit.model}\n  {values}\n  {scores}. {note}", *fit.warnings, sep="\n  ")


def compare_with_impedance_py():
    spectrum = rid.read(RECORDS / "eis-exports/exampleData.csv", frequency=1, real=2, imag=3)
    frequency, z = (values[spectrum.response.imag < 0] for values in (spectrum.frequency, spectrum.response))
    corrupted = z.copy()
    corrupted[[8, 27, 45]] *= [1.6, 0.4 - 0.3j, 3]
    for text, initial_guess in CIRCUITS.items():

        def fit_with_robustid(z=z, text=text, **options):
            return rid.fit(rid.Spectrum(frequency=frequency, response=z), rid.Circuit(text), **options)

        def fit_with_impedance_py(text=text, initial_guess=initial_guess):
            return CustomCircuit(text, initial_guess=initial_guess).fit(frequency, z)

        clean_fit, corrupted_fit = fit_with_robustid(), fit_with_robustid(corrupted)
        well_determined = [name for name, value in clean_fit.params.items() if clean_fit.stderr[name] < 0.5 * value]
        max_shift = max(
            abs(corrupted_fit.params[name] - clean_fit.params[name]) / clean_fit.stderr[name]
            for name in well_determined
        )
        errors = (
            clean_fit.rmse,
            fit_with_robustid(loss="squared").rmse,
            np.sqrt(np.mean(np.abs(fit_with_impedance_py().predict(frequency) - z) ** 2)),
        )
        note = (
            "RMSE {:.4g} (squared loss {:.4g}) and {:.4g}".format(*errors)
            + f"; outliers shift it by {max_shift:.2f} std. errors"
        )
        print_timing_row(
            f"`{text}`",
            *measure_median_times(lambda _: fit_with_robustid(), lambda _: fit_with_impedance_py(), repeats=9),
            note,
        )


def report_polystyrene():
    creep = rid.read(RECORDS / "polystyrene/creep_ps145_data.csv", step=1, step_time=0)
    modulus = rid.read(RECORDS / "polystyrene/oscillation_ps145_data.csv")
    fit = rid.fit(creep, "1/(V*s^alpha) + 1/(G*s^beta)", weighting="relative", fixed={"offset": 0})
    ratio = 1 / fit.model.frequency_response(modulus.frequency) / modulus.response
    is_in_band = 2 * np.pi * modulus.frequency < 1 / creep.t[0]
    errors = (
        f"median {np.median(e):.0%}, worst {e.max():.0%} of {e.size}"
        for e in (abs(ratio - 1)[is_in_band], abs(ratio - 1)[~is_in_band])
    )
    print_fit(
        "Polystyrene creep", fit, "Error in the complex modulus within the creep band: {}; above it: {}".format(*errors)
    )


def report_supercapacitor():
    slow, fast = (
        rid.read(
            RECORDS / f"supercap-maxwell/C_{name}_Maxwell_25F_cut.csv", output="value", step=-amps, only="value > 0.3"
        )
        for name, amps in (("A3_DUT2_V2", 0.3), ("A4_DUT2_V1", 3))
    )
    for text in ("R0-C1", "R0-CPE1"):
        fit = rid.fit(slow, rid.Circuit(text), fixed={"offset": slow.y[0]})
        scores = fit.validate(fast)
        print_fit("Supercapacitor at 0.3 A", fit, f"At 3 A: RMSE {scores.rmse:.3g}, fit {scores.fit_percent:.1f}%")


def report_borehole():
    path = RECORDS / "borehole-trt/Linz.csv"
    power = rid.read(path, input="P", output="Tf").u.mean()
    record = rid.read(path, output="Tf", step=power, step_time=0)
    for formula in ("K/(1 + sqrt(tau*s))", "K/(1 + (tau*s)^alpha)"):
        print_fit("Borehole", rid.fit(record, formula))


def report_pulse_and_heater():
    print_fit(
        "Samsung pulse",
        rid.fit(rid.read(RECORDS / "samsung-21700/sample_hppc_pulse.xlsx"), "R0 + 1/(Q*s^alpha) + 1/(C*s)"),
    )
    heater = rid.read(RECORDS / "tclab-dropouts/tclab-data-example.csv", input="Q1", output="T1")
    print_fit("TCLab", rid.fit(heater, "K/((1+tau1*s)*(1+tau2*s))"))


if __name__ == "__main__":
    print(TIMING_HEADER)
    for report in (
        compare_with_impedance_py,
        report_pulse_and_heater,
        report_polystyrene,
        report_supercapacitor,
        report_borehole,
    ):
        report()
