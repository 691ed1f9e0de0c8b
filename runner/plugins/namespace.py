"""A private package for one version of a plug-in and its helpers.

The helper that a plug-in calls `parts.gates` is `plugin_<hash>.parts.gates` to Python. So two
plug-ins can each have a `helper.py`, an edit gives new modules, and no library is shadowed.
Python's own machinery does the importing, and only the names are translated here.
"""

import builtins
import hashlib
import importlib
import linecache
import re
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from importlib.util import decode_source, spec_from_file_location
from pathlib import Path, PureWindowsPath
from types import ModuleType
from typing import Any

from runner.plugins.libraries import SHARED
from runner.sources import Source

_namespaces: dict[str, "Namespace"] = {}


def namespace_of(modules: Mapping[str, Source], main: str) -> "Namespace":
    """The namespace of these files as they are now. Each version is made once per process."""
    code = {name: source.path.read_bytes() for name, source in modules.items()}
    version = hashlib.sha256(main.encode())
    for name in sorted(modules):
        version.update(f"\0{name}\0{modules[name].origin}\0".encode(errors="replace") + code[name])
    root = f"plugin_{version.hexdigest()[:16]}"
    if root not in _namespaces:
        _namespaces[root] = Namespace(root, main, code)
        sys.meta_path.insert(0, _namespaces[root])
    _namespaces[root].use(modules)
    return _namespaces[root]


def is_private(module_name: str) -> bool:
    """Whether a module belongs to the namespace of some plug-in."""
    return module_name.partition(".")[0] in _namespaces


def public_names(text: str) -> str:
    """A message with modules named as the user knows them."""
    return re.sub(r"\bplugin_[0-9a-f]{16}\.", "", text)


class Namespace(MetaPathFinder, Loader):
    """Imports a fixed set of modules, from the code that was read when it was made."""

    def __init__(self, root: str, main: str, code: Mapping[str, bytes]) -> None:
        self.root, self.main, self._code = root, main, code
        self.added_folders: list[Path] = []
        """What the plug-in added to sys.path when it was imported."""
        self._sources: Mapping[str, Source] = {}
        self._top_level = {name.partition(".")[0] for name in code} - SHARED
        self._builtins = vars(builtins) | {"__import__": self._import}
        self._importlib = ModuleType("importlib")
        vars(self._importlib).update(
            __getattr__=lambda name: getattr(importlib, name),
            __import__=self._import,
            import_module=self._import_module,
        )

    def use(self, sources: Mapping[str, Source]) -> None:
        """Have tracebacks, `inspect` and TorchScript read this version, whatever is on disk."""
        self._sources = sources
        for name, source in sources.items():
            with suppress(SyntaxError, UnicodeError):  # reported if the module is imported
                text = decode_source(self._code[name])
                lines = text.splitlines(keepends=True)
                linecache.cache[source.origin] = (len(text), None, lines, source.origin)

    def import_main(self) -> ModuleType:
        return importlib.import_module(f"{self.root}.{self.main}")

    def find_spec(
        self, fullname: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        root, _, name = fullname.partition(".")
        if root != self.root:
            return None
        if source := self._sources.get(name):
            if not source.origin.endswith(".py"):  # a compiled extension
                return spec_from_file_location(fullname, source.path)
            spec = ModuleSpec(fullname, self, origin=source.origin)
            spec.has_location = True
            if PureWindowsPath(source.origin).name == "__init__.py":
                spec.submodule_search_locations = [str(Path(source.origin).parent)]
            return spec
        if not name or any(other.startswith(f"{name}.") for other in self._sources):
            return ModuleSpec(fullname, self, is_package=True)  # a folder with no __init__.py
        # Or else Python would go on to find a file that has no fingerprint.
        raise ModuleNotFoundError(f"No module named {name!r}", name=fullname)

    def exec_module(self, module: ModuleType) -> None:
        name = module.__name__.partition(".")[2]
        if name in self._code:
            vars(module)["__builtins__"] = self._builtins
            exec(compile(self._code[name], self._sources[name].origin, "exec"), vars(module))

    def _import(
        self,
        name: str,
        globals: Mapping[str, Any] | None = None,
        locals: Mapping[str, Any] | None = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> ModuleType:
        """What an import statement calls in the modules of this namespace."""
        top = name.partition(".")[0]
        # In a plug-in called copy.py, `import copy` means the library.
        is_itself = (globals or {}).get("__name__") == f"{self.root}.{top}" and top == self.main
        if level or top not in self._top_level or (is_itself and "__path__" not in (globals or {})):
            module = builtins.__import__(name, globals, locals, fromlist, level)
            return self._importlib if module is importlib else module
        module = builtins.__import__(f"{self.root}.{name}", globals, locals, fromlist)
        return module if fromlist else sys.modules[f"{self.root}.{top}"]

    def _import_module(self, name: str, package: str | None = None) -> ModuleType:
        """What `importlib.import_module` is in the modules of this namespace."""
        return importlib.import_module(self._private(name), package and self._private(package))

    def _private(self, name: str) -> str:
        return f"{self.root}.{name}" if name.partition(".")[0] in self._top_level else name
