import numpy as np
import pytest
from matplotlib.figure import Figure

from robustid.cli.track_history import HistoryPlot
from robustid.outputs import output_kinds
from robustid.outputs.output_file import OutputFile


@pytest.mark.parametrize("suffix", [".png", ".svg", ".pdf"])
def test_tracker_plot_is_distinguished_from_other_figures(suffix, tmp_path):
    plot = HistoryPlot(OutputFile(path := tmp_path / f"plot{suffix}", output_kinds.PLOT))
    plot.add_samples(np.arange(2.0), {"K": np.ones(2)})
    plot.write_image()
    assert output_kinds.PLOT_CREATOR.encode() in path.read_bytes()
    assert output_kinds.PLOT.matches_file(path)
    Figure(figsize=(8, 4)).savefig(path)
    assert not output_kinds.PLOT.matches_file(path)
