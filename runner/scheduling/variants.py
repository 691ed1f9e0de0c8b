"""The specs of `--optimizer` and `--truncate`, and the settings that a sweep crosses."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, get_args

from runner import specs
from runner.optimizers import DEFAULT_RATES, Optimizer, Truncation
from runner.plugins.faults import unknown
from runner.plugins.parameters import declared, validated
from runner.scheduling import limits
from runner.scheduling.search import SEARCH_SEEDS
from runner.scheduling.sweep import Sweep
from runner.settings import Settings
from runner.specs import Spec

_STYLES = get_args(declared(Truncation)["style"].annotation)


def count_runs(sweep: Sweep) -> int:
    """A sweep's runs, less any further rates that a search tries. It loads nothing."""
    pairs = math.prod(len([*expanded(texts)]) for texts in (sweep.tasks, sweep.architectures))
    seeds = sweep.seeds if sweep.lr else min(sweep.seeds, SEARCH_SEEDS)
    rows = [len(rates(sweep, each)) for each in _expanded_settings(sweep)]
    return pairs * sum(sweep.seeds + (count - 1) * seeds for count in rows)


def expanded(texts: tuple[str, ...]) -> Iterator[Spec]:
    for text in texts:
        yield from specs.expand(text)


def variants(sweep: Sweep) -> list[Settings]:
    """The settings of each row of a sweep, with their specs resolved."""
    resolved = [
        replace(each, optimizer=_optimizer(each.optimizer), truncate=_truncation(each.truncate))
        for each in _expanded_settings(sweep)
    ]
    return list(dict.fromkeys(resolved))


def rates(sweep: Sweep, settings: Settings) -> tuple[float, ...]:
    """The learning rates that were given, or else those at which the search starts."""
    name: Any = specs.parse(settings.optimizer).name.lower()
    if name not in DEFAULT_RATES:
        raise unknown("There is no optimizer", name, DEFAULT_RATES)
    return sweep.lr or DEFAULT_RATES[name]


def _expanded_settings(sweep: Sweep) -> Iterator[Settings]:
    for settings in sweep.settings:
        optimizers = specs.expand(settings.optimizer)
        truncations = specs.expand(settings.truncate or "none", "window")
        limits.require("The number of runs", len(optimizers) * len(truncations), limits.MOST_RUNS)
        for optimizer, truncation in itertools.product(optimizers, truncations):
            yield replace(settings, optimizer=str(optimizer), truncate=str(truncation))


def _optimizer(text: str) -> str:
    spec = specs.parse(text)
    name = spec.name.lower()
    ours = declared(Optimizer, skip=2)
    theirs = declared(_torch_class(name), skip=2) if spec.parameters.keys() - ours else {}
    values = validated(spec, theirs | ours)
    values = {key: v for key, v in values.items() if key not in ours or v != ours[key].default}
    return str(Spec(name, values))


def _torch_class(name: str) -> type:
    from torch import optim

    classes = {key.lower(): item for key, item in vars(optim).items() if isinstance(item, type)}
    return classes.get(name, optim.SGD)  # momentum and nesterov are settings of SGD


def _truncation(text: str | None) -> str | None:
    spec = specs.parse(text or "none")
    style = spec.name.lower()
    if style == "none":
        validated(spec, {})
        return None
    if style not in _STYLES:
        raise unknown("There is no truncation style", spec.name, [*_STYLES, "none"])
    values = validated(spec, declared(Truncation, skip=1))
    return str(Spec(style, values))
