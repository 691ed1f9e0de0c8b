"""Why a run went as it did. Probes work on a float64 copy of the network, on torch."""

import copy
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils import _pytree as pytree

from runner.compiler.stages import run_stages
from runner.contracts.task import Array, Batch, Task
from runner.network import Network, sequences
from runner.network.recurrence import Recurrence
from runner.records import Example, Probe
from runner.training.evaluation import Predictor
from runner.training.holdout import held_out

SHARES = (0.25,)
"""How far through its budget a run is probed, besides before and after training."""
_SEQUENCES = 4


def probe(network: Network, task: Task, step: int) -> Probe:
    batch = next(batch for batch in held_out(task, "validation") if batch.scored.any())
    last = np.where(batch.scored, np.arange(len(batch.scored))[:, None], -1).max(0)
    rows = np.argsort(-last, kind="stable")[:_SEQUENCES]
    rows = rows[last[rows] == last.max()]
    return Probe(step, gradient_flow(network, batch.take(rows), int(last.max())))


def illustrate(predictor: Predictor, seed: int) -> tuple[tuple[Example, ...], dict[str, Array]]:
    """Test examples with the trained network's answers, and its activity over the first."""
    return (), {}


def gradient_flow(network: Network, batch: Batch, last: int) -> Array:
    """The norm of d(loss at step `last`)/d(whole state) by lag; without a state, of the input."""
    network = copy.deepcopy(network).cpu().double().eval()
    watched = [core for mixer in network.mixers if isinstance(core := mixer.cores[0], Recurrence)]
    seen: dict[nn.Module, list[list[Tensor]]] = {
        module: [] for module in watched or [network.encoder]
    }

    def watch(module: nn.Module, _: Any, state: Any) -> Any:
        # A copy of each part, so that its gradient leaves out the paths within the same step.
        leaves, layout = pytree.tree_flatten(state)
        leaves = [leaf.clone().requires_grad_() if _is_real(leaf) else leaf for leaf in leaves]
        seen[module].append([leaf for leaf in leaves if _is_real(leaf)])
        return pytree.tree_unflatten(leaves, layout)

    for module in seen:
        module.register_forward_hook(watch)
    values, _ = run_stages(
        network.stages(), network.tensors(sequences(batch)), None, last, fuse=False
    )
    parts = [part for steps in seen.values() for state in steps for part in state]
    found = iter(torch.autograd.grad(values["loss"][0].mean(), parts, materialize_grads=True))
    steps = len(batch.scored)
    by_module = [
        [torch.cat([next(found).flatten() for _ in state]) for state in states]
        for states in seen.values()
    ]
    if not watched:
        by_module = [list(by_module[0][0].view(steps, -1))]
    norms = np.array([_norm(torch.cat(at_step)) for at_step in zip(*by_module, strict=True)])
    return norms[::-1].copy() if watched and network.options.reverse else norms[last::-1].copy()


def _is_real(leaf: object) -> bool:
    return isinstance(leaf, Tensor) and leaf.is_floating_point()


def _norm(values: Tensor) -> float:
    """Scaled first, since the squares of a vanished gradient underflow even in float64."""
    array = values.numpy()
    largest = np.abs(array).max()
    return (
        float(largest * np.linalg.norm(array / largest)) if 0 < largest < np.inf else float(largest)
    )
