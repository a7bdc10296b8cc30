"""Draw the tutorials' pictures by running them."""

import contextlib
import tempfile

import matplotlib.pyplot as plt

import robustid as rid
from tests.test_docs import ROOT, run_examples

with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
    run_examples(ROOT / "docs/tutorials.md")
    pulse = rid.fit(rid.read("first.csv"), "R0 + R1/(1 + (tau*s)^alpha)")
    rid.plot.response(pulse, plt.subplots(figsize=(9, 3.2))[1])
    for number, name in zip(plt.get_fignums(), ("heater", "study", "pulse"), strict=True):
        plt.figure(number).savefig(ROOT / f"docs/images/{name}.png", dpi=90, bbox_inches="tight")
