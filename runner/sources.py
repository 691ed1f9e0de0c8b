"""The files that a run depends on: plug-ins and data, each with a short name and a fingerprint."""

import hashlib
import shutil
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
    def changed(self) -> bool:
        """Whether the original has since been edited or removed."""
        return not Path(self.origin).is_file() or fingerprint(Path(self.origin)) != self.digest


def shelved(source: Source, depot: Path) -> Source:
    """The source as read from a depot: a folder of copies, which keep their file names."""
    return replace(source, copy=depot / source.digest / PureWindowsPath(source.origin).name)


class Files:
    """Finds the files that specs name: among the `known` ones, or else by path."""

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


class Naming(Files):
    """Finds a sweep's files by path, copies them to a depot, and names them for the store.

    A name is the shortest ending of the path that no other file in the store has. So a file keeps
    its name from any working folder, and when it is moved.
    """

    fallback: Path | None = None
    """Where to look for what the working folder lacks."""

    def __init__(self, stored: Mapping[str, Source], depot: Path) -> None:
        super().__init__()
        self._stored, self._depot = stored, depot
        self._by_path: dict[Path, Source] = {}

    def named(self, text: str) -> Source:
        path = Path(text).expanduser()
        if self.fallback and not path.exists() and (self.fallback / path).exists():
            path = self.fallback / path
        whole = path.parent.resolve() / path.name  # a link keeps its own name
        if whole not in self._by_path:
            source = self._read(path, text)
            source = replace(source, name=self._name(whole, source.digest), origin=str(whole))
            self._by_path[whole] = self.known[source.name] = source
        return self._by_path[whole]

    def by_name(self) -> Files:
        """The same files, for specs that are already resolved."""
        return Files(self.known)

    def _read(self, path: Path, name: str) -> Source:
        source = shelved(super()._read(path, name), self._depot)
        if not source.path.exists():
            draft = self._depot / "draft"
            try:
                source.path.parent.mkdir(exist_ok=True)
                shutil.copyfile(path, draft)
            except OSError as error:
                raise InputError(
                    f"Cannot copy {path} to {self._depot}: {error.strerror}. Set TMPDIR elsewhere."
                ) from None
            if fingerprint(draft) != source.digest:
                raise InputError(f"{path} changed while it was being read. Try again.")
            draft.replace(source.path)
        return source

    def _name(self, path: Path, digest: str) -> str:
        endings = [Path(*path.parts[-n:]).as_posix() for n in range(1, len(path.parts) + 1)]
        free = [name for name in endings if name not in self.known]
        for name in free:
            if name in self._stored and self._stored[name].origin == str(path):
                return name
        for name in free:
            other = self._stored.get(name)
            if other is None or other.digest == digest or not other.path.exists():
                return name
        return endings[-1]
