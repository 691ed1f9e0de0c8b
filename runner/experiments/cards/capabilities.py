"""The capabilities on a card, and the ladder of each."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from runner import specs
from runner.contracts.task import Task
from runner.plugins import load_task
from runner.plugins.faults import unknown


@dataclass(frozen=True)
class Capability:
    name: str
    task: str
    unit: str
    can: str
    """What a level means, in words, with places for the number and for a plural's s."""

    @cached_property
    def _task(self) -> Task:
        return load_task(self.task)

    @property
    def by_length(self) -> bool:
        """Whether one training is tested at every level, and not each level trained anew."""
        return self._task.scored_beyond

    @property
    def ladder(self) -> tuple[int, ...]:
        return tuple(self._task.test_lengths if self.by_length else self._task.ladder)

    def at(self, level: int) -> str:
        """The spec of the task that trains for a level."""
        if self.by_length:
            return self.task
        return str(specs.parse(self.task).with_parameters(**{str(self._task.difficulty): level}))


def capabilities(only: Sequence[str] = ()) -> list[Capability]:
    """All of them, or those named in `only`, where a hyphen may stand for a space."""
    listing = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    every = {_key(entry["name"]): Capability(**entry) for entry in listing["capability"]}
    wanted = set(map(_key, only)) or set(every)
    for name in wanted - set(every):
        raise unknown("There is no capability", name, every)
    return [capability for key, capability in every.items() if key in wanted]


def _key(name: str) -> str:
    return name.lower().replace(" ", "-")
