"""Writing to a results folder: one sweep at a time, each step whole or not at all."""

import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from filelock import FileLock, Timeout

from runner.contracts.errors import InputError
from runner.records import Record, Result
from runner.sources import Source
from runner.store import encoding
from runner.store.database import connect, explained, transaction
from runner.store.reader import Store

LOCK_NAME = ".lock"


@dataclass(frozen=True)
class Entry:
    """A run as it is written."""

    record: Record
    sweep: int
    position: int
    sources: Mapping[str, str]
    """The digest of each source that it depends on, by name."""
    machine: Mapping[str, str]
    curves: bytes | None = None
    weights: bytes | None = None

    @staticmethod
    def arrays(result: Result) -> tuple[bytes, bytes | None]:
        """A result's curves and weights, which the worker packs to spare the coordinator."""
        weights = encoding.pack(result.weights) if result.weights else None
        return encoding.pack_curves(result.curves), weights


class Writer(Store):
    """A store that this process may write to."""

    @classmethod
    @contextmanager
    def exclusive(cls, folder: Path) -> Iterator["Writer"]:
        """Hold the folder for a sweep. The system drops the lock if the process is killed."""
        with ExitStack() as stack:
            with explained(folder):
                folder.mkdir(parents=True, exist_ok=True)
                try:
                    stack.enter_context(FileLock(folder / LOCK_NAME, blocking=False))
                except Timeout:
                    raise InputError(
                        f"Another sweep is running in {folder}. Wait for it, or use another --out."
                    ) from None
            writer = stack.enter_context(cls._create(folder))
            with explained(folder):
                if writer._rows("PRAGMA quick_check(1)") != [("ok",)]:
                    raise sqlite3.DatabaseError("it fails SQLite's integrity check")
            yield writer

    @classmethod
    def _create(cls, folder: Path) -> Self:
        with explained(folder):
            folder.mkdir(parents=True, exist_ok=True)
        database = connect(folder, create=True)
        assert database
        return cls(folder, database)

    def begin(self, commands: Iterable[str], sources: Iterable[Source]) -> dict[str, int]:
        """Make these versions of the sources the current ones. Returns each command's number."""
        with self._writing() as write:
            write("INSERT OR IGNORE INTO sweeps (command) VALUES (?)", [(c,) for c in commands])
            write(
                "INSERT OR REPLACE INTO sources VALUES (?, ?, ?)",
                [(s.name, None if s.is_installed else s.origin, s.digest) for s in sources],
            )
        return dict(self._rows("SELECT command, id FROM sweeps"))

    def add(self, entries: Iterable[Entry], checkpoints: Mapping[str, bytes | None]) -> None:
        """Store runs, and set or (with None) drop checkpoints, in one transaction."""
        with self._writing() as write:
            for entry in entries:
                record = entry.record
                texts = map(encoding.to_json, (entry.sources, entry.machine, record))
                row = (record.key, entry.sweep, entry.position, record.outcome.status, *texts)
                write("INSERT OR REPLACE INTO runs VALUES (?, ?, ?, ?, ?, ?, ?)", [row])
                arrays = (record.key, entry.curves, entry.weights)
                write("INSERT OR REPLACE INTO arrays VALUES (?, ?, ?)", [arrays])
            for key, state in checkpoints.items():
                if state is None:
                    write("DELETE FROM checkpoints WHERE key = ?", [(key,)])
                else:
                    write("INSERT OR REPLACE INTO checkpoints VALUES (?, ?)", [(key, state)])

    @contextmanager
    def _writing(self) -> Iterator[Any]:
        with explained(self.folder), transaction(self._database):
            yield self._database.executemany


def put_document(folder: Path | str, name: str, value: Any) -> None:
    """Keep a card's or a study's findings, as JSON, beside the runs."""
    text = encoding.to_json(value)
    with Writer._create(Path(folder)) as writer, writer._writing() as write:
        write("INSERT OR REPLACE INTO documents VALUES (?, ?)", [(name, text)])
