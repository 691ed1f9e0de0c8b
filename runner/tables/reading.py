"""The parameters with which a user says how to read a file that could be read in several ways."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

from runner.tables.cells import Separator
from runner.tables.numbers import DecimalMark
from runner.tables.timestamps import Dates

Repeats: TypeAlias = Literal["first", "last", "mean", "sum"]
Unreadable: TypeAlias = Literal["refuse", "missing"]


@dataclass(frozen=True)
class Reading:
    """How to read a table. An error names the field to set when one is needed; see docs/data.md."""

    time: str | None = None
    dates: Dates | None = None
    repeats: Repeats | None = None
    missing: Sequence[str | float] = ()
    real: Sequence[float] = ()
    unreadable: Unreadable = "refuse"
    decimal: DecimalMark | None = None
    separator: Separator | None = None
    encoding: str | None = None
