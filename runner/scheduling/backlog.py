"""Which run a free worker takes next."""

import threading
from collections import deque
from collections.abc import Sequence

from runner.scheduling.runs import Run

Pair = tuple[str, str]


class Backlog:
    """A worker stays with the pair that it has compiled, then starts the longest one left.

    With no pair left to start, it helps with the one that has the most work remaining.
    """

    def __init__(self) -> None:
        self._waiting: dict[Pair, deque[Run]] = {}
        self._fresh: list[Pair] = []
        self._changed = threading.Condition()
        self._closed = False

    def add(self, runs: Sequence[Run]) -> None:
        with self._changed:
            first = not self._waiting
            for run in runs:
                self._waiting.setdefault(_pair(run), deque()).append(run)
            if first:
                self._fresh = sorted(self._waiting, key=lambda p: self._waiting[p][0].group.cost)
            self._changed.notify_all()

    def take(self, last: Run | None) -> Run | None:
        """The next run for a worker that did `last`. Waits for one; None once closed."""
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._closed)
            if self._closed:
                return None
            pair = last and _pair(last)
            while pair not in self._waiting:
                pair = self._fresh.pop() if self._fresh else max(self._waiting, key=self._work)
            assert pair
            run = self._waiting[pair].popleft()
            if not self._waiting[pair]:
                del self._waiting[pair]
            return run

    def give_back(self, run: Run) -> None:
        with self._changed:
            self._waiting.setdefault(_pair(run), deque()).appendleft(run)
            self._changed.notify()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def _work(self, pair: Pair) -> float:
        return len(self._waiting[pair]) * self._waiting[pair][0].group.cost


def _pair(run: Run) -> Pair:
    return run.group.task, run.group.architecture
