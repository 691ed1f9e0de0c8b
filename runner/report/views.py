"""What the page says of each task and pair, ready for its template."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from statistics import median
from typing import NamedTuple

from runner.records import Example, Record
from runner.report import comparison, flow, wording
from runner.report.charts.overview import shade
from runner.report.summary import Pair, grouped, progress
from runner.report.verdicts import Evidence, Verdict, judge

MOST_STEPS = 36
"""Of an example; the rest are left out, the unscored ones first."""
_NUMBER = re.compile(r"(?:[a-z ]+ |[≥<] ?)?(-?\d+(?:\.\d+)?(?:e-?\d+)?)")


class Entry(NamedTuple):
    """A table's cell, with the number that it sorts by."""

    text: str
    order: float | None = None


class Step(NamedTuple):
    input: str
    target: str = ""
    answer: str = ""
    wrong: bool = False
    gap: bool = False


@dataclass(frozen=True)
class PairView:
    pair: Pair
    verdict: Verdict
    entries: dict[str, Entry]
    seed: int | None
    """The median one, whose examples these are."""
    examples: list[list[Step]]

    @property
    def shade(self) -> tuple[str, str]:
        return shade(self.pair)

    @property
    def progress(self) -> float | None:
        middle = self.pair.median
        return None if middle is None else progress(self.pair.facts, middle)


def pair_view(evidence: Evidence) -> PairView:
    pair = evidence.pair
    if not pair.scored:
        return PairView(pair, judge(evidence), {"Median": Entry(wording.median(pair))}, None, [])
    run = comparison.median_run(pair)
    examples = evidence.curves[pair.scored.index(run)].examples
    return PairView(pair, judge(evidence), _entries(evidence), run.seed, list(map(steps, examples)))


def columns(views: Sequence[PairView]) -> list[str]:
    """The headings under which any pair has something."""
    fullest = max((view.entries for view in views), key=len)
    filled = {name for v in views for name, e in v.entries.items() if e.text != wording.NOTHING}
    return [name for name in fullest if name in filled]


def _entries(evidence: Evidence) -> dict[str, Entry]:
    pair, facts, after = evidence.pair, evidence.pair.facts, evidence.flow()
    half_life = None if after is None else flow.half_life(after)
    growth = _median(curves.probes[-1].growth for curves in evidence.curves if curves.probes)
    clipped = _median(run.outcome.clipped_share for run in pair.scored if run.settings.clip)
    return {
        "Median": Entry(wording.median(pair), pair.median),
        "Range": Entry(wording.span(facts, pair.range), min(pair.scores)),
        "95% interval": Entry(
            wording.span(facts, pair.interval), pair.interval and pair.interval[0]
        ),
        "Solved": Entry(wording.solved(pair), pair.solved and pair.solved / len(pair.scored)),
        "Updates to solve": _entry(pair.updates_to_solve, ",.0f"),
        "Seconds to solve": _entry(pair.seconds_to_solve, ",.2f"),
        "Rate": _entry(pair.lr, "g"),
        "Parameters": _entry(pair.parameters, ","),
        "Gradient half-life": _entry(half_life, ",.1f"),
        "Growth per step": _entry(growth, ".2f"),
        "Updates clipped": _entry(clipped, ".0%"),
    }


def _entry(value: float | None, form: str) -> Entry:
    if value is None:
        return Entry(wording.NOTHING)
    return Entry("no decay", 1e300) if value == math.inf else Entry(format(value, form), value)


def document_entry(value: object) -> Entry:
    """A cell of a study or a card. It sorts by the number that it has, as in "at least 400"."""
    text = (
        wording.number(value) if isinstance(value, float) else "" if value is None else str(value)
    )
    found = _NUMBER.match(text.replace(",", ""))
    return Entry(text, float(found[1]) if found else None)


def _median(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return median(known) if known else None


def steps(example: Example) -> list[Step]:
    """An example short enough to read: its start, its first answer and mistake, and its end."""
    every = [Step(*step) for step in zip(*vars(example).values(), strict=True)]
    due = [index for index, step in enumerate(every) if step.target]
    mistakes = [index for index in due if every[index].wrong]
    anchors = [0, len(every) - 1, *due[:1], *mistakes[:1]]
    nearest = sorted(range(len(every)), key=lambda index: min(abs(index - a) for a in anchors))
    kept = set(nearest[:MOST_STEPS])
    shown = []
    for keep, run in groupby(range(len(every)), kept.__contains__):
        part = [every[index] for index in run]
        shown += part if keep or len(part) < 3 else [Step(f"{len(part)} more", gap=True)]
    return shown


def runs_by_label(pairs: Sequence[Pair]) -> dict[str, list[Record]]:
    rows = grouped(pairs, lambda pair: pair.label)
    return {label: [run for pair in row for run in pair.runs] for label, row in rows.items()}


def contests(pairs: Sequence[Pair]) -> dict[str, list[list[comparison.Comparison | None]]]:
    """Each scored pair against each other one, by what they are compared on."""
    merits = {"scores better than": comparison.by_score}
    if any(pair.timed for pair in pairs):
        merits["solves it in fewer updates than"] = comparison.by_updates
    return {
        title: [[None if a is b else comparison.compare(a, b, merit) for b in pairs] for a in pairs]
        for title, merit in merits.items()
    }
