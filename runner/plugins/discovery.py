"""From the name in a spec to a class, and the files that it came from."""

import ast
import importlib
import inspect
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, Literal, TypeAlias

from runner.contracts.errors import InputError
from runner.contracts.task import Task
from runner.plugins.faults import blaming, unknown
from runner.plugins.loading import load_module
from runner.sources import Files, Source, fingerprint

Kind: TypeAlias = Literal["tasks", "architectures"]

_FILE = re.compile(r"(.+\.py)(?::(\w+))?")
_IMPORT = re.compile(r"(\w[\w.]*):(\w+)")
_NEEDED = {
    "tasks": "a subclass of runner.Task",
    "architectures": "a runner.Cell, a runner.Layer, or a one-step module like torch.nn.GRUCell",
}

_as_imported = cache(fingerprint)


@dataclass(frozen=True)
class Found:
    name: str
    cls: type[Any]
    sources: tuple[Source, ...]


def builtin(kind: Kind) -> dict[str, Path]:
    """The built-in plug-ins, by name."""
    package = Path(__file__).parents[1]
    home = package / "builtin" if (package / "builtin").is_dir() else package.parent
    return {path.stem.replace("_", "-"): path for path in sorted(home.glob(f"{kind}/[!_.]*.py"))}


def summaries(kind: Kind) -> dict[str, str]:
    """The first line of each built-in's docstring. Nothing is run."""
    trees = {name: ast.parse(path.read_bytes()) for name, path in builtin(kind).items()}
    return {
        name: (ast.get_docstring(tree) or "").partition("\n")[0] for name, tree in trees.items()
    }


def find(kind: Kind, name: str, files: Files) -> Found:
    """The class that `name` means: a built-in, FILE.py, FILE.py:Class or module:Class."""
    if match := _FILE.fullmatch(name):
        module, sources = load_module(files.named(match[1]), files)
        cls = _choose(kind, module, match[1], match[2])
        return Found(f"{sources[0].name}:{match[2] or cls.__name__}", cls, sources)
    if match := _IMPORT.fullmatch(name):
        return _imported(kind, match[1], match[2], files)
    paths, own = builtin(kind), name.lower().replace("_", "-")
    if own not in paths:
        nearby = [f"{name}.py"] if Path(f"{name}.py").is_file() else paths
        raise unknown(f"There is no built-in {kind[:-1]}", name, nearby)
    module, sources = load_module(files.at(paths[own], f"<{kind}/{own}>"), None)
    return Found(own, _choose(kind, module, paths[own].name, None), sources)


def _imported(kind: Kind, home: str, name: str, files: Files) -> Found:
    with blaming(f"{home}:{name}"):
        if Path(f"{home}.py").is_file():
            return find(kind, f"{home}.py:{name}", files)
        cls = _choose(kind, importlib.import_module(home), home, name)
        source = files.at(path := Path(inspect.getfile(cls)), f"<{home}:{name}>")
        if _as_imported(path) != source.digest:
            raise InputError(f"{path} is not the version that was imported. Start Python again.")
    return Found(f"{home}:{name}", cls, (source,))


def _choose(kind: Kind, module: ModuleType, where: str, name: str | None) -> type[Any]:
    fitting = {key: item for key, item in vars(module).items() if _fits(kind, item)}
    if name:
        if name in fitting:
            return fitting[name]  # type: ignore[no-any-return]
        if hasattr(module, name):
            raise InputError(f"{where}:{name} is not {_NEEDED[kind]}.")
        raise unknown(f"{where} has no {kind[:-1]}", name, fitting)
    own: list[type[Any]] = [
        cls
        for key, cls in fitting.items()
        if cls.__module__ == module.__name__ and key == cls.__name__ and key[0] != "_"
    ]
    if not own:
        raise InputError(f"{where} defines no {kind[:-1]}: that is {_NEEDED[kind]}.")
    stem = re.sub(r"[_-]", "", Path(where).stem).lower()
    own = [cls for cls in own if not inspect.isabstract(cls)] or own
    own = [cls for cls in own if cls.__name__.lower() == stem] or own
    own = [cls for cls in own if hasattr(cls, "initialisation")] or own  # a Cell, not its parts
    if len(own) > 1:
        names = ", ".join(cls.__name__ for cls in own)
        raise InputError(f"{where} defines {names}. Name one, as in {where}:{own[-1].__name__}.")
    return own[0]


def _fits(kind: Kind, item: object) -> bool:
    if not isinstance(item, type):
        return False
    if kind == "tasks":
        return issubclass(item, Task)
    from torch import nn

    from runner.contracts.cell import Core

    if not issubclass(item, nn.Module):
        return False
    if issubclass(item, nn.RNNBase):  # whole sequences, in a convention of their own
        return False
    return issubclass(item, Core) or len(inspect.signature(item.forward).parameters) > 2
