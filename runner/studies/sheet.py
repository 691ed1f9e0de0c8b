"""A study's results and verdicts, for the terminal and for the report."""

from collections.abc import Mapping, Sequence
from textwrap import fill
from typing import Any

from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from runner.report import wording
from runner.studies.definition import Study
from runner.studies.measures import Entry, Results
from runner.studies.verdicts import Finding, conclusion, summary
from runner.words import printable

_COLOURS = {"holds": "green", "fails": "red", "unclear": "yellow", "not tested": "dim"}


def document(
    name: str, study: Study, setting: str, found: Sequence[Finding], charts: Sequence[str]
) -> dict[str, Any]:
    return {
        "title": f"Study: {name}",
        "question": f"{study.question} {setting}",
        "verdict": conclusion(found),
        "columns": ["claim", "verdict", "test", "measured", "reference"],
        "rows": [[f.claim.says, f.verdict, f.needed, f.measured, f.claim.reference] for f in found],
        "charts": list(charts),
    }


def print_study(study: Study, setting: str, results: Results, found: Sequence[Finding]) -> None:
    console = Console(highlight=False, markup=False)
    console.print(study.question, style="bold")
    console.print(f"{setting}\n")
    for task, entries in results.items():
        facts = next(iter(entries.values())).pair.facts
        console.print(Text.assemble((task, "bold"), f": {wording.yardsticks(facts)}"))
        console.print(_table(study, entries, study.published.get(task, {})))
        for row, entry in entries.items():
            for mishap in wording.mishaps(entry.pair):
                console.print(f"{row}: {printable(mishap)}", style="yellow")
        console.print()
    for finding in found:
        verdict = (finding.verdict, _COLOURS[finding.status])
        console.print(Text.assemble((finding.claim.says, "bold"), " – ", verdict))
        details = Table.grid("", "", padding=(0, 2))
        details.add_row("test", finding.needed)
        details.add_row("measured", finding.measured)
        if finding.claim.reference:
            details.add_row("reference", finding.claim.reference)
        console.print(Padding(details, (0, 0, 0, 2), expand=False))
    console.print(f"\n{conclusion(found)}", style="bold")


def _table(study: Study, entries: Mapping[str, Entry], published: Mapping[str, float]) -> Table:
    """Medians over the seeds, and each seed's value of the first measure."""
    first, *others = study.measures
    measure = next(iter(entries.values())).measure
    words = measure(first).words
    values = [entry.values(first) for entry in entries.values()]
    columns = {measure(first).label: [words(summary(seeds)) for seeds in values]}
    if study.best_seed:
        columns["best seed"] = [words(summary(seeds, "max")) for seeds in values]
    if published:
        columns["paper"] = [words(published.get(row, float("nan"))) for row in entries]
    for name in others:
        medians = (summary(entry.values(name)) for entry in entries.values())
        columns[measure(name).label] = list(map(measure(name).words, medians))
    columns["lr"] = [f"{entry.pair.lr:g}" for entry in entries.values()]
    if any(len(set(seeds)) > 1 for seeds in values):
        columns["each seed"] = [" ".join(map(words, seeds)) for seeds in values]
    table = Table(box=None, pad_edge=False, header_style="dim")
    table.add_column("median of", no_wrap=True)
    for heading in columns:
        table.add_column(fill(heading, 10), justify="right", no_wrap=heading != "each seed")
    for cells in zip(entries, *columns.values(), strict=True):
        table.add_row(*cells)
    return table
