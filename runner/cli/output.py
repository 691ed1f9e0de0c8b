"""The one place that prints. Results go to standard output, and messages to standard error."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich.console import Console

from runner.contracts.errors import InputError

if TYPE_CHECKING:
    from runner.report import Format
    from runner.report.document import Document
    from runner.report.style import Chart


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """Go on in silence once a reader such as `head` has left: there may be files to write."""
        os.dup2(os.open(os.devnull, os.O_WRONLY), self.file.fileno())


# A console looks its stream up at each use, so it follows a redirection.
stdout = _Console(markup=False, highlight=False, emoji=False)
stderr = _Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def show(document: "Document") -> None:
    """Print a document, laid out for the terminal's width."""
    from runner.report.render import terminal  # it needs pydantic, which --help does not

    for part in terminal.render(document, stdout.width):
        stdout.print(part)


def write(text: str) -> None:
    """Print text exactly as it is, for another program to read."""
    sys.stdout.write(text)


def save_chart(folder: Path, chart: "Chart", stem: str, formats: Sequence["Format"]) -> None:
    """Write a chart that goes with a printed result, which is complete without it."""
    from runner.report.files import OutputFolder

    try:
        paths = OutputFolder(folder, say).save_chart(chart, stem, formats)
    except InputError as error:
        say(f"No chart. {error}")
    else:
        say(f"Wrote {', '.join(map(str, paths))}")


def write_report(folder: Path, formats: Sequence["Format"] = ("png",), **choices: Any) -> Path:
    """Write a folder's charts and its page, whose path is returned."""
    from runner.report import files, page  # matplotlib is slow to import

    return page.write_report(files.OutputFolder(folder, say), formats, **choices)


def say_left_out(folder: Path) -> None:
    """Count the outdated runs of a folder, for a command that leaves them out."""
    from runner.report.wording import left_out
    from runner.store import Store

    with Store.open(folder) as store:
        if count := store.count_outdated():
            say(left_out(count))


def say(message: str) -> None:
    """Tell the user something that is no part of the result."""
    stderr.print(message)
