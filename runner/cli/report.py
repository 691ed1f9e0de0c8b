"""`report`: charts and report.html from stored runs."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from runner.cli import output
from runner.cli.options import Formats, Outdated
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
    outdated: Outdated = False,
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
    from runner.report.files import OutputFolder
    from runner.report.page import write_report

    out = OutputFolder(folder, output.say)
    page = write_report(out, format, tasks=task, architectures=architecture, outdated=outdated)
    if not outdated:
        output.say_left_out(folder)
    output.say(f"Wrote {page}")
