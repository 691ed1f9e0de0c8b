"""Names for the rows of a summary: short, but never the same for different things."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

from runner import specs
from runner.records import Record
from runner.words import printable


def training(run: Record) -> dict[str, object]:
    """The settings, but for rate and seed, in which runs must agree to be pooled."""
    return run.settings.shared()


def name_records(runs: Sequence[Record]) -> list[tuple[str, str]]:
    """For each run, its task's label and its row's. Different runs get different labels."""
    architectures = _shorten(runs)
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

    return [(printable(run.task), printable(row(run))) for run in runs]


def matches(pattern: str, stored: str, *, exactly: bool = False) -> bool:
    """Whether a stored spec has the name and the parameters of `pattern`; `exactly`, no others."""
    spec = specs.parse(stored)
    return any(wanted.fits(spec, exactly=exactly) for wanted in specs.expand(pattern))


def _scope(run: Record, setting: str) -> tuple[str, str]:
    """Each task has a budget of its own, so budgets are compared only within a task."""
    return setting, run.task if setting == "steps" else ""


def _setting(name: str, value: object) -> str:
    if name == "optimizer" or (name == "truncate" and value):
        return str(value)
    return f"{name}={value:g}" if isinstance(value, float) else f"{name}={value}".lower()


def without(text: str, keys: Collection[str | None]) -> str:
    """A spec, less some of its parameters."""
    spec = specs.parse(text)
    kept = {key: value for key, value in spec.parameters.items() if key not in keys}
    return str(replace(spec, parameters=kept))


def _shorten(runs: Sequence[Record]) -> dict[str, str]:
    """Each architecture without the parameters that all share, or a width fitted to each task."""
    texts = list(dict.fromkeys(run.architecture for run in runs))
    every = [set(specs.parse(text).parameters.items()) for text in texts]
    dropped = {key for key, _ in set.intersection(*every)} if len(texts) > 1 else set()
    family = {text: without(text, ["hidden"]) for text in texts}
    pairs = {(run.task, run.architecture) for run in runs}
    one_width_per_task = len({(task, family[text]) for task, text in pairs}) == len(pairs)
    fitted = all(run.params and run.params == runs[0].params for run in runs)
    if fitted and one_width_per_task and len(set(family.values())) < len(texts):
        dropped.add("hidden")
    return {text: without(text, dropped) for text in texts}
