"""The one place that prints. Results go to standard output, and messages to standard error."""

import sys
from collections.abc import Iterable

from rich.console import Console

from runner.report.document import Document
from runner.report.render import terminal

# A console looks its stream up at each use, so it follows a redirection.
stdout = Console(markup=False, highlight=False, emoji=False)
stderr = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def show(document: Document) -> None:
    """Print a document, laid out for the terminal's width."""
    for part in terminal.render(document, stdout.width):
        stdout.print(part)


def write(pieces: Iterable[str]) -> None:
    """Print text exactly as it is, for another program to read."""
    sys.stdout.writelines(pieces)


def say(message: str) -> None:
    """Tell the user something that is no part of the result."""
    stderr.print(message)
