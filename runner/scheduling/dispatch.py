"""Handing runs to workers, a thread for each, and storing what comes back in the main thread."""

import queue
import threading
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from runner.contracts.errors import InputError
from runner.records import Outcome
from runner.scheduling import jobs
from runner.scheduling.backlog import Backlog
from runner.scheduling.jobs import Trained
from runner.scheduling.pool import Slot
from runner.scheduling.progress import Progress
from runner.scheduling.runs import Run
from runner.scheduling.worker import Reply, Request
from runner.sources import Source
from runner.store import Entry, Store, Writer

ATTEMPTS = 3
"""Deaths, with no new checkpoint between them, after which a run has failed."""
STARTS = 10
"""Deaths in a row of a worker that is only starting, after which the sweep stops."""
MOST_UNSTORED = 64
"""Workers wait if the disk falls this far behind."""


@dataclass(frozen=True)
class _Finished:
    run: Run
    trained: Trained
    machine: Mapping[str, str] = field(default_factory=dict)
    resumable: bool = False
    """Whether its checkpoint is still of use, as after a timeout."""


@dataclass(frozen=True)
class _Checkpoint:
    key: str
    state: bytes


_Event = _Finished | _Checkpoint | BaseException


class Dispatcher:
    def __init__(
        self, runs: Sequence[Run], code: Source, writer: Writer, sweeps: Mapping[str, int]
    ) -> None:
        self._writer, self._sweeps = writer, sweeps
        self._refused = [run for run in runs if run.group.refusal]
        self._trained = [run for run in runs if not run.group.refusal]
        self._greeting = Request(jobs.get_ready, (code, {r.group.settings.device for r in runs}))
        self._backlog = Backlog(self._trained)
        self._events: queue.Queue[_Event] = queue.Queue(MOST_UNSTORED)
        self._unstored: list[_Event] = []
        self._resumable = writer.unfinished()
        self._latest: dict[str, bytes] = {}
        self._deaths: Counter[str] = Counter()
        self._slots: set[Slot] = set()
        self._stopped = False

    def complete(self, slots: Callable[[], Sequence[Slot]], progress: Progress) -> None:
        """Finish every run. `slots` is asked again and again, since a cluster may grow."""
        for run in self._refused:
            self._unstored.append(
                _Finished(run, Trained(Outcome("not_applicable", run.group.refusal)))
            )
        self._store()
        try:
            left = len(self._trained)
            while left:
                for slot in set(slots()) - self._slots:
                    self._slots.add(slot)
                    threading.Thread(target=self._serve, args=[slot], daemon=True).start()
                with suppress(queue.Empty):
                    self._unstored.append(self._events.get(timeout=0.2))
                for event in self._store():
                    if isinstance(event, BaseException):
                        raise event
                    if isinstance(event, _Finished):
                        progress.advance(event.run, event.trained.outcome)
                        left -= 1
        except BaseException:
            self._stopped = True
            for slot in self._slots:
                slot.close()
            with suppress(InputError):
                self._store()
            raise
        finally:
            self._stopped = True
            self._backlog.close()

    def _store(self) -> list[_Event]:
        """Write all that has come in, in one transaction."""
        for _ in range(self._events.qsize()):
            self._unstored.append(self._events.get())
        entries, checkpoints = [], dict[str, bytes | None]()
        for event in self._unstored:
            if isinstance(event, _Checkpoint):
                checkpoints[event.key] = event.state
            elif isinstance(event, _Finished):
                entries.append(self._entry(event))
                if not event.resumable:
                    checkpoints[event.run.key] = None
        if entries or checkpoints:
            self._writer.add(entries, checkpoints)
        stored, self._unstored = self._unstored, []
        return stored

    def _entry(self, finished: _Finished) -> Entry:
        run, trained = finished.run, finished.trained
        return Entry(
            run.record(trained.outcome),
            self._sweeps[run.group.command],
            run.position,
            run.group.digests,
            finished.machine,
            trained.curves,
            trained.weights,
        )

    def _serve(self, slot: Slot) -> None:
        try:
            with slot.reserved:
                self._feed(slot)
        except BaseException as error:
            self._report(error)

    def _feed(self, slot: Slot) -> None:
        """Keep one slot busy until the sweep ends or the slot is lost."""
        run, machine = None, self._start(slot)
        while machine and (run := self._backlog.take(run)):
            if slot.gone:
                self._backlog.give_back(run)
                return
            reply = self._attempt(slot, run)
            self._settle(run, reply, machine)
            if reply.kind != "done":
                machine = self._start(slot)

    def _start(self, slot: Slot) -> Mapping[str, str] | None:
        """The description of a worker that is ready; None if there will be none."""
        for _ in range(STARTS):
            if slot.gone or self._stopped:
                return None
            if (reply := slot.start()).kind == "done":
                reply = slot.exchange(self._greeting)
            if reply.kind == "done":
                return dict(reply.value)
            if reply.kind == "refused":
                raise InputError(reply.value)
        raise InputError(f"A worker cannot start. {reply.value}")

    def _attempt(self, slot: Slot, run: Run) -> Reply:
        key = run.key
        if key in self._resumable and key not in self._latest:
            with Store.open(self._writer.folder) as store:  # a connection serves one thread
                self._latest[key] = store.checkpoint(key) or b""
        arguments = (run, self._latest.get(key) or None, slot.depot)
        reply = slot.exchange(Request(jobs.train, arguments, tells=True))
        while reply.kind == "checkpoint":
            self._latest[key] = reply.value
            del self._deaths[key]
            self._report(_Checkpoint(key, reply.value))
            reply = slot.exchange(None)
        return reply

    def _settle(self, run: Run, reply: Reply, machine: Mapping[str, str]) -> None:
        key = run.key
        if reply.kind == "done":
            self._report(_Finished(run, reply.value, machine))
        else:
            self._deaths[key] += 1
            if reply.kind == "died" and self._deaths[key] < ATTEMPTS:
                self._backlog.give_back(run)
                return
            failure = Trained(Outcome("failed", reply.value.strip()))
            self._report(_Finished(run, failure, machine, resumable=True))
        self._latest.pop(key, None)

    def _report(self, event: _Event) -> None:
        """Once the sweep has stopped, deaths are of our own making, and nobody listens."""
        while not self._stopped:
            with suppress(queue.Full):
                return self._events.put(event, timeout=0.2)
        return None
