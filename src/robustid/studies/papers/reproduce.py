"""Run every experiment, and write the tables, the figures and the page that shows them."""

import io
import math
from importlib.resources import files
from pathlib import Path

import jinja2
import pandas as pd
from matplotlib.figure import Figure

from robustid.data.checks import require_integer
from robustid.errors import InputError
from robustid.outputs import output_kinds
from robustid.outputs.output_file import OutputFile, translate_write_errors
from robustid.studies.papers import figures, printed
from robustid.studies.papers.examples import EXAMPLE_1, EXAMPLE_2, STEP_SIZE, ZERO_START, build_published_methods
from robustid.studies.papers.fractional_tables import (
    DEFAULT_FIT,
    compute_noisy_table,
    compute_table_1,
    compute_width_sweep,
)
from robustid.studies.papers.hammerstein_tables import HammersteinRuns, compute_noise_table
from robustid.studies.parallel import ExecutorOptions

_SIGNATURE = b'<meta name="generator" content="robustid reproduce">'
_TABLE_NAMES = (*(f"table{number}" for number in range(1, 6)), "width_sweep", "hammerstein", "hammerstein_noises")
_FIGURE_NAMES = (
    *(f"figure{number}" for number in range(1, 12)), "width_sweep", "hammerstein_errors", "hammerstein_estimates"
)  # fmt: skip


def reproduce_papers(
    directory: Path, runs: int, workers: int | None, scheduler: str | None = None, *, force: bool = False
) -> Path:
    """Write all results into `directory`, and return the path of the page.

    Without `force`, the directory must be new, empty, or from an earlier run.

    Raises:
        InputError: If `runs` is below 2, or a file may not be replaced or cannot be written.
    """
    require_integer(runs, "runs", 2)
    executor = ExecutorOptions(workers, scheduler)
    page = OutputFile(directory / "index.html", output_kinds.REPRODUCTION_PAGE, force=force)
    directory, is_rerun = page.path.parent, page.has_previous_result()
    with translate_write_errors(directory):
        if not (is_rerun or force) and directory.is_dir() and any(directory.iterdir()):
            raise InputError(
                f"{str(directory)!r} holds other files, which could be overwritten. Specify a new directory, or "
                "write into this one with --force."
            )
    outputs = {
        f"{name}{suffix}": OutputFile(directory / f"{name}{suffix}", kind, force=force)
        for names, suffix, kind in (
            (_TABLE_NAMES, ".csv", output_kinds.REPRODUCTION_TABLE),
            (_FIGURE_NAMES, ".png", output_kinds.REPRODUCTION_FIGURE),
        )
        for name in names
    }
    if not is_rerun:  # so that a rerun recognizes the directory if this run is interrupted
        page.write(_SIGNATURE + b"<p>This run has not finished.</p>")

    grid = compute_noisy_table(
        EXAMPLE_1, printed.TABLES_3_AND_4, "Tables 3 and 4", runs, executor, include_default_tracker=False
    )
    # The Hammerstein example is cheap, so it gets 200 and 100 runs where the other tables get the paper's 30.
    hammerstein = HammersteinRuns(max(runs, 200 * runs // 30))
    tables = {
        "table1": compute_table_1(),
        "table2": compute_noisy_table(EXAMPLE_1, printed.TABLE_2, "Table 2", runs, executor),
        "table3": grid[grid.method.isin(["MCC-SGA", DEFAULT_FIT])],
        "table4": grid[grid.method.isin(["LMS-SGD", DEFAULT_FIT])],
        "table5": compute_noisy_table(EXAMPLE_2, printed.TABLE_5, "Table 5", runs, executor),
        "width_sweep": compute_width_sweep(runs, executor),
        "hammerstein": hammerstein.build_table(),
        "hammerstein_noises": compute_noise_table(max(runs, 100 * runs // 30), executor),
    }
    for name, table in tables.items():
        outputs[f"{name}.csv"].write(table.to_csv(index=False, float_format="%.6g").encode())
    for name, figure in _draw_figures(tables, hammerstein).items():
        image = io.BytesIO()
        figure.savefig(image, format="png", dpi=110)
        outputs[f"{name}.png"].write(image.getvalue())
    page.write(_render_page(tables, hammerstein, runs).encode())
    return page.path


def _draw_figures(tables: dict[str, pd.DataFrame], hammerstein: HammersteinRuns) -> dict[str, Figure]:
    numbered = [
        figures.plot_stable_densities(),
        figures.plot_kernels(),
        figures.plot_error_curves(),
        figures.plot_noise_samples(list(printed.TABLE_2)),
        *(figures.plot_estimate_histories(EXAMPLE_1, noise) for noise in printed.TABLE_2),
        figures.plot_error_bars(tables["table3"], "MCC-SGA"),
        figures.plot_error_bars(tables["table4"], "LMS-SGD"),
        *(figures.plot_estimate_histories(EXAMPLE_2, noise) for noise in printed.TABLE_5),
    ]
    return {f"figure{number}": figure for number, figure in enumerate(numbered, 1)} | {
        "width_sweep": figures.plot_width_sweep(tables["width_sweep"]),
        "hammerstein_errors": figures.plot_hammerstein_errors(hammerstein),
        "hammerstein_estimates": figures.plot_hammerstein_estimates(hammerstein),
    }


def _format_number(value: object, digits: int = 2) -> str:
    if not isinstance(value, float):
        return str(value)
    if math.isnan(value):
        return ""
    return "diverges" if math.isinf(value) else f"{value:.{digits}g}"


def _render_page(tables: dict[str, pd.DataFrame], hammerstein: HammersteinRuns, runs: int) -> str:
    step_bounds = []
    for example in (EXAMPLE_1, EXAMPLE_2):
        tracker = example.create_tracker(build_published_methods()["MCC-SGA"], ZERO_START)
        record = example.simulate_record(None)
        tracker.run(record.u, record.y)
        step_bounds.append(tracker.step_bound)
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters["format_number"] = _format_number
    template = environment.from_string((files(__package__) / "page.html.jinja").read_text("utf-8"))
    rows = {name: table.to_dict("records") for name, table in tables.items()}
    return template.render(**rows, runs=runs, step=STEP_SIZE, step_bounds=step_bounds, hammerstein_runs=hammerstein)
