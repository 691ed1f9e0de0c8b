"""A CSV file to columns of numbers on an unbroken timeline."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from runner.contracts.task import Array
from runner.data.columns import count_rows, only_series, read_numbers, read_times, time_columns
from runner.data.reading import Reading, Repeats
from runner.data.sheet import Sheet
from runner.data.stamps import IGNORE, in_order
from runner.data.survey import find_layout
from runner.data.timeline import Timeline, lay_out
from runner.words import plural

ROW = "row"
"""What stands for time in a file without dates."""


@dataclass(frozen=True)
class Table:
    """Oldest first, with a row for every time on the timeline, present in the file or not."""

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
        timeline, present = lay_out(times)
        every = np.full((len(timeline.times), len(names)), np.nan)
        every[present] = values
        first, last = timeline.written(times[[0, -1]])
        period = "no dates" if time_name == ROW else f"{first} to {last}, {timeline.period}"
        counts = {"row": len(every) - len(times), "value": int(np.isnan(values).sum())}
        gaps = ", ".join(_counted(counts, "missing")) or "no gaps"
        note = f"{source}: {len(times):,} rows of {', '.join(names)}; {period}; {gaps}"
        return Table(names, every, time_name, timeline, note)


def read_table(
    file: Path, column: str | None = None, others: Sequence[str] = (), how: Reading | None = None
) -> Table:
    """`column`, which may be left out where there is only one, and then the `others`."""
    how = how or Reading()
    sheet = Sheet(file, how.separator, how.encoding)
    with sheet.database:
        layout = find_layout(sheet)
        named = [layout.find(name, "inputs") for name in others]
        chosen = [] if column is None else [layout.find(column, "column")]
        clocks = time_columns(layout, how, chosen + named)
        columns = list(dict.fromkeys([*(chosen or [only_series(layout, clocks + named)]), *named]))
        rows = sheet.ask("rowid", layout.where)
        if clocks and how.dates != "ignore":
            times, time_name = read_times(layout, clocks, rows, how), layout.names[clocks[0]]
        else:
            times, time_name = count_rows(sheet, rows, how), ROW
        values = np.stack([read_numbers(layout, each, rows, how) for each in columns], axis=1)
        distinct, merged = _in_time_order(sheet, rows, times, values, how.repeats)
    names = [layout.names[each] for each in columns]
    table = Table.over(distinct, merged, time_name, names, file.name)
    remarks = [] if in_order(times) else ["sorted by time"]
    remarks += _counted({"repeated row": len(times) - len(distinct)}, "merged")
    remarks += _counted({"line": layout.footer}, "below the table left out")
    return replace(table, note="; ".join([table.note, *remarks]))


def _counted(things: dict[str, int], fate: str) -> list[str]:
    return [f"{plural(n, thing)} {fate}" for thing, n in things.items() if n]


def _in_time_order(
    sheet: Sheet, rows: Array, times: Array, values: Array, repeats: Repeats | None
) -> tuple[Array, Array]:
    """Each time once, oldest first."""
    order = np.argsort(times, kind="stable")
    times, values = times[order], values[order]
    again = np.flatnonzero(times[1:] == times[:-1]) + 1
    if not len(again):
        return times, values
    if repeats is None:
        raise sheet.refuse(
            rows[order[again].min()],
            f"the date repeats an earlier row's ({len(again):,} such rows). Add repeats=mean (or "
            f"sum, first, last) to merge them, or {IGNORE}.",
        )
    groups = pd.DataFrame(values).groupby(times)
    merged = groups.sum(min_count=1) if repeats == "sum" else groups.agg(repeats)
    return np.unique(times), merged.to_numpy()
