"""`check`: test a plug-in against its contract."""

from typing import Annotated

from cyclopts import Parameter

from runner.cli import output


def check(spec: str, /, *, task: Annotated[str, Parameter(alias="-t")] = "recall") -> int:
    """Test a plug-in against its contract, and say which engine will run it.

    Parameters
    ----------
    spec
        A task or an architecture, such as my_task.py or "my_cell.py[hidden=32]".
    task
        The task on which an architecture is tried.
    """
    from runner.inspection import commands

    status = 0
    for document, passed in commands.check(spec, task):
        output.show(document)
        if not passed:
            status = 1
    return status
