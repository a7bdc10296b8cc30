"""Reading simulated files beside `pandas.read_csv`, in one run, and the time to reject oversized input."""

import bz2
import gzip
import io
import lzma
import tempfile
import time
from compression import zstd
from pathlib import Path

import numpy as np
import pandas as pd

import robustid as rid
from robustid.io.limits import MAX_BYTES

REPEAT_COUNT = 7


def measure_best_times(*functions):
    """Return each function's least wall time. The calls alternate, so that a slow period affects them alike."""
    times = np.zeros((REPEAT_COUNT, len(functions)))
    for repeat, index in np.ndindex(times.shape):
        start = time.perf_counter()
        functions[index]()
        times[repeat, index] = time.perf_counter() - start
    return times.min(axis=0)


def generate_cases(row_count):
    """Yield a label, a frame, the options of `to_csv` and `read_csv`, and those of `read`."""
    rng = np.random.default_rng(0)
    t = 0.1 * np.arange(row_count)
    frame = pd.DataFrame({"time": t, "current": np.sign(np.sin(t / 50)), "voltage": rng.normal(3.7, 0.1, row_count)})
    dates = np.datetime_as_string(np.datetime64("2026-05-04") + np.arange(row_count).astype("m8[s]"))
    yield "Three columns", frame, {}, {}
    yield "Semicolons and decimal commas", frame, {"sep": ";", "decimal": ","}, {}
    yield "Milliseconds, and a degree sign", frame.set_axis(["time (ms)", "u", "y (°C)"], axis=1), {}, {}
    yield "Twelve columns", frame.assign(**{f"channel {k}": rng.random(row_count) for k in range(9)}), {}, {}
    yield "ISO dates", frame.assign(time=dates), {}, {}
    yield (
        "`Bad` in 1% of the rows",
        frame.assign(voltage=frame.voltage.round(6).astype(object).mask(rng.random(row_count) < 0.01, "Bad")),
        {"low_memory": False},
        {},
    )
    tags, half = {"input": "current", "output": "voltage"}, frame[: row_count // 2]
    for label, timestamps in (("seconds", t), ("ISO dates", np.char.add(dates, "Z"))):
        long = half.assign(time=timestamps[: len(half)]).melt("time", var_name="tag")
        yield f"Long format, {label}", long.sort_values("time", kind="stable"), {}, tags
    on_change = long[(long.tag == "voltage") | (long.value.diff() != 0)]
    yield (
        "Long format, input on change",
        pd.concat([on_change, half.assign(time=timestamps[: len(half)], tag="other", value=1.0)[list(long)]]),
        {},
        tags,
    )


def report_reading(directory, row_count):
    print(f"\n| {row_count:,} rows | `read` (s) | `read_csv` (s) | Ratio |\n|---|---|---|---|")
    for label, frame, dialect, options in generate_cases(row_count):
        write_options = {name: value for name, value in dialect.items() if name != "low_memory"}
        frame.to_csv(path := directory / "log.csv", index=False, float_format="%.8g", **write_options)
        read_time, pandas_time = measure_best_times(
            lambda path=path, options=options: rid.read(path, **options),
            lambda path=path, dialect=dialect: pd.read_csv(path, **dialect),
        )
        print(f"| {label} | {read_time:.3g} | {pandas_time:.3g} | {read_time / pandas_time:.2f} |", flush=True)


def report_rejections(directory):
    with (directory / "huge.csv").open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    rows = b"1,2,3\n" * (1 << 22)
    sources = {f"{module.__name__}, 25 GB": module.compress(rows) * 1000 for module in (gzip, bz2, lzma, zstd)}
    sources |= {"a line of 20 MB": b"1," * 10**7, "100,000 columns": (b"1," * 10**5 + b"\n") * 50}
    sources |= {"5,000 tables": b"".join(b"t,u%d\n0,1\n1,1\n" % index for index in range(5000))}
    sources |= {"1,500 row lengths": b"\n".join(b"1," * length for length in range(1500))}
    print("\n| Rejected | Time (s) |\n|---|---|")
    for label, source in [*((label, io.BytesIO(data)) for label, data in sources.items()), ("4 GiB", file.name)]:
        start = time.perf_counter()
        try:
            rid.read(source)
        except rid.InputError:
            print(f"| {label} | {time.perf_counter() - start:.2f} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        report_reading(Path(name), 10**6)
        report_reading(Path(name), 1000)
        report_rejections(Path(name))
