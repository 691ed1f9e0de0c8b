"""The summary in a terminal. Every name goes through `Text`, so none is read as markup."""

from collections.abc import Iterable, Iterator, Sequence
from textwrap import fill

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from runner.records import Record
from runner.report import wording
from runner.report.summary import Pair, by_task, summarise
from runner.words import printable

MOST_SEEDS = 50


def print_summary(records: Iterable[Record], console: Console | None = None) -> None:
    """A table for each task, a row for each architecture, and every seed in the row."""
    console = console or Console(highlight=False)
    pairs = summarise(records)
    for group in by_task(pairs).values():
        facts = wording.task_facts(group)
        console.print(_text(group[0].task, "bold"))
        console.print(_text(wording.yardsticks(facts)))
        if scored := [pair for pair in group if pair.scored]:
            console.print(*_table(scored, console.width), sep="\n")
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


def _table(pairs: Sequence[Pair], width: int) -> Iterator[Text]:
    """No figure is ever cut: a name or seeds that do not fit take a line of their own."""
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
    aligned = [_aligned(heading, *cells) for heading, cells in columns.items()]
    head, *rows = ("  ".join(cells) for cells in zip(*aligned, strict=True))
    seeds = [_each_seed(pair) for pair in pairs]
    spare, for_seeds = width - len(head), 2 + max(len("each seed"), *map(len, seeds))
    beside = spare - for_seeds >= 2
    indent = min(max(cell_len(pair.label) for pair in pairs) + 2, spare - for_seeds * beside)
    yield _text(" " * indent + head + "  each seed" * beside, "dim")
    for pair, row, each_seed in zip(pairs, rows, seeds, strict=True):
        label = _text(pair.label, "green" if pair.mostly_solved else "")
        if label.cell_len + 2 > indent:
            yield label
            label = Text()
        gap = " " * (indent - label.cell_len)
        yield Text.assemble(label, gap, row, (f"  {each_seed}" * beside, "dim"))
        if not beside:
            margin = " " * indent
            lines = fill(
                each_seed,
                width,
                initial_indent=f"{margin}seeds: ",
                subsequent_indent=margin + " " * 7,
            )
            yield Text(lines, "dim")


def _each_seed(pair: Pair) -> str:
    listed = " ".join(wording.figure(pair.facts, x).rjust(4) for x in pair.scores[:MOST_SEEDS])
    rest = len(pair.scores) - MOST_SEEDS
    return f"{listed} and {rest:,} more, which export lists" if rest > 0 else listed


def _aligned(*cells: str) -> list[str]:
    return [cell.rjust(max(map(len, cells))) for cell in cells]


def _text(words: str, style: str = "") -> Text:
    return Text(printable(words), style)
