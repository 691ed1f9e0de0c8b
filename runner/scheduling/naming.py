"""The names that a results folder gives to the user's files."""

import shutil
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from runner.contracts.errors import InputError
from runner.sources import Files, Source, fingerprint, in_snapshot


class Naming(Files):
    """Finds a sweep's files by path, copies them to a snapshot, and names them for the store.

    A name is the shortest ending of the path that no other file in the store has. A file keeps its
    name from any working folder, when it is edited in its place, and when it is moved unchanged.
    """

    fallback: Path | None = None
    """Where to look for what the working folder lacks."""

    def __init__(self, stored: Mapping[str, Source], snapshot_dir: Path) -> None:
        super().__init__()
        self._stored, self._snapshot_dir = stored, snapshot_dir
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
        source = in_snapshot(super()._read(path, name), self._snapshot_dir)
        if not source.path.exists():
            draft = self._snapshot_dir / "draft"
            try:
                source.path.parent.mkdir(exist_ok=True)
                shutil.copyfile(path, draft)
            except OSError as error:
                raise InputError(
                    f"Cannot copy {path} to {self._snapshot_dir}: {error.strerror}. "
                    "Set TMPDIR elsewhere."
                ) from None
            if fingerprint(draft) != source.digest:
                raise InputError(f"{path} changed while it was being read. Try again.")
            draft.replace(source.path)
        return source

    def _name(self, path: Path, digest: str) -> str:
        """The name that the store has for this place or for these contents, or else a new one."""
        endings = [Path(*path.parts[-n:]).as_posix() for n in range(1, len(path.parts) + 1)]
        free = [name for name in endings if name not in self.known]
        # After a move, a stored name need no longer be an ending of the file's path.
        stored = [s for s in self._stored.values() if s.name not in self.known]
        stored = [s for s in stored if Path(s.name).name == path.name and not self._is_helper(s)]
        names = [source.name for source in stored if source.origin == str(path)]
        names += [
            source.name
            for source in stored
            if source.digest == digest and not self._differs(source, path)
        ]
        names += [name for name in free if name not in self._stored]
        return names[0] if names else f"{digest[:8]}/{path.name}"

    def _differs(self, original: Source, copy: Path) -> bool:
        """Whether a plug-in that is still in its place has other helpers than its copy has."""
        folder = Path(original.origin).parent
        for helper in self._stored.values():
            ours = Path(helper.origin)
            if helper.name.startswith(f"{original.name}/") and ours.is_relative_to(folder):
                theirs = copy.parent / ours.relative_to(folder)
                if ours.is_file() and theirs.is_file() and fingerprint(theirs) != helper.digest:
                    return True
        return False

    def _is_helper(self, source: Source) -> bool:
        """Whether it is named after the plug-in that imports it, as cell.py/gates.py is."""
        return any(parent.as_posix() in self._stored for parent in Path(source.name).parents)
