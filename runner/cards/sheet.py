"""Cards side by side, in words: a sentence for each new one, a table of all, and notes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from runner.cards.capabilities import Capability
from runner.cards.card import Card, Limit
from runner.report.summary import grouped
from runner.report.wording import NOT_HELD_OUT, NOTHING, SKIPS_THE_DELAY, gist
from runner.scheduling.planning import SIZE_TOLERANCE
from runner.words import listed, plural

TITLE = "Report card"
MARKS = {"°": NOT_HELD_OUT, "‡": SKIPS_THE_DELAY}


@dataclass(frozen=True)
class Sheet:
    """The cards that were asked for, beside shipped ones."""

    capabilities: Sequence[Capability]
    trained: Sequence[Card]
    shipped: Sequence[Card]
    own_initialisation: Sequence[str]
    """The architectures among `trained` that set their weights in their own way."""

    @property
    def cards(self) -> list[Card]:
        return [*self.trained, *self.shipped]

    def label(self, card: Card) -> str:
        other_budget = card.budget != self.trained[0].budget
        own = card.architecture in self.own_initialisation
        return card.architecture + " †" * own + " *" * other_budget

    @property
    def question(self) -> str:
        return f"What is the hardest level that most seeds solve, with {self.trained[0].budget}?"

    @cached_property
    def columns(self) -> list[str]:
        return ["architecture", *(f"{each.name} ({each.unit})" for each in self.capabilities)]

    @cached_property
    def rows(self) -> list[list[str]]:
        return [
            [self.label(card), *(figure(card.limit(each.name)) for each in self.capabilities)]
            for card in self.cards
        ]

    @property
    def sentences(self) -> list[str]:
        return [
            f"{card.architecture}: {'; '.join(map(_phrase, self.capabilities, card.limits))}."
            for card in self.trained
        ]

    @property
    def key(self) -> list[str]:
        """What the marks in the table and the chart mean."""
        lines = [
            "≥ At least: the ladder ran out, or the next level was still being learned."
            " 0: not even the easiest level."
        ]
        table = "".join(cell for row in self.rows for cell in row[1:])
        lines += [f"{mark} {meaning}" for mark, meaning in MARKS.items() if mark in table]
        if self.own_initialisation:
            lines.append(
                "† Has its own initialisation, which can decide a ranking. The built-ins have the"
                " best known one; the rows with init=torch show three of them without it."
            )
        others = dict.fromkeys(str(card.budget) for card in self.cards)
        if len(others) > 1:
            lines.append(
                f"* Budgets differ: these had {'; or '.join(list(others)[1:])}."
                " For a fair comparison, name them in the command too."
            )
        return lines

    @property
    def notes(self) -> list[str]:
        notes = [*self.key, *(note for card in self.trained for note in self._notes_on(card))]
        if self.shipped:
            rows = plural(len(self.shipped), "row")
            notes.append(f"Shipped with the package, and not trained now: the last {rows}.")
        return notes

    def _notes_on(self, card: Card) -> Iterator[str]:
        name, target = card.architecture, card.budget.params
        if card.initialisation:
            yield f"Initialisation of {name}: {card.initialisation}."
        sizes = [
            f"{limit.parameters:,} for {limit.capability}"
            for limit in card.limits
            if limit.parameters and abs(limit.parameters / target - 1) > SIZE_TOLERANCE
        ]
        if sizes:
            yield f"No width brings {name} near to {target:,} parameters: it has {listed(sizes)}."
        failed = [limit for limit in card.limits if limit.reason]
        for reason, limits in grouped(failed, lambda limit: limit.reason or "").items():
            where = listed([limit.capability for limit in limits])
            yield f"{name} failed on {where}: {gist(reason)}"


def figure(limit: Limit | None) -> str:
    """A limit as a cell of the table."""
    if limit is None:
        return NOTHING
    if limit.level is None and limit.ending == "failed":
        return "failed"
    marks = "°" * (not limit.held_out) + "‡" * limit.skips_the_delay
    return f"{'≥ ' * limit.open_ended}{limit.level or 0}{marks}"


def _phrase(capability: Capability, limit: Limit) -> str:
    if limit.level is None:
        verdicts = {"failed": "{} failed to run", "still improving": "no {} yet (still improving)"}
        return verdicts.get(limit.ending, "no {}").format(capability.name)
    amount = f"{'at least ' * limit.open_ended}{limit.level}"
    caveat = " (not held out)" * (not limit.held_out) + " (backwards)" * limit.skips_the_delay
    return capability.can.format(amount, "s" * (limit.level != 1)) + caveat
