"""Running checks. A check returns what it found, or raises an error that says what to change."""

import inspect
import traceback
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from runner.contracts.errors import InputError

Subject = TypeVar("Subject")


@dataclass(frozen=True)
class Checked:
    name: str
    passed: bool
    words: str


def require(condition: object, advice: str) -> None:
    if not condition:
        raise InputError(advice)


def run_checks(
    checks: Sequence[Callable[[Subject], str]], subject: Subject, plugin: object
) -> Iterator[Checked]:
    """Each check's result. The others rely on the first, so they are left out if it fails."""
    for check in checks:
        name = check.__name__.replace("_", " ")
        try:
            yield Checked(name, True, check(subject))
        except Exception as error:  # whatever a plug-in raises is a finding about it
            yield Checked(name, False, explain(error, plugin))
            if check is checks[0]:
                return


def explain(error: Exception, plugin: object) -> str:
    """The error, with the plug-in's own last line before it."""
    if isinstance(error, InputError):
        return str(error)
    own = {each.__code__.co_filename for each in vars(plugin).values() if inspect.isfunction(each)}
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename in own]
    words = f"{type(error).__name__}: {error}"
    if not frames:
        return words
    return f"{words}\n{Path(frames[-1].filename).name}:{frames[-1].lineno}: {frames[-1].line}"
