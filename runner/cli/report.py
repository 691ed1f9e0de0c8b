"""`report`: charts and report.html from stored runs."""

import sys
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from runner.cli.options import Formats
from runner.report import write_report
from runner.settings import DEFAULT_FOLDER


def report(
    folder: Path = DEFAULT_FOLDER,
    /,
    *,
    format: Formats = ("png",),
    task: Annotated[tuple[str, ...], Parameter(alias="-t", negative="", show_default=False)] = (),
    architecture: Annotated[
        tuple[str, ...], Parameter(alias="-a", negative="", show_default=False)
    ] = (),
) -> None:
    """Redraw a folder's charts and report.html, training nothing.

    Parameters
    ----------
    folder
        Where a sweep, a study or a card was stored.
    format
        The type of the chart files; repeatable.
    task
        Also draw each single pair of this task: its seeds, gradients, states and gates.
    architecture
        Likewise for this architecture. With both, the pairs that match both.
    """
    page = write_report(folder, format, tasks=task, architectures=architecture)
    print(f"Wrote {page}", file=sys.stderr)
