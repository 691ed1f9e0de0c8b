"""The numbers and series that a study can read from a run."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from runner.contracts.task import Array
from runner.plugins import load_task
from runner.records import Curves, Outcome, Record
from runner.report import wording
from runner.report.flow import relative
from runner.report.summary import Pair, updates_to_solve
from runner.store import Store


@dataclass(frozen=True)
class Run:
    """A stored run, whose curves are read on request."""

    record: Record
    store: Store

    @property
    def outcome(self) -> Outcome:
        return self.record.outcome

    @property
    def curves(self) -> Curves:
        return self.store.curves(self.record.key)

    def flow(self, probe: int) -> Array:
        """The gradient by lag, relative to lag 0; probe 0 is before training and -1 after."""
        flow = self.curves.probes[probe].gradient_flow
        found = relative(flow)
        return np.full_like(flow, np.nan) if found is None else found

    def by_epoch(self) -> Array:
        """The mean training loss of each whole epoch."""
        losses, size = self.curves.losses, self.outcome.epoch_steps or 1
        return np.asarray(losses[: len(losses) // size * size].reshape(-1, size).mean(1))


@dataclass(frozen=True)
class Measure:
    label: str
    read: Callable[[Run], float | None]
    share: bool = False
    """It lies in 0 to 1 and is shown in percent."""
    if_diverged: float | None = None
    """What a diverged run counts as, where it has no value of its own."""

    def of(self, run: Run) -> float:
        """NaN where the run has no such value."""
        if run.outcome.status == "diverged" and self.if_diverged is not None:
            return self.if_diverged
        value = self.read(run)
        return math.nan if value is None else float(value)

    def words(self, value: float) -> str:
        if not math.isfinite(value):
            return "∞" if value == math.inf else wording.NOTHING
        if self.share:
            return f"{wording.percent(value):g}%"
        return wording.count(value) if value.is_integer() and value < 1e7 else wording.number(value)

    def exactly(self, bound: float) -> str:
        return f"{100 * bound:.10g}%" if self.share else f"{bound:,.10g}"


def _gap(run: Run) -> float | None:
    test, train = run.outcome.test.loss, run.outcome.train.loss
    return None if test is None or train is None else test - train


def _furthest(run: Run) -> float | None:
    by_length = run.outcome.accuracy_by_length
    return by_length[max(by_length)] if by_length else run.outcome.test.accuracy


def _decay(run: Run) -> float:
    flow = run.flow(0)
    return float(flow[-1] ** (1 / (len(flow) - 1)))


def _perplexity_kept(run: Run) -> float:
    losses = run.by_epoch()
    return float(np.exp(losses[-1] - losses[0])) if len(losses) else math.nan


def _vocabulary(run: Run) -> int:
    return load_task(run.record.task, run.store.files()).outputs.size


_INF = math.inf
MEASURES: Mapping[str, Measure] = {
    "accuracy": Measure("test accuracy", lambda run: run.outcome.test.accuracy, share=True),
    "exact_match": Measure("exact match", lambda run: run.outcome.test.exact_match, True, 0),
    "train_accuracy": Measure("training accuracy", lambda run: run.outcome.train.accuracy, True),
    "furthest": Measure("at the longest length", _furthest, share=True),
    "loss": Measure("test loss", lambda run: run.outcome.test.loss, if_diverged=_INF),
    "perplexity": Measure("test perplexity", lambda run: run.outcome.test.perplexity),
    "train_loss": Measure("training loss", lambda run: run.outcome.train_loss, if_diverged=_INF),
    "train_perplexity": Measure(
        "training perplexity", lambda run: np.exp(run.outcome.train_loss or 0), if_diverged=_INF
    ),
    "perplexity_kept": Measure("last epoch's over the first's", _perplexity_kept, True, _INF),
    "gap": Measure("test less training loss", _gap, if_diverged=_INF),
    "updates": Measure("updates to solve", lambda run: updates_to_solve(run.record)),
    "diverged": Measure("diverged", lambda run: run.outcome.status == "diverged"),
    "grad_norm_max": Measure(
        "largest gradient", lambda run: run.outcome.grad_norm_max, if_diverged=_INF
    ),
    "flow": Measure("first step's gradient, untrained", lambda run: run.flow(0)[-1]),
    "trained_flow": Measure("the same, trained", lambda run: run.flow(-1)[-1]),
    "decay": Measure("factor per step", _decay),
    "parameters": Measure("parameters", lambda run: run.outcome.parameters),
    "vocabulary": Measure("vocabulary", _vocabulary),
}


@dataclass(frozen=True)
class Entry:
    """One row of a study on one of its tasks."""

    pair: Pair
    store: Store

    @property
    def runs(self) -> list[Run]:
        """Every seed that has a score, at the rate that validation chose."""
        return [Run(record, self.store) for record in self.pair.scored]

    def measure(self, name: str) -> Measure:
        """The measure of that name, where "score" is the task's main metric."""
        return MEASURES[self.pair.facts.metric if name == "score" else name]

    def values(self, name: str) -> list[float]:
        return [self.measure(name).of(run) for run in self.runs]


Results = Mapping[str, Mapping[str, Entry]]
"""By the labels of the task and of the row."""
