"""The `init` schemes, for any cell. What a matrix is for is found by watching its gradient."""

from dataclasses import dataclass
from itertools import groupby

import torch
from torch import Tensor, nn
from torch.utils import _pytree as pytree

from runner.architecture import Options
from runner.contracts.cell import Core
from runner.contracts.errors import InputError
from runner.network.network import Network
from runner.network.recurrence import Recurrence

DESCRIPTIONS = {
    "keras": "Keras's: Glorot, orthogonal recurrent weights, forget bias 1",
    "torch": "torch's: uniform within 1/√hidden",
    "identity": "Glorot, identity recurrent weights",
    "normal": "normal, divided by √fan-in",
}
_NORMS = (nn.LayerNorm, nn.RMSNorm, nn.GroupNorm, nn.BatchNorm1d)


@dataclass(frozen=True)
class RecurrentBlock:
    """The part of a matrix that multiplies the cell's memory and not its input."""

    owner: Recurrence
    weight: Tensor
    where: tuple[Tensor, Tensor]
    hidden: int

    def write(self, values: Tensor) -> None:
        self.weight.data[self.where] = values

    def read(self) -> Tensor:
        return self.weight.data[self.where]


def recurrent_blocks(recurrence: Recurrence, x: Tensor, *feedback: Tensor) -> list[RecurrentBlock]:
    """With no input and a random state, only the weights on the state get a gradient."""
    matrices = [w for w in recurrence.cell.parameters() if w.ndim == 2 and w.requires_grad]
    shaped = recurrence(x, None, *feedback)
    state = pytree.tree_map_only(Tensor, _random_like, shaped)
    new = recurrence(torch.zeros_like(x), state, *map(_random_like, feedback))
    parts = [leaf for leaf in pytree.tree_leaves(new) if getattr(leaf, "requires_grad", False)]
    if not matrices or not parts:
        return []
    total = torch.stack([(part * _random_like(part)).sum() for part in parts]).sum()
    hidden, blocks = pytree.tree_leaves(shaped)[0].shape[-1], []
    gradients = torch.autograd.grad(total, matrices, materialize_grads=True)
    for weight, gradient in zip(matrices, gradients, strict=True):
        if gradient.any():
            rows, columns = (_span(gradient.any(axis), x.shape[-1], hidden) for axis in (1, 0))
            blocks.append(RecurrentBlock(recurrence, weight, (rows[:, None], columns), hidden))
    return blocks


def _random_like(tensor: Tensor) -> Tensor:
    return torch.rand_like(tensor) + 0.1 if tensor.is_floating_point() else tensor


def _span(used: Tensor, input_size: int, hidden: int) -> Tensor:
    """All of an axis, less the inputs at one end of a matrix that takes cat([x, h])."""
    indices = torch.arange(len(used))
    if (len(used) - input_size) % hidden:
        return indices
    if not used[:input_size].any():
        return indices[input_size:]
    return indices if used[-input_size:].any() else indices[:-input_size]


def initialise(network: Network, options: Options, blocks: list[RecurrentBlock]) -> None:
    """Apply `init` and `init_scale` to the cells, layers and readout."""
    init, scale = options.init, options.init_scale
    if not blocks and (init == "identity" or (scale != 1 and init != "normal")):
        option = "init=identity" if init == "identity" else "init_scale"
        raise InputError(f"{option} needs a recurrent matrix, and this architecture has none")
    cores = [getattr(core, "cell", core) for mixer in network.mixers for core in mixer.cores]
    if init != "default":
        for part in (*cores, network.readout):
            hidden = getattr(part, "hidden_size", None) or network.readout.in_features
            for module in part.modules():
                _reset(module, init, scale, hidden)
    if init == "keras":
        _orthogonalise(blocks)
    for block in blocks:
        values = block.read()
        if init == "identity":
            for gate in values.split(block.hidden, int(values.shape[1] > values.shape[0])):
                gate.copy_(torch.eye(*gate.shape))
        block.write(values if init == "normal" else values * scale)
    for core in cores:
        if isinstance(core, Core):
            with torch.no_grad():
                core.adjust(init)


def _orthogonalise(blocks: list[RecurrentBlock]) -> None:
    """As Keras does: all of a cell's gates together are one orthogonal matrix."""
    for (_, columns), group in groupby(blocks, lambda b: (b.owner, len(b.where[1]))):
        gates = list(group)
        rows = [len(block.where[0]) for block in gates]
        whole = nn.init.orthogonal_(torch.empty(sum(rows), columns))
        for block, values in zip(gates, whole.split(rows), strict=True):
            block.write(values)


def _reset(module: nn.Module, init: str, scale: float, hidden: int) -> None:
    """Set a module's matrices and biases. Other vectors mean something only to their cell."""
    if isinstance(module, _NORMS):
        return
    for name, weight in module.named_parameters(recurse=False):
        if not weight.requires_grad or (weight.ndim < 2 and not name.startswith("bias")):
            continue
        if init == "torch":
            nn.init.uniform_(weight, -(hidden**-0.5), hidden**-0.5)
        elif weight.ndim < 2:
            nn.init.zeros_(weight)
        elif init == "normal":
            nn.init.normal_(weight, std=scale / weight[0].numel() ** 0.5)
        else:
            nn.init.xavier_uniform_(weight)
