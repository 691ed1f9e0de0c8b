"""The `card` command."""

from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from runner.cli import output
from runner.cli.options import Computing, Formats, given
from runner.words import plural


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
    from runner.cli.findings import Experiment
    from runner.experiments.cards.card import Budget, cards_as_json
    from runner.experiments.cards.running import run_card
    from runner.records import Record
    from runner.scheduling import Sweep

    experiment, rounds = Experiment(out, format), count(1)

    def run_round(sweeps: Sequence[Sweep]) -> list[list[Record]]:
        output.say(f"Round {next(rounds)}: {plural(len(sweeps), 'ladder')} to climb.")
        return experiment.run_sweeps(sweeps)

    budget, options = Budget(steps, params, seeds), given(computing, out=out)
    document, cards = run_card(
        architectures, budget, options, run_round, everything=everything, only=capability
    )
    experiment.folder.write("cards.json", cards_as_json(cards))
    return experiment.publish("card", document, report=report)
