"""Looks inside a trained network. Each file here is one diagnostic, and ends with its `DIAGNOSTIC`.

Workers import these files while they train, so each imports matplotlib only where it draws.
"""

import importlib
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from runner.records import Curves, TaskFacts

if TYPE_CHECKING:
    from runner.report.style import Chart
    from runner.training.evaluation import Predictor

Measured = TypeVar("Measured")


@dataclass(frozen=True)
class Diagnostic(Generic[Measured]):
    name: str
    """The last word in the names of its chart files."""
    title: str
    measure: Callable[["Predictor"], Measured]
    """From a network on its task to arrays. It must leave the network as it is."""
    finding: Callable[[Measured, TaskFacts], str]
    """What the arrays show, in a sentence or two."""
    draw: Callable[[Measured, TaskFacts, str], "Chart"]
    """The arrays as a chart with the given title."""
    recorded: Callable[[Curves], Measured | None] = lambda curves: None
    """The arrays from a run's curves, where training has measured them. Reports draw only those."""


def diagnostics() -> list[Diagnostic[Any]]:
    """All of them, in the order of their files' names."""
    names = sorted(module.name for module in pkgutil.iter_modules(__path__))
    return [importlib.import_module(f"{__name__}.{name}").DIAGNOSTIC for name in names]
