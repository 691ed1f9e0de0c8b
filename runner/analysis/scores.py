"""How one run did on its task's main metric, and which of several candidates validation chooses."""

import math
from collections.abc import Callable, Mapping, Sequence
from statistics import fmean, median
from typing import TypeVar

from runner.records import Record, Scores, TaskFacts

Candidate = TypeVar("Candidate")


def has_score(run: Record) -> bool:
    """A diverged run has a score, the baseline's. A failed run has none."""
    return run.outcome.status in ("ok", "diverged")


def score(run: Record, scores: Scores) -> float:
    """The main metric among a run's `scores`, or the baseline if the run diverged."""
    value = scores.of(run.facts.metric)
    if run.outcome.status == "diverged" or value is None or not math.isfinite(value):
        return run.facts.baseline
    return value


def validation_score(run: Record) -> float:
    """NaN for a run that diverged on real data, whose baseline is known only for the test split."""
    if run.outcome.status == "diverged" and run.facts.real_data:
        return math.nan
    return score(run, run.outcome.validation)


def is_solved(run: Record, scores: Scores | None = None) -> bool:
    """Whether its test score, or the one among `scores`, meets the task's threshold."""
    value = score(run, scores or run.outcome.test)
    return run.outcome.status == "ok" and bool(run.facts.is_solved(value))


def updates_to_solve(run: Record, scores: Scores | None = None) -> float:
    """The update at which validation first met the threshold; infinite for an unsolved run.

    A run that met it only at the very end is charged all of its updates.
    """
    if run.outcome.abandoned or not is_solved(run, scores):
        return math.inf
    return run.outcome.solved_at or run.outcome.steps


def progress(facts: TaskFacts, value: float) -> float:
    """0 at the baseline and 1 when solved or, where nothing counts as solved, when perfect."""
    perfect = 1.0 if facts.metric in ("accuracy", "perplexity") else 0.0
    goal = perfect if facts.threshold is None else facts.threshold
    if facts.sign * (goal - facts.baseline) <= 0:
        return float(facts.sign * (value - goal) >= 0)
    return (value - facts.baseline) / (goal - facts.baseline)


def validation_merit(runs: Sequence[Record]) -> tuple[float, ...]:
    """A key to sort by, higher being better: the mean validation score, then the mean loss."""
    scores = [run.facts.sign * validation_score(run) for run in runs]
    if not runs or any(map(math.isnan, scores)):
        return -math.inf, -math.inf
    losses = [run.outcome.validation.loss for run in runs]
    loss = fmean(math.inf if loss is None or math.isnan(loss) else loss for loss in losses)
    return float(f"{fmean(scores):.12g}"), -loss  # rounding errors must not decide a tie


def rate_merit(runs: Sequence[Record]) -> tuple[float, ...]:
    """As `validation_merit`, but a rate at which most seeds solve the task comes first.

    Among such rates, more solved seeds are better, and then fewer updates. A run stops once it is
    solved, so the last decimals of its score are chance. That is not so where runs use their
    whole budget: there the end is what is compared, and so the end chooses the rate.
    """
    updates = [updates_to_solve(run, run.outcome.validation) for run in runs]
    judged_at_the_end = runs[0].facts.scored_beyond or not runs[0].settings.early_stop
    if judged_at_the_end or math.isinf(median(updates)):
        return 0, 0, *validation_merit(runs)
    return sum(map(math.isfinite, updates)), -median(updates), *validation_merit(runs)


def choose(
    candidates: Mapping[Candidate, Sequence[Record]],
    merit: Callable[[Sequence[Record]], tuple[float, ...]] = validation_merit,
) -> Candidate:
    """The candidate whose runs do best on validation data. Test scores have no say.

    The one with most seeds leads at first. Each other one takes the lead if it does better on the
    seeds that the two share, so that neither gains from an easy seed that the other never had.
    """
    seeds = {
        candidate: {run.seed: run for run in runs if has_score(run)}
        for candidate, runs in candidates.items()
    }
    leader, *rivals = sorted(seeds, key=lambda candidate: -len(seeds[candidate]))
    for rival in rivals:
        shared = seeds[rival].keys() & seeds[leader].keys()
        ours, theirs = ([seeds[each][seed] for seed in shared] for each in (rival, leader))
        if shared and merit(ours) > merit(theirs):
            leader = rival
    return leader
