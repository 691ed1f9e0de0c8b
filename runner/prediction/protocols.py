"""What `generate` and `forecast` ask of a task. Any task that has these methods will do."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeAlias, runtime_checkable

from runner.contracts.task import Array, Batch

Predict: TypeAlias = Callable[[Batch], Array]
"""A trained network: a batch to its outputs, (time, batch, size)."""


@runtime_checkable
class Spelling(Protocol):
    """Text to symbols and back. A task without it is spelled by its symbols' names and spaces."""

    def encode(self, text: str) -> list[int]:
        """A prompt as input symbols."""

    def decode(self, symbols: Sequence[int]) -> str:
        """Output symbols as text."""


@dataclass(frozen=True)
class Series:
    """Values in the user's units, over datetime64 or a count."""

    times: Array
    values: Array


@dataclass(frozen=True)
class Outlook:
    """A series, what a network made of its test part, and what it expects next."""

    time_name: str
    name: str
    history: Series
    tested: Series
    """The predictions, one row ahead, for the test rows."""
    future: Series
    labels: Sequence[str]
    """The future's times, as they are to be printed."""


@runtime_checkable
class Forecaster(Protocol):
    def outlook(self, predict: Predict, rows: int | None) -> Outlook:
        """The next `rows` rows; by default, as many as the network was trained for."""
