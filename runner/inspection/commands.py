"""What `show` and `check` do with a spec, which may name a task or an architecture."""

import inspect
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import get_args

import numpy as np
from rich.console import Console
from rich.padding import Padding
from rich.table import Table

from runner import plugins, specs
from runner.contracts.errors import InputError
from runner.contracts.task import Batch, Stream, Task
from runner.inspection import describing
from runner.inspection.checking import Checked
from runner.plugins import Plugin, PluginKind
from runner.plugins.discovery import find
from runner.plugins.faults import blaming, unknown
from runner.sources import Files
from runner.words import printable

EXAMPLES = 3


def show(text: str, task_spec: str) -> None:
    console = _console()
    for plugin in _plugins(text):
        tried = plugin if plugin.is_task else plugins.resolve("tasks", specs.parse(task_spec))
        task, batch = _with_examples(tried)
        with blaming(plugin.spec):
            if plugin.is_task:
                parts = describing.task_parts(task, batch, console.width)
            else:
                from runner.inspection.anatomy import architecture_parts  # this needs torch

                parts = architecture_parts(plugin.architecture(), task, str(tried.spec))
        console.print(printable(str(plugin.spec)), style="bold")
        texts = [describing.documentation(member.cls) for member in (*plugin.earlier, plugin)]
        lines = "\n\n".join(dict.fromkeys(texts)).splitlines()
        console.print("\n".join(map(printable, lines)), soft_wrap=True)
        for title, rows in (describing.parameter_parts(plugin) | parts).items():
            if rows:
                console.print(f"\n{printable(title)}", style="bold")
                console.print(_grid(rows))


def check(text: str, task_spec: str) -> bool:
    """Print each check's result, and return whether all passed."""
    console, passed = _console(), True
    for plugin in _plugins(text):
        checked = list(_checks(plugin, task_spec))
        grid = Table.grid("", "", "", padding=(0, 2))
        for each in checked:
            words = "\n".join(map(printable, each.words.splitlines()))
            grid.add_row(
                "ok" if each.passed else "FAIL",
                each.name,
                words,
                style="" if each.passed else "red",
            )
        console.print(printable(str(plugin.spec)), style="bold")
        console.print(grid)
        passed &= all(each.passed for each in checked)
    return passed


def _checks(plugin: Plugin, task_spec: str) -> Iterable[Checked]:
    from runner.inspection.architecture_checks import check_architecture
    from runner.inspection.task_checks import check_task
    from runner.network import build

    if plugin.is_task:
        return check_task(plugin.task())
    architecture = plugin.architecture()
    task, _ = _with_examples(plugins.resolve("tasks", specs.parse(task_spec)))
    try:
        build(architecture, task)
    except Exception as error:  # a refusal is bad input; the first check reports anything else
        if isinstance(error, InputError):
            raise
    return check_architecture(architecture, task)


def _with_examples(plugin: Plugin) -> tuple[Task, Batch]:
    """A task and a batch of it. A broken task is blamed here, and not an architecture later."""
    task = plugin.task()
    size = 1 if isinstance(task, Stream) else EXAMPLES
    with blaming(plugin.spec):
        if plugin.spec.name in plugins.builtin("tasks"):  # sound, so spare the wait for torch
            return task, task.sample(np.random.default_rng(0), size)
        from runner.training.holdout import draw

        return task, draw(task, np.random.default_rng(0), size)


def _plugins(text: str) -> list[Plugin]:
    """All that a spec names: each point of its grid, of each kind that its file defines."""
    grid = specs.expand(text)
    kinds: list[PluginKind] = ["architectures"] if grid[0].earlier else _kinds(grid[0].name)
    return [plugins.resolve(kind, spec) for kind in kinds for spec in grid]


def _kinds(name: str) -> list[PluginKind]:
    every: tuple[PluginKind, ...] = get_args(PluginKind)
    if not name.endswith(".py") and ":" not in name:
        known = {builtin: kind for kind in every for builtin in plugins.builtin(kind)}
        if kind := known.get(name.lower().replace("_", "-")):
            return [kind]
        nearby = [f"{name}.py"] if Path(f"{name}.py").is_file() else known
        raise unknown("There is no built-in task or architecture", name, nearby)
    faults = {}
    for kind in every:
        try:
            if inspect.isfunction(find(kind, name, Files()).cls):
                return ["architectures"]
        except InputError as fault:
            faults[kind] = str(fault)
    if len(faults) == len(every):
        raise InputError("\n".join(dict.fromkeys(faults.values())))
    return [kind for kind in every if kind not in faults]


def _console() -> Console:
    return Console(highlight=False, markup=False, emoji=False)


def _grid(rows: Sequence[Sequence[str]]) -> Padding:
    grid = Table.grid(padding=(0, 2))
    for _ in range(max(map(len, rows))):
        grid.add_column(overflow="fold")
    for row in rows:
        grid.add_row(*map(printable, row))
    return Padding(grid, (0, 0, 0, 2), expand=False)
