"""Finds a plug-in's helpers: the user's own modules that it may import, directly or not.

The code is read and not run, so an import inside a function counts like any other.
"""

import ast
import importlib
import pkgutil
import re
from collections.abc import Iterator, Sequence
from importlib import machinery
from importlib.machinery import ModuleSpec
from pathlib import Path

from runner.plugins import libraries

_LOADERS = (
    (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
    (machinery.SourceFileLoader, machinery.SOURCE_SUFFIXES),
)


class HelperSearch:
    """Follows imports from file to file. `found` holds the file of each module by its name."""

    def __init__(self, folders: Sequence[Path]) -> None:
        """`folders` are searched first, as the folder of a script is."""
        importlib.invalidate_caches()
        self.folders = folders
        self.found: dict[str, Path] = {}
        self._specs: dict[str, ModuleSpec | None] = {}

    def add(self, name: str) -> None:
        """Add a module if it is the user's own, with its parent packages and all they import."""
        pending = [name]
        while pending:
            name = pending.pop()
            if not name or name in self.found:
                continue
            pending.append(name.rpartition(".")[0])
            if (spec := self.locate(name)) and spec.origin:
                self.found[name] = Path(spec.origin)
                pending += self.imports(self.found[name], spec.parent or "")

    def locate(self, name: str) -> ModuleSpec | None:
        """Where a module of the user's is. None for a library's, and for one that is missing."""
        if name not in self._specs:
            if parent_name := name.rpartition(".")[0]:
                self._specs[name] = _find_in(self._folders_of(parent_name), name)
            else:
                self._specs[name] = self._locate_top_level(name)
        return self._specs[name]

    def imports(self, path: Path, package: str) -> Iterator[str]:
        """The names that a file of this package may import. Some may not be modules."""
        try:
            tree = ast.parse(path.read_bytes())
        except (SyntaxError, ValueError, OSError):  # that is reported if the file is imported
            return
        importers = {"import_module", "__import__"}
        for node in ast.walk(tree):  # a file's imports come before the calls in its functions
            match node:
                case ast.alias(name="import_module", asname=str(other_name)):
                    importers.add(other_name)
                case ast.Import(names=names):
                    yield from (alias.name for alias in names)
                case ast.ImportFrom(module=module, names=names, level=level):
                    base = _absolute(module or "", level, package)
                    yield base
                    for alias in names:
                        if alias.name == "*":  # __all__ may list any of its modules
                            yield from self._modules_under(base) if base else ()
                        else:
                            yield f"{base}.{alias.name}".lstrip(".")
                case ast.Call(func=ast.Name(id=called) | ast.Attribute(attr=called)):
                    if called in importers:
                        yield from self._imported_by_call(node, path, package)

    def _imported_by_call(self, call: ast.Call, path: Path, package: str) -> Iterator[str]:
        """What `import_module(...)` may import. A computed name counts as all that it could be."""
        first = call.args[0] if call.args else None
        start = _literal_start(first)
        if not start.startswith(".") and isinstance(first, ast.Constant):
            yield start
            if len(call.args) + len(call.keywords) > 1:  # __import__ with a list of submodules
                yield from self._modules_under(start)
        elif not start.startswith(".") and "." in start:
            yield from self._modules_under(start.rpartition(".")[0])
        else:
            if package:
                yield from self._modules_under(package.partition(".")[0])
            if any(map(path.is_relative_to, self.folders)):
                yield from self._modules_under("")

    def _modules_under(self, package: str) -> Iterator[str]:
        """A package and all its modules. The package "" is the plug-in's folder."""
        yield package
        for folder in self._folders_of(package) if package else self.folders:
            # A folder with no Python file of its own, such as an environment, is not entered.
            names = {file.parent.name for file in folder.glob("*/*.py")}
            names |= {module.name for module in pkgutil.iter_modules([str(folder)])}
            for name in filter(str.isidentifier, names):
                yield from self._modules_under(f"{package}.{name}".lstrip("."))

    def _folders_of(self, package: str) -> list[Path]:
        spec = self.locate(package)
        return libraries.locations(spec) if spec and spec.submodule_search_locations else []

    def _locate_top_level(self, name: str) -> ModuleSpec | None:
        if name in libraries.SHARED:
            return None
        beside = _find_in(self.folders, name)
        if beside and beside.origin:
            return beside
        # As in Python, a folder without __init__.py gives way to a module of its name elsewhere.
        elsewhere = libraries.search(name)
        if elsewhere and libraries.is_library(elsewhere):
            return None if elsewhere.origin else beside
        candidates = [beside, _find_in([Path.cwd()], name), elsewhere]
        return _first_of(name, [spec for spec in candidates if spec])


def _find_in(folders: Sequence[Path], name: str) -> ModuleSpec | None:
    found = (machinery.FileFinder(str(folder), *_LOADERS).find_spec(name) for folder in folders)
    return _first_of(name, [spec for spec in found if spec])


def _first_of(name: str, specs: list[ModuleSpec]) -> ModuleSpec | None:
    """The first module with a file, or else one namespace package made of all the folders."""
    for spec in specs:
        if spec.origin:
            return spec
    package = ModuleSpec(name, None)
    folders = [str(folder) for spec in specs for folder in libraries.locations(spec)]
    package.submodule_search_locations = list(dict.fromkeys(folders))
    return package if folders else None


def _absolute(module: str, level: int, package: str) -> str:
    """The full name in `from ..module import x`, which has level 2, inside this package."""
    parents = package.split(".") if level and package else []
    kept = parents[: max(0, len(parents) - (level - 1))]
    return ".".join([*kept, module]).strip(".")


def _literal_start(node: ast.expr | None) -> str:
    """The text that a string is sure to start with: "parts." for f"parts.{name}"."""
    match node:
        case ast.Constant(value=str(text)):
            return re.split("[%{]", text)[0]
        case ast.JoinedStr(values=[first, *_]) | ast.BinOp(left=first):
            return _literal_start(first)
    return ""
