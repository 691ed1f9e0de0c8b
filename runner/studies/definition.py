"""What a study's file says."""

import tomllib
from collections.abc import Iterator
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, model_validator

from runner.plugins.faults import unknown
from runner.studies import LIBRARY, available

Statistic = Literal["median", "min", "max"]


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Rows(_Strict):
    """What is compared. Options are those of a sweep file."""

    options: dict[str, Any] = {}
    rows: dict[str, str | dict[str, Any]]
    """By label: an architecture, or the options in which the row differs."""


class Cross(Rows):
    """Every row on every task."""

    tasks: dict[str, str]
    """Specs by label."""
    paper: Rows | None = None
    """The rows at the budget of the paper that the study follows."""

    def entries(self, *, paper: bool = False) -> Iterator[tuple[str, str, dict[str, Any]]]:
        """A task's label, a row's label, and the options that run that row on that task."""
        chosen = (paper and self.paper) or self
        for task, spec in self.tasks.items():
            for row, own in chosen.rows.items():
                options = {"architectures": own} if isinstance(own, str) else own
                yield task, row, {**chosen.options, **options, "tasks": spec}


class Claim(_Strict):
    """A statement about each of `rows`: its measure lies within bounds, or beyond other rows'."""

    says: str
    task: str | None = None
    """The study's first by default."""
    rows: tuple[str, ...] = ()
    """All of the task's by default."""
    measure: str | None = None
    """The study's first by default."""
    over: Statistic = "median"
    """How the seeds become one number."""
    at_least: float | None = None
    at_most: float | None = None
    above: tuple[str, ...] = ()
    below: tuple[str, ...] = ()
    reference: str = ""
    premise: bool = False
    """Unless this holds, the claims after it are about something else and are not tested."""

    @model_validator(mode="after")
    def _can_fail(self) -> Self:
        if self.at_least is None and self.at_most is None and not (self.above or self.below):
            raise ValueError("a claim needs at_least, at_most, above or below")
        return self


class Panel(_Strict):
    """One kind of plot, for each of `tasks` or across them."""

    draw: str
    tasks: tuple[str, ...] = ()
    """All by default."""
    marks: dict[str, float] = {}
    """Named values to draw as lines."""


class Study(_Strict):
    question: str
    setting: str
    measures: tuple[str, ...]
    """The columns of its results; the first is the one that is drawn."""
    sweeps: tuple[Cross, ...]
    panels: tuple[Panel, ...]
    claims: tuple[Claim, ...]
    published: dict[str, dict[str, float]] = {}
    """A paper's values of the first measure, by task and row."""
    best_seed: bool = False
    """Give the best seed beside the median, as some papers do."""
    takes_file: bool = False

    @classmethod
    def named(cls, name: str) -> Self:
        if name not in (names := available()):
            raise unknown("There is no study", name, names)
        return cls.model_validate(tomllib.loads((LIBRARY / f"{name}.toml").read_text("utf-8")))
