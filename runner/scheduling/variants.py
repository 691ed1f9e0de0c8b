"""The specs of `--optimizer` and `--truncate`, and the settings that a sweep crosses."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, get_args

from runner import specs
from runner.plugins.faults import unknown
from runner.plugins.parameters import declared, validated
from runner.scheduling.sweep import Sweep
from runner.settings import DEFAULT_RATES, Optimizer, Settings, Truncation
from runner.specs import Spec

_STYLES = get_args(declared(Truncation)["style"].annotation)


@dataclass(frozen=True)
class Variant:
    """One row's training settings, with their resolved specs."""

    optimizer: str
    truncate: str | None
    settings: Settings
    rates: tuple[float, ...]


def count_runs(sweep: Sweep) -> int:
    """The size of a sweep's grid, without loading anything."""
    defaults = {str(name): len(rates) for name, rates in DEFAULT_RATES.items()}
    rates = sum(len(sweep.lr) or defaults.get(s.name.lower(), 1) for s in expanded(sweep.optimizer))
    count = rates * len(sweep.clip) * sweep.seeds
    for texts in (sweep.tasks, sweep.architectures):
        count *= sum(1 for _ in expanded(texts))
    return count * sum(1 for _ in expanded(sweep.truncate, "window"))


def expanded(texts: tuple[str, ...], unnamed: str | None = None) -> Iterator[Spec]:
    for text in texts:
        yield from specs.expand(text, unnamed)


def variants(sweep: Sweep) -> list[Variant]:
    optimizers = dict(map(_optimizer, expanded(sweep.optimizer)))
    truncations = dict(map(_truncation, expanded(sweep.truncate, "window")))
    shared = sweep.model_dump(include={"steps", "batch", "examples", "epochs", "early_stop"})
    shared |= {"engine": sweep.engine, "device": sweep.device}
    return [
        Variant(
            optimizer,
            truncate,
            Settings(optimizer=rule, clip=clip, truncate=truncations[truncate], **shared),
            sweep.lr or DEFAULT_RATES[rule.name],
        )
        for (optimizer, rule), clip, truncate in itertools.product(
            optimizers.items(), sweep.clip, truncations
        )
    ]


def _optimizer(spec: Spec) -> tuple[str, Optimizer]:
    name: Any = spec.name.lower()
    if name not in DEFAULT_RATES:
        raise unknown("There is no optimizer", spec.name, DEFAULT_RATES)
    ours = declared(Optimizer, skip=2)
    theirs = declared(_torch_class(name), skip=2) if spec.parameters.keys() - ours else {}
    values = validated(spec, theirs | ours)
    values = {key: v for key, v in values.items() if key not in ours or v != ours[key].default}
    arguments = {key: value for key, value in values.items() if key not in ours}
    penalties = {key: value for key, value in values.items() if key in ours}
    return str(Spec(name, values)), Optimizer(name, arguments, **penalties)


def _torch_class(name: str) -> type:
    from torch import optim

    classes = {key.lower(): item for key, item in vars(optim).items() if isinstance(item, type)}
    return classes.get(name, optim.SGD)  # momentum and nesterov are settings of SGD


def _truncation(spec: Spec) -> tuple[str | None, Truncation | None]:
    style: Any = spec.name.lower()
    if style == "none":
        validated(spec, {})
        return None, None
    if style not in _STYLES:
        raise unknown("There is no truncation style", spec.name, [*_STYLES, "none"])
    values = validated(spec, declared(Truncation, skip=1))
    return str(Spec(style, values)), Truncation(style, **values)
