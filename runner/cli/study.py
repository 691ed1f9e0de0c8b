"""`study`: one of the ready experiments."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from runner.cli.options import Computing, Formats, given


def study(
    name: str,
    /,
    *,
    file: Path | None = None,
    paper: Annotated[bool, Parameter(negative="")] = False,
    seeds: int | None = None,
    steps: int | None = None,
    computing: Computing | None = None,
    out: Path | None = None,
    dry_run: Annotated[bool, Parameter(negative="")] = False,
    format: Formats = ("png",),
    report: bool = True,
) -> int | None:
    """Run a ready experiment, and say which of its claims hold.

    Parameters
    ----------
    name
        One of the studies that `list` names.
    file
        The text for language-model.
    paper
        Give chomsky its paper's budget, which needs a cluster.
    seeds
        Run this many seeds instead of the study's own number.
    steps
        The most updates per run, instead of the study's own.
    out
        The results folder; results/studies/NAME by default.
    dry_run
        Print the `run` command behind each row, and stop.
    format
        Also write the charts as this type of file; repeatable.
    report
        Write the figure and report.html.
    """
    from runner.cli.progress import Terminal, conclude
    from runner.studies.running import Request, conduct, list_runs

    overrides = given(computing, seeds=seeds, steps=steps)
    request = Request(name, out or Path("results/studies", name), overrides, file, paper)
    if not dry_run:
        return conclude(conduct(request, Terminal(), report=report, formats=format))
    list_runs(request)
    return None
