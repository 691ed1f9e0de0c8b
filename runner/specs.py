"""Specs, such as `lstm[hidden=(128,64),dropout=[0,0.2]]`: parsed, never evaluated.

A value is a number, true, false, none, a tuple `(a,b)` or text. Text needs quotes only where it
would be read as something else, and a quote inside quotes is doubled. `[a,b]` is a grid.
"""

import itertools
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from runner.contracts.errors import InputError

MOST_COMBINATIONS = 10_000
MOST_CHARACTERS = 100_000

_T = TypeVar("_T")
_WORDS = {"true": True, "false": False, "none": None}
_QUOTED = re.compile(r"""'(?:[^']|'')*'|"(?:[^"]|"")*\"""")
_KEY = re.compile(r"[^\W\d][\w-]*\s*=")
_NAME = re.compile(r"[^\[\]]+")
# Bare text may hold brackets of its own, as the column CO(GT) does.
_BARE = re.compile(r"""[^,()\[\]'"](?:[^,()\[\]]|\([^,()\[\]]*\))*""")
_INTEGER = re.compile(r"[+-]?[0-9]{1,30}")
_REAL = re.compile(r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")


@dataclass(frozen=True)
class Spec:
    """A name with parameters. `str(spec)` parses back to an equal spec."""

    name: str
    parameters: Mapping[str, Any] = field(default_factory=dict)

    def __str__(self) -> str:
        plain = _NAME.fullmatch(self.name) and self.name == self.name.strip(" '\"")
        name = self.name if plain else _quote(self.name)
        pairs = ",".join(f"{key}={write(value)}" for key, value in self.parameters.items())
        return f"{name}[{pairs}]" if pairs else name


def parse(text: str, unnamed: str | None = None) -> Spec:
    """One spec. A value with no name, as in `carry[10]`, goes to the parameter `unnamed`."""
    specs = expand(text, unnamed)
    if len(specs) > 1:
        raise InputError(f"{text} is a grid of {len(specs)}, and just one is needed here.")
    return specs[0]


def expand(text: str, unnamed: str | None = None) -> list[Spec]:
    """Every combination of a spec's grids, the last parameter changing fastest."""
    if len(text) > MOST_CHARACTERS:
        raise InputError(f"A spec may have at most {MOST_CHARACTERS:,} characters.")
    name, grids = _Reader(text, unnamed).spec()
    count = math.prod(map(len, grids.values()))
    if count > MOST_COMBINATIONS:
        raise InputError(
            f"The grid of {name} has {count:,} combinations; the limit is {MOST_COMBINATIONS:,}."
        )
    combinations = itertools.product(*grids.values())
    return [Spec(name, dict(zip(grids, values, strict=True))) for values in combinations]


def write(value: Any) -> str:
    """A value as it stands in a spec."""
    if value is None or isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        return re.sub(r"e\+?(-?)0?", r"e\1", str(value))
    if isinstance(value, tuple | list):
        return f"({','.join(map(write, value))})"
    text = str(value)
    plain = _BARE.fullmatch(text) and _typed(text.strip()) == text
    return text if plain else _quote(text)


def _quote(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def _typed(word: str) -> Any:
    if _INTEGER.fullmatch(word):
        return int(word)
    if _REAL.fullmatch(word):
        return float(word)
    return _WORDS.get(word.lower(), word)


class _Reader:
    """A recursive descent over the text of one spec."""

    def __init__(self, text: str, unnamed: str | None) -> None:
        self.text, self.rest, self.unnamed = text, text.strip(), unnamed

    def spec(self) -> tuple[str, dict[str, list[Any]]]:
        name = self.quoted() or self.take(_NAME)
        if not name:
            raise self.expected("a name")
        grids: dict[str, list[Any]] = {}
        for key, values in self.items(self.parameter, "]") if self.skip("[") else []:
            if key in grids:
                raise InputError(f"{self.text} gives {key} twice.")
            grids[key] = values
        if self.rest:
            raise self.expected("the end")
        return name, grids

    def parameter(self) -> tuple[str, list[Any]]:
        key = (self.take(_KEY) or "").rstrip("= \t\n").replace("-", "_") or self.unnamed
        if not key:
            raise self.expected("name=value")
        values = self.items(self.value, "]") if self.skip("[") else [self.value()]
        if not values:
            raise InputError(f"{self.text} has an empty grid for {key}.")
        return key, values

    def value(self, depth: int = 0) -> Any:
        if depth < 8 and self.skip("("):
            return tuple(self.items(lambda: self.value(depth + 1), ")"))
        if (text := self.quoted()) is not None:
            return text
        if (word := self.take(_BARE)) is None:
            raise self.expected("a value")
        return _typed(word)

    def items(self, item: Callable[[], _T], close: str) -> list[_T]:
        items = []
        while not self.skip(close):
            items.append(item())
            if not self.skip(",") and not self.rest.startswith(close):
                raise self.expected(f"a comma or {close}")
        return items

    def quoted(self) -> str | None:
        text = self.take(_QUOTED)
        return text and text[1:-1].replace(2 * text[0], text[0])

    def take(self, pattern: re.Pattern[str]) -> str | None:
        match = pattern.match(self.rest)
        return match[0].strip() if match and self.skip(match[0]) else None

    def skip(self, mark: str) -> bool:
        if found := self.rest.startswith(mark):
            self.rest = self.rest[len(mark) :].lstrip()
        return found

    def expected(self, what: str) -> InputError:
        where = f"at {self.rest[:20]!r}" if self.rest else "at its end"
        return InputError(f"Cannot read the spec {self.text[:200]!r}: expected {what} {where}.")
