"""A report card as plain data, and the file that holds cards."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeAlias

from pydantic import TypeAdapter

from runner.words import plural

Ending: TypeAlias = Literal["limit", "ladder ran out", "still improving", "failed"]

SHIPPED = Path(__file__).with_name("builtin.json")


@dataclass(frozen=True)
class Budget:
    """What an architecture is given at every rung."""

    steps: int
    params: int
    seeds: int

    @property
    def majority(self) -> int:
        return self.seeds // 2 + 1

    def __str__(self) -> str:
        seeds = plural(self.seeds, "seed")
        return f"{self.steps:,} updates, about {self.params:,} parameters, {seeds}"


@dataclass(frozen=True)
class Rung:
    """One level of a ladder, as it was tried."""

    level: int
    lr: float
    scores: tuple[float, ...]
    """Test accuracy, seed by seed."""
    solved: bool
    """By most of the budget's seeds."""
    held_out: bool = True


@dataclass(frozen=True)
class Limit:
    """How far an architecture got on one capability."""

    capability: str
    rungs: tuple[Rung, ...]
    ending: Ending
    parameters: int | None
    reason: str | None = None
    """Why it failed."""
    skips_the_delay: bool = False

    @property
    def level(self) -> int | None:
        """The hardest level solved; None if not even the first was."""
        return max((rung.level for rung in self.rungs if rung.solved), default=None)

    @property
    def held_out(self) -> bool:
        """Whether `level` was tested on inputs that training never had."""
        return all(rung.held_out for rung in self.rungs if rung.level == self.level)

    @property
    def open_ended(self) -> bool:
        """Whether the true limit may be higher than `level`."""
        return self.ending != "limit"


@dataclass(frozen=True)
class Card:
    """One architecture's limits."""

    architecture: str
    initialisation: str | None
    budget: Budget
    limits: tuple[Limit, ...]
    method: int = 1
    """The version of the training method. Files from before it was recorded have the first."""
    display_name: str | None = None

    @property
    def failed(self) -> bool:
        return any(limit.ending == "failed" for limit in self.limits)

    def limit(self, capability: str) -> Limit | None:
        return next((limit for limit in self.limits if limit.capability == capability), None)


def read_cards(path: Path) -> list[Card]:
    return TypeAdapter(list[Card]).validate_json(path.read_bytes())


def cards_as_json(cards: Sequence[Card]) -> bytes:
    """The content of cards.json, with a card on each line."""
    lines = b",\n".join(map(TypeAdapter(Card).dump_json, cards))
    return b"[\n" + lines + b"\n]\n"
