"""What the user sees while runs train, all of it on standard error."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from rich import progress

from runner.cli.output import say, stderr
from runner.records import Outcome, Record
from runner.scheduling.listener import Advance, Listener
from runner.scheduling.runs import Run

LOG_SECONDS = 30
"""How often a log file, which cannot show a bar, gets a line."""


def conclude(records: Sequence[Record]) -> int:
    """Say how many runs failed, if any did, and return the exit status."""
    if failed := sum(record.outcome.status == "failed" for record in records):
        say(f"{failed:,} of {len(records):,} runs failed. The same command tries them again.")
    return int(failed > 0)


class Terminal(Listener):
    """Shows a sweep's messages, and a progress bar while it trains."""

    def say(self, message: str) -> None:
        say(message)

    @contextmanager
    def training(self, runs: Sequence[Run]) -> Iterator[Advance]:
        shown = _Progress(runs)
        shown.bar.start()
        try:
            yield shown.advance
        finally:
            if not shown.bar.disable:
                shown.bar.stop()


class _Progress:
    """A bar weighted by each run's expected time, with each distinct message shown once."""

    def __init__(self, runs: Sequence[Run]) -> None:
        self._done, self._total = 0, len(runs)
        self._said: set[tuple[str, str]] = set()
        self._logged = time.monotonic()
        self.bar = progress.Progress(
            "{task.description}",
            progress.BarColumn(),
            progress.TimeElapsedColumn(),
            progress.TimeRemainingColumn(),
            "left",
            console=stderr,
            transient=True,
            refresh_per_second=4,
            speed_estimate_period=600,
            disable=not runs or not (stderr.is_terminal or stderr.is_jupyter),
        )
        self._task = self.bar.add_task(self._count(), total=sum(run.group.cost for run in runs))

    def advance(self, run: Run, outcome: Outcome) -> None:
        self._done += 1
        self.bar.update(self._task, advance=run.group.cost, description=self._count())
        architecture = run.group.architecture
        if outcome.status == "failed" and self._is_new(architecture, outcome.reason):
            say(f"Failed: {run}\n{outcome.reason}")
        if outcome.engine_reason and self._is_new("", outcome.engine_reason):
            say(f"{architecture} runs on torch: {outcome.engine_reason}")
        if self.bar.disable and time.monotonic() - self._logged > LOG_SECONDS:
            self._logged = time.monotonic()
            left = self.bar.tasks[0].time_remaining
            say(self._count() + (f", about {left:.0f} s left" if left else ""))

    def _count(self) -> str:
        return f"{self._done:,} of {self._total:,} runs"

    def _is_new(self, subject: str, message: str | None) -> bool:
        before = len(self._said)
        self._said.add((subject, message or ""))
        return len(self._said) > before
