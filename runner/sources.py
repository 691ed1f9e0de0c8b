"""The files that a run depends on: plug-ins and data, each with a short name and a fingerprint."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from runner.contracts.errors import InputError

MOST_BYTES = 2**30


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
    def changed(self) -> bool:
        """Whether the original has since been edited or removed."""
        return not Path(self.origin).is_file() or fingerprint(Path(self.origin)) != self.digest


class Files:
    """Finds the files that specs name: among the `known` ones, or else by path."""

    def __init__(self, known: Mapping[str, Source] | None = None) -> None:
        self.known = dict(known or {})

    def named(self, text: str) -> Source:
        """The file that a spec calls `text`."""
        return self.at(Path(text).expanduser(), text)

    def at(self, path: Path, name: str) -> Source:
        """A file whose name is fixed."""
        if name not in self.known:
            digest = fingerprint(path)
            self.known[name] = Source(name, str(path.resolve()), digest)
        return self.known[name]


class Naming(Files):
    """Finds files by path, and gives each the shortest name that is free in a results folder.

    A file keeps its name from any working folder, and when it is moved.
    """

    def __init__(self, stored: Mapping[str, Source]) -> None:
        super().__init__()
        self.stored = stored
        self.names: dict[Path, str] = {}

    def named(self, text: str) -> Source:
        path = Path(text).expanduser()
        whole = path.resolve()
        if whole not in self.names:
            digest = fingerprint(path)
            name = self.names[whole] = self._name(whole, digest)
            self.known.setdefault(name, Source(name, str(whole), digest))
        return self.known[self.names[whole]]

    def _name(self, path: Path, digest: str) -> str:
        endings = [Path(*path.parts[-n:]).as_posix() for n in range(1, len(path.parts) + 1)]
        free = [name for name in endings if name not in self.known]
        for name in free:
            if name in self.stored and self.stored[name].origin == str(path):
                return name
        for name in free:
            other = self.stored.get(name)
            if other is None or other.digest == digest or not other.path.exists():
                return name
        return endings[-1]
