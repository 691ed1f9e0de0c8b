"""Telling a table's header and rows from the titles above it and the notes below it."""

import re
from collections.abc import Sequence

import numpy as np

from runner.contracts.errors import InputError
from runner.data.dates import is_clock, is_date
from runner.data.layout import Kind, Layout, is_time_name
from runner.data.numbers import Column, is_number
from runner.data.shapes import is_empty
from runner.data.sheet import Sheet

MARGIN = 100
"""The most lines of titles above a table, or of notes below it."""
MOST_COLUMNS = 1000

_TOTAL = re.compile(
    r"(grand |sub)?(totals?|sum|summe|gesamt|mean|average|avg|min|max)\b|合[计計]", re.I
)
_DOTTED_CLOCK = re.compile(r"(00\.\d\d|\d\d?\.00)\.\d\d")  # no date has a day or a month 00
_DECIMAL_COMMA = re.compile(r"[-+]?\d+(\.\d{3})*,\d*")
_BAD_DATE = re.compile(r"[\d\W]*\d\d[\d\W]*|\d+\W\w+\W+\d+|\d{4}-\d.*")
_BAD_NUMBER = re.compile(r"\W*\d[\d\W]*|[a-z]+\.? -?\d+([.,]\d+)?|[-+]?(?i:inf(inity)?)")


def find_layout(sheet: Sheet) -> Layout:
    if sheet.width > MOST_COLUMNS:
        raise InputError(
            f"{sheet.file.name} has {sheet.width:,} columns, and the limit is {MOST_COLUMNS:,}. "
            "A series runs down a column, one row for each time."
        )
    stride = sheet.height // MARGIN + 1
    rows = sheet.rows(f"least(rowid, {sheet.height} - rowid) <= {MARGIN} or rowid % {stride} = 0")
    rows = {row: cells for row, cells in rows.items() if any(cells)}
    _check_separator(sheet, rows)
    survey = _Survey(rows)
    header = survey.header()
    if "number" not in survey.kinds or not (body := survey.body(header)):
        hint = (
            " It reads as one column: look for a stray quote, or add separator=space or the like."
        )
        alone = sheet.width == 1 and len(rows) > 1
        raise InputError(f"{sheet.file.name} has no column of numbers.{hint * alone}")
    start, stop = body[0], body[-1] + 1
    labels = [""] * sheet.width if header is None else rows[header]
    names = [label or f"column {column + 1}" for column, label in enumerate(labels)]
    sample = [cells for row, cells in rows.items() if start <= row < stop]
    footer = sum(row >= stop for row in rows)
    layout = Layout(sheet, names, survey.kinds, start, stop, header, footer, sample)
    if header is not None:
        _check_width(layout, max(column for column, label in enumerate(labels) if label) + 1)
    elif sheet.width == 2 and not sheet.separator and _only_decimals(sample, sheet.tail):
        raise layout.refuse(
            "this may be one number with a decimal comma, or two columns. "
            "Add separator=semicolon for the first, or separator=comma for the second."
        )
    return layout


def kind(cell: str) -> Kind:
    if is_empty(cell):
        return "empty"
    if is_date(cell):
        return "date"
    return "clock" if is_clock(cell) else "number" if is_number(cell) else "text"


class _Survey:
    """Tells the table's rows from the rest, given a sheet's first and last rows and some others."""

    def __init__(self, rows: dict[int, list[str]]) -> None:
        self.rows = rows
        self.seen = {row: [kind(cell) for cell in cells] for row, cells in rows.items()}
        self.kinds = [_commonest(column) for column in zip(*self.seen.values(), strict=True)]
        for column, each in enumerate(self.kinds):
            if each == "date" and any(
                _DOTTED_CLOCK.fullmatch(row[column]) for row in rows.values()
            ):
                self.kinds[column] = "clock"
        self.dated = [column for column, each in enumerate(self.kinds) if each == "date"]
        self.valued = [c for c, each in enumerate(self.kinds) if each in ("date", "number")]

    def is_data(self, row: int) -> bool:
        """A dated row or, in a table without dates, one with more numbers than words."""
        found = [self.seen[row][column] for column in self.dated or self.valued]
        return "date" in found if self.dated else found.count("number") > found.count("text")

    def is_faulty(self, row: int) -> bool:
        """A row of the table with a bad cell, which must not pass for a title or a note."""
        cells = [self.rows[row][column] for column in self.dated or self.valued]
        if self.dated:
            return any(map(_BAD_DATE.fullmatch, cells))
        missing = all(map(is_empty, cells)) and any(cell.strip("-") for cell in cells)
        return missing or any(map(_BAD_NUMBER.fullmatch, cells))

    def is_numbered(self) -> bool:
        """Whether the first row is the 0, 1, 2 that pandas writes over columns with no name."""
        first, *rest = list(self.rows.values())[:MARGIN]
        labels = first if first[0] else first[1:]
        if len(rest) < 2 or labels != [str(place) for place in range(len(labels))]:
            return False
        # A series may well begin at 0, but not with a longer step than any that follows.
        values, _ = Column([cells[0] for cells in rest]).values("point")
        return not first[0] or abs(values[0]) > np.fmax.reduce(np.abs(np.diff(values)))

    def header(self) -> int | None:
        if self.is_numbered():
            return next(iter(self.rows))
        # A title may hold a date or a number, so the table is sure only from three rows on end.
        order = list(self.rows)
        runs = (row for at, row in enumerate(order) if all(map(self.is_data, order[at : at + 3])))
        sure = next(runs, MARGIN)
        used = [column for column, each in enumerate(self.kinds) if each != "empty"]

        def merit(row: int) -> tuple[int, bool, int]:
            """A header names the most columns; a row of units may too, but it names no time."""
            cells = [self.rows[row][column] for column in used]
            return len(set(cells) - {""}), any(map(is_time_name, cells)), row

        above = [
            row
            for row in order
            if row < sure and not self.is_data(row) and not self.is_faulty(row)
            if any(self.rows[row][column] for column in self.valued)
        ]
        best = max(above, key=merit, default=None)
        only_a_title = best is not None and merit(best)[0] == 1 and len(used) > 2
        return None if only_a_title else best

    def body(self, header: int | None) -> list[int]:
        below = [row for row in self.rows if header is None or row > header]
        body = [row for row in below if self.is_data(row) or self.is_faulty(row)]
        while body and not self.dated and any(map(_TOTAL.match, self.rows[body[-1]])):
            body.pop()
        return body


def _commonest(column: Sequence[Kind]) -> Kind:
    """What a column holds. A lone word in it may be its name, and nothing more."""
    kinds: list[Kind] = ["number", "date", "clock", "text"]
    most = max(kinds, key=column.count)
    return most if column.count(most) > (most == "text") else "empty"


def _check_separator(sheet: Sheet, rows: dict[int, list[str]]) -> None:
    """Decimal commas can pass for the separator, which leaves the true one inside the cells."""
    for name, mark in (("semicolon", ";"), ("pipe", r"\|"), ("space", " ")):
        joined = re.compile(rf"[\d\"]{mark} ?-?\d+([.,]\d+)?({mark}|$)")
        suspects = [
            (row, cell)
            for row, cells in rows.items()
            for cell in cells
            if joined.search(cell) and kind(cell) == "text"
            if sheet.width == 1 or (name != "space" and cell[0].isdigit())
        ]
        if len(dict(suspects)) * 2 > len(rows):
            row, cell = suspects[0]
            raise sheet.refuse(row, f"{cell[:40]!r} was read as one cell. Add separator={name}.")


def _only_decimals(rows: list[list[str]], text: str) -> bool:
    return "," in text and all(_DECIMAL_COMMA.fullmatch(",".join(cells)) for cells in rows)


def _check_width(layout: Layout, named: int) -> None:
    """An unquoted 1,234 pushes the cells after it beyond the header's last name."""
    sheet = layout.sheet
    for column in range(named, sheet.width):
        cell = sheet.cell(column)
        remarks = layout.kinds[named - 1] in ("number", "date")  # words after those are remarks
        misplaced = f"regexp_matches({cell}, '^[-+]?[0-9]')" if remarks else f"{cell} <> ''"
        if len(rows := sheet.ask("rowid", f"{layout.where} and {misplaced}")):
            raise sheet.refuse(
                rows[0],
                f"there are more cells than the {named} that the header names. Put quotes around "
                "numbers with commas or, if the commas separate nothing, add separator=semicolon.",
            )
