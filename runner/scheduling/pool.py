"""Places where runs train. The local ones outlive a sweep, with what they loaded and compiled."""

import atexit
import sys
import tempfile
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from runner.contracts.errors import InputError
from runner.scheduling import jobs
from runner.scheduling.worker import Reply, Request, Worker


class Slot(ABC):
    """Room for one run at a time, in a worker that is replaced when it dies."""

    snapshot_dir: Path
    """The folder, on the worker's machine, that has the copies of plug-ins and data."""

    def __init__(self) -> None:
        self.reserved = threading.Lock()
        """Held by whoever talks to it: a sweep may end while one of its workers still starts."""

    @property
    @abstractmethod
    def gone(self) -> bool:
        """Whether the slot itself is lost, as when a node leaves the cluster."""

    @abstractmethod
    def start(self) -> Reply:
        """Have a live worker that can read the sweep's files."""

    @abstractmethod
    def exchange(self, request: Request | None) -> Reply: ...

    @abstractmethod
    def close(self) -> None:
        """End the worker at once, and for good. Any thread may call this."""


class LocalSlot(Slot):
    def __init__(self, snapshot_dir: Path, preload: str = "") -> None:
        super().__init__()
        self.snapshot_dir, self._worker = snapshot_dir, Worker(snapshot_dir, preload)
        self._lock, self._closed = threading.Lock(), False

    @property
    def gone(self) -> bool:
        return self._closed

    def start(self) -> Reply:
        with self._lock:
            if not self._worker.alive and not self.gone:
                self._worker = Worker(self.snapshot_dir)
        return self.exchange(Request(jobs.sync_paths, (Path.cwd(), sys.path)))

    def exchange(self, request: Request | None) -> Reply:
        return self._worker.exchange(request)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._worker.close()


class LocalPool:
    def __init__(self) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="recurbench-", ignore_cleanup_errors=True)
        self.snapshot_dir = Path(self._folder.name)
        self._slots: list[LocalSlot] = []

    def slots(self, count: int) -> list[LocalSlot]:
        self._slots = [slot for slot in self._slots if not slot.gone]
        while len(self._slots) < count:
            self._slots.append(LocalSlot(self.snapshot_dir))
        return self._slots[:count]

    def warm(self, count: int) -> None:
        """Have workers load torch while the first of them plans."""
        self.slots(1)
        while len(self._slots) < count:
            self._slots.append(LocalSlot(self.snapshot_dir, preload="runner.training"))

    def close(self) -> None:
        for slot in self._slots:
            slot.close()
        self._folder.cleanup()


_idle: list[LocalPool] = []


@contextmanager
def local_pool() -> Iterator[LocalPool]:
    """The last sweep's workers if they are still there, and otherwise new ones."""
    pool = _idle.pop() if _idle else LocalPool()
    if not pool.snapshot_dir.is_dir():
        pool.close()
        pool = LocalPool()
    try:
        yield pool
    except InputError:
        _idle.append(pool)
        raise
    except BaseException:
        pool.close()
        raise
    _idle.append(pool)


@atexit.register
def close_idle() -> None:
    """End the workers that wait for another sweep."""
    while _idle:
        _idle.pop().close()
