"""What `recurbench card` does: search, set the cards beside the shipped ones, and keep them."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from rich.console import Console

from runner import specs
from runner.cards import chart
from runner.cards.capabilities import Capability, capabilities
from runner.cards.card import SHIPPED, Budget, Card, read_cards, write_cards
from runner.cards.search import Trial, search
from runner.cards.sheet import TITLE, Sheet
from runner.cards.terminal import print_sheet
from runner.contracts.errors import InputError
from runner.plugins import builtin
from runner.records import Record
from runner.report import Format, style, write_report
from runner.report.summary import Pair
from runner.report.verdicts import Evidence, judge
from runner.scheduling import Listener, Sweep
from runner.scheduling.execution import execute_each, preview
from runner.scheduling.variants import expanded
from runner.store import Store, put_document
from runner.words import plural

AT_TORCH_INIT = ("rnn[init=torch]", "gru[init=torch]", "lstm[init=torch]")
"""What a cell with its own initialisation is also shown beside."""


def carry_out(
    architectures: Sequence[str],
    budget: Budget,
    out: Path,
    listener: Listener,
    *,
    everything: bool = False,
    only: Sequence[str] = (),
    report: bool = True,
    formats: Sequence[Format] = (),
    **options: Any,
) -> int:
    """Make, show and keep the cards, and return the exit status. `options` go to every sweep."""
    wanted = [*architectures, *([*builtin("architectures"), *AT_TORCH_INIT] if everything else [])]
    if not wanted:
        raise InputError("Name an architecture, such as lstm or my_cell.py, or give --all.")
    chosen, folder = capabilities(only), _Folder(budget, out, options, listener)
    names = folder.resolve(wanted, chosen[0])
    cards = search(names, chosen, budget, folder.train, folder.improving)
    sheet = beside(cards, read_cards(SHIPPED), chosen)
    print_sheet(sheet, Console(highlight=False))
    formats = ("png", *formats)  # the page shows the first
    charts = style.save(chart.draw(sheet), out / "card", formats)
    _keep(sheet, out, charts[0])
    listener.say(f"Chart: {', '.join(map(str, charts))}")
    if report:
        listener.say(f"Report: {write_report(out, formats)}")
    if failed := any(card.failed for card in cards):
        listener.say("Some runs failed. The same command tries them again.")
    return int(failed)


def beside(cards: Sequence[Card], shipped: Sequence[Card], chosen: Sequence[Capability]) -> Sheet:
    """New cards above the shipped ones that they do not replace."""
    names = [card.architecture for card in cards]
    own = [name for name in names if _sets_own_weights(specs.parse(name))]
    hidden = {*names, *(() if own else AT_TORCH_INIT)}
    return Sheet(chosen, cards, [card for card in shipped if card.architecture not in hidden], own)


def _sets_own_weights(spec: specs.Spec) -> bool:
    is_builtin = all(member.name in builtin("architectures") for member in spec.members)
    return not is_builtin and "init" not in spec.parameters


class _Folder:
    """Trains trials into one results folder, which makes a search resumable."""

    def __init__(
        self, budget: Budget, out: Path, options: dict[str, Any], listener: Listener
    ) -> None:
        self.listener = listener
        self.out, self.rounds = out, 0
        self.options = {**options, **asdict(budget), "out": out}

    def resolve(self, architectures: Sequence[str], capability: Capability) -> dict[str, str]:
        """Each architecture's spec as it was typed, by its name in results."""
        parsed = list(expanded(tuple(architectures)))
        if any("hidden" in spec.parameters for spec in parsed):
            raise InputError("A card chooses the width: leave out hidden, and set --params.")
        typed = list(dict.fromkeys(map(str, parsed)))
        task = capability.at(capability.ladder[0])
        runs = preview(Sweep(**self.options | {"params": None}, tasks=task, architectures=typed))
        names = list(dict.fromkeys(run.group.architecture for run, _ in runs))
        if len(names) < len(typed):
            raise InputError("Two of these specs are the same architecture: leave one out.")
        return dict(zip(names, typed, strict=True))

    def train(self, trials: Sequence[Trial]) -> list[list[Record]]:
        self.rounds += 1
        self.listener.say(f"Round {self.rounds}: {plural(len(trials), 'ladder')} to climb.")
        return execute_each(
            [Sweep(**self.options | asdict(trial)) for trial in trials], self.listener
        )

    def improving(self, pair: Pair) -> bool:
        with Store.open(self.out) as store:
            curves = [store.curves(run.key) for run in pair.scored]
        return judge(Evidence(pair, curves)).kind == "still improving"


def _keep(sheet: Sheet, out: Path, picture: Path) -> None:
    try:
        write_cards(out / "cards.json", sheet.trained)
    except OSError as error:
        raise InputError(f"Cannot write the card to {out}: {error.strerror}.") from None
    document = {
        "title": TITLE,
        "question": " ".join([sheet.question, *sheet.notes]),
        "verdict": " ".join(sheet.sentences),
        "columns": sheet.columns,
        "rows": sheet.rows,
        "charts": [picture.name],
    }
    put_document(out, "card", document)
