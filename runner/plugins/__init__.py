"""Specs → tasks and architectures. Built-in plug-ins and users' files load the same way."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from runner.architecture import Architecture, Options
from runner.contracts.errors import InputError
from runner.contracts.task import Space, Task
from runner.plugins.discovery import find
from runner.plugins.faults import blaming
from runner.plugins.parameters import Parameter, declared, plain, validated
from runner.plugins.shipped import PluginKind, builtin, summaries
from runner.sources import Files, Source
from runner.specs import Spec, parse

__all__ = [
    "Plugin",
    "PluginKind",
    "builtin",
    "load_architecture",
    "load_task",
    "resolve",
    "stated_options",
    "summaries",
]

_PATHS = (str, Path, int, tuple)
_FILLED_IN = ("horizon", "output_size", "device", "dtype")


@dataclass(frozen=True)
class Plugin:
    """A class with checked arguments, not yet built."""

    spec: Spec
    """Resolved: one spelling per meaning, with the difficulty and what is not at its default."""
    cls: type[Any]
    parameters: Mapping[str, Parameter]
    """All that a spec may set."""
    arguments: Mapping[str, Any]
    """What this spec sets."""
    sources: tuple[Source, ...]
    """Its code, then its data."""

    def value(self, name: str) -> Any:
        return self.arguments.get(name, self.parameters[name].default)

    def task(self) -> Task:
        with blaming(self.spec.name):
            task: Task = self.cls(**self.arguments)
            for name in ("inputs", "outputs", "baseline", "horizon"):
                if not hasattr(task, name):
                    raise InputError(f"its constructor must set self.{name}.")
            if not all(isinstance(space, Space) for space in (task.inputs, task.outputs)):
                raise InputError("its inputs and outputs must be Symbols(n) or Reals(n).")
        return task

    def architecture(self) -> Architecture:
        own = _own_parameters(self.cls)
        options = {name: self.value(name) for name in self.parameters if name not in own}
        arguments = {name: value for name, value in self.arguments.items() if name in own}
        return Architecture.of(self.cls, arguments, Options(**options))


def load_task(spec: str, files: Mapping[str, Source] | None = None) -> Task:
    """The task of a spec. For a stored run's spec, pass its store's `files()`."""
    return resolve("tasks", parse(spec), Files(files)).task()


def load_architecture(spec: str, files: Mapping[str, Source] | None = None) -> Architecture:
    """The architecture of a spec. For a stored run's spec, pass its store's `files()`."""
    return resolve("architectures", parse(spec), Files(files)).architecture()


def resolve(kind: PluginKind, spec: Spec, files: Files | None = None) -> Plugin:
    """Find a spec's class and files, and check its parameters."""
    files = files or Files()
    found = find(kind, spec.name, files)
    with blaming(spec.name):
        parameters = declared(found.cls) if kind == "tasks" else _with_options(found.cls)
    data = {
        name: _data(value, files)
        for name, parameter in parameters.items()
        if parameter.is_file
        and isinstance(value := spec.parameters.get(name, parameter.default), _PATHS)
    }
    paths = {name: _each(sources, "path") for name, sources in data.items()}
    arguments = validated(Spec(spec.name, {**spec.parameters, **paths}), parameters)

    shown = {}
    for name, parameter in parameters.items():
        value, default = plain(arguments.get(name, parameter.default)), plain(parameter.default)
        if name in data:
            shown[name] = _each(data[name], "name")
        elif value != default or (name == _difficulty(found.cls) and value is not None):
            shown[name] = value
    used = [s for each in data.values() for s in (each if isinstance(each, tuple) else [each])]
    sources = (*found.sources, *used)
    return Plugin(Spec(found.name, shown), found.cls, parameters, arguments, sources)


def stated_options(spec: Spec) -> Options:
    """The sizes that a spec itself states, found without loading its class."""
    sizes = {
        name: spec.parameters[name]
        for name in ("hidden", "layers", "embedding")
        if name in spec.parameters
    }
    try:
        return Options(**validated(Spec(spec.name, sizes), declared(Options)))
    except InputError:  # for `resolve` to judge, since the class may have its own use for the name
        return Options()


def _difficulty(cls: type) -> str | None:
    return cls.difficulty if issubclass(cls, Task) else None


def _data(value: Any, files: Files) -> Source | tuple[Source, ...]:
    if isinstance(value, tuple):
        return tuple(files.named(str(item)) for item in value)
    return files.named(str(value))


def _each(sources: Source | tuple[Source, ...], attribute: str) -> Any:
    if isinstance(sources, tuple):
        return tuple(getattr(source, attribute) for source in sources)
    return getattr(sources, attribute)


def _own_parameters(cls: type) -> dict[str, Parameter]:
    """A cell's constructor parameters, less the two sizes and what the network fills in."""
    return {name: p for name, p in declared(cls, skip=2).items() if name not in _FILLED_IN}


def _with_options(cls: type) -> dict[str, Parameter]:
    """The network's options at this class's defaults, and its own parameters, which win a clash."""
    options = declared(Options)
    for name, value in validated(Spec("defaults", getattr(cls, "defaults", {})), options).items():
        options[name] = replace(options[name], default=value)
    return options | _own_parameters(cls)
