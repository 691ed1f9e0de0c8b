"""`export`: results as JSON, CSV, Markdown or LaTeX."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from runner.cli import output
from runner.cli.options import Outdated
from runner.settings import DEFAULT_FOLDER


def export(
    folder: Path = DEFAULT_FOLDER,
    /,
    *,
    format: Literal["json", "csv", "markdown", "latex"] = "json",
    summary: Annotated[bool, Parameter(negative="")] = False,
    curves: Annotated[bool, Parameter(negative="")] = False,
    outdated: Outdated = False,
) -> None:
    """Print a folder's results, one row per run.

    Parameters
    ----------
    folder
        Where a sweep, a study or a card was stored.
    format
        How to write the rows.
    summary
        One row per pair of task and architecture instead.
    curves
        Add each run's series (JSON only).
    """
    from runner.report.export import export

    for text in export(folder, format, summary=summary, curves=curves, outdated=outdated):
        output.write(text)
    if not outdated:
        output.say_left_out(folder)
