"""Studies and report cards. Each asks for runs and returns a document; neither prints or saves."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    from runner.records import Record
    from runner.scheduling import Sweep

RunSweeps: TypeAlias = Callable[[Sequence["Sweep"]], Sequence[Sequence["Record"]]]
"""Trains what these sweeps lack, and gives the records of each."""
