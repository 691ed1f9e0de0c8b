"""`show`: what a task or an architecture is."""

from typing import Annotated

from cyclopts import Parameter

from runner.cli import output


def show(spec: str, /, *, task: Annotated[str, Parameter(alias="-t")] = "recall") -> None:
    """Describe a task, with examples, or an architecture, with its layers.

    Parameters
    ----------
    spec
        A task or an architecture, such as "copy[delay=5]", "lstm[layers=2]" or my_cell.py.
    task
        The task for which an architecture's shapes and parameters are counted.
    """
    from runner.inspection import commands

    for document in commands.show(spec, task, output.stdout.width):
        output.show(document)
