"""Slots on a Dask cluster. Each is a worker like the local ones, started by a Dask worker.

So a plug-in's crash never takes a Dask worker with it, and runs share no process however many
threads Dask has. Dask only carries the requests and the replies.
"""

import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from runner.contracts.errors import InputError
from runner.scheduling.pool import Slot
from runner.scheduling.worker import Reply, Request, Worker
from runner.sources import Source, in_snapshot

POLL_SECONDS = 0.5
CONNECT_SECONDS = 10
CHUNK_BYTES = 32 * 2**20

_LOST = Reply("died", "Its Dask worker left the cluster")


class Cluster:
    """A slot for each thread of each Dask worker, as workers come and go."""

    def __init__(self, address: str, sources: Sequence[Source], say: Callable[[str], None]) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise InputError("--scheduler needs Dask: pip install 'dask[distributed]'") from None
        try:
            self._client: Any = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise InputError(f"Cannot reach a Dask scheduler at {address}: {error}") from None
        self._address, self._say = address, say
        self._sources = [source for source in sources if source.copy]
        self._nodes: dict[tuple[str, str], _Node] = {}
        self._polled = -POLL_SECONDS
        self._waiting = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        """Dask drops a client's objects when it leaves, which ends its workers and their files."""
        for node in self._nodes.values():
            node.gone = True
        with suppress(Exception):
            self._client.close(timeout=1)

    def slots(self) -> list[Slot]:
        if time.monotonic() - self._polled > POLL_SECONDS:
            self._poll()
            self._polled = time.monotonic()
        return [slot for node in self._nodes.values() for slot in node.slots]

    def _poll(self) -> None:
        try:
            workers = self._client.sync(
                self._client.scheduler.identity, n_workers=-1, callback_timeout=6 * CONNECT_SECONDS
            )["workers"]
        except Exception:
            raise InputError(
                f"Lost the Dask scheduler at {self._address}. Finished runs are stored: "
                "give the same command again to go on."
            ) from None
        # A worker that restarts may get its old address, and never gets its old folder.
        present = {(address, each["local_directory"]): each for address, each in workers.items()}
        for name in self._nodes.keys() - present.keys():
            self._nodes.pop(name).gone = True
        for name in present.keys() - self._nodes.keys():
            threads = present[name]["nthreads"]
            self._nodes[name] = _Node(self._client, name[0], threads, self._sources)
        if not workers and not self._waiting:
            self._say(f"Waiting for workers to join {self._address}.")
        self._waiting = not workers


class _LostError(Exception):
    """The Dask worker has left."""


class _Node:
    """One Dask worker, with one copy of each file for all its slots."""

    def __init__(self, client: Any, address: str, threads: int, sources: list[Source]) -> None:
        self._client, self._address, self._sources = client, address, sources
        self._lock = threading.Lock()
        self._snapshot_dir: Any = None
        self.gone = False
        self.slots = [_RemoteSlot(self) for _ in range(threads)]

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Any:
        if self.gone:
            raise _LostError
        return self._client.submit(function, *arguments, workers=[self._address], pure=False)

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        future = self.submit(function, *arguments)
        while not self.gone:
            try:
                return future.result(POLL_SECONDS)
            except TimeoutError:
                continue
            except Exception as error:
                time.sleep(3 * POLL_SECONDS)  # for the news that the node has left, if it has
                if not self.gone:
                    raise InputError(f"The Dask worker {self._address} failed: {error!r}") from None
        raise _LostError

    def snapshot_dir(self) -> tuple[Any, Path]:
        """The remote folder, as a future that keeps it in being and as a path."""
        with self._lock:
            if self._snapshot_dir is None:
                folder = self.submit(_SnapshotDir)
                for source in self._sources:
                    self._ship(source, folder)
                self._snapshot_dir = folder, self.call(getattr, folder, "path")
        return self._snapshot_dir  # type: ignore[no-any-return]

    def _ship(self, source: Source, folder: Any) -> None:
        with source.path.open("rb") as file:
            for offset in range(0, source.path.stat().st_size + 1, CHUNK_BYTES):
                self.call(_SnapshotDir.write, folder, source, offset, file.read(CHUNK_BYTES))


class _RemoteSlot(Slot):
    def __init__(self, node: _Node) -> None:
        super().__init__()
        self._node = node
        self._worker: Any = None

    @property
    def gone(self) -> bool:
        return self._node.gone

    def start(self) -> Reply:
        try:
            folder, self.snapshot_dir = self._node.snapshot_dir()
            self._worker = self._node.submit(_SnapshotDir.worker, folder)
        except _LostError:
            return _LOST
        return Reply("done", None)

    def exchange(self, request: Request | None) -> Reply:
        try:
            reply: Reply = self._node.call(_exchange, self._worker, _Sealed(request))
        except _LostError:
            return _LOST
        return reply

    def close(self) -> None:
        self._node.gone = True


class _Sealed:
    """A value that Dask is not to search for futures, as it does a dataclass."""

    def __init__(self, value: Any) -> None:
        self.value = value


class _SnapshotDir:
    """A folder on a Dask worker's machine, removed when Dask drops this object."""

    def __init__(self) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="recurbench-", ignore_cleanup_errors=True)
        self.path = Path(self._folder.name)

    def write(self, source: Source, offset: int, chunk: bytes) -> None:
        """Harmless to repeat, since Dask may run a task twice."""
        path = in_snapshot(source, self.path).path
        path.parent.mkdir(exist_ok=True)
        with path.open("r+b" if path.exists() else "wb") as file:
            file.seek(offset)
            file.write(chunk)

    def worker(self) -> Worker:
        return Worker(self.path)


def _exchange(worker: Worker, request: _Sealed) -> Reply:
    """Wait for a reply, and end the worker if the client or the scheduler has left meanwhile."""
    from distributed import get_worker

    node = get_worker()
    task, answered = node.state.tasks[node.get_current_task()], threading.Event()

    def watch() -> None:
        while not answered.wait(POLL_SECONDS):
            if task.state == "cancelled" or node.status.name in ("closing", "closed"):
                worker.close()

    threading.Thread(target=watch, daemon=True).start()
    try:
        return worker.exchange(request.value)
    finally:
        answered.set()
