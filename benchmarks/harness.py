"""Timing, table rows and command-line sections that the benchmarks share."""

import sys
import time

import numpy as np

TIMING_HEADER = "| Job | robustid | Alternative | Ratio | |\n|---|---|---|---|---|"


def measure_median_times(*functions, repeats=1):
    """Return each function's median wall time in seconds. Each is called with the index of the repeat.

    The calls alternate, so that load on the machine affects them alike.
    """
    times = np.empty((repeats, len(functions)))
    for repeat in range(repeats):
        for index, function in enumerate(functions):
            start_time = time.perf_counter()
            function(repeat)
            times[repeat, index] = time.perf_counter() - start_time
    return np.median(times, axis=0)


def print_timing_row(label, seconds, peer_seconds=None, note=""):
    peer_cells = " | " if peer_seconds is None else f"{peer_seconds:.3g} s | {peer_seconds / seconds:.1f}x"
    print(f"| {label} | {seconds:.3g} s | {peer_cells} | {note} |", flush=True)


def run_sections(**sections):
    """Run the sections named on the command line, or all of them."""
    if unknown := [name for name in sys.argv[1:] if name not in sections]:
        sys.exit(f"Unknown section {unknown[0]!r}. Choose from: {', '.join(sections)}.")
    for name in sys.argv[1:] or sections:
        sections[name]()
