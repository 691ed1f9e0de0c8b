"""Which run a free worker takes next."""

import threading
from collections import deque
from collections.abc import Sequence
from typing import TypeAlias

from runner.scheduling.runs import Run

PairKey: TypeAlias = tuple[str, str]
"""The specs of a task and an architecture."""

REMEMBERED = 16
"""How many of a worker's latest pairs count as compiled there."""


class Backlog:
    """A worker prefers the pairs that it has compiled, and then starts the costliest new one.

    With no pair left to start, it helps with the one that has the most work remaining.
    """

    def __init__(self) -> None:
        self._waiting: dict[PairKey, deque[Run]] = {}
        self._unstarted: list[PairKey] = []
        """The costliest is last."""
        self._known: set[PairKey] = set()
        self._compiled: dict[object, list[PairKey]] = {}
        """For each worker, the pairs that it has had, the latest first."""
        self._changed = threading.Condition()
        self._closed = False

    def add(self, runs: Sequence[Run]) -> None:
        with self._changed:
            for run in runs:
                self._waiting.setdefault(_pair(run), deque()).append(run)
            costs = {_pair(run): run.group.cost for run in runs if _pair(run) not in self._known}
            self._unstarted += sorted(costs, key=costs.__getitem__)
            self._known.update(costs)
            self._changed.notify_all()

    def take(self, worker: object) -> Run | None:
        """The next run for a worker. Waits for one, and gives None once the backlog is closed."""
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._closed)
            if self._closed:
                return None
            compiled = self._compiled.get(worker, [])
            pair = next((pair for pair in compiled if pair in self._waiting), None)
            while pair not in self._waiting:
                unstarted = self._unstarted
                pair = unstarted.pop() if unstarted else max(self._waiting, key=self._work)
            assert pair
            self._compiled[worker] = list(dict.fromkeys([pair, *compiled]))[:REMEMBERED]
            run = self._waiting[pair].popleft()
            if not self._waiting[pair]:
                del self._waiting[pair]
            return run

    def give_back(self, run: Run) -> None:
        """Make a run the next of its pair again, since its worker was lost."""
        with self._changed:
            self._waiting.setdefault(_pair(run), deque()).appendleft(run)
            self._changed.notify()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def _work(self, pair: PairKey) -> float:
        return len(self._waiting[pair]) * self._waiting[pair][0].group.cost


def _pair(run: Run) -> PairKey:
    return run.group.task, run.group.architecture
