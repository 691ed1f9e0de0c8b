"""The files that a run depends on: plug-ins and data, each with a short name and a fingerprint."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path, PureWindowsPath

from runner.contracts.errors import InputError

MOST_BYTES = 200_000_000


def fingerprint(path: Path) -> str:
    try:
        if not path.is_file():
            raise InputError(f"There is no file {path}.")
        if (size := path.stat().st_size) > MOST_BYTES:
            raise InputError(f"{path} has {size:,} bytes; the limit for a file is {MOST_BYTES:,}.")
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


@dataclass(frozen=True)
class Source:
    """One version of a file."""

    name: str
    """What resolved specs call it. What comes with an installation is named in <brackets>."""
    origin: str
    """Its absolute path, on the machine that planned the run."""
    digest: str
    copy: Path | None = None
    """Where a worker has it, safe from later edits."""

    @property
    def path(self) -> Path:
        return self.copy or Path(self.origin)

    @property
    def is_installed(self) -> bool:
        return self.name.startswith("<") and self.name.endswith(">")

    @property
    def is_code(self) -> bool:
        return self.name.endswith(".py")

    @property
    def is_data(self) -> bool:
        return not (self.is_code or self.is_installed)


def in_snapshot(source: Source, snapshot_dir: Path) -> Source:
    """The source as read from a snapshot: a folder of copies, which keep their file names."""
    return replace(source, copy=snapshot_dir / source.digest / PureWindowsPath(source.origin).name)


class Files:
    """Finds the files that specs name: among the `known` ones, or else by path."""

    definitions: Mapping[str, object] = {}
    """Classes and functions that have no file, by name, such as those of a notebook."""

    def __init__(self, known: Mapping[str, Source] | None = None) -> None:
        self.known = dict(known or {})
        self._copied = {name for name, source in self.known.items() if source.copy}

    def has_copy(self, source: Source) -> bool:
        """Whether it was known from the start, with a copy that stands in for the original."""
        return source.name in self._copied

    def named(self, text: str) -> Source:
        """The file that a spec calls `text`."""
        return self.at(Path(text).expanduser(), text)

    def at(self, path: Path, name: str) -> Source:
        """A file whose name is fixed."""
        if name not in self.known:
            self.known[name] = self._read(path, name)
        return self.known[name]

    def _read(self, path: Path, name: str) -> Source:
        digest = fingerprint(path)
        return Source(name, str(path.absolute()), digest)
