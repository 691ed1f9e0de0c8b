"""Short names for tasks and rows: a spec, less what tells it from no other in the folder."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace

from runner import specs
from runner.records import Record
from runner.settings import Options

_OPTIONS = asdict(Options())


def training(run: Record) -> dict[str, object]:
    """The settings, but for rate and seed, in which runs must agree to be pooled."""
    return {
        "optimizer": run.optimizer,
        "clip": run.clip,
        "truncate": run.truncate,
        "batch": run.batch,
        "steps": run.budget,
        "examples": run.examples,
        "early_stop": run.early_stop,
        "engine": run.engine_choice,
        "device": run.device,
    }


def name_records(runs: Sequence[Record]) -> list[tuple[str, str]]:
    """For each run, its task's label and its row's. Different runs get different labels."""
    difficulty = {run.task: run.facts.difficulty for run in runs}
    tasks = _shorten(list(difficulty), lambda task, key, _: key == difficulty[task])
    architectures = _shorten_architectures(list(dict.fromkeys(run.architecture for run in runs)))
    values: dict[tuple[str, str], set[object]] = defaultdict(set)
    for run in runs:
        for name, value in training(run).items():
            values[_scope(run, name)].add(value)

    def row(run: Record) -> str:
        telling = [
            _setting(name, value)
            for name, value in training(run).items()
            if len(values[_scope(run, name)]) > 1
        ]
        return " ".join([architectures[run.architecture], *telling])

    return [(printable(tasks[run.task]), printable(row(run))) for run in runs]


def printable(text: str) -> str:
    """Control characters written out, so that none can steer a terminal or break a line."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text)


def _scope(run: Record, setting: str) -> tuple[str, str]:
    """Each task has a budget of its own, so budgets are compared only within a task."""
    return setting, run.task if setting == "steps" else ""


def _setting(name: str, value: object) -> str:
    if name == "optimizer" or (name == "truncate" and value):
        return str(value)
    return f"{name}={value:g}" if isinstance(value, float) else f"{name}={value}".lower()


def _shorten_architectures(texts: Sequence[str]) -> dict[str, str]:
    """A network option also stays where it sets an architecture apart from the other kinds."""
    every = [specs.parse(text).parameters for text in texts]

    def sets_apart(_: str, key: str, value: object) -> bool:
        unusual = key in _OPTIONS and value != _OPTIONS[key]
        return unusual and any(other.get(key) != value for other in every)

    return _shorten(texts, sets_apart)


def _shorten(texts: Sequence[str], keep: Callable[[str, str, object], bool]) -> dict[str, str]:
    """Each spec with the parameters in which its namesakes differ, and those to `keep`."""
    parsed = {text: specs.parse(text) for text in texts}
    labels = {}
    for text, spec in parsed.items():
        namesakes = [other.parameters for other in parsed.values() if other.name == spec.name]
        telling = {
            key: value
            for key, value in spec.parameters.items()
            if keep(text, key, value)
            or any(key not in other or repr(other[key]) != repr(value) for other in namesakes)
        }
        labels[text] = str(replace(spec, parameters=telling))
    return labels
