"""A table's place among a sheet's cells, and its columns by name and by kind."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Literal, TypeAlias

from runner.contracts.errors import InputError
from runner.data.shapes import plain
from runner.data.sheet import Sheet

Kind: TypeAlias = Literal["date", "clock", "number", "text", "empty"]

_TIME_NAME = re.compile(
    r"((obs(ervation)?|trade|report|unix|epoch)?(date|time|datetime|timestamp)(utc|local|s|ms)?"
    r"|year(month)?|month|week|quarter|day|period|epoch|ds|datum|zeit|jahr|monat|fecha"
    r"|mois|année|año|дата|日期|日付|时间|날짜)"
)
_YEAR = re.compile(r"\b(1[5-9]|20)\d\d\b")


def key(name: str) -> str:
    """A column's name without its case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", plain(name).casefold())


def is_time_name(name: str) -> bool:
    return bool(_TIME_NAME.fullmatch(key(re.sub(r"[(\[].*", "", name))))


@dataclass(frozen=True)
class Layout:
    """The table takes up the rows from `start` to before `stop`."""

    sheet: Sheet
    names: list[str]
    kinds: list[Kind]
    start: int
    stop: int
    header: int | None
    footer: int
    """How many rows of notes or totals follow."""
    sample: list[list[str]]
    """Some of the table's rows, from all over it."""

    @property
    def where(self) -> str:
        """The SQL for the table's rows."""
        return f"rowid >= {self.start} and rowid < {self.stop}"

    def having(self, kind: Kind) -> list[int]:
        return [column for column, each in enumerate(self.kinds) if each == kind]

    def is_timely(self, column: int) -> bool:
        """By its name, or by a year among the words of each cell, a column may tell the time."""
        worded = self.kinds[column] == "text" and all(_YEAR.search(r[column]) for r in self.sample)
        return worded or is_time_name(self.names[column])

    def find(self, name: str, parameter: str) -> int:
        """The column of that name, in any case and spacing, or else at that place from 1."""
        for same in (str, str.casefold, key):
            wanted = same(" ".join(name.split()))
            found = [c for c, each in enumerate(self.names) if wanted and same(each) == wanted]
            if len(found) == 1:
                return found[0]
            if found:
                places = " or ".join(f"{parameter}={column + 1}" for column in found)
                raise InputError(
                    f"{self.sheet.file.name} has {len(found)} columns named {name!r}. "
                    f"Choose by place: {places}."
                )
        if name.isdecimal() and 1 <= int(name) <= len(self.names):
            return int(name) - 1
        used = [column for column, each in enumerate(self.kinds) if each != "empty"]
        near = get_close_matches(name, self.names, 1)
        hint = f"Did you mean {near[0]!r}?" if near else f"It has {self.listed(used)}."
        raise InputError(f"{self.sheet.file.name} has no column {name!r}. {hint}")

    def listed(self, columns: Sequence[int]) -> str:
        more = f" and {len(columns) - 15} more" if len(columns) > 15 else ""
        return ", ".join(repr(self.names[column]) for column in columns[:15]) + more

    def refuse(self, cause: str) -> InputError:
        """An error about the columns, at the header's line."""
        return self.sheet.refuse(self.start if self.header is None else self.header, cause)
