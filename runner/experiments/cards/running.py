"""A card from start to end: search for the limits, and set them beside the shipped cards."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from runner import specs
from runner.contracts.errors import InputError
from runner.experiments import RunSweeps
from runner.experiments.cards import chart
from runner.experiments.cards.capabilities import Capability, capabilities
from runner.experiments.cards.card import SHIPPED, Budget, Card, read_cards
from runner.experiments.cards.search import Trial, search
from runner.experiments.cards.table import TITLE, CardTable
from runner.plugins import builtin
from runner.records import Curves, Record
from runner.report.document import Document, Figure
from runner.scheduling import Sweep
from runner.scheduling.execution import preview
from runner.scheduling.variants import expanded
from runner.store import Store

AT_TORCH_INIT = ("rnn[init=torch]", "gru[init=torch]", "lstm[init=torch]")
"""What a cell with its own initialisation is also shown beside."""


def run_card(
    architectures: Sequence[str],
    budget: Budget,
    options: Mapping[str, Any],
    run_sweeps: RunSweeps,
    *,
    everything: bool,
    only: Sequence[str],
) -> tuple[Document, list[Card]]:
    """The document, and the new cards in it. `options`, which include `out`, go to every sweep."""
    wanted = [*architectures, *([*builtin("architectures"), *AT_TORCH_INIT] if everything else [])]
    if not wanted:
        raise InputError("Name an architecture, such as lstm or my_cell.py, or give --all.")
    chosen, options = capabilities(only), {**options, **asdict(budget)}

    def train(trials: Sequence[Trial]) -> Sequence[Sequence[Record]]:
        return run_sweeps([Sweep(**options | asdict(trial)) for trial in trials])

    def read_curves(key: str) -> Curves:
        with Store.open(options["out"]) as store:
            return store.curves(key)

    cards = search(_resolve(wanted, chosen[0], options), chosen, budget, train, read_curves)
    table = beside(cards, read_cards(SHIPPED), chosen)
    return table.document(Figure("card.png", TITLE, chart.draw(table))), cards


def beside(
    cards: Sequence[Card], shipped: Sequence[Card], chosen: Sequence[Capability]
) -> CardTable:
    """New cards above the shipped ones that they do not replace."""
    names = [card.architecture for card in cards]
    own = [name for name in names if _sets_own_weights(specs.parse(name))]
    hidden = {*names, *(() if own else AT_TORCH_INIT)}
    return CardTable(
        chosen, cards, [card for card in shipped if card.architecture not in hidden], own
    )


def _sets_own_weights(spec: specs.Spec) -> bool:
    is_builtin = all(member.name in builtin("architectures") for member in spec.members)
    return not is_builtin and "init" not in spec.parameters


def _resolve(
    architectures: Sequence[str], capability: Capability, options: dict[str, Any]
) -> dict[str, str]:
    """Each architecture's spec as it was typed, by its name in results."""
    parsed = list(expanded(tuple(architectures)))
    if any("hidden" in member.parameters for spec in parsed for member in spec.members):
        raise InputError("A card chooses the width: leave out hidden, and set --params.")
    typed = list(dict.fromkeys(map(str, parsed)))
    task = capability.at(capability.ladder[0])
    runs = preview(Sweep(**options | {"params": None}, tasks=task, architectures=typed))
    names = list(dict.fromkeys(run.group.architecture for run, _ in runs))
    if len(names) < len(typed):
        raise InputError("Two of these specs are the same architecture: leave one out.")
    return dict(zip(names, typed, strict=True))
