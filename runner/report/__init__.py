"""Stored runs → statistics → charts, tables and the page. Nothing here reads a plug-in."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, TypeAlias

Format: TypeAlias = Literal["png", "svg", "pdf"]


def write_report(
    folder: Path | str,
    formats: Sequence[Format] = ("png",),
    *,
    tasks: Sequence[str] = (),
    architectures: Sequence[str] = (),
) -> Path:
    """Draw `folder`/charts and `folder`/report.html, and return the page's path.

    The pairs that match `tasks` and `architectures`, if any are given, get charts of their own.
    """
    from runner.report.page import write_page  # a table alone should not wait for matplotlib

    return write_page(Path(folder), formats, tasks, architectures)
