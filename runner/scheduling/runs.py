"""A sweep's runs, each with the key that it is stored under."""

import hashlib
import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from runner.method import METHOD
from runner.optimizers import Optimizer
from runner.records import Description, Outcome, Record, TaskFacts
from runner.settings import Settings
from runner.sources import Source


@dataclass(frozen=True)
class Group:
    """The runs that differ only in rate and seed."""

    task: str
    architecture: str
    settings: Settings
    """With the budget as `steps`, however it was asked for."""
    rates: tuple[float, ...]
    seeds: int
    sources: tuple[Source, ...]
    facts: TaskFacts
    refusal: str | None
    """Why the pair is not applicable."""
    cost: float
    """A guess at a run's seconds, good only for ordering and for the progress bar."""
    memory: int
    command: str
    timeout: float | None
    params: int | None
    cautions: tuple[str, ...] = ()
    """What the checks before training found that bears on the scores."""
    display_name: str | None = None
    task_description: Description = field(default_factory=Description)
    architecture_description: Description = field(default_factory=Description)
    simple_details: Mapping[str, Any] = field(default_factory=dict, compare=False)
    """The task's simple methods as they were fitted, which each run stores with its curves."""
    searches_rate: bool = False
    """Whether `rates` are only where a search starts."""
    races: bool = False
    """Whether that search abandons a rate once it is slower than one that solved the task."""
    position: int = 0
    """Its place in its sweep, which orders the rows of a summary."""

    @cached_property
    def digests(self) -> Mapping[str, str]:
        return {source.name: source.digest for source in self.sources}

    @cached_property
    def lineage(self) -> str:
        """All that decides its results but the budget, as text.

        Settings at their defaults are left out, so that adding a setting changes no key. Where
        the budget shapes the schedule of the rate, it stays in, as no other budget gives the same
        updates.
        """
        shaped = Optimizer.parse(self.settings.optimizer).depends_on_budget
        settings = (self.settings if shaped else replace(self.settings, steps=None)).changed()
        parts = [METHOD, self.task, self.architecture, settings, self.digests]
        return json.dumps(parts, sort_keys=True)


@dataclass(frozen=True, slots=True)
class Run:
    group: Group
    lr: float
    seed: int
    to_beat: int | None = None
    """The update by which another rate solved the task. If this run has not, it is abandoned."""

    @property
    def key(self) -> str:
        return _hash(self.group.lineage, self.lr, self.seed, self.group.settings.steps)

    @property
    def lineage(self) -> str:
        """What it has in common with the runs that differ from it in their budget alone."""
        return _hash(self.group.lineage, self.lr, self.seed)

    @property
    def settings(self) -> Settings:
        return replace(self.group.settings, lr=self.lr, seed=self.seed)

    def record(self, outcome: Outcome) -> Record:
        group = self.group
        return Record(
            key=self.key,
            task=group.task,
            architecture=group.architecture,
            settings=self.settings,
            facts=group.facts,
            outcome=replace(outcome, cautions=group.cautions),
            sources=group.digests,
            params=group.params,
            task_description=group.task_description,
            architecture_description=group.architecture_description,
        )

    def __str__(self) -> str:
        group, settings = self.group, self.group.settings
        truncation = f" truncate={settings.truncate}" if settings.truncate else ""
        return (
            f"{group.task} × {group.architecture} {settings.optimizer} clip={settings.clip:g}"
            f"{truncation} lr={self.lr:g} seed={self.seed}"
        )


def _hash(*parts: object) -> str:
    return hashlib.sha256(" ".join(map(str, parts)).encode()).hexdigest()[:32]


@dataclass(frozen=True)
class Plan:
    sweeps: tuple[tuple[Group, ...], ...]
    notes: tuple[str, ...]
    free_gpu_memory: float = math.inf
    """The bytes that are free on the fullest of this machine's GPUs that its runs use."""

    @property
    def groups(self) -> list[Group]:
        return [group for groups in self.sweeps for group in groups]

    @property
    def display_names(self) -> dict[str, str | None]:
        """By architecture. Where one is listed both with and without a name, it has the name."""
        groups = sorted(self.groups, key=lambda group: bool(group.display_name))
        return {group.architecture: group.display_name for group in groups}

    @property
    def sources(self) -> list[Source]:
        return list({s.name: s for group in self.groups for s in group.sources}.values())
