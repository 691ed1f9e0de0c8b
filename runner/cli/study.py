"""`study`: one of the ready experiments."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from runner.report import Format


def study(
    name: str,
    /,
    *,
    file: Path | None = None,
    paper: Annotated[bool, Parameter(negative="")] = False,
    seeds: int | None = None,
    steps: int | None = None,
    engine: Literal["auto", "compiled", "torch"] | None = None,
    device: str | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    out: Path | None = None,
    dry_run: Annotated[bool, Parameter(negative="")] = False,
    format: Annotated[tuple[Format, ...], Parameter(negative="")] = ("png",),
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
    engine
        As for `run`.
    device
        As for `run`.
    workers
        As for `run`.
    scheduler
        As for `run`.
    out
        The results folder; results/studies/NAME by default.
    dry_run
        Print the `run` command behind each row, and stop.
    format
        Also write the charts as this type of file; repeatable.
    report
        Write the figure and report.html.
    """
    given = locals()
    options = ("seeds", "steps", "engine", "device", "workers", "scheduler")
    overrides = {option: given[option] for option in options if given[option] is not None}
    from runner.studies.running import Request, conduct, list_runs

    request = Request(name, out or Path("results/studies", name), overrides, file, paper)
    if not dry_run:
        return conduct(request, report=report, formats=format)
    list_runs(request)
    return None
