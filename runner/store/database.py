"""The SQLite file: its tables, its version, and words for what can go wrong with it."""

import errno
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from zipfile import BadZipFile
from zlib import error as ZlibError  # noqa: N812

from runner.contracts.errors import InputError

FILE_NAME = "runs.sqlite"
VERSION = 1
APPLICATION = int.from_bytes(b"rcbn")
PATIENCE_SECONDS = 60

_TABLES = (
    "runs (key TEXT PRIMARY KEY, sweep INTEGER NOT NULL, position INTEGER NOT NULL,"
    " status TEXT NOT NULL, sources TEXT NOT NULL, machine TEXT NOT NULL, record TEXT NOT NULL)",
    "arrays (key TEXT PRIMARY KEY, curves BLOB, weights BLOB)",
    "checkpoints (key TEXT PRIMARY KEY, state BLOB NOT NULL)",
    "sources (name TEXT PRIMARY KEY, origin TEXT, digest TEXT NOT NULL)",
    "sweeps (id INTEGER PRIMARY KEY, command TEXT UNIQUE NOT NULL)",
    "documents (name TEXT PRIMARY KEY, value TEXT NOT NULL)",
)


def connect(folder: Path, *, create: bool) -> sqlite3.Connection | None:
    """The folder's database; None if it has none and `create` is false."""
    path = folder / FILE_NAME
    with explained(folder):
        if not create and not path.is_file():
            return None
        # Readers too ask for write access, with which SQLite undoes a killed writer's half step.
        # The journal stays in its default mode, since WAL fails on network disks.
        address = f"{path.resolve().as_uri()}?mode={'rwc' if create else 'rw'}"
        database = sqlite3.connect(address, PATIENCE_SECONDS, isolation_level=None, uri=True)
        try:
            database.execute("PRAGMA trusted_schema = OFF")
            database.execute(f"PRAGMA query_only = {not create}")
            if _is_ready(database, path, create=create):
                return database
        except BaseException:
            database.close()
            raise
    database.close()
    return None


@contextmanager
def transaction(database: sqlite3.Connection, kind: str = "IMMEDIATE") -> Iterator[None]:
    with database:
        database.execute(f"BEGIN {kind}")
        yield


@contextmanager
def explained(folder: Path) -> Iterator[None]:
    """Turn a failure of the disk or of the file into a message."""
    try:
        yield
    except InputError:
        raise
    except OSError as error:
        cause = "FULL" if error.errno in (errno.ENOSPC, errno.EDQUOT) else "READONLY"
        raise InputError(_message(cause, folder, error.strerror)) from None
    except (sqlite3.DatabaseError, ValueError, KeyError, EOFError, BadZipFile, ZlibError) as error:
        cause = getattr(error, "sqlite_errorname", "_").split("_")[1]
        raise InputError(_message(cause, folder, str(error).partition("\n")[0])) from None


def _message(cause: str, folder: Path, detail: str | None) -> str:
    if cause in ("FULL", "IOERR"):
        return (
            f"Cannot write to {folder}: the disk is full or failing ({detail}). "
            "Stored runs are safe: make room, then give the same command again."
        )
    if cause in ("READONLY", "CANTOPEN", "PERM"):
        return f"Cannot write to {folder} ({detail}). Change its permissions, or use another --out."
    if cause in ("BUSY", "LOCKED"):
        return f"Another program has kept {folder / FILE_NAME} locked for {PATIENCE_SECONDS} s."
    return (
        f"{folder / FILE_NAME} is damaged ({detail}), and was left as it is. "
        "Restore a copy, or use another --out."
    )


def _is_ready(database: sqlite3.Connection, path: Path, *, create: bool) -> bool:
    with transaction(database, "IMMEDIATE" if create else "DEFERRED"):
        application, version, tables = database.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master)"
            " FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if not tables:
            if create:
                for table in _TABLES:
                    database.execute(f"CREATE TABLE {table}")
                database.execute(f"PRAGMA application_id = {APPLICATION}")
                database.execute(f"PRAGMA user_version = {VERSION}")
            return create
    if application != APPLICATION:
        raise InputError(f"{path} belongs to another program. Use another --out.")
    if version > VERSION:
        raise InputError(
            f"{path} is from a newer recurbench (format {version}; this one reads {VERSION}). "
            "Upgrade, or use another --out."
        )
    return True
