"""How the learning rate changes in the course of a run: the optimizer's `schedule` and `warmup`.

The rate follows from the number of updates and from the validations so far. A checkpoint holds
both, so a schedule has no state of its own to save.
"""

import math
from collections.abc import Iterable

from runner.optimizers import Optimizer

PLATEAU_PATIENCE = 10
"""`plateau` halves the rate after this many validations in a row without a new lowest loss."""
PLATEAU_MOST_HALVINGS = 6


class RateSchedule:
    """The share of the learning rate that each update uses."""

    def __init__(self, optimizer: Optimizer, budget: int) -> None:
        self._kind, self._warmup, self._budget = optimizer.schedule, optimizer.warmup, budget
        self._halvings = 0

    def follow(self, validations: Iterable[tuple[int, float, float]]) -> None:
        """Take note of all validations so far, each as (updates done, score, loss)."""
        if self._kind != "plateau":
            return
        lowest, waited, halvings = math.inf, 0, 0
        for loss in (loss for done, _, loss in validations if done >= self._warmup):
            if loss < lowest:
                lowest, waited = loss, 0
            else:
                waited += 1
            if waited == PLATEAU_PATIENCE:
                halvings, waited = halvings + 1, 0
        self._halvings = min(halvings, PLATEAU_MOST_HALVINGS)

    def share(self, done: int) -> float:
        """The share for the update that comes after `done` updates."""
        if done < self._warmup:
            return (done + 1) / self._warmup
        if self._kind == "cosine":
            progress = (done - self._warmup) / (self._budget - self._warmup)
            return (1 + math.cos(math.pi * progress)) / 2
        return 0.5**self._halvings
