"""What a module holds: its weights, and the Python values that compiled code takes as fixed.

Nothing here needs llvmlite.
"""

import copy
from collections.abc import Hashable, Sequence
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves

_Module = TypeVar("_Module", bound=nn.Module)


def weights_of(module: nn.Module) -> list[Tensor]:
    """The tensors that compiled code reads in place. Any others are copied in as constants."""
    buffers = [b for b in module.buffers() if b.dtype == torch.float32 and b.is_contiguous()]
    return [*module.parameters(), *buffers]


def python_state(module: nn.Module, weights: Sequence[Tensor]) -> object:
    """All that a module holds besides the values of `weights`, in a form that can be compared."""
    live = set(map(id, weights))

    def frozen(value: Any, depth: int) -> object:
        if isinstance(value, dict):
            return (
                tuple([(key, frozen(item, depth)) for key, item in value.items()]) if value else ()
            )
        if isinstance(value, Tensor):
            content = id(value) if id(value) in live else _bytes(value)
            return content, value.requires_grad, value.dtype, value.shape
        if isinstance(value, np.ndarray):
            return value.tobytes()
        if isinstance(value, list | tuple | set):
            return tuple([frozen(item, depth) for item in value])
        if isinstance(value, nn.Module):
            return type(value), frozen(vars(value), depth)
        if hasattr(value, "__dict__") and not callable(value) and depth < 2:
            return type(value), frozen(vars(value), depth + 1)
        return value if isinstance(value, Hashable) else repr(value)

    return frozen(module, 0)


def _bytes(tensor: Tensor) -> bytes:
    flat = tensor.detach().cpu().to_dense().flatten().clone(memory_format=torch.contiguous_format)
    return flat.view(torch.uint8).numpy().tobytes()


def copy_of(module: _Module) -> _Module:
    """A deep copy, also of a module that has kept a computed tensor, such as its last gate."""
    held = [leaf for part in module.modules() for leaf in tree_leaves(vars(part))]
    computed = {id(x): x.detach() for x in held if isinstance(x, Tensor) and not x.is_leaf}
    return copy.deepcopy(module, computed)
