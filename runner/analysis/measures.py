"""The one table of numbers that can be read from a run.

An entry in `MEASURES` is all that a new measure needs: it becomes a field of the export, and a
study can show it, draw it and make claims about it.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, replace
from math import inf
from typing import Literal

import numpy as np

from runner.analysis import flow, scores
from runner.contracts.task import Array
from runner.records import Curves, Record, TaskFacts


@dataclass(frozen=True)
class Measure:
    label: str
    read: Callable[[Record, Curves], float | None]
    """Gives None for a run that has no such value."""
    _: KW_ONLY
    share: bool = False
    """Whether it is a fraction, which is shown in percent."""
    count: bool = False
    """Whether it is shown as a whole number."""
    sign: int = -1
    """1 where higher is better, and -1 where lower is."""
    if_diverged: float | None = None
    """What a diverged run counts as in medians and comparisons."""
    infinity: str = "∞"
    """What an infinite value is called."""
    needs_curves: bool = False
    """Whether `read` uses its second argument. Such a measure is exported with --curves."""
    exported: bool = True
    split: Literal["test", "validation"] | None = None
    """Set by `find_measure` where this is the task's main metric, which has a baseline."""

    def of(self, run: Record, curves: Curves) -> float:
        """NaN where the run has no such value."""
        if run.outcome.status == "diverged" and self.if_diverged is not None:
            return self.if_diverged
        value = self.read(run, curves)
        return math.nan if value is None else float(value)


def epoch_losses(run: Record, curves: Curves) -> Array:
    """The mean training loss of each whole epoch."""
    losses, size = curves.losses, run.outcome.epoch_steps or 1
    return np.asarray(losses[: len(losses) // size * size].reshape(-1, size).mean(1))


def _gap(run: Record, _: Curves) -> float | None:
    test, train = run.outcome.test.loss, run.outcome.train.loss
    return None if test is None or train is None else test - train


def _furthest(run: Record, _: Curves) -> float | None:
    by_length = run.outcome.accuracy_by_length
    return by_length[max(by_length)] if by_length else run.outcome.test.accuracy


def _seconds(run: Record, _: Curves) -> float:
    seconds = run.outcome.solved_seconds or run.outcome.train_seconds
    return seconds if seconds and scores.is_solved(run) else inf


def _perplexity(loss: float | None) -> float | None:
    with np.errstate(over="ignore"):
        return None if loss is None else float(np.exp(loss))


def _perplexity_kept(run: Record, curves: Curves) -> float | None:
    losses = epoch_losses(run, curves)
    return _perplexity(losses[-1] - losses[0]) if len(losses) else None


def _of_flow(label: str, probe: int, read: Callable[[Array, Record], float | None]) -> Measure:
    """A measure of the relative gradient flow before (0) or after (-1) training."""

    def read_flow(run: Record, curves: Curves) -> float | None:
        found = flow.of_run(curves, probe)
        return None if found is None else read(found, run)

    return Measure(label, read_flow, sign=1, needs_curves=True)


MEASURES: Mapping[str, Measure] = {
    "parameters": Measure("parameters", lambda run, _: run.outcome.parameters, count=True),
    "train_seconds": Measure("seconds of training", lambda run, _: run.outcome.train_seconds),
    "train_loss": Measure("training loss", lambda run, _: run.outcome.train_loss, if_diverged=inf),
    "loss": Measure("test loss", lambda run, _: run.outcome.test.loss, if_diverged=inf),
    "accuracy": Measure(
        "test accuracy", lambda run, _: run.outcome.test.accuracy, share=True, sign=1
    ),
    "exact_match": Measure(
        "exact match",
        lambda run, _: run.outcome.test.exact_match,
        share=True,
        sign=1,
        if_diverged=0,
    ),
    "perplexity": Measure(
        "test perplexity", lambda run, _: run.outcome.test.perplexity, if_diverged=inf
    ),
    "mse": Measure("test MSE", lambda run, _: run.outcome.test.mse, if_diverged=inf),
    "grad_norm_max": Measure(
        "largest gradient", lambda run, _: run.outcome.grad_norm_max, if_diverged=inf
    ),
    "clipped_share": Measure(
        "updates clipped", lambda run, _: run.outcome.clipped_share, share=True
    ),
    "validation": Measure(
        "validation score", lambda run, _: run.outcome.validation.of(run.facts.metric)
    ),
    "validation_loss": Measure(
        "validation loss", lambda run, _: run.outcome.validation.loss, if_diverged=inf
    ),
    "train_accuracy": Measure(
        "training accuracy", lambda run, _: run.outcome.train.accuracy, share=True, sign=1
    ),
    "gap": Measure("test minus training loss", _gap, if_diverged=inf),
    # The export has these under other names, or they follow at once from its fields.
    "updates": Measure(
        "updates to solve",
        lambda run, _: scores.updates_to_solve(run),
        count=True,
        infinity="unsolved",
        exported=False,
    ),
    "seconds": Measure("seconds to solve", _seconds, infinity="unsolved", exported=False),
    "furthest": Measure("at the longest length", _furthest, share=True, sign=1, exported=False),
    "diverged": Measure(
        "diverged", lambda run, _: run.outcome.status == "diverged", count=True, exported=False
    ),
    "train_perplexity": Measure(
        "training perplexity",
        lambda run, _: _perplexity(run.outcome.train_loss),
        if_diverged=inf,
        exported=False,
    ),
    "vocabulary": Measure(
        "vocabulary", lambda run, _: run.facts.outputs, count=True, exported=False
    ),
    "perplexity_kept": Measure(
        "last epoch's perplexity over the first's",
        _perplexity_kept,
        share=True,
        if_diverged=inf,
        needs_curves=True,
        exported=False,
    ),
    "trained_growth": Measure(
        "growth per step",
        lambda _, curves: curves.probes[-1].growth if curves.probes else None,
        needs_curves=True,
        exported=False,
    ),
    "flow": _of_flow("first step's gradient, untrained", 0, lambda values, _: values[-1]),
    "trained_flow": _of_flow("first step's gradient, trained", -1, lambda values, _: values[-1]),
    "decay": _of_flow("factor per step", 0, lambda values, _: flow.factor_per_step(values)),
    "half_life": replace(
        _of_flow(
            "gradient half-life",
            -1,
            lambda values, run: flow.half_life(values[: run.facts.horizon + 1]),
        ),
        infinity="no decay",
    ),
}


def find_measure(name: str, facts: TaskFacts) -> Measure:
    """A measure as it applies to one task. "score" is the task's main metric on test data."""
    main = replace(MEASURES[facts.metric], if_diverged=None)
    if name in ("score", facts.metric):
        return replace(main, read=lambda run, _: scores.score(run, run.outcome.test), split="test")
    if name in ("validation", f"validation_{facts.metric}"):
        label = main.label.replace("test", "validation")
        return replace(
            main, label=label, read=lambda run, _: scores.validation_score(run), split="validation"
        )
    return MEASURES[name]
