"""The user's answers to what a file leaves open."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

from runner.data.numbers import Decimal
from runner.data.sheet import Separator
from runner.data.stamps import Dates

Repeats: TypeAlias = Literal["first", "last", "mean", "sum"]
Unreadable: TypeAlias = Literal["refuse", "missing"]


@dataclass(frozen=True)
class Reading:
    """What settles a file's ambiguities. Each is asked for by name when it is needed."""

    time: str | None = None
    dates: Dates | None = None
    repeats: Repeats | None = None
    missing: Sequence[str | float] = ()
    real: Sequence[float] = ()
    unreadable: Unreadable = "refuse"
    decimal: Decimal | None = None
    separator: Separator | None = None
    encoding: str | None = None
