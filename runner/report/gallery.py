"""Which charts a folder gets, and what they are called."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Literal

from runner.report.charts import overview, pair, task
from runner.report.comparison import foremost
from runner.report.style import Chart, looks
from runner.report.summary import Pair, by_task
from runner.report.verdicts import Evidence
from runner.store import Store

MOST_IN_GRID = 100
"""With more tasks or architectures than this, the grid is on the page alone."""


@dataclass(frozen=True)
class Exhibit:
    name: str
    """The stem of its files."""
    place: str
    """The anchor of the part of the page that shows it."""
    chart: Chart


class Gallery:
    """Draws charts one at a time, with one look for each architecture throughout."""

    def __init__(self, store: Store, pairs: Sequence[Pair], singles: Collection[Pair] = ()) -> None:
        self.store, self.pairs = store, pairs
        self.singles = {(each.task_label, each.label) for each in singles}
        self.looks = looks(each.label for each in pairs)
        self._anchors: dict[tuple[str, ...], str] = {}
        self._taken: set[str] = set()

    def anchor(self, kind: Literal["task", "pair", "family", "document"], *labels: str) -> str:
        """A name of its own for anything, safe in a path and in an address."""
        if (kind, *labels) not in self._anchors:
            words = (re.sub(r"[^a-z0-9]+", "-", label.lower()).strip("-")[:60] for label in labels)
            stem = f"{kind}-{'-'.join(filter(None, words))}".rstrip("-")
            candidates = (f"{stem}_{n}".removesuffix("_1") for n in count(1))
            self._anchors[kind, *labels] = next(n for n in candidates if n not in self._taken)
            self._taken.add(self._anchors[kind, *labels])
        return self._anchors[kind, *labels]

    def evidence(self, pairs: Sequence[Pair]) -> list[Evidence]:
        return [
            Evidence(each, [self.store.curves(run.key) for run in each.scored]) for each in pairs
        ]

    def all(self) -> Iterator[Exhibit]:
        yield from self.overviews()
        for pairs in by_task(self.pairs).values():
            yield from self.of_task(self.evidence(pairs))

    def overviews(self) -> Iterator[Exhibit]:
        if self.pairs and max(len(self.looks), len(by_task(self.pairs))) <= MOST_IN_GRID:
            yield Exhibit("grid", "grid", overview.grid(self.pairs))
        for family, pairs in overview.ladders(self.pairs).items():
            chart = overview.against_difficulty(family, pairs, self.looks)
            yield Exhibit(_stem(self.anchor("family", family), "difficulty"), "limits", chart)
        for label, pairs in by_task(self.pairs).items():
            tested = [p for p in pairs if any(run.outcome.accuracy_by_length for run in p.scored)]
            if tested:
                chart = overview.against_length(foremost(tested), self.looks)
                yield Exhibit(_stem(self.anchor("task", label), "length"), "limits", chart)

    def of_task(self, evidence: Sequence[Evidence]) -> Iterator[Exhibit]:
        if not (pairs := foremost([each.pair for each in evidence])):
            return
        place, labels = self.anchor("task", pairs[0].task_label), {each.label for each in pairs}
        scored = [each for each in evidence if each.pair.label in labels]
        yield Exhibit(_stem(place, "seeds"), place, task.scores(pairs, self.looks))
        yield Exhibit(_stem(place, "learning"), place, task.learning(scored, self.looks))
        yield Exhibit(_stem(place, "gradients"), place, task.gradients(scored, self.looks))
        for each in evidence:
            if each.curves and (each.pair.task_label, each.pair.label) in self.singles:
                yield from self._of_pair(each)

    def _of_pair(self, evidence: Evidence) -> Iterator[Exhibit]:
        single = evidence.pair
        place = self.anchor("pair", single.task_label, single.label)
        yield Exhibit(_stem(place, "training"), place, pair.training(evidence, self.looks))
        for run, curves in zip(single.scored, evidence.curves, strict=True):
            if curves.activity and curves.examples:
                yield Exhibit(
                    _stem(place, "activity"), place, pair.activity(single, run.seed, curves)
                )
                break


def _stem(anchor: str, kind: str) -> str:
    return f"{anchor.partition('-')[2] or anchor}-{kind}"
