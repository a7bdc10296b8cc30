"""The order of a rational approximation within 1% over four decades, and Oustaloup's error at that order."""

import itertools

import numpy as np
from scipy.optimize import minimize

import robustid as rid

SAMSUNG = 0.007488, 218.1, 0.2869, 2845  # R0, Q, alpha and C of its pulse


def evaluate_oustaloup(s, alpha, order, low, high):
    steps = (np.arange(order) + 0.5) / order
    zeros, poles = (low * (high / low) ** (steps + side * alpha / 2 / order) for side in (-1, 1))
    return high**alpha * np.prod((s[:, None] + zeros) / (s[:, None] + poles), axis=1)


def report_comparison(name, model, band, alpha, get_filter_order, evaluate_model):
    approximation, frequency = rid.approximate(model, band), np.geomspace(*band, 2000)
    s, exact = 2j * np.pi * frequency, approximation.model.frequency_response(frequency)

    def compute_error(log_band):
        return np.abs(
            evaluate_model(s, evaluate_oustaloup(s, alpha, get_filter_order(approximation.order), *np.exp(log_band)))
            / exact
            - 1
        ).max()

    designed = np.log(2 * np.pi * np.array(band))
    initial_guesses = (designed + shift for shift in itertools.product([-4, -2, 0, 2], [-2, 0, 2, 4]))
    tuned = min(minimize(compute_error, guess, method="Nelder-Mead").fun for guess in initial_guesses)
    print(
        f"{name}: {approximation}; Oustaloup {compute_error(designed):.2g} as designed, {tuned:.2g} with its band tuned"
    )


def main():
    report_comparison("Example 1", "3/(s^0.8 + 1)", (0.01, 100), 0.8, lambda n: n, lambda s, p: 3 / (p + 1))
    # s^1.1 is s times a filter, and enters twice. An odd order is rounded up, in the filter's favour.
    second = "4/(s^2.2 + 2*s^1.1 + 5)"
    report_comparison(
        "Example 2", second, (0.003, 30), 0.1, lambda n: (n - 1) // 2, lambda s, p: 4 / (s * p * (s * p + 2) + 5)
    )
    r0, q, alpha, c = SAMSUNG
    cell = f"{r0} + 1/({q}*s^{alpha}) + 1/({c}*s)"
    report_comparison("Samsung", cell, (0.001, 10), alpha, lambda n: n - 1, lambda s, p: r0 + 1 / (q * p) + 1 / (c * s))


if __name__ == "__main__":
    main()
