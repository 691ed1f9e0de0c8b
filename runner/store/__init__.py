"""Runs on disk: one SQLite file per results folder, described in docs/store.md."""

from runner.store.database import FILE_NAME
from runner.store.reader import Arrays, Store
from runner.store.writer import StoredRun, Writer, pack_result, put_document

__all__ = ["FILE_NAME", "Arrays", "Store", "StoredRun", "Writer", "pack_result", "put_document"]
