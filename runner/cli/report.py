"""`report`: charts and report.html from stored runs."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from runner.cli import output
from runner.cli.options import Formats, Switch
from runner.settings import DEFAULT_FOLDER


def report(
    folder: Path = DEFAULT_FOLDER,
    /,
    *,
    format: Formats = ("png",),
    task: Annotated[tuple[str, ...], Parameter(alias="-t", show_default=False)] = (),
    architecture: Annotated[tuple[str, ...], Parameter(alias="-a", show_default=False)] = (),
    outdated: Switch = False,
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
    outdated
        Include the runs made with earlier versions of your files.
    """
    pairs = {"tasks": task, "architectures": architecture}
    page = output.write_report(folder, format, outdated=outdated, **pairs)
    if not outdated:
        output.say_left_out(folder)
    output.say(f"Wrote {page}")
