"""Runs → one summary per pair of task and architecture, under one set of training settings."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean, median
from typing import TypeVar

import numpy as np

from runner.records import Record, Scores, Status, TaskFacts
from runner.report.names import name_records, training

INTERVAL_SEEDS = 10
"""Fewer seeds than this get a range and no bootstrap interval."""

Key = TypeVar("Key", bound=Hashable)
Item = TypeVar("Item")


@dataclass(frozen=True)
class Pair:
    """An architecture on a task: every seed, at the rate that validation chose."""

    task_label: str
    """The task's spec, safe to print."""
    label: str
    """The architecture's, shortened, with the training settings that tell it from another row."""
    lr: float
    trials: tuple[Record, ...]
    """The runs at every rate, by rate and seed."""

    @cached_property
    def runs(self) -> tuple[Record, ...]:
        """The runs at the selected rate, by seed, whatever became of them."""
        return tuple(run for run in self.trials if run.lr == self.lr)

    @cached_property
    def scored(self) -> tuple[Record, ...]:
        """Those of `runs` that have a score. A diverged run has one; a failed run has none."""
        return tuple(filter(has_score, self.runs))

    @property
    def task(self) -> str:
        return self.trials[0].task

    @property
    def architecture(self) -> str:
        return self.trials[0].architecture

    @property
    def facts(self) -> TaskFacts:
        return (self.scored or self.runs)[0].facts

    @cached_property
    def scores(self) -> tuple[float, ...]:
        """The main metric on test data, seed by seed."""
        return tuple(score(run, run.outcome.test) for run in self.scored)

    @property
    def median(self) -> float | None:
        return median(self.scores) if self.scores else None

    @property
    def range(self) -> tuple[float, float] | None:
        return (min(self.scores), max(self.scores)) if self.scores else None

    @cached_property
    def interval(self) -> tuple[float, float] | None:
        """The median's 95% bootstrap interval, by percentiles: BCa has none where seeds tie."""
        if len(self.scores) < INTERVAL_SEEDS:
            return None
        from scipy.stats import bootstrap  # slow to import, and most sweeps have fewer seeds

        # Thousands of seeds leave so narrow an interval that fewer resamples will do.
        resamples = max(200, min(2000, 2_000_000 // len(self.scores)))
        found = bootstrap(
            (self.scores,),
            np.median,
            n_resamples=resamples,
            batch=200,
            method="percentile",
            rng=np.random.default_rng(0),
        )
        return float(found.confidence_interval.low), float(found.confidence_interval.high)

    @property
    def solved(self) -> int | None:
        """How many seeds solved the task; None where nothing counts as solved."""
        if self.facts.threshold is None or not self.scored:
            return None
        return sum(map(is_solved, self.scored))

    @property
    def mostly_solved(self) -> bool:
        return 2 * (self.solved or 0) > len(self.scored)

    @property
    def timed(self) -> bool:
        """Whether it is known for any seed how soon it solved the task."""
        return bool(self.solved) and not self.facts.scored_beyond

    @property
    def updates_to_solve(self) -> float | None:
        """The median over all seeds, the unsolved counting as slowest; None if that is one."""
        return self._median_to_solve(updates_to_solve)

    @property
    def seconds_to_solve(self) -> float | None:
        return self._median_to_solve(seconds_to_solve)

    @property
    def parameters(self) -> int | None:
        return (self.scored or self.runs)[0].outcome.parameters

    @property
    def skips_the_delay(self) -> bool:
        """Whether reading backwards spares it the memory that the task is meant to need."""
        reads_back = any(run.outcome.reads_back for run in self.scored)
        return reads_back and self.facts.backward_shortcut

    @property
    def status(self) -> Status:
        """The best that became of any seed."""
        order: tuple[Status, ...] = ("ok", "diverged", "failed", "not_applicable")
        return next(status for status in order if self.count(status))

    @property
    def reason(self) -> str | None:
        """Why no seed ran to its end."""
        return next(run.outcome.reason for run in self.runs if run.outcome.status == self.status)

    def count(self, status: Status) -> int:
        return sum(run.outcome.status == status for run in self.runs)

    def _median_to_solve(self, cost: Callable[[Record], float]) -> float | None:
        middle = median([cost(run) for run in self.scored] or [math.inf])
        return middle if self.timed and math.isfinite(middle) else None


def summarise(records: Iterable[Record]) -> list[Pair]:
    """A pair for each task, architecture and set of training settings, in order of appearance."""
    groups = grouped(
        records, lambda run: (run.task, run.architecture, run.method, *training(run).values())
    )
    names = name_records([runs[0] for runs in groups.values()])
    pairs = [
        Pair(*name, select_rate(runs), tuple(sorted(runs, key=lambda run: (run.lr, run.seed))))
        for name, runs in zip(names, groups.values(), strict=True)
    ]
    return [pair for group in by_task(pairs).values() for pair in group]


def select_rate(runs: Iterable[Record]) -> float:
    """The rate that does best on validation data. Test scores have no say."""
    rates = grouped(runs, lambda run: run.lr)

    def merit(rate: float) -> tuple[float, ...]:
        # Seeds come first, so that a rate tried on one lucky seed cannot displace a full set.
        scored = list(filter(has_score, rates[rate]))
        return (len(scored), *validation_merit(scored), -rate)

    return max(rates, key=merit)


def validation_merit(runs: Sequence[Record]) -> tuple[float, float]:
    """Higher is better: the mean validation score, and then the lower mean loss."""
    # On real data the baseline is the test split's, which says nothing of validation.
    unknown = (run.outcome.status == "diverged" and run.facts.threshold is None for run in runs)
    if not runs or any(unknown):
        return -math.inf, -math.inf
    scores = [run.facts.sign * score(run, run.outcome.validation) for run in runs]
    losses = [run.outcome.validation.loss for run in runs]
    loss = fmean(math.inf if loss is None or math.isnan(loss) else loss for loss in losses)
    return float(f"{fmean(scores):.12g}"), -loss  # rounding must not break a tie


def score(run: Record, scores: Scores) -> float:
    """The main metric among a run's `scores`: the baseline if the run diverged."""
    value = scores.of(run.facts.metric)
    if run.outcome.status == "diverged" or value is None or not math.isfinite(value):
        return run.facts.baseline
    return value


def has_score(run: Record) -> bool:
    return run.outcome.status in ("ok", "diverged")


def is_solved(run: Record) -> bool:
    return run.outcome.status == "ok" and bool(run.facts.is_solved(score(run, run.outcome.test)))


def updates_to_solve(run: Record) -> float:
    """When validation first met the mark; all of them if only the test did; inf if unsolved."""
    return (run.outcome.solved_at or run.outcome.steps) if is_solved(run) else math.inf


def seconds_to_solve(run: Record) -> float:
    seconds = run.outcome.solved_seconds or run.outcome.train_seconds
    return seconds if seconds and is_solved(run) else math.inf


def progress(facts: TaskFacts, value: float) -> float:
    """0 at the baseline and 1 when solved or, where nothing counts as solved, when perfect."""
    perfect = 1.0 if facts.metric in ("accuracy", "perplexity") else 0.0
    goal = perfect if facts.threshold is None else facts.threshold
    if facts.sign * (goal - facts.baseline) <= 0:
        return float(facts.sign * (value - goal) >= 0)
    return (value - facts.baseline) / (goal - facts.baseline)


def by_task(pairs: Iterable[Pair]) -> dict[str, list[Pair]]:
    """The pairs of each task, by the task's label."""
    return grouped(pairs, lambda pair: pair.task_label)


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups: dict[Key, list[Item]] = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)
