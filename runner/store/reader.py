"""Reading a results folder, which is safe while a sweep writes to it."""

import json
import sqlite3
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Self

from runner.contracts.errors import InputError
from runner.contracts.task import Array
from runner.records import Curves, Record
from runner.sources import Source
from runner.store import encoding
from runner.store.database import connect, explained

# A run is current while each of its sources has the digest that the folder last saw.
_CURRENT = """sources IN (
    SELECT used FROM (SELECT DISTINCT sources AS used FROM runs) WHERE NOT EXISTS (
        SELECT 1 FROM json_each(used) JOIN sources ON name = key WHERE digest != value))"""


class Store:
    """The runs of one folder. Outdated ones are kept in it, and not shown."""

    def __init__(self, folder: Path, database: sqlite3.Connection) -> None:
        self.folder, self._database = folder, database

    @staticmethod
    def open(folder: Path | str) -> "Store":
        if store := Store.find(folder):
            return store
        if Path(folder).is_file():
            raise InputError(f"{folder} is a file. Give the results folder, as --out named it.")
        raise InputError(
            f"{folder} holds no results. Make some with: recurbench run --out {folder}"
        )

    @staticmethod
    def find(folder: Path | str) -> "Store | None":
        """Like `open`, with None for a folder that has no store."""
        database = connect(Path(folder), create=False)
        return Store(Path(folder), database) if database else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._database.close()

    def records(self) -> list[Record]:
        """The current runs, in the order in which their sweeps list them."""
        return self._records(f"runs WHERE {_CURRENT} ORDER BY sweep, position")

    def lookup(self, keys: Iterable[str]) -> list[Record]:
        """The runs with these keys, in this order."""
        wanted = "json_each(?) AS wanted JOIN runs ON runs.key = wanted.value ORDER BY wanted.key"
        return self._records(wanted, json.dumps(list(keys)))

    def curves(self, key: str) -> Curves:
        with explained(self.folder):
            archive = self._cell("arrays", "curves", key)
            return encoding.unpack_curves(archive) if archive else Curves()

    def weights(self, key: str) -> dict[str, Array]:
        """Empty where the run kept none."""
        with explained(self.folder):
            archive = self._cell("arrays", "weights", key)
            return dict(encoding.unpack(archive)) if archive else {}

    def checkpoint(self, key: str) -> bytes | None:
        state: bytes | None = self._cell("checkpoints", "state", key)
        return state

    def finished(self) -> set[str]:
        """The keys that need no training, whether or not they are current."""
        return {key for (key,) in self._rows("SELECT key FROM runs WHERE status != 'failed'")}

    def current(self) -> set[str]:
        """The keys of `records`."""
        return {key for (key,) in self._rows(f"SELECT key FROM runs WHERE {_CURRENT}")}

    def unfinished(self) -> set[str]:
        """The keys that have a checkpoint."""
        return {key for (key,) in self._rows("SELECT key FROM checkpoints")}

    def files(self) -> dict[str, Source]:
        """Users' plug-in and data files, by the names that records give them."""
        rows = self._rows("SELECT name, origin, digest FROM sources WHERE origin IS NOT NULL")
        return {row[0]: Source(*row) for row in rows}

    def changed(self, record: Record) -> list[str]:
        """The paths of a current run's own files that were edited or removed after it trained."""
        with explained(self.folder):
            used = json.loads(self._cell("runs", "sources", record.key))
        return [file.origin for name, file in self.files().items() if name in used and file.changed]

    def provenance(self) -> Mapping[str, str]:
        """The versions and processors that made the current runs."""
        seen: dict[str, set[str]] = {}
        with explained(self.folder):
            for (machine,) in self._rows(f"SELECT DISTINCT machine FROM runs WHERE {_CURRENT}"):
                for name, value in json.loads(machine).items():
                    seen.setdefault(name, set()).add(value)
        return {name: "; ".join(sorted(values)) for name, values in seen.items()}

    def commands(self) -> list[str]:
        """The commands that repeat this folder's sweeps."""
        return [command for (command,) in self._rows("SELECT command FROM sweeps ORDER BY id")]

    def documents(self) -> dict[str, Any]:
        rows = self._rows("SELECT name, value FROM documents ORDER BY rowid")
        with explained(self.folder):
            return {name: json.loads(value) for name, value in rows}

    def _records(self, origin: str, *values: object) -> list[Record]:
        rows = self._rows(f"SELECT record FROM {origin}", *values)
        with explained(self.folder):
            return [encoding.read_record(text) for (text,) in rows]

    def _cell(self, table: str, column: str, key: str) -> Any:
        rows = self._rows(f"SELECT {column} FROM {table} WHERE key = ?", key)
        return rows[0][0] if rows else None

    def _rows(self, query: str, *values: object) -> list[Any]:
        """All at once, since an open cursor would hold up the writer."""
        with explained(self.folder):
            return self._database.execute(query, values).fetchall()
