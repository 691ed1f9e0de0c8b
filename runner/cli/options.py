"""Flags for the options in runner/settings.py, and others that several commands take."""

from collections.abc import Iterable
from dataclasses import make_dataclass
from types import UnionType
from typing import Annotated, Any, TypeAlias, Union, get_args, get_origin

from cyclopts import Parameter

from runner.report import Format
from runner.settings import OPTIONS, Option

Formats: TypeAlias = tuple[Format, ...]
Switch: TypeAlias = Annotated[bool, Parameter(negative="")]
"""A flag that is off unless it is given, and so has no --no-NAME."""
TaskFlag: TypeAlias = Annotated[str | None, Parameter(alias="-t")]
ArchitectureFlag: TypeAlias = Annotated[str | None, Parameter(alias="-a")]


def flags_for(names: Iterable[str]) -> Any:
    """A type for a command's parameter that stands for these options. One not given is None."""
    fields = [(name, _flag(OPTIONS[name]), None) for name in names]
    flags = make_dataclass("Flags", fields, kw_only=True)
    flags.__module__ = __name__  # or else cyclopts takes it for a class of the standard library
    return Parameter(name="*")(flags)


def given(flags: Any, **options: Any) -> dict[str, Any]:
    """The options that the user set, named as a sweep's."""
    options |= vars(flags) if flags else {}
    return {name: value for name, value in options.items() if value is not None}


def _flag(option: Option) -> Any:
    kind = _plain_type(option.type)
    parameter = Parameter(
        name=option.flags or None,
        help=f"{option.help} Repeatable." if option.repeatable else option.help,
        negative=() if option.default is False else None,
        json_list=False,
    )
    return Annotated[(list[kind] if option.repeatable else kind) | None, parameter]  # type: ignore[valid-type]


def _plain_type(annotation: Any) -> Any:
    """The type of one value, without its bounds, which a sweep checks."""
    while get_origin(annotation) in (Annotated, Union, UnionType, tuple):
        annotation = get_args(annotation)[0]
    return annotation


AllFlags: Any = flags_for(OPTIONS)
Computing: Any = flags_for(["engine", "device", "workers", "scheduler", "timeout"])
"""Where and how runs train."""
