"""recurbench: what a sequence architecture can learn, where it stops, and why.

Names load on first use, so that a command which needs no torch does not wait for it.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from runner.api import load as load
    from runner.api import sweep as sweep
    from runner.contracts.cell import Affine as Affine
    from runner.contracts.cell import Cell as Cell
    from runner.contracts.cell import Layer as Layer
    from runner.contracts.cell import State as State
    from runner.contracts.errors import InputError as InputError
    from runner.contracts.parts import ACTIVATIONS as ACTIVATIONS
    from runner.contracts.parts import Activation as Activation
    from runner.contracts.parts import chrono as chrono
    from runner.contracts.parts import fuse as fuse
    from runner.contracts.parts import glorot as glorot
    from runner.contracts.parts import push as push
    from runner.contracts.sequences import Alphabet as Alphabet
    from runner.contracts.sequences import Beyond as Beyond
    from runner.contracts.sequences import FormalTask as FormalTask
    from runner.contracts.sequences import Length as Length
    from runner.contracts.sequences import answer_after as answer_after
    from runner.contracts.sequences import answer_at_end as answer_at_end
    from runner.contracts.sequences import answer_throughout as answer_throughout
    from runner.contracts.sequences import binary_operation as binary_operation
    from runner.contracts.sequences import bracketed_expressions as bracketed_expressions
    from runner.contracts.sequences import draw as draw
    from runner.contracts.sequences import from_bits as from_bits
    from runner.contracts.sequences import pack as pack
    from runner.contracts.sequences import pick as pick
    from runner.contracts.sequences import positions as positions
    from runner.contracts.sequences import to_bits as to_bits
    from runner.contracts.task import Array as Array
    from runner.contracts.task import Batch as Batch
    from runner.contracts.task import Reals as Reals
    from runner.contracts.task import Split as Split
    from runner.contracts.task import Stream as Stream
    from runner.contracts.task import Symbols as Symbols
    from runner.contracts.task import Task as Task
    from runner.data.files import read_text as read_text
    from runner.data.table import Reading as Reading
    from runner.data.table import Table as Table
    from runner.data.table import read_table as read_table
    from runner.prediction.protocols import Outlook as Outlook
    from runner.prediction.protocols import Predict as Predict
    from runner.prediction.protocols import Series as Series
    from runner.scan import Scan as Scan

_HOMES = {
    "api": ["load", "sweep"],
    "contracts.cell": ["Affine", "Cell", "Layer", "State"],
    "contracts.errors": ["InputError"],
    "contracts.parts": ["ACTIVATIONS", "Activation", "chrono", "fuse", "glorot", "push"],
    "contracts.sequences": [
        "Alphabet",
        "Beyond",
        "FormalTask",
        "Length",
        "answer_after",
        "answer_at_end",
        "answer_throughout",
        "binary_operation",
        "bracketed_expressions",
        "draw",
        "from_bits",
        "pack",
        "pick",
        "positions",
        "to_bits",
    ],
    "contracts.task": ["Array", "Batch", "Reals", "Split", "Stream", "Symbols", "Task"],
    "data.files": ["read_text"],
    "data.table": ["Reading", "Table", "read_table"],
    "prediction.protocols": ["Outlook", "Predict", "Series"],
    "scan": ["Scan"],
}
__all__ = [name for names in _HOMES.values() for name in names]


def __getattr__(name: str) -> object:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"runner.{home}"), name)
    raise AttributeError(f"module 'runner' has no attribute {name!r}")
