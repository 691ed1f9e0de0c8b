"""A step can be compiled only if it is a function of one example's input and state."""

import copy
import math
from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from runner.compiler.loops import Trace
from runner.compiler.stages import Stage, Step, Tensors, UnsupportedError
from runner.compiler.tracing import FixedNoise, tree_leaves, tree_map_only

_Module = TypeVar("_Module", bound=nn.Module)
_ROWS = 7
_HOOKS = ("_backward_hooks", "_backward_pre_hooks")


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


def refuse_hooks(module: nn.Module) -> None:
    if any(getattr(part, hooks) for part in module.modules() for hooks in _HOOKS):
        raise UnsupportedError("it has backward hooks")


def refuse_mixing(stages: Sequence[Stage], trace: Trace) -> None:
    """One example's step must not change, however extreme the other examples are."""
    for stage in stages:
        if stage.stateful and stage.step:
            inputs = tuple(
                torch.rand(_ROWS, *trace.samples[name].shape[1:]) for name in stage.reads
            )
            with torch.no_grad(), FixedNoise(_ROWS):
                _refuse_mixing(stage.step, inputs)


def _refuse_mixing(step: Step, inputs: Tensors) -> None:
    state = step(inputs, None)[1]
    if any(leaf.shape[:1] != (_ROWS,) for leaf in tree_leaves(state)):
        raise UnsupportedError("part of its state does not have the batch as its first axis")
    usual = tree_leaves(step(inputs, state))
    for extreme in (math.nan, 1e4, -1e4):
        spoil = partial(torch.index_fill, dim=0, index=torch.arange(1, _ROWS), value=extreme)
        try:
            results = tree_leaves(step(*tree_map_only(Tensor, spoil, (inputs, state))))
        except (RuntimeError, IndexError):
            continue  # it takes no such values
        for before, after in zip(usual, results, strict=True):
            if not torch.allclose(before[0], after[0], rtol=1e-5, atol=1e-7, equal_nan=True):
                raise UnsupportedError("it mixes the examples of a batch")
