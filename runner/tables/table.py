"""Reads a CSV file as columns of numbers, with a row for every time from the first to the last."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from runner.contracts.task import Array
from runner.tables.cells import CellGrid
from runner.tables.columns import count_rows, only_series, read_numbers, read_times, time_columns
from runner.tables.layout_search import find_layout
from runner.tables.reading import Reading, Repeats
from runner.tables.timeline import Timeline, make_timeline
from runner.tables.timestamps import IGNORE_DATES_HINT, in_order
from runner.words import plural

ROW = "row"
"""The name of the time column in a file without dates, where time is the row's number."""


@dataclass(frozen=True)
class Table:
    """Columns of numbers, oldest row first. A time that the file skips has a row of NaN."""

    names: list[str]
    values: Array
    """(rows, columns), NaN where there is no value."""
    time_name: str
    timeline: Timeline
    note: str
    """One line on what was read."""

    @staticmethod
    def over(times: Array, values: Array, time_name: str, names: list[str], source: str) -> "Table":
        """A table of (rows, columns) `values` at rising `times`: datetime64[us], or a count."""
        timeline, present = make_timeline(times)
        every = np.full((len(timeline.times), len(names)), np.nan)
        every[present] = values
        first, last = timeline.written(times[[0, -1]])
        period = "no dates" if time_name == ROW else f"{first} to {last}, {timeline.period}"
        counts = {"row": len(every) - len(times), "value": int(np.isnan(values).sum())}
        gaps = ", ".join(_count_phrases(counts, "missing")) or "no gaps"
        note = f"{source}: {len(times):,} rows of {', '.join(names)}; {period}; {gaps}"
        return Table(names, every, time_name, timeline, note)


def read_table(
    file: Path, column: str | None = None, others: Sequence[str] = (), how: Reading | None = None
) -> Table:
    """A table of `column` and then the `others`. With one column of numbers, it needs no name."""
    how = how or Reading()
    grid = CellGrid(file, how.separator, how.encoding)
    with grid.database:
        layout = find_layout(grid)
        named = [layout.find(name, "inputs") for name in others]
        chosen = [] if column is None else [layout.find(column, "column")]
        time_places = time_columns(layout, how, chosen + named)
        chosen = chosen or [only_series(layout, time_places + named)]
        columns = list(dict.fromkeys(chosen + named))
        rows = grid.select("rowid", layout.where)
        if time_places and how.dates != "ignore":
            times, time_name = (
                read_times(layout, time_places, rows, how),
                layout.names[time_places[0]],
            )
        else:
            times, time_name = count_rows(grid, rows, how), ROW
        values = np.stack([read_numbers(layout, each, rows, how) for each in columns], axis=1)
        distinct, merged = _in_time_order(grid, rows, times, values, how.repeats)
    names = [layout.names[each] for each in columns]
    table = Table.over(distinct, merged, time_name, names, file.name)
    remarks = [] if in_order(times) else ["sorted by time"]
    remarks += _count_phrases({"repeated row": len(times) - len(distinct)}, "merged")
    remarks += _count_phrases({"line": layout.footer}, "below the table left out")
    return replace(table, note="; ".join([table.note, *remarks]))


def _count_phrases(counts: dict[str, int], what_happened: str) -> list[str]:
    return [f"{plural(n, thing)} {what_happened}" for thing, n in counts.items() if n]


def _in_time_order(
    grid: CellGrid, rows: Array, times: Array, values: Array, repeats: Repeats | None
) -> tuple[Array, Array]:
    """The distinct times, oldest first, and their values. Rows of one time are merged."""
    order = np.argsort(times, kind="stable")
    times, values = times[order], values[order]
    again = np.flatnonzero(times[1:] == times[:-1]) + 1
    if not len(again):
        return times, values
    if repeats is None:
        raise grid.error_at(
            rows[order[again].min()],
            f"the date repeats an earlier row's ({len(again):,} such rows). Add repeats=mean (or "
            f"sum, first, last) to merge them, or {IGNORE_DATES_HINT}.",
        )
    groups = pd.DataFrame(values).groupby(times)
    merged = groups.sum(min_count=1) if repeats == "sum" else groups.agg(repeats)
    return np.unique(times), merged.to_numpy()
