"""Specs → tasks and architectures. Built-in plug-ins and users' files load the same way."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

from runner.architecture import Architecture, LayerKind, Options
from runner.contracts.errors import InputError
from runner.contracts.task import Space, Task
from runner.plugins.discovery import Found, find
from runner.plugins.faults import blaming
from runner.plugins.hybrids import hybrid_options
from runner.plugins.parameters import Parameter, declared, plain, takes_any_keyword, validated
from runner.plugins.shipped import PluginKind, builtin, summaries
from runner.sources import Files, Source
from runner.specs import Spec, parse, write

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


@dataclass(frozen=True)
class Plugin:
    """A class or a function with checked arguments, not yet built."""

    spec: Spec
    """Resolved: one spelling per meaning, with the difficulty and what is not at its default."""
    cls: Any
    """The class, or a function that returns a task or a module."""
    parameters: Mapping[str, Parameter]
    """All that a spec may set."""
    arguments: Mapping[str, Any]
    """What this spec sets."""
    sources: tuple[Source, ...]
    """Its code, then its data."""
    is_task: bool = False
    display_name: str | None = None
    """What reports call an architecture, from `name=`. It is no part of `spec`."""
    earlier: tuple["Plugin", ...] = ()
    """In a hybrid, the members before the last. `cls` and its parameters are the last's."""

    def value(self, name: str) -> Any:
        return self.arguments.get(name, self.parameters[name].default)

    def task(self) -> Task:
        with blaming(self.spec.name):
            task: Task = self.cls(**self.arguments)
            if not isinstance(task, Task):
                raise InputError(f"it must return a runner.Task, and not a {type(task).__name__}.")
            for name in ("inputs", "outputs", "baseline", "horizon"):
                if not hasattr(task, name):
                    raise InputError(f"its constructor must set self.{name}.")
            if not all(isinstance(space, Space) for space in (task.inputs, task.outputs)):
                raise InputError("its inputs and outputs must be Symbols(n) or Reals(n).")
        return task

    def architecture(self) -> Architecture:
        options = {name: self.value(name) for name in _option_names(self.cls)}
        arguments = {name: value for name, value in self.arguments.items() if name not in options}
        kinds = [member.architecture().kinds[0] for member in self.earlier]
        return Architecture((*kinds, LayerKind(self.cls, arguments)), Options(**options))


def load_task(spec: str, files: Mapping[str, Source] | None = None) -> Task:
    """The task of a spec. For a stored run's spec, pass its store's `files()`."""
    return resolve("tasks", parse(spec), Files(files)).task()


def load_architecture(spec: str, files: Mapping[str, Source] | None = None) -> Architecture:
    """The architecture of a spec. For a stored run's spec, pass its store's `files()`."""
    return resolve("architectures", parse(spec), Files(files)).architecture()


def resolve(kind: PluginKind, spec: Spec, files: Files | None = None) -> Plugin:
    """Find a spec's class and files, and check its parameters."""
    files = files or Files()
    if kind == "architectures":
        return _resolve_architecture(spec, files)
    if spec.earlier:
        validated(spec, {})  # this refuses a hybrid
    found = find(kind, spec.name, files)
    with blaming(spec.name):
        parameters = declared(found.cls)
    difficulty = getattr(found.cls, "difficulty", None)
    return replace(_bound(found, spec, parameters, files, always_shown=difficulty), is_task=True)


def stated_options(spec: Spec) -> Options:
    """The sizes that a spec itself states, found without loading its class."""
    sizes = {
        name: value
        for member in spec.members
        for name, value in member.parameters.items()
        if name in ("hidden", "layers", "embedding")
    }
    try:
        return Options(**validated(Spec(spec.name, sizes), declared(Options)))
    except InputError:  # for `resolve` to judge, since the class may have its own use for the name
        return Options()


def _resolve_architecture(spec: Spec, files: Files) -> Plugin:
    members, display_name = [], None
    for member in spec.members:
        found = find("architectures", member.name, files)
        with blaming(member.name):
            parameters = _with_options(found.cls)
        given = dict(member.parameters)
        if "name" in given and "name" not in parameters:
            name = given.pop("name")
            display_name = name if isinstance(name, str | None) else write(name)
        if inspect.isfunction(found.cls) and takes_any_keyword(found.cls):
            parameters |= {name: Parameter(Any) for name in sorted(given.keys() - parameters)}
        members.append(_Member(found, Spec(member.name, given), parameters))
    if len(members) > 1:
        members = _with_options_on_last(members, spec)
    *earlier, last = (_bound(*member, files) for member in members)
    sources = [source for plugin in (*earlier, last) for source in plugin.sources]
    return replace(
        last,
        spec=Spec.joined([plugin.spec for plugin in (*earlier, last)]),
        sources=tuple(dict.fromkeys(sources)),
        display_name=display_name,
        earlier=tuple(earlier),
    )


class _Member(NamedTuple):
    """One member of a hybrid, before its arguments are checked."""

    found: Found
    spec: Spec
    parameters: dict[str, Parameter]


def _with_options_on_last(members: list[_Member], hybrid: Spec) -> list[_Member]:
    """The members, with the options of the whole network, and their defaults, on the last one."""
    stated, defaults, result = [], [], []
    for found, spec, parameters in members:
        options = {name: parameters[name] for name in _option_names(found.cls)}
        given = {name: value for name, value in spec.parameters.items() if name in options}
        own = {name: value for name, value in spec.parameters.items() if name not in options}
        stated.append(validated(Spec(spec.name, given), options))
        defaults.append(Options(**{name: option.default for name, option in options.items()}))
        result.append(_Member(found, Spec(spec.name, own), parameters))
    with blaming(hybrid):
        shared, shared_defaults = hybrid_options(stated, defaults)

    found, spec, parameters = result[-1]
    for name, default in shared_defaults.items():
        if name in _option_names(found.cls):
            parameters[name] = replace(parameters[name], default=default)
        elif name in shared or default != getattr(Options, name):
            raise InputError(
                f"{hybrid}: {spec.name} has a parameter {name} of its own, which hides that option "
                "of the network. Wrap it in a function whose parameter has another name."
            )
    return [
        *result[:-1],
        _Member(found, Spec(spec.name, {**spec.parameters, **shared}), parameters),
    ]


def _bound(
    found: Found,
    spec: Spec,
    parameters: Mapping[str, Parameter],
    files: Files,
    always_shown: str | None = None,
) -> Plugin:
    """The plug-in with the spec's arguments checked, and its data files fingerprinted."""
    data = {
        name: _data(value, files)
        for name, parameter in parameters.items()
        if parameter.is_file
        and isinstance(value := spec.parameters.get(name, parameter.default), _PATHS)
    }
    paths = {name: _each(sources, "path") for name, sources in data.items()}
    arguments = validated(Spec(spec.name, {**spec.parameters, **paths}), parameters)

    shown, sources = {}, list(found.sources)
    for name, parameter in parameters.items():
        value, default = plain(arguments.get(name, parameter.default)), plain(parameter.default)
        if name in data:
            shown[name] = _each(used := data[name], "name")
            sources += used if isinstance(used, tuple) else [used]
        elif value != default or (name == always_shown and value is not None):
            shown[name] = value
    return Plugin(Spec(found.name, shown), found.cls, parameters, arguments, tuple(sources))


def _data(value: Any, files: Files) -> Source | tuple[Source, ...]:
    if isinstance(value, tuple):
        return tuple(files.named(str(item)) for item in value)
    return files.named(str(value))


def _each(sources: Source | tuple[Source, ...], attribute: str) -> Any:
    if isinstance(sources, tuple):
        return tuple(getattr(source, attribute) for source in sources)
    return getattr(sources, attribute)


def _own_parameters(make: Any) -> dict[str, Parameter]:
    """A module's constructor parameters, less its sizes and what the network fills in."""
    from torch import nn

    from runner.contracts.cell import Core
    from runner.conventions import adapters, constructor, settling

    own = declared(make, skip=constructor.number_of_sizes(make))
    left_out = [*constructor.FILLED_IN, "device", "dtype"]
    if make in (nn.RNN, nn.GRU, nn.LSTM):  # their parameters are declared by a common parent
        left_out += ["hidden_size", "dropout", "bidirectional"]  # the options do these
    if make is nn.RNN:
        own["nonlinearity"] = Parameter(Literal["tanh", "relu"], "tanh")
    if not (isinstance(make, type) and issubclass(make, Core)):
        own.setdefault(settling.PARAMETER, Parameter(adapters.ConventionName | None, None))
    return {name: parameter for name, parameter in own.items() if name not in left_out}


def _with_options(cls: type) -> dict[str, Parameter]:
    """The network's options at this class's defaults, and its own parameters, which win a clash."""
    options = declared(Options)
    for name, value in validated(Spec("defaults", getattr(cls, "defaults", {})), options).items():
        options[name] = replace(options[name], default=value)
    return options | _own_parameters(cls)


def _option_names(cls: type) -> list[str]:
    """The network's options, less those that a parameter of the class hides."""
    own = _own_parameters(cls)
    return [option.name for option in fields(Options) if option.name not in own]
