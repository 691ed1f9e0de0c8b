"""recurbench: what a sequence architecture can learn, where it stops, and why.

Names load on first use, so that a command which needs no torch does not wait for it.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from runner.contracts.cell import Affine as Affine
    from runner.contracts.cell import Cell as Cell
    from runner.contracts.cell import Layer as Layer
    from runner.contracts.cell import State as State
    from runner.contracts.errors import InputError as InputError
    from runner.contracts.task import Array as Array
    from runner.contracts.task import Batch as Batch
    from runner.contracts.task import Reals as Reals
    from runner.contracts.task import Split as Split
    from runner.contracts.task import Stream as Stream
    from runner.contracts.task import Symbols as Symbols
    from runner.contracts.task import Task as Task

_HOMES = {
    "contracts.cell": ["Affine", "Cell", "Layer", "State"],
    "contracts.errors": ["InputError"],
    "contracts.task": ["Array", "Batch", "Reals", "Split", "Stream", "Symbols", "Task"],
}
__all__ = [name for names in _HOMES.values() for name in names]


def __getattr__(name: str) -> object:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"runner.{home}"), name)
    raise AttributeError(f"module 'runner' has no attribute {name!r}")
