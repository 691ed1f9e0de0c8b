"""Runs on disk: one SQLite file per results folder, described in docs/store.md."""

from runner.store.database import FILE_NAME
from runner.store.reader import Store
from runner.store.writer import Entry, Writer, put_document

__all__ = ["FILE_NAME", "Entry", "Store", "Writer", "put_document"]
