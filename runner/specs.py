"""Specs, such as `lstm[hidden=(128,64),dropout=[0,0.2]]`: parsed, never evaluated.

A value is a number, true, false, none, a tuple `(a,b)` or text. Text needs quotes only where it
would be read as something else, and a quote inside quotes is doubled. `[a,b]` is a grid.
A hybrid joins specs with a plus sign, as in `gru[bias=false]+transformer`.
"""

import itertools
import math
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

from runner.contracts.errors import InputError

MOST_COMBINATIONS = 10_000
MOST_CHARACTERS = 100_000

_T = TypeVar("_T")
_Grids: TypeAlias = dict[str, list[Any]]
"""The values that a spec gives for each of its parameters."""
_WORDS = {"true": True, "false": False, "none": None}
_QUOTED = re.compile(r"""'(?:[^']|'')*'|"(?:[^"]|"")*\"""")
_KEY = re.compile(r"[^\W\d][\w-]*\s*=")
_NAME = re.compile(r"[^\[\]+]+")
_FILE = re.compile(r"([^\[\]]+?\.py)(?::\w+)?(?=\s*(?:[\[+]|$))")
# Bare text may hold brackets of its own, as the column CO(GT) does.
_BARE = re.compile(r"""[^,()\[\]'"](?:[^,()\[\]]|\([^,()\[\]]*\))*""")
_INTEGER = re.compile(r"[+-]?[0-9]{1,30}")
_REAL = re.compile(r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")


@dataclass(frozen=True)
class Spec:
    """A name with parameters. `str(spec)` parses back to an equal spec."""

    name: str
    parameters: Mapping[str, Any] = field(default_factory=dict)
    earlier: tuple["Spec", ...] = ()
    """In a hybrid, the members that come before this one, which is the last."""

    @staticmethod
    def joined(members: Sequence["Spec"]) -> "Spec":
        """The hybrid of these members, or the only one."""
        return replace(members[-1], earlier=tuple(members[:-1]))

    @property
    def members(self) -> tuple["Spec", ...]:
        return (*self.earlier, Spec(self.name, self.parameters))

    def with_parameters(self, /, **values: Any) -> "Spec":
        """This spec with these parameters set as well."""
        return replace(self, parameters={**self.parameters, **values})

    def fits(self, resolved: "Spec", *, exactly: bool = False) -> bool:
        """Whether a resolved spec has these names and parameters; with `exactly`, no others."""
        if len(self.members) != len(resolved.members):
            return False
        for place, (wanted, found) in enumerate(zip(self.members, resolved.members, strict=True)):
            # cell.py:Gated may also be called cell.py or cell:Gated.
            spellings = (found.name, found.name.rpartition(":")[0], found.name.replace(".py:", ":"))
            if wanted.name not in spellings:
                return False
            for key, value in wanted.parameters.items():
                if key == "name" and key not in found.parameters:
                    continue  # a display name is no part of a resolved spec
                # A resolved hybrid has the network's options at its end, some of them per layer.
                actual = found.parameters.get(key, resolved.parameters.get(key))
                per_layer = actual if self.earlier and isinstance(actual, tuple) else ()
                if value != actual and (value,) != per_layer[place : place + 1]:
                    return False
        return not exactly or resolved._keys() <= self._keys()

    def _keys(self) -> set[str]:
        return {key for member in self.members for key in member.parameters}

    def __str__(self) -> str:
        needs_no_quotes = _NAME.fullmatch(self.name) and self.name == self.name.strip(" '\"")
        text = self.name if needs_no_quotes else _quote(self.name)
        if pairs := [f"{key}={write(value)}" for key, value in self.parameters.items()]:
            text += f"[{','.join(pairs)}]"
        return "+".join([*map(str, self.earlier), text])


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
    members = _Reader(text, unnamed).members()
    count = math.prod(len(values) for _, grids in members for values in grids.values())
    if count > MOST_COMBINATIONS:
        names = "+".join(name for name, _ in members)
        raise InputError(
            f"The grid of {names} has {count:,} combinations; the limit is {MOST_COMBINATIONS:,}."
        )
    choices = [_combinations(name, grids) for name, grids in members]
    return [Spec.joined(chosen) for chosen in itertools.product(*choices)]


def _combinations(name: str, grids: _Grids) -> list[Spec]:
    combinations = itertools.product(*grids.values())
    return [Spec(name, dict(zip(grids, values, strict=True))) for values in combinations]


def write(value: Any) -> str:
    """A value as it stands in a spec."""
    if value is None or isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        return re.sub(r"e\+?(-?)0?", r"e\1", str(value))  # 1e-07 becomes 1e-7
    if isinstance(value, tuple | list):
        return f"({','.join(map(write, value))})"
    text = str(value)
    needs_no_quotes = _BARE.fullmatch(text) and _typed(text.strip()) == text
    return text if needs_no_quotes else _quote(text)


def _quote(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def _typed(word: str) -> Any:
    """The number, truth value or None that an unquoted word spells, or else the word."""
    if _INTEGER.fullmatch(word):
        return int(word)
    if _REAL.fullmatch(word):
        return float(word)
    return _WORDS.get(word.lower(), word)


class _Reader:
    """A recursive descent over the text of one spec."""

    def __init__(self, text: str, unnamed: str | None) -> None:
        self.text, self.rest, self.unnamed = text, text.strip(), unnamed

    def members(self) -> list[tuple[str, _Grids]]:
        members = [self.member()]
        while self.skip("+"):
            members.append(self.member())
        if self.rest:
            raise self.expected("the end")
        return members

    def member(self) -> tuple[str, _Grids]:
        name = self.quoted() or self.existing_file() or self.take(_NAME)
        if not name:
            raise self.expected("a name")
        grids: _Grids = {}
        if self.skip("["):
            for key, values in self.items(self.parameter, "]"):
                if key in grids:
                    raise InputError(f"{self.text} gives {key} twice.")
                grids[key] = values
        return name, grids

    def existing_file(self) -> str | None:
        """A plus sign in the path of a file that exists, such as c++/cell.py, joins nothing."""
        match = _FILE.match(self.rest)
        with suppress(OSError, RuntimeError):  # it is no valid path
            if match and "+" in match[1] and Path(match[1]).expanduser().is_file():
                return self.take(_FILE)
        return None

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
        """Read items that commas separate, and the bracket that closes them."""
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
        """Read and return what the pattern matches here, if anything."""
        match = pattern.match(self.rest)
        return match[0].strip() if match and self.skip(match[0]) else None

    def skip(self, mark: str) -> bool:
        """Pass over this text if it comes next, and return whether it did."""
        if found := self.rest.startswith(mark):
            self.rest = self.rest[len(mark) :].lstrip()
        return found

    def expected(self, what: str) -> InputError:
        where = f"at {self.rest[:20]!r}" if self.rest else "at its end"
        return InputError(f"Cannot read the spec {self.text[:200]!r}: expected {what} {where}.")
