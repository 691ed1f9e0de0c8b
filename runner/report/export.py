"""A folder's results as text for other programs and for papers."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

from runner.contracts.errors import InputError
from runner.report import tables, wording
from runner.report.fields import Row, curve_fields, pair_row, run_rows
from runner.report.summary import Pair, by_task, summarise
from runner.store import Store
from runner.words import listed


def export(
    folder: Path,
    format: Literal["json", "csv", "markdown", "latex"] = "json",
    *,
    summary: bool = False,
    curves: bool = False,
) -> Iterator[str]:
    """The text, piece by piece."""
    if curves and (summary or format != "json"):
        raise InputError("--curves adds to the rows of runs: use --format json and no --summary.")
    with Store.open(folder) as store:
        pairs = summarise(store.records())
        rows = list(map(pair_row, pairs)) if summary else run_rows(pairs)
        if format == "json":
            yield from tables.as_json(
                row | curve_fields(store.curves(row["key"])) if curves else row for row in rows
            )
        elif format == "csv":
            yield tables.as_csv(rows)
        elif rows:
            write = tables.as_markdown if format == "markdown" else tables.as_latex
            yield write(_for_readers(pairs), _footnotes(pairs)) if summary else write(rows)


def _for_readers(pairs: Sequence[Pair]) -> list[Row]:
    """The summary as a paper would print it, less the columns that no row fills."""
    rows = [
        {
            "Task": pair.task_label + "†" * (not pair.facts.held_out),
            "Architecture": pair.label,
            "Metric": wording.METRICS[pair.facts.metric],
            "Baseline": wording.figure(pair.facts, pair.facts.baseline),
            "Median": wording.median(pair),
            "Range": wording.span(pair.facts, pair.range),
            "95% interval": wording.span(pair.facts, pair.interval),
            "Solved": wording.solved(pair),
            "Updates": wording.count(pair.updates_to_solve),
            "Rate": f"{pair.lr:g}" if pair.scored else wording.NOTHING,
            "Parameters": wording.count(pair.parameters),
        }
        for pair in pairs
    ]
    filled = [name for name in rows[0] if any(row[name] != wording.NOTHING for row in rows)]
    return [{name: row[name] for name in filled} for row in rows]


def _footnotes(pairs: Sequence[Pair]) -> list[str]:
    notes = [f"† {wording.NOT_HELD_OUT}"] * any(not pair.facts.held_out for pair in pairs)
    for task, group in by_task(pairs).items():
        if finding := wording.against_simple_predictors(group):
            notes.append(f"On {task}: {finding}")
        for pair in group:
            notes += [f"On {task}, {pair.label}: {mishap}" for mishap in wording.mishaps(pair)]
            notes += [f"On {task}, {pair.label}: {wording.SKIPS_THE_DELAY}"] * pair.skips_the_delay
    for scheme, labels in wording.initialisations(pairs).items():
        notes.append(f"Initialisation of {listed(labels)}: {scheme}.")
    return notes
