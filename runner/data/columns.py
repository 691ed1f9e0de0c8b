"""Which columns are the time and the series, and the values in them."""

import numpy as np

from runner.contracts.errors import InputError
from runner.contracts.task import Array
from runner.data.layout import Layout, key
from runner.data.numbers import Column, Decimal, evident_decimal, is_number, likely_marker
from runner.data.reading import Reading
from runner.data.sheet import Sheet
from runner.data.stamps import Stamps, in_order


def time_columns(layout: Layout, how: Reading, taken: list[int]) -> list[int]:
    """A date and perhaps a time of day; or year, month, day and hour; or a count; or nothing."""
    dated = layout.having("date") if how.time is None else [layout.find(how.time, "time")]
    if len(dated) > 1 and how.dates != "ignore":
        raise layout.refuse(
            f"{layout.listed(dated)} all hold dates. Name one, as in time={dated[0] + 1}."
        )
    free = {
        key(name): column
        for column, name in enumerate(layout.names)
        if column not in taken and layout.kinds[column] != "empty"
    }
    if dated:
        hours = layout.having("clock") or [free[name] for name in ("hour", "hr") if name in free]
        return dated + (hours[:1] if hours and _needs_clock(layout, dated[0]) else [])
    if "year" in free and "quarter" in free and "month" not in free:
        return [free["year"], free["quarter"]]
    if "year" in free:
        parts = ["year", "month", "day", "hour", "minute"]
        return [free[name] for at, name in enumerate(parts) if set(parts[: at + 1]) <= set(free)]
    timely = [column for column in free.values() if layout.is_timely(column)]
    return (timely or layout.having("clock"))[:1]


def _needs_clock(layout: Layout, column: int) -> bool:
    """Whether days repeat. If not, a time beside them, such as that of sunrise, is mere data."""
    if layout.kinds[column] != "date" or any(":" in row[column] for row in layout.sample):
        return False
    repeats = f"count(distinct {layout.sheet.cell(column)}) < count(*)"
    return bool(layout.sheet.ask(repeats, layout.where)[0])


def only_series(layout: Layout, taken: list[int]) -> int:
    series = [column for column in layout.having("number") if column not in taken]
    # pandas and R write their row numbers under no name.
    series = [c for c in series if layout.names[c] != f"column {c + 1}"] or series
    if len(series) == 1:
        return series[0]
    if not series:
        raise layout.refuse("no column of numbers is left to forecast. Name one with column=.")
    raise layout.refuse(
        f"several columns hold numbers: {layout.listed(series)}. Name one with column=."
    )


def read_times(layout: Layout, columns: list[int], rows: Array, how: Reading) -> Array:
    cells = [layout.sheet.cell(column) for column in columns]
    joints = [" "] if layout.kinds[columns[0]] == "date" else ["-", "-", " ", ":"]
    if len(columns) == 2 and key(layout.names[columns[1]]) == "quarter":
        joints, cells[1] = ["Q"], f"ltrim({cells[1]}, 'Qq')"
    rest = (f" || '{joint}' || {cell}" for joint, cell in zip(joints, cells[1:], strict=False))
    source = cells[0] + "".join(rest)
    stamps = Stamps(layout.sheet, source, layout.where, rows)
    times = stamps.read(how.dates)
    if times.dtype.kind == "M":
        return times
    name = layout.names[columns[0]]
    if how.time is None and times.min() > 10_000 and times.max() < 80_000:
        raise stamps.refuse(0, f"{times[0]:g} may be a spreadsheet's date. If so, add dates=excel")
    if how.time is None and not in_order(times):
        turn = int(np.flatnonzero(np.diff(times) * np.sign(times[-1] - times[0] or 1) < 0)[0]) + 1
        cause = f"{name!r} is out of order here. Add time={columns[0] + 1} to sort by it"
        raise stamps.refuse(turn, cause)
    return times


def count_rows(sheet: Sheet, rows: Array, how: Reading) -> Array:
    """What stands for time without dates. A spreadsheet saves a lone empty cell as a blank line."""
    if sheet.width > 1 or len(rows) < 2 or how.dates == "ignore":
        return np.arange(1.0, len(rows) + 1)
    apart = np.diff(sheet.lines_of(rows))
    apart //= apart.min()  # some files are double-spaced
    if apart.max() > 1 and how.unreadable == "refuse":
        raise sheet.refuse(
            rows[1 + np.argmax(apart > 1)],
            "the blank line above may be a missing value. Add unreadable=missing if it is, or "
            "dates=ignore to pass over blank lines.",
        )
    return np.append(1.0, apart).cumsum()


def read_numbers(layout: Layout, index: int, rows: Array, how: Reading) -> Array:
    sheet, name = layout.sheet, layout.names[index]
    cells = sheet.ask(sheet.cell(index), layout.where).tolist()
    column = Column(cells, {each for each in how.missing if isinstance(each, str)})
    values, unread = column.values(how.decimal or _decimal(layout, column, rows))
    if len(unread) and np.isnan(values).all():
        cause = f"{name!r} holds no numbers, but the likes of {cells[unread[0]][:40]!r}."
        raise sheet.refuse(rows[unread[0]], cause)
    if len(unread) and how.unreadable == "refuse":
        more = f", nor are {len(unread) - 1:,} more" if len(unread) > 1 else ""
        raise sheet.refuse(
            rows[unread[0]],
            f"{cells[unread[0]][:40]!r} in {name!r} is not a number like the others{more}. "
            "Correct the file, or add unreadable=missing to leave such cells out.",
        )
    numeric = [str(each) for each in how.missing if is_number(str(each))]
    markers = [Column([each]).values(evident_decimal([each]) or "point")[0][0] for each in numeric]
    values[np.isin(values, markers)] = np.nan
    if np.isnan(values).all():
        raise InputError(f"{sheet.file.name} has no values in {name!r}.")
    if (marker := likely_marker(values[~np.isin(values, how.real)])) is not None:
        found = np.flatnonzero(values == marker)
        raise sheet.refuse(
            rows[found[0]],
            f"{marker:.15g} is in {len(found):,} of the rows of {name!r}, far from its other "
            f"values. Add missing={marker:.15g} if it marks a gap, or real={marker:.15g} if not.",
        )
    return values


def _decimal(layout: Layout, column: Column, rows: Array) -> Decimal:
    """From the column itself, or from the others; 1,234 and 1.234 alone do not say."""
    if (mark := column.evident_decimal()) or not len(doubtful := column.doubtful()):
        return mark or "point"
    cell = column.cells[doubtful[0]]
    if "." in cell and ";" not in layout.sheet.tail:
        return "point"
    neighbours = (row[each] for row in layout.sample for each in layout.having("number"))
    if mark := column.implied_decimal() or evident_decimal(neighbours):
        return mark
    if layout.sheet.width > 1 and not set(";|\t") & set(layout.sheet.tail):
        return "point"  # where the comma separates columns
    raise layout.sheet.refuse(
        rows[doubtful[0]],
        f"{cell!r} may have decimals or thousands. Add decimal=point if the file writes a half as "
        "0.5, or decimal=comma if as 0,5.",
    )
