"""Climb each ladder until most seeds fail. All climbs advance together, to keep the cores busy."""

from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

from runner.analysis.pairs import Pair, summarise
from runner.analysis.scores import is_solved
from runner.analysis.verdicts import judge
from runner.experiments.cards.capabilities import Capability
from runner.experiments.cards.card import Budget, Card, Ending, Limit, Rung
from runner.method import METHOD
from runner.records import Curves, Record


@dataclass(frozen=True)
class Trial:
    """The runs that a climb needs next, as options of a sweep."""

    task: str
    architecture: str
    seeds: int
    lr: float | None
    """None searches for the rate."""


Train: TypeAlias = Callable[[Sequence[Trial]], Sequence[Sequence[Record]]]
"""Gives the records of each trial."""
Climb: TypeAlias = Generator[Trial, Pair, tuple[Limit, Pair]]


def search(
    architectures: Mapping[str, str],
    capabilities: Sequence[Capability],
    budget: Budget,
    train: Train,
    read_curves: Callable[[str], Curves],
) -> list[Card]:
    """A card for each architecture, given as a name and the spec that trains it."""
    climbs = {
        (name, capability): _climb(spec, capability, budget)
        for name, spec in architectures.items()
        for capability in capabilities
    }
    waiting = {key: next(climb) for key, climb in climbs.items()}
    found: dict[tuple[str, Capability], tuple[Limit, Pair]] = {}
    while waiting:
        for key, records in zip(list(waiting), train(list(waiting.values())), strict=True):
            try:
                waiting[key] = climbs[key].send(*summarise(records, read_curves))
            except StopIteration as top:
                found[key] = top.value
                del waiting[key]
    cards = []
    for name in architectures:
        limits, pairs = zip(*(found[name, each] for each in capabilities), strict=True)
        schemes = (run.outcome.initialisation for pair in pairs for run in pair.scored)
        display_name = pairs[0].first.display_name
        cards.append(Card(name, next(schemes, None), budget, limits, METHOD, display_name))
    return cards


def _climb(architecture: str, capability: Capability, budget: Budget) -> Climb:
    """Yields the trials that it needs, and returns the limit with the last pair that it saw."""
    easiest, *harder = capability.ladder
    pair = yield Trial(capability.at(easiest), architecture, budget.seeds, None)
    if capability.by_length:
        rungs = _by_length(pair, capability.ladder, budget)
    else:
        rungs = [_rung(easiest, pair, budget)]
        for level in harder:
            # A level with few inputs can be learned by heart and failed on unseen ones, while the
            # next has too many for that and is solved.
            fitting = sum(is_solved(run, run.outcome.train) for run in pair.scored)
            if not rungs[-1].solved and fitting < budget.majority:
                break
            trial = Trial(capability.at(level), architecture, budget.seeds, pair.lr)
            pair = yield from _attempt(trial, budget)
            rungs.append(_rung(level, pair, budget))

    ending: Ending = "limit"
    if rungs[-1].solved:
        ending = "ladder ran out"
    elif pair.count("failed"):
        ending = "failed"
    elif judge(pair).cause == "still improving":
        ending = "still improving"
    reason = pair.reason("failed") if ending == "failed" else None
    size = pair.first.outcome.parameters
    limit = Limit(capability.name, tuple(rungs), ending, size, reason, pair.skips_the_delay)
    return limit, pair


def _attempt(trial: Trial, budget: Budget) -> Generator[Trial, Pair, Pair]:
    """One level, in as few runs as settle it."""
    # Where a majority of the seeds agree, the others cannot change the result.
    pair = yield replace(trial, seeds=budget.majority)
    if pair.solved and pair.solved < budget.majority:
        pair = yield trial
    if _solved(pair, budget) or pair.count("failed"):
        return pair
    # An easy level favours the highest rate, so one seed tries the others before a level is lost.
    one_seed = yield replace(trial, seeds=1, lr=None)
    if not one_seed.solved or one_seed.lr == trial.lr:
        return pair
    other = yield replace(trial, lr=one_seed.lr)
    return other if _solved(other, budget) else pair


def _solved(pair: Pair, budget: Budget) -> bool:
    return (pair.solved or 0) >= budget.majority


def _rung(level: int, pair: Pair, budget: Budget) -> Rung:
    return Rung(level, pair.lr, _rounded(pair.scores), _solved(pair, budget), pair.facts.held_out)


def _by_length(pair: Pair, lengths: Sequence[int], budget: Budget) -> list[Rung]:
    """A seed reaches a length if it solves that length and all shorter ones."""
    rungs: list[Rung] = []
    reaching = [True] * len(pair.scored)
    for length in lengths:
        tested = (run.outcome.accuracy_by_length for run in pair.scored)
        scores = [accuracies.get(length, pair.facts.baseline) for accuracies in tested]
        solving = map(pair.facts.is_solved, scores)
        reaching = [so_far and bool(now) for so_far, now in zip(reaching, solving, strict=True)]
        rungs.append(Rung(length, pair.lr, _rounded(scores), sum(reaching) >= budget.majority))
        if not rungs[-1].solved:
            break
    return rungs


def _rounded(scores: Sequence[float]) -> tuple[float, ...]:
    return tuple(round(score, 4) for score in scores)
