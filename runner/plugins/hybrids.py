"""One set of network options for a hybrid, from those of its members."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any

from runner.architecture import Options
from runner.contracts.errors import InputError
from runner.plugins.parameters import REQUIRED

_PER_LAYER = ("hidden", "dropout")


def hybrid_options(
    stated: Sequence[Mapping[str, Any]], defaults: Sequence[Options]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The options that the hybrid's spec sets, and its defaults, from those of each member."""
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

    in_blocks = [default for default in defaults if default.block]
    hidden = shared.get("hidden")
    shared_defaults: dict[str, Any] = {
        "layers": len(hidden) if isinstance(hidden, tuple) else len(stated),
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
    return shared, shared_defaults
