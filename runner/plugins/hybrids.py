"""One set of network options for a hybrid, from those of its members."""

from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from typing import Any, NamedTuple

from runner.architecture import Options
from runner.contracts.errors import InputError
from runner.plugins.discovery import Found
from runner.plugins.faults import as_input_error
from runner.plugins.options import option_names
from runner.plugins.parameters import REQUIRED, Parameter, validated
from runner.specs import Spec

_PER_LAYER = ("hidden", "dropout")


class Member(NamedTuple):
    """One member of a hybrid, before its arguments are checked."""

    found: Found
    spec: Spec
    parameters: dict[str, Parameter]


def with_options_on_last(members: list[Member], hybrid: Spec) -> list[Member]:
    """The members, with the options of the whole network, and their defaults, on the last one."""
    stated, defaults, result = [], [], []
    for found, spec, parameters in members:
        options = {name: parameters[name] for name in option_names(found.make)}
        given = {name: value for name, value in spec.parameters.items() if name in options}
        own = {name: value for name, value in spec.parameters.items() if name not in options}
        stated.append(validated(Spec(spec.name, given), options))
        defaults.append(Options(**{name: option.default for name, option in options.items()}))
        result.append(Member(found, Spec(spec.name, own), parameters))
    with as_input_error(hybrid):
        shared = _stated_options(stated, defaults)
        shared_defaults = _default_options(shared, defaults)

    found, spec, parameters = result[-1]
    for name, default in shared_defaults.items():
        if name in option_names(found.make):
            parameters[name] = replace(parameters[name], default=default)
        elif name in shared or default != getattr(Options, name):
            raise InputError(
                f"{hybrid}: {spec.name} has a parameter {name} of its own, which hides that option "
                "of the network. Wrap it in a function whose parameter has another name."
            )
    return [*result[:-1], Member(found, spec.with_parameters(**shared), parameters)]


def _stated_options(
    stated: Sequence[Mapping[str, Any]], defaults: Sequence[Options]
) -> dict[str, Any]:
    """The options that any member states. Widths or dropouts that differ become a tuple."""
    shared = {}
    for option in fields(Options):
        values = [member[option.name] for member in stated if option.name in member]
        if len(set(values)) == 1:
            shared[option.name] = values[0]
        elif values and option.name not in _PER_LAYER:
            raise InputError(f"{option.name} is an option of the whole network. Give it once.")
    repeats = max(1, shared.get("layers", 1) // len(stated))
    for name in _PER_LAYER:
        if name not in shared and any(name in member for member in stated):
            pairs = zip(stated, defaults, strict=True)
            values = [member.get(name, getattr(default, name)) for member, default in pairs]
            if any(isinstance(value, tuple) for value in values):
                raise InputError(f"give {name} as one number for each member, or as one tuple.")
            shared[name] = tuple(values) * repeats
    return shared


def _default_options(shared: Mapping[str, Any], defaults: Sequence[Options]) -> dict[str, Any]:
    """The hybrid's default for each option, from the defaults of its members."""
    in_blocks = [default for default in defaults if default.block]
    hidden = shared.get("hidden")
    shared_defaults: dict[str, Any] = {
        "layers": len(hidden) if isinstance(hidden, tuple) else len(defaults),
        "block": bool(in_blocks),
        "convolution": max(default.convolution for default in in_blocks or defaults),
    }
    for option in fields(Options):
        if option.name in shared_defaults:
            continue
        values = list({getattr(default, option.name) for default in defaults})
        if len(values) > 1 and option.name not in shared:
            raise InputError(
                f"its members have different defaults for {option.name}, which is an option of "
                f"the whole network. Choose one with [{option.name}=...]."
            )
        shared_defaults[option.name] = values[0] if len(values) == 1 else REQUIRED
    return shared_defaults
