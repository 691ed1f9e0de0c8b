"""Rows as JSON, CSV, Markdown or LaTeX. In each, what a user wrote stays text."""

import csv
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from io import StringIO
from typing import Any

from runner.report.fields import Row, finite
from runner.words import printable

_NUMERIC = re.compile(r"(?:[-\d.,e%–]| of | to |n/a|failed)*")
_LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {character: "{" + character + "}" for character in "[]*"}  # `\\[` and `\\*` are commands
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "–": "--",
        "†": r"\dag{}",
    }
)


def as_json(rows: Iterable[Row]) -> Iterator[str]:
    """A list with an object on each line, made as it is written: curves can be large."""
    yield "["
    for index, row in enumerate(rows):
        try:
            line = json.dumps(row, allow_nan=False)
        except ValueError:  # rare, and walking through every curve is slow
            line = json.dumps(finite(row))
        yield f"{',' if index else ''}\n{line}"
    yield "\n]\n"


def as_csv(rows: Sequence[Row]) -> str:
    file = StringIO()
    writer = csv.writer(file, lineterminator="\n")
    writer.writerows(rows[:1])
    writer.writerows([_spreadsheet_cell(value) for value in row.values()] for row in rows)
    return file.getvalue()


def inert(text: str) -> str:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    return "'" * bool(re.match(r"\s*[=+\-@](?![\d.]+$)", text)) + printable(text)


def as_markdown(rows: Sequence[Row], notes: Sequence[str] = ()) -> str:
    lines = [[_markdown(cell) for cell in line] for line in _cells(rows)]
    widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
    right = _right_aligned(rows)
    lines.insert(
        1, [":".rjust(w, "-") if r else "-" * w for w, r in zip(widths, right, strict=True)]
    )
    padded = [
        [c.rjust(w) if r else c.ljust(w) for c, w, r in zip(line, widths, right, strict=True)]
        for line in lines
    ]
    table = "".join(f"| {' | '.join(line)} |\n" for line in padded)
    return table + "".join(f"\n{_markdown(note)}\n" for note in notes)


def as_latex(rows: Sequence[Row], notes: Sequence[str] = ()) -> str:
    head, *body = [" & ".join(map(_latex, line)) + r" \\" for line in _cells(rows)]
    alignment = "".join("r" if right else "l" for right in _right_aligned(rows))
    lines = [
        r"% Needs \usepackage{booktabs}",
        rf"\begin{{tabular}}{{{alignment}}}",
        *[r"\toprule", head, r"\midrule", *body, r"\bottomrule"],
        r"\end{tabular}",
        *[f"\n{_latex(note)}" for note in notes],
    ]
    return "\n".join(lines) + "\n"


def _cells(rows: Sequence[Row]) -> list[list[str]]:
    return [list(rows[0]), *[[_plain(value) for value in row.values()] for row in rows]]


def _right_aligned(rows: Sequence[Row]) -> list[bool]:
    columns = zip(*_cells(rows)[1:], strict=True)
    return [all(map(_NUMERIC.fullmatch, column)) for column in columns]


def _plain(value: Any) -> str:
    if value is None or isinstance(value, str):
        return printable(value or "")
    return f"{value:.6g}" if isinstance(value, float) else json.dumps(finite(value))


def _spreadsheet_cell(value: Any) -> Any:
    if isinstance(value, float):
        return finite(value)
    return inert(value) if isinstance(value, str) else _plain(value)


def _markdown(text: str) -> str:
    # Brackets make a link only before a parenthesis, and a spec reads better without backslashes.
    return re.sub(r"[\\`*_<>|&$~]|(?<=\])\(", r"\\\g<0>", text)


def _latex(text: str) -> str:
    return text.translate(_LATEX)
