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


def python_state(value: Any, depth: int = 0) -> object:
    """All that a module holds besides its weights' values, in a form that can be compared."""
    if isinstance(value, dict):
        return (
            tuple([(key, python_state(item, depth)) for key, item in value.items()])
            if value
            else ()
        )
    if isinstance(value, Tensor):
        version = 0 if isinstance(value, nn.Parameter) else value._version
        return id(value), value.requires_grad, value.dtype, version
    if isinstance(value, np.ndarray):
        return value.tobytes()
    if isinstance(value, list | tuple | set):
        return tuple([python_state(item, depth) for item in value])
    if isinstance(value, nn.Module):
        return type(value), python_state(vars(value), depth)
    if hasattr(value, "__dict__") and not callable(value) and depth < 2:
        return type(value), python_state(vars(value), depth + 1)
    return value if isinstance(value, Hashable) else repr(value)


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
