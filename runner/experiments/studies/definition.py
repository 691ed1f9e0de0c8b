"""What a study's file says, and whether it makes sense."""

import tomllib
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from runner.analysis.measures import MEASURES
from runner.contracts.errors import InputError
from runner.experiments.studies import LIBRARY, available
from runner.plugins.faults import not_toml, unknown

Statistic = Literal["median", "min", "max"]

ACROSS_TASKS = ("levels", "tasks")
"""The kinds of panel that show several tasks together. The others are drawn once for each task."""
PANELS = (
    *("losses", "epoch_loss", "epoch_perplexity", "grad_norms", "validation", "validation_losses"),
    *("flow", "trained_flow", "lengths", "rates", "seeds", *ACROSS_TASKS),
)


def find_study(name: str) -> Path:
    """The file of a built-in study, or the user's own if `name` ends in .toml."""
    if name.endswith(".toml"):
        return Path(name)
    if name not in (names := available()):
        raise unknown("There is no study", name, names)
    return LIBRARY / f"{name}.toml"


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Rows(_Strict):
    """What is compared. Options are those of a sweep file."""

    options: dict[str, Any] = {}
    rows: dict[str, str | dict[str, Any]] = Field(min_length=1)
    """By label: an architecture, or the options in which the row differs."""


class Cross(Rows):
    """Every row on every task."""

    tasks: dict[str, str] = Field(min_length=1)
    """Specs by label."""
    paper: Rows | None = None
    """The rows at the budget of the paper that the study follows."""


class Claim(_Strict):
    """A statement about each of `rows`: its measure lies within bounds, or beyond other rows'."""

    says: str
    task: str | None = None
    """The study's first by default."""
    rows: tuple[str, ...] = ()
    """By default, all of the task's that are not named in `above` or `below`."""
    measure: str | None = None
    """The study's first by default."""
    over: Statistic = "median"
    """Which seed must lie within the bounds."""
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
        if self.over != "median" and (self.above or self.below):
            raise ValueError("above and below compare all seeds, so leave out `over`")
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
    setting: str = ""
    measures: tuple[str, ...] = Field(("score",), min_length=1)
    """The columns of its results; the first is the one that is drawn."""
    sweeps: tuple[Cross, ...] = Field(min_length=1)
    panels: tuple[Panel, ...] = Field((Panel(draw="seeds"),), min_length=1)
    claims: tuple[Claim, ...] = ()
    published: dict[str, dict[str, float]] = {}
    """A paper's values of the first measure, by task and row."""
    best_seed: bool = False
    """Give the best seed beside the median, as some papers do."""
    takes_file: bool = False

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            study = cls.model_validate(tomllib.loads(path.read_text("utf-8-sig")))
            study._check_names()
        except OSError as error:
            raise InputError(f"Cannot read the study {path}: {error.strerror}.") from None
        except ValidationError as error:
            # A misspelt key also causes a missing one, and says more.
            problem = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
            place = " ".join(f"#{at + 1}" if isinstance(at, int) else at for at in problem["loc"])
            cause = _CAUSES.get(problem["type"], problem["msg"].removeprefix("Value error, "))
            raise InputError(f"{path}: {place}: {cause}. See docs/studies.md.") from None
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        except ValueError as error:
            raise not_toml(path, error) from None
        return study

    def cells(self, *, paper: bool = False) -> Iterator[tuple[str, str, dict[str, Any]]]:
        """A task's label, a row's label, and the options that run that row on that task."""
        for cross in self.sweeps:
            chosen = cross.paper if paper and cross.paper else cross
            for task, spec in cross.tasks.items():
                for row, own in chosen.rows.items():
                    options = {"architectures": own} if isinstance(own, str) else own
                    yield task, row, {**chosen.options, **options, "tasks": spec}

    def _check_names(self) -> None:
        """Every name must stand for something, which is better known before training than after."""
        rows: dict[str, list[str]] = {}
        for task, row, _ in self.cells():
            if row in rows.setdefault(task, []):
                raise InputError(f"The task {task!r} has two rows called {row!r}. Rename one.")
            rows[task].append(row)
        measures = [*self.measures, *(claim.measure for claim in self.claims if claim.measure)]
        _require("measure", measures, ["score", *MEASURES])
        _require("kind of panel", [panel.draw for panel in self.panels], PANELS)
        _require("task labelled", [task for panel in self.panels for task in panel.tasks], rows)
        named = list(self.published.items())
        for claim in self.claims:
            task = claim.task or next(iter(rows))
            named.append((task, dict.fromkeys([*claim.rows, *claim.above, *claim.below], 0)))
            if not claim.rows and {*rows.get(task, [""])} <= {*claim.above, *claim.below}:
                raise InputError(f"The claim {claim.says!r} is about no row. Give its `rows`.")
        for task, labels in named:
            _require("task labelled", [task], rows)
            _require(f"row on {task!r} called", labels, rows[task])


_CAUSES = {"extra_forbidden": "there is no such key", "missing": "this key is required"}


def _require(what: str, names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            raise unknown(f"There is no {what}", name, known)
