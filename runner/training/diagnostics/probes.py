"""Gradient flow, weight gradients and growth, from one pass over a few sequences in float64."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils import _pytree as pytree

from runner.compiler.purity import copy_of
from runner.contracts.stages import run_stages
from runner.contracts.task import Array, Batch, Task
from runner.network import Network, sequences
from runner.network.recurrence import Recurrence
from runner.records import Probe
from runner.training.data import data_of

SEQUENCES = 4
NUDGE = 1e-7
"""The size of the small change to each number of the first state."""
FOLLOWED = (1e-5, 1e4)
"""How far that change may shrink before rounding drowns it, and grow while it is still small."""

History: TypeAlias = list[list[Tensor]]
"""For each step, the parts of the state."""


def probe(network: Network, task: Task, step: int) -> Probe:
    """Measure on those validation sequences whose last answer comes latest."""
    batch = next(batch for batch in data_of(task).held_out("validation") if batch.scored.any())
    last = np.where(batch.scored, np.arange(len(batch.scored))[:, None], -1).max(0)
    rows = np.flatnonzero(last == last.max())[:SEQUENCES]
    return measure(network, batch.take(rows), int(last.max()), step)


def measure(network: Network, batch: Batch, last: int, step: int = 0) -> Probe:
    """All about the loss at step `last`. Without a state, the flow is that to the input."""
    try:
        with _as_default(torch.float64):
            return _measure(spare_copy(network, torch.float64), batch, last, step)
    except RuntimeError:  # a cell that insists on float32 still trains, so it is still probed
        return _measure(spare_copy(network, torch.float32), batch, last, step)


def spare_copy(network: Network, dtype: torch.dtype) -> Network:
    return copy_of(network).to("cpu", dtype).eval()


def first_direction(network: Network) -> list[Recurrence]:
    """Each layer's cell; of two directions, the forward one's."""
    return [core for mixer in network.mixers if isinstance(core := mixer.cores[0], Recurrence)]


def is_real(leaf: object) -> bool:
    return isinstance(leaf, Tensor) and leaf.is_floating_point()


@contextmanager
def _as_default(dtype: torch.dtype) -> Iterator[None]:
    """For cells that make their first state with a bare `torch.zeros`."""
    before = torch.get_default_dtype()
    torch.set_default_dtype(dtype)
    try:
        yield
    finally:
        torch.set_default_dtype(before)


def _measure(network: Network, batch: Batch, last: int, step: int) -> Probe:
    cells = first_direction(network)
    # Each sequence has a twin with a nudged state, since a wider batch costs next to nothing.
    size = batch.size
    inputs = network.tensors(sequences(batch.take(np.tile(np.arange(size), 2))))
    histories = [_watch(cell, size) for cell in cells] or [_watch(network.encoder, 0)]
    values, _ = run_stages(network.stages(), inputs, None, last, fuse=False)

    states = [[part for state in at for part in state] for at in zip(*histories, strict=True)]
    weights = {name: weight for name, weight in network.named_parameters() if weight.requires_grad}
    wanted = [*weights.values(), *(part for state in states for part in state)]
    loss = values["loss"][0, :size].mean()
    found = (each.numpy() for each in torch.autograd.grad(loss, wanted, materialize_grads=True))
    norms = {_plain_name(name): _norm([next(found)]) for name in weights}
    by_step = [[next(found) for _ in state] for state in states]
    if not cells:
        by_step = [[row] for row in by_step[0][0].reshape(len(batch.scored), -1)]
    flow = np.array([_norm(parts) for parts in by_step])
    flow = flow[::-1] if cells and network.options.reverse else flow[last::-1]
    exact = cells and loss.dtype == torch.float64
    return Probe(step, flow.copy(), norms, _growth(states, size) if exact else None)


def _watch(module: nn.Module, twins: int) -> History:
    """Record every state that `module` returns, and nudge the last `twins` rows of the first."""
    history: History = []

    def record(_: nn.Module, __: Any, state: Any) -> Any:
        # A copy of each part, so that its gradient leaves out the paths within the same step.
        leaves, layout = pytree.tree_flatten(state)
        leaves = [leaf.clone() if is_real(leaf) else leaf for leaf in leaves]
        parts = list(filter(is_real, leaves))
        if twins and not history:
            rng = np.random.default_rng(0)
            for part in _batched(parts, twins):
                part.data[twins:] += NUDGE * torch.from_numpy(rng.normal(size=part[twins:].shape))
        history.append([part.requires_grad_() for part in parts])
        return pytree.tree_unflatten(leaves, layout)

    module.register_forward_hook(record)
    return history


def _batched(parts: Iterable[Tensor], twins: int) -> list[Tensor]:
    return [part for part in parts if part.shape[:1] == (2 * twins,)]


def _growth(states: History, twins: int) -> float | None:
    """The mean factor per step on the distance between twins, for as long as it can be followed."""

    def distance(state: list[Tensor]) -> float:
        arrays = (part.detach().numpy() for part in _batched(state, twins))
        return _norm([array[twins:] - array[:twins] for array in arrays])

    first = distance(states[0])
    if len(states) < 2 or not first:
        return None
    for steps, state in enumerate(states[1:], 1):  # noqa: B007 (its last value is the result's)
        ratio = distance(state) / first
        if not FOLLOWED[0] < ratio < FOLLOWED[1]:
            break
    return float(ratio ** (1 / steps)) if np.isfinite(ratio) else None


def _norm(arrays: Sequence[Array]) -> float:
    """Scaled first, since the squares of a vanished gradient underflow even in float64."""
    values = np.concatenate([[0.0], *arrays], axis=None)
    largest = float(np.abs(values).max())
    return largest * float(np.linalg.norm(values / largest)) if 0 < largest < np.inf else largest


def _plain_name(name: str) -> str:
    """layers.0.cores.1.cell.bias → layer 1 backward: bias"""
    if match := re.fullmatch(r"layers\.(\d+)\.(?:(?:mixer\.)?cores\.(\d)\.(?:cell\.)?)?(.*)", name):
        depth, direction, weight = match.groups()
        return f"layer {int(depth) + 1}{' backward' * (direction == '1')}: {weight}"
    return name.removeprefix("encoder.").replace(".", ": ", 1)
