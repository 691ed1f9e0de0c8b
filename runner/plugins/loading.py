"""From a file to a module, with no change to sys.path."""

import ast
import linecache
import sys
from importlib.util import decode_source
from pathlib import Path
from types import ModuleType

from runner.plugins.faults import blaming
from runner.sources import Files, Source


def load_module(
    source: Source, files: Files | None, importers: tuple[str, ...] = ()
) -> tuple[ModuleType, tuple[Source, ...]]:
    """Run a file as a module, once per version, with the files beside it that it imports."""
    stem = Path(source.origin).stem
    with blaming(source.name.strip("<>")):
        text = decode_source(source.path.read_bytes())
        tree = ast.parse(text, source.origin)
        # Tracebacks then quote this version, even on a machine that lacks the file.
        linecache.cache[source.origin] = (len(text), None, text.splitlines(True), source.origin)
        helpers, sources = {}, [source]
        for name in sorted(_imports(tree) - {stem, *importers}):
            path, label = Path(source.origin).with_name(f"{name}.py"), f"{source.name}/{name}.py"
            if files and (label in files.known or path.is_file()):
                helpers[name], more = load_module(files.at(path, label), files, (*importers, stem))
                sources += more
        version = "_".join(["plugin", stem.replace(".", "_"), *(s.digest[:12] for s in sources)])
        if version not in sys.modules:
            module = ModuleType(version)
            module.__file__ = source.origin
            _run(tree, module, helpers)
    return sys.modules[version], tuple(sources)


def _imports(tree: ast.Module) -> set[str]:
    names = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and node.module:
            names.add(node.module)
    return names - sys.stdlib_module_names - {"runner", "torch", "numpy"}


def _run(tree: ast.Module, module: ModuleType, helpers: dict[str, ModuleType]) -> None:
    sys.modules.update(helpers | {module.__name__: module})
    try:
        exec(compile(tree, str(module.__file__), "exec"), vars(module))
    except BaseException:
        del sys.modules[module.__name__]
        raise
