"""What a sweep has to tell while it runs. The command line shows it, in cli/progress.py."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeAlias

from runner.records import Outcome
from runner.scheduling.runs import Run

Advance: TypeAlias = Callable[[Run, Outcome], None]
"""Called for each run as it finishes."""


class Listener:
    """Hears of a sweep's progress, and by default does nothing with it."""

    def say(self, message: str) -> None:
        """Take a message for the user."""

    @contextmanager
    def training(self, runs: Sequence[Run]) -> Iterator[Advance]:
        """Surround the training of these runs."""
        yield lambda run, outcome: None


SILENT = Listener()
