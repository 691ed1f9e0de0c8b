"""What the user sees while runs train, all of it on standard error."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from itertools import count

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
        """A bar weighted by each run's expected time. Each distinct message is shown once."""
        bar = progress.Progress(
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
        counts = (f"{done:,} of {len(runs):,} runs" for done in count())
        task = bar.add_task(next(counts), total=sum(run.group.cost for run in runs))
        logged, said = time.monotonic(), set[object]()

        def say_once(subject: object, message: str) -> None:
            if subject not in said:
                said.add(subject)
                say(message)

        def advance(run: Run, outcome: Outcome) -> None:
            nonlocal logged
            architecture, done = run.group.architecture, next(counts)
            bar.update(task, advance=run.group.cost, description=done)
            if outcome.status == "failed":
                say_once((architecture, outcome.reason), f"Failed: {run}\n{outcome.reason}")
            if reason := outcome.engine_reason:
                say_once(reason, f"{architecture} runs on torch: {reason}")
            if bar.disable and time.monotonic() - logged > LOG_SECONDS:
                logged, left = time.monotonic(), bar.tasks[0].time_remaining
                say(f"{done}, about {left:.0f} s left" if left else done)

        with nullcontext() if bar.disable else bar:  # even a disabled bar prints a blank line
            yield advance
