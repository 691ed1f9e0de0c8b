"""Climb each ladder until most seeds fail. All climbs advance together, to keep the cores busy."""

from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import TypeAlias

from runner.cards.capabilities import Capability
from runner.cards.card import Budget, Card, Ending, Limit, Rung
from runner.records import Record
from runner.report.summary import Pair, summarise


@dataclass(frozen=True)
class Trial:
    """The runs that a climb needs next, as options of a sweep."""

    task: str
    architecture: str
    seeds: int
    lr: float | None
    """None tries every default rate."""


Train: TypeAlias = Callable[[Sequence[Trial]], Sequence[Sequence[Record]]]
"""Gives the records of each trial."""
Improving: TypeAlias = Callable[[Pair], bool]
Climb: TypeAlias = Generator[Trial, Pair, tuple[Limit, Pair]]


def search(
    architectures: Mapping[str, str],
    capabilities: Sequence[Capability],
    budget: Budget,
    train: Train,
    improving: Improving,
) -> list[Card]:
    """A card for each architecture, given as a name and the spec that trains it."""
    climbs = {
        (name, capability): _climb(spec, capability, budget, improving)
        for name, spec in architectures.items()
        for capability in capabilities
    }
    waiting = {key: next(climb) for key, climb in climbs.items()}
    found: dict[tuple[str, Capability], tuple[Limit, Pair]] = {}
    while waiting:
        for key, records in zip(list(waiting), train(list(waiting.values())), strict=True):
            try:
                waiting[key] = climbs[key].send(*summarise(records))
            except StopIteration as top:
                found[key] = top.value
                del waiting[key]
    cards = []
    for name in architectures:
        limits, pairs = zip(*(found[name, each] for each in capabilities), strict=True)
        schemes = (run.outcome.initialisation for pair in pairs for run in pair.scored)
        cards.append(Card(name, next(schemes, None), budget, limits))
    return cards


def _climb(
    architecture: str, capability: Capability, budget: Budget, improving: Improving
) -> Climb:
    """Yields the trials that it needs, and returns the limit with the last pair that it saw."""
    easiest, *harder = capability.ladder
    pair = yield Trial(capability.at(easiest), architecture, budget.seeds, None)
    if capability.by_length:
        rungs = _by_length(pair, capability.ladder, budget)
    else:
        rungs = [_rung(easiest, pair, budget)]
        for level in takewhile(lambda _: rungs[-1].solved, harder):
            # Where a majority of the seeds agree, the others cannot change the result.
            pair = yield Trial(capability.at(level), architecture, budget.majority, pair.lr)
            if pair.solved not in (0, budget.majority):
                pair = yield Trial(capability.at(level), architecture, budget.seeds, pair.lr)
            rungs.append(_rung(level, pair, budget))

    failures = [run.outcome.reason for run in pair.runs if run.outcome.status == "failed"]
    ending: Ending = "limit"
    if rungs[-1].solved:
        ending = "ladder ran out"
    elif failures:
        ending = "failed"
    elif improving(pair):
        ending = "still improving"
    reason = failures[0] if ending == "failed" else None
    limit = Limit(capability.name, tuple(rungs), ending, pair.lr, pair.parameters, reason)
    return limit, pair


def _rung(level: int, pair: Pair, budget: Budget) -> Rung:
    return Rung(level, _rounded(pair.scores), (pair.solved or 0) >= budget.majority)


def _by_length(pair: Pair, lengths: Sequence[int], budget: Budget) -> list[Rung]:
    """A seed reaches a length if it solves that length and all shorter ones."""
    rungs: list[Rung] = []
    reaching = [True] * len(pair.scored)
    for length in lengths:
        tested = (run.outcome.accuracy_by_length for run in pair.scored)
        scores = [accuracies.get(length, pair.facts.baseline) for accuracies in tested]
        solving = map(pair.facts.is_solved, scores)
        reaching = [so_far and bool(now) for so_far, now in zip(reaching, solving, strict=True)]
        rungs.append(Rung(length, _rounded(scores), sum(reaching) >= budget.majority))
        if not rungs[-1].solved:
            break
    return rungs


def _rounded(scores: Sequence[float]) -> tuple[float, ...]:
    return tuple(round(score, 4) for score in scores)
