"""A sweep's runs, each with the key that it is stored under."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from runner.records import Outcome, Record, TaskFacts
from runner.settings import Settings
from runner.sources import Source


@dataclass(frozen=True)
class Group:
    """The runs that differ only in rate and seed."""

    task: str
    architecture: str
    optimizer: str
    truncate: str | None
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

    @cached_property
    def digests(self) -> Mapping[str, str]:
        return {source.name: source.digest for source in self.sources}

    @cached_property
    def identity(self) -> str:
        s = self.settings
        specs = (self.task, self.architecture, self.optimizer, self.truncate)
        training = (s.clip, s.batch, s.steps, s.examples, s.early_stop, s.engine, s.device)
        return repr((*specs, *training, *self.digests.values()))


@dataclass(frozen=True, slots=True)
class Run:
    group: Group
    lr: float
    seed: int
    position: int
    """Its place in its sweep."""

    @property
    def key(self) -> str:
        text = f"{self.group.identity} {self.lr!r} {self.seed}"
        return hashlib.sha256(text.encode()).hexdigest()[:32]

    @property
    def settings(self) -> Settings:
        return replace(self.group.settings, lr=self.lr, seed=self.seed)

    def record(self, outcome: Outcome) -> Record:
        group, settings = self.group, self.group.settings
        return Record(
            key=self.key,
            task=group.task,
            architecture=group.architecture,
            seed=self.seed,
            lr=self.lr,
            optimizer=group.optimizer,
            clip=settings.clip,
            truncate=group.truncate,
            batch=settings.batch,
            budget=settings.steps or 0,
            examples=settings.examples,
            early_stop=settings.early_stop,
            engine_choice=settings.engine,
            device=settings.device,
            facts=group.facts,
            outcome=outcome,
            params=group.params,
        )

    def __str__(self) -> str:
        group = self.group
        truncation = f" truncate={group.truncate}" if group.truncate else ""
        return (
            f"{group.task} × {group.architecture} {group.optimizer} clip={group.settings.clip:g}"
            f"{truncation} lr={self.lr:g} seed={self.seed}"
        )


@dataclass(frozen=True)
class Plan:
    sweeps: tuple[tuple[Group, ...], ...]
    notes: tuple[str, ...]

    @property
    def groups(self) -> list[Group]:
        return [group for groups in self.sweeps for group in groups]

    @property
    def sources(self) -> list[Source]:
        return list({s.name: s for group in self.groups for s in group.sources}.values())


def runs_of(groups: Iterable[Group]) -> Iterator[Run]:
    """Each run once, though several specs or sweeps may ask for it."""
    seen: dict[str, dict[float, int]] = {}
    position = 0
    for group in groups:
        seeds = seen.setdefault(group.identity, {})
        for lr in group.rates:
            for seed in range(seeds.get(lr, 0), group.seeds):
                seeds[lr], position = seed + 1, position + 1
                yield Run(group, lr, seed, position)
