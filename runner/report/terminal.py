"""The summary in a terminal. Every name goes through `Text`, so none is read as markup."""

from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

from runner.records import Record
from runner.report import wording
from runner.report.names import printable
from runner.report.summary import Pair, by_task, progress, summarise


def print_summary(records: Iterable[Record], console: Console | None = None) -> None:
    """A table for each task, a row for each architecture, and every seed in the row."""
    console = console or Console(highlight=False)
    pairs = summarise(records)
    for group in by_task(pairs).values():
        facts = wording.task_facts(group)
        console.print(_text(group[0].task, "bold"))
        console.print(_text(wording.yardsticks(facts)))
        if scored := [pair for pair in group if pair.scored]:
            console.print(_table(scored))
        for pair in group:
            for mishap in wording.mishaps(pair):
                console.print(_text(f"{pair.label}: {mishap}", "yellow"))
        for caveat in wording.caveats(group):
            console.print(_text(caveat, "dim"))
        if finding := wording.against_simple_predictors(group):
            console.print(_text(finding, "bold"))
        console.print()
    if schemes := wording.initialisations(pairs):
        console.print(_text("Initialisation", "bold"))
        for scheme, labels in schemes.items():
            console.print(_text(f"{', '.join(labels)}: {scheme}"))


def _table(pairs: Sequence[Pair]) -> Table:
    facts = pairs[0].facts
    columns = {
        "median": [wording.figure(facts, pair.median) for pair in pairs],
        "range": [wording.span(facts, pair.range) for pair in pairs],
        "95% interval": [wording.span(facts, pair.interval) for pair in pairs],
        "solved": [wording.solved(pair) for pair in pairs],
        "updates": [wording.count(pair.updates_to_solve) for pair in pairs],
        "lr": [f"{pair.lr:g}" for pair in pairs],
    }
    if not any(pair.interval for pair in pairs):
        del columns["95% interval"]
    if facts.threshold is None:
        del columns["solved"], columns["updates"]
    table = Table(box=None, pad_edge=False, header_style="dim")
    table.add_column(overflow="fold")
    for heading in columns:
        table.add_column(heading, justify="right", no_wrap=True)
    table.add_column("each seed", style="dim", overflow="fold")
    for pair, *cells in zip(pairs, *columns.values(), strict=True):
        seeds = " ".join(wording.figure(facts, score).rjust(4) for score in pair.scores)
        table.add_row(_text(pair.label, _colour(pair)), *cells, seeds)
    return table


def _colour(pair: Pair) -> str:
    return "green" if pair.median is not None and progress(pair.facts, pair.median) >= 1 else ""


def _text(words: str, style: str = "") -> Text:
    return Text(printable(words), style)
