"""The `card` command."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from runner.cli.options import Computing, Formats, given


def card(
    *architectures: str,
    everything: Annotated[bool, Parameter(name="--all", negative=())] = False,
    capability: Annotated[tuple[str, ...], Parameter(json_list=False)] = (),
    steps: int = 5000,
    params: int = 5000,
    seeds: int = 3,
    computing: Computing | None = None,
    out: Path = Path("results/cards"),
    format: Formats = ("png",),
    report: bool = True,
) -> int:
    """Find each architecture's limits, capability by capability, beside the built-in ones.

    Parameters
    ----------
    architectures
        Such as lstm, "gru[layers=2]" or my_cell.py.
    everything
        Train every built-in architecture too.
    capability
        Only this one, such as memory-span or retrieval. Repeatable.
    steps
        The most updates at each level.
    params
        Size each architecture to about this many parameters.
    seeds
        A level counts when more than half of this many seeds solve it.
    out
        The results folder.
    format
        Also write the charts as this type of file; repeatable.
    report
        Also write report.html, with every run's curves and diagnostics.
    """
    from runner.cards.card import Budget
    from runner.cards.command import carry_out
    from runner.cli.progress import Terminal

    return carry_out(
        architectures,
        Budget(steps, params, seeds),
        out,
        Terminal(),
        everything=everything,
        only=capability,
        report=report,
        formats=format,
        **given(computing),
    )
