"""Whether one architecture beats another, given how much their seeds vary."""

import math
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from statistics import median_low
from typing import Any, TypeAlias

import numpy as np

from runner.records import Record
from runner.report import wording
from runner.report.summary import Pair, is_solved, score, updates_to_solve, validation_merit
from runner.words import listed

LEVEL = 0.05
"""A difference is a tie unless chance would give it less often than this."""
FEWEST_SEEDS = 4
"""With fewer seeds on both sides, even a clean sweep is a tie at that level."""

MOST_RIVALS = 40
"""How many pairs one chart or one table of comparisons takes."""

Merit: TypeAlias = Callable[[Record], float]
"""A number for each seed; higher is better."""


def by_score(run: Record) -> float:
    """Solved seeds are equal: a run stops once it is solved, so the last decimals are chance."""
    return math.inf if is_solved(run) else run.facts.sign * score(run, run.outcome.test)


def by_updates(run: Record) -> float:
    """Fewer updates to solve are better, and unsolved seeds are equal."""
    return -updates_to_solve(run)


@dataclass(frozen=True)
class Comparison:
    probability: float
    """That a seed of the first beats a seed of the second, a draw counting half."""
    tie: bool
    """Whether a two-sided Mann-Whitney test leaves the difference to chance."""


def compare(first: Pair, second: Pair, merit: Merit = by_score) -> Comparison:
    ours, theirs = (sorted(map(merit, pair.scored)) for pair in (first, second))
    pooled = sorted(ours + theirs)
    return _compare_ranks(*(tuple(bisect_left(pooled, x) for x in side) for side in (ours, theirs)))


@cache
def _compare_ranks(ours: tuple[int, ...], theirs: tuple[int, ...]) -> Comparison:
    if set(ours + theirs) == {0}:
        return Comparison(0.5, tie=True)
    from scipy.stats import PermutationMethod, mannwhitneyu  # slow to import

    # The normal approximation would let three seeds beat three, and "exact" knows of no draws.
    pooled = ours + theirs
    method: Any = "exact"
    if len(pooled) > 40:
        method = "asymptotic"
    elif len(set(pooled)) < len(pooled) and min(len(ours), len(theirs)) > 1:
        method = PermutationMethod(4000, rng=np.random.default_rng(0))
    test = mannwhitneyu(ours, theirs, method=method)
    return Comparison(float(test.statistic) / (len(ours) * len(theirs)), bool(test.pvalue >= LEVEL))


def median_run(pair: Pair) -> Record:
    """The seed in the middle, by score and then by updates to solve."""
    ranked = sorted(pair.scored, key=lambda run: (by_score(run), by_updates(run)))
    return ranked[(len(ranked) - 1) // 2]


def foremost(pairs: Sequence[Pair]) -> list[Pair]:
    """The pairs that have a score or, of too many, the best on validation; in their order."""
    scored = [pair for pair in pairs if pair.scored]
    ranked = sorted(scored, key=lambda pair: validation_merit(pair.scored), reverse=True)
    best = {pair.label for pair in ranked[:MOST_RIVALS]}
    return [pair for pair in scored if pair.label in best]


def leaders(pairs: Sequence[Pair], merit: Merit) -> list[Pair]:
    """The pair with the best median, and those that tie with it."""
    best = max(pairs, key=lambda pair: (median_low(map(merit, pair.scored)), pair.solved or 0))
    return [pair for pair in pairs if pair is best or compare(best, pair, merit).tie]


def standings(pairs: Sequence[Pair]) -> str:
    """How one task went, in a sentence or two."""
    scored = [pair for pair in pairs if pair.scored]
    if not scored:
        return "No run has a score."
    solvers = [pair for pair in scored if pair.mostly_solved]
    opening = wording.against_simple_predictors(scored) or _who_solves(solvers, scored)
    rivals, merit, title = (
        (solvers, by_updates, "Fewest updates") if solvers else (scored, by_score, "Best score")
    )
    if len(rivals) == 1 or (solvers and not solvers[0].timed):
        return opening
    if max(len(pair.scored) for pair in rivals) < FEWEST_SEEDS:
        return f"{opening} A ranking takes {FEWEST_SEEDS} seeds or more."
    first = leaders(rivals, merit)
    who = f"all {len(rivals)}" if len(first) == len(rivals) > 2 else _names(first)
    return f"{opening} {title}: {'a statistical tie between ' * (len(first) > 1)}{who}."


def _who_solves(solvers: Sequence[Pair], scored: Sequence[Pair]) -> str:
    if len(solvers) == len(scored) > 1:
        return f"Solved by all {len(scored)}."
    if solvers:
        return f"Solved by {_names(solvers)}."
    return "None solves it in most seeds." if any(p.solved for p in scored) else "None solves it."


def _names(pairs: Sequence[Pair]) -> str:
    labels = [pair.label for pair in pairs]
    return listed([*labels[:10], f"{len(labels) - 10} more"] if labels[12:] else labels)
