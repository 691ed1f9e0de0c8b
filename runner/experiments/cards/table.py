"""Cards side by side, in words: a sentence for each new one, a table of all, and notes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from runner.analysis.pairs import grouped
from runner.experiments.cards.capabilities import Capability
from runner.experiments.cards.card import Card, Limit
from runner.report.document import NOTHING, Block, Document, Figure, Note, Table, TableCell, Tone
from runner.report.wording import NOT_HELD_OUT, SKIPS_THE_DELAY, first_line
from runner.scheduling.planning import SIZE_TOLERANCE
from runner.words import listed, plural

TITLE = "Report card"
MARKS = {"°": NOT_HELD_OUT, "‡": SKIPS_THE_DELAY}


@dataclass(frozen=True)
class CardTable:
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
        marks = {
            "†": card.architecture in self.own_initialisation,
            "*": card.budget != self.trained[0].budget,
            "§": card.method != self.trained[0].method,
        }
        return " ".join([self.name(card), *(mark for mark in marks if marks[mark])])

    def name(self, card: Card) -> str:
        """Its display name if it has one, with its spec where another card has that name too."""
        name = card.display_name or card.architecture
        names = [each.display_name or each.architecture for each in self.cards]
        is_shared = card.display_name and names.count(name) > 1
        return f"{name} ({card.architecture})" if is_shared else name

    @property
    def question(self) -> str:
        return f"What is the hardest level that most seeds solve, with {self.trained[0].budget}?"

    def document(self, figure: Figure) -> Document:
        rows = []
        for card in self.cards:
            tone: Tone = "strong" if card in self.trained else "plain"
            cells = (limit_cell(card.limit(each.name)) for each in self.capabilities)
            rows.append(
                [replace(cell, tone=tone) for cell in (TableCell(self.label(card)), *cells)]
            )
        table = Table(["architecture", *(each.name for each in self.capabilities)], rows)
        units = "; ".join(f"{each.name} in {each.unit}" for each in self.capabilities)
        notes: list[Block] = [Note(note, "quiet") for note in (f"Units: {units}.", *self.notes)]
        blocks = [Note(self.question), table, *notes, figure]
        return Document(TITLE, blocks, "\n".join(self.sentences))

    @property
    def sentences(self) -> list[str]:
        return [
            f"{self.name(card)}: {'; '.join(map(_phrase, self.capabilities, card.limits))}."
            for card in self.trained
        ]

    @property
    def key(self) -> list[str]:
        """What the marks in the table and the chart mean."""
        lines = [
            "≥ At least: the ladder ran out, or the next level was still being learned."
            " 0: not even the easiest level."
        ]
        limits = (card.limit(each.name) for card in self.cards for each in self.capabilities)
        table = "".join(limit_cell(limit).text for limit in limits)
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
        if any(card.method != self.trained[0].method for card in self.shipped):
            lines.append(
                "§ Trained by an earlier version of recurbench, with another method."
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
        name, target = self.name(card), card.budget.params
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
            yield f"{name} failed on {where}: {first_line(reason)}"


def limit_cell(limit: Limit | None) -> TableCell:
    if limit is None:
        return TableCell(NOTHING)
    if limit.level is None and limit.ending == "failed":
        return TableCell("failed")
    level = limit.level or 0
    text = f"≥ {level}" if limit.open_ended else str(level)
    marks = {"°": not limit.held_out, "‡": limit.skips_the_delay}
    return TableCell(text + "".join(mark for mark in marks if marks[mark]), level)


def _phrase(capability: Capability, limit: Limit) -> str:
    if limit.level is None:
        verdicts = {"failed": "{} failed to run", "still improving": "no {} yet (still improving)"}
        return verdicts.get(limit.ending, "no {}").format(capability.name)
    amount = f"at least {limit.level}" if limit.open_ended else limit.level
    phrase = capability.can.format(amount, "" if limit.level == 1 else "s")
    caveats = {"(not held out)": not limit.held_out, "(backwards)": limit.skips_the_delay}
    return " ".join([phrase, *(caveat for caveat in caveats if caveats[caveat])])
