"""A step can be compiled only if it is a function of one example's input and state."""

import math
from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves, tree_map_only

from runner.compiler.errors import UnsupportedError
from runner.compiler.graph.trace import Trace
from runner.compiler.graph.tracer import FixedNoise
from runner.contracts.stages import Stage, Step, Tensors

_ROWS = 7
_HOOKS = ("_backward_hooks", "_backward_pre_hooks")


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
