"""A network as a list of stages, and what running that list means.

Both engines take the same list. `run_stages` runs it on torch, and so defines the result that
compiled code must reproduce.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import torch
from torch import Tensor, nn
from torch.utils import _pytree as pytree

from runner.contracts.errors import InputError

Tensors: TypeAlias = tuple[Tensor, ...]
Step: TypeAlias = Callable[[Tensors, Any], tuple[Tensors, Any]]
"""(inputs, state) → (outputs, new state). The state is None at first, then any nest of tensors."""

LENGTHS = "lengths"
"""The sequence that is 1 within each example and 0 in its padding, for reverse stages."""


@dataclass(frozen=True)
class Stage:
    """One pass over time, from named sequences to new ones, each (time, batch, ...).

    The encoder, each cell, dropout, the readout and the loss are all stages. `step` gets one
    time step of each sequence in `reads`, and returns one of each in `writes`.
    """

    reads: tuple[str, ...]
    writes: tuple[str, ...]
    step: Step | None
    whole: Callable[[Tensors, Any], tuple[Tensors, Any] | None] | None = None
    """The same on whole sequences, where that is faster or the only way. It returns
    None where it does not apply, and `step` is then used."""
    stateful: bool = True
    reverse: bool = False
    """Start at each example's last step. The final state of such a stage has no meaning."""
    scored_steps_only: bool = False
    """Leave out the steps before the first scored one. Only for the last, stateless stages."""
    layer: nn.Module | None = None
    """The causal whole-sequence module that `whole` calls, in a stage that has no step. `whole`
    takes a stand-in for it, such as its compiled code, by the keyword `layer`."""


def tensors_in(nest: Any) -> list[Tensor]:
    """The tensors in a state, or in any other nest of tuples, lists and dictionaries."""
    return [leaf for leaf in pytree.tree_leaves(nest) if isinstance(leaf, Tensor)]


def pointwise(
    function: Callable[..., Tensor],
    reads: Sequence[str],
    writes: str,
    *,
    scored_steps_only: bool = False,
) -> Stage:
    """A stage without state, which applies `function` to each time step of what it reads."""
    return Stage(
        tuple(reads),
        (writes,),
        lambda xs, _: ((function(*xs),), None),
        stateful=False,
        scored_steps_only=scored_steps_only,
    )


def run_stages(
    stages: Sequence[Stage],
    inputs: Mapping[str, Tensor],
    states: Sequence[Any] | None = None,
    first_scored_step: int = 0,
    *,
    fuse: bool = True,
) -> tuple[dict[str, Tensor], list[Any]]:
    """Run the stages on torch. Returns all sequences by name, and each stage's last state.

    Stages for the scored steps only give shorter sequences, which start at `first_scored_step`.
    With `fuse=False`, a stage goes step by step even if it could take the whole sequence.
    """
    values, last = dict(inputs), []
    steps = len(next(iter(values.values())))
    for stage, state in zip(stages, states or [None] * len(stages), strict=True):
        # Counted from the end, because a sequence that the stage reads may be shortened already.
        start = first_scored_step - steps if stage.scored_steps_only else 0
        xs = tuple(values[name][start:] for name in stage.reads)
        if stage.reverse:
            xs = flip(xs, values[LENGTHS])
        ys, state = _run_over_time(stage, xs, state, fuse)
        if stage.reverse:
            ys = flip(ys, values[LENGTHS])
        values.update(zip(stage.writes, ys, strict=True))
        last.append(state)
    return values, last


def _run_over_time(stage: Stage, xs: Tensors, state: Any, fuse: bool) -> tuple[Tensors, Any]:
    if stage.whole and (fuse or not stage.step) and (result := stage.whole(xs, state)):
        return result
    assert stage.step
    if not stage.stateful:
        ys, _ = stage.step(tuple(x.flatten(0, 1) for x in xs), None)
        return tuple(y.unflatten(0, xs[0].shape[:2]) for y in ys), None
    outputs = []
    for at_step in zip(*(x.unbind() for x in xs), strict=True):
        ys, state = stage.step(at_step, state)
        outputs.append(ys)
    return tuple(map(torch.stack, zip(*outputs, strict=True))), state


def within_lengths(xs: Tensor, lengths: Tensor | Sequence[int]) -> Tensor:
    """(time, batch) booleans for a user's sequences: true within each, and false in its padding."""
    ends = torch.as_tensor(lengths, device=xs.device)
    if ends.shape != xs.shape[1:2] or ends.min() < 1 or ends.max() > len(xs):
        raise InputError(f"lengths must be {xs.shape[1]} numbers from 1 to {len(xs)}.")
    return torch.arange(len(xs), device=xs.device)[:, None] < ends


def flip(xs: Tensors, within: Tensor) -> Tensors:
    """Reverse each example in place, leaving its padding at the end."""
    if within.all():
        return tuple(x.flip(0) for x in xs)
    steps, rows = (torch.arange(size, device=within.device) for size in within.shape)
    source = torch.where(within > 0, within.sum(0).long() - 1 - steps[:, None], steps[:, None])
    return tuple(x[source, rows] for x in xs)
