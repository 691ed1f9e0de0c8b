"""A class's typed constructor parameters as spec parameters."""

import inspect
import sys
import typing
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import ConfigDict, TypeAdapter, ValidationError

from runner.contracts.errors import InputError
from runner.plugins.faults import unknown
from runner.specs import Spec, write

REQUIRED = inspect.Parameter.empty


@dataclass(frozen=True)
class Parameter:
    annotation: Any
    default: Any = REQUIRED

    @property
    def is_file(self) -> bool:
        return _mentions_path(self.annotation)


def declared(cls: type, skip: int = 0) -> dict[str, Parameter]:
    """The constructor's parameters after the first `skip`; `**kwargs` brings in the parent's."""
    found: dict[str, Parameter] = {}
    for owner in cls.__mro__[:-1]:
        if (constructor := vars(owner).get("__init__")) is None:
            continue
        items = list(inspect.signature(constructor).parameters.values())[1:]
        named = [p for p in items if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
        for item in named[skip:]:
            found.setdefault(item.name, Parameter(_annotation(item, owner), item.default))
        if not any(item.kind is item.VAR_KEYWORD for item in items):
            break
    return found


def validated(spec: Spec, parameters: Mapping[str, Parameter]) -> dict[str, Any]:
    """The spec's values as their declared types, in declared order."""
    for name in spec.parameters:
        if name not in parameters:
            raise unknown(f"{spec.name} has no parameter", name, parameters)
    values = {}
    for name, parameter in parameters.items():
        if name in spec.parameters:
            values[name] = _converted(spec, name, parameter.annotation)
        elif parameter.default is REQUIRED:
            raise InputError(f"{spec.name} needs a value for {name}: {spec.name}[{name}=...].")
    return values


def plain(value: Any) -> Any:
    """A validated value as a spec holds it."""
    if isinstance(value, list | tuple):
        return tuple(map(plain, value))
    return value.value if isinstance(value, Enum) else value


def _converted(spec: Spec, name: str, annotation: Any) -> Any:
    value, adapter = spec.parameters[name], _adapter(annotation)
    try:
        converted = adapter.validate_python(value)
    except ValidationError as error:
        # Text that looked like something else, as in column=2020; or a tuple of one.
        for reading in [] if isinstance(value, tuple) else [write(value), (value,)]:
            with suppress(ValidationError):
                return adapter.validate_python(reading)
        problems = error.errors()
        telling = [problem for problem in problems if not problem["type"].endswith("_type")]
        reason = (telling or problems)[0]["msg"].removeprefix("Input ")
    else:
        if not isinstance(value, bool) or isinstance(converted, bool):
            return converted
        reason = "should be a number"
    raise InputError(f"{spec.name}: {name} {reason}, not {write(value)}.")


@cache
def _adapter(annotation: Any) -> TypeAdapter[Any]:
    config = ConfigDict(arbitrary_types_allowed=True, allow_inf_nan=False)
    return TypeAdapter(annotation, config=config)


def _annotation(item: inspect.Parameter, owner: type) -> Any:
    if item.annotation is item.empty:
        return type(item.default) if isinstance(item.default, bool | float | Path) else Any
    holder = type("Holder", (), {"__annotations__": {"it": item.annotation}})
    names = vars(sys.modules[owner.__module__])
    try:
        return typing.get_type_hints(holder, names, include_extras=True)["it"]
    except NameError:  # imported for type checkers only
        return Any


def _mentions_path(annotation: Any) -> bool:
    if isinstance(annotation, type) and issubclass(annotation, Path):
        return True
    return any(map(_mentions_path, typing.get_args(annotation)))
