"""The `run` command."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from runner.cli.options import Computing, given


def run(
    file: Path | None = None,
    /,
    *,
    tasks: Annotated[list[str] | None, Parameter(name=["--task", "-t"], json_list=False)] = None,
    architectures: Annotated[
        list[str] | None, Parameter(name=["--architecture", "-a"], json_list=False)
    ] = None,
    lr: list[float] | None = None,
    seeds: int | None = None,
    steps: int | None = None,
    batch: int | None = None,
    examples: int | None = None,
    epochs: int | None = None,
    early_stop: bool | None = None,
    optimizer: list[str] | None = None,
    clip: list[float] | None = None,
    truncate: list[str] | None = None,
    params: int | None = None,
    computing: Computing | None = None,
    out: Path | None = None,
    dry_run: Annotated[bool | None, Parameter(negative=())] = None,
    report: bool | None = None,
) -> int:
    """Train what is not yet stored, print the summary, and write the charts and the report.

    Parameters
    ----------
    file
        A sweep file (TOML) with any of these options. Flags override it.
    tasks
        A task, such as "recall[delay=[10,50]]" or my_task.py. Repeatable.
    architectures
        An architecture, such as "lstm[hidden=128]" or my_cell.py. Repeatable.
    lr
        A learning rate for validation to choose among. Repeatable; three by default.
    seeds
        Run seeds 0 to N-1; 5 by default.
    steps
        The most updates per run. Each task has a default.
    batch
        Sequences per update; 32 by default.
    examples
        Train on a fixed set of this many examples, not on fresh ones.
    epochs
        Passes over the fixed set, or over a stream.
    early_stop
        Stop a run once it has safely solved its task, as is the default.
    optimizer
        Such as sgd or "adam[eps=1e-7,l2=1e-4]". Repeatable; adam by default.
    clip
        The largest gradient norm, or 0 for no clipping. Repeatable; 1 by default.
    truncate
        "carry[10]", "reset[10]", "sliding[10]" or none. Repeatable.
    params
        Size each architecture to about this many parameters.
    out
        The results folder; results/default by default.
    dry_run
        List the runs and stop.
    report
        Write the charts and report.html, as is the default.
    """
    flags = given(**locals())
    from runner.scheduling.command import Command

    file = flags.pop("file", None)
    return (Command.from_file(file, **flags) if file else Command(**flags)).carry_out()
