"""The output of `robustid track`: a tracker's history as lines of text, and as a plot."""

import io
from collections.abc import Mapping

import numpy as np
import pandas as pd

from robustid.errors import InputError
from robustid.numerics.arrays import Floats
from robustid.online.tracker import History
from robustid.outputs.output_file import OutputFile
from robustid.outputs.output_kinds import PLOT_CREATOR
from robustid.outputs.tables import format_csv

_MAX_PLOT_POINTS = 1 << 15
_CREATOR_KEYS = {"png": "Source", "svg": "Source", "pdf": "Creator"}  # the metadata entry in each image format


def format_history(rows: Floats, history: History, selected: slice, *, as_json: bool, include_header: bool) -> str:
    """Return the `selected` samples as CSV or JSON lines. The columns of `rows` are time, the inputs and the output."""
    signals = {
        "time": rows[:, 0],
        "measured": rows[:, -1],
        "prediction": history.prediction,
        "outlier": history.outlier,
    }
    estimates = {f"{name} (parameter)" if name in signals else name: values for name, values in history.items()}
    stderrs = {f"{name}.stderr": values for name, values in history.stderr.items()}
    frame = pd.DataFrame({name: values[selected] for name, values in (signals | estimates | stderrs).items()})
    if as_json:
        return frame.to_json(orient="records", lines=True, double_precision=15) if len(frame) else ""
    return format_csv(frame.astype({"outlier": int}), include_header=include_header)


class HistoryPlot:
    """Collects a history in bounded memory, by decimation, and plots it to `output`.

    Raises:
        InputError: If the extension of `output` is not that of a supported image format.
    """

    def __init__(self, output: OutputFile) -> None:
        self._output, self._format = output, output.path.suffix[1:].lower()
        if self._format not in _CREATOR_KEYS:
            raise InputError(f"--plot must end in .png, .svg or .pdf, unlike {str(output.path)!r}.")
        self._names: list[str] = []
        self._points: Floats | None = None  # the time and the estimates at every `_stride`-th sample
        self._stride, self._sample_count = 1, 0

    def add_samples(self, t: Floats, history: Mapping[str, Floats]) -> None:
        new_points = np.column_stack([t, *history.values()])[-self._sample_count % self._stride :: self._stride]
        points = new_points if self._points is None else np.vstack([self._points, new_points])
        while len(points) > _MAX_PLOT_POINTS:
            points, self._stride = points[::2], 2 * self._stride
        self._names, self._points = list(history), points
        self._sample_count += t.size

    def write_image(self) -> None:
        """Write the plot, unless no sample has been added."""
        if self._points is None:
            return
        from matplotlib.figure import Figure

        from robustid.report import plot

        figure, image = Figure(figsize=(8, 1 + 1.5 * len(self._names)), layout="constrained"), io.BytesIO()
        t, *estimates = self._points.T
        axes = figure.subplots(len(self._names), sharex=True, squeeze=False)[:, 0]
        plot.history(dict(zip(self._names, estimates, strict=True)), list(axes), t=t)
        figure.savefig(image, format=self._format, dpi=110, metadata={_CREATOR_KEYS[self._format]: PLOT_CREATOR})
        self._output.write(image.getvalue())
