"""`export`: results as JSON, CSV, Markdown or LaTeX."""

from pathlib import Path
from typing import Literal

from runner.cli import output
from runner.cli.options import Switch
from runner.settings import DEFAULT_FOLDER


def export(
    folder: Path = DEFAULT_FOLDER,
    /,
    *,
    format: Literal["json", "csv", "markdown", "latex"] = "json",
    summary: Switch = False,
    curves: Switch = False,
    outdated: Switch = False,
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
    outdated
        Include the runs made with earlier versions of your files.
    """
    from runner.report.export import export

    for text in export(folder, format, summary=summary, curves=curves, outdated=outdated):
        output.write(text)
    if not outdated:
        output.say_left_out(folder)
