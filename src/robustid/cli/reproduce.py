"""`robustid reproduce`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from robustid.cli import options as opt


def run_reproduce(
    out: Annotated[Path, Option(metavar="DIR", help="The directory for the HTML page, its tables and its figures.")],
    runs: Annotated[int, Option(metavar="N", help="Monte Carlo runs for each case; the paper has 30.")] = 30,
    workers: opt.Workers = None,
    scheduler: opt.Scheduler = None,
    force: opt.Force = False,
) -> None:
    """Repeat the experiments of the two papers.

    An HTML page compares the results with the published values.
    """
    from robustid.studies.papers.reproduce import reproduce_papers

    print(f"Open {reproduce_papers(out, runs, workers, scheduler, force=force)}")
