"""An architecture and a task → a network, or the reason why not."""

import inspect
from bisect import bisect_left
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils import _pytree as pytree

from runner.architecture import Architecture, LayerKind, Options
from runner.contracts.cell import Cell, Core, Layer
from runner.contracts.errors import InputError
from runner.contracts.task import Stream, Symbols, Task
from runner.network.batches import check_batch
from runner.network.initialise import DESCRIPTIONS, RecurrentBlock, initialise, recurrent_blocks
from runner.network.layers import Block, Mixer
from runner.network.network import Encoder, Network
from runner.network.recurrence import Recurrence
from runner.network.rng import seeded


def not_applicable(
    architecture: Architecture, task: Task, *, truncated: bool = False
) -> str | None:
    """Why this pair must not be trained, if there is a reason."""
    if architecture.options.bidirectional or architecture.options.reverse:
        if task.reveals_targets:
            return "it reads later inputs, which reveal this task's targets"
        if isinstance(task, Stream):
            return "it reads backwards, and a stream has no end to start from"
        if truncated:
            return "it reads backwards, so it needs the whole sequence and not a truncated window"
    return None


def build(architecture: Architecture, task: Task, seed: int = 0) -> Network:
    """A new network, whose weights depend on the seed alone."""
    with seeded(seed):
        return _Builder(architecture, task).build()


def sized(architecture: Architecture, task: Task, parameters: int) -> Architecture:
    """The architecture at the width that comes nearest to this many parameters."""
    if isinstance(architecture.options.hidden, tuple):
        raise InputError("--params chooses the width, so hidden cannot be a tuple of widths")
    refusals: list[InputError] = []
    sizes: dict[int, int] = {}

    def at(hidden: int) -> Architecture:
        return replace(architecture, options=replace(architecture.options, hidden=hidden))

    def size_from(hidden: int) -> int:
        # Some cells take only certain widths, such as multiples of their number of heads.
        for width in range(hidden, hidden + 64):
            try:
                if width not in sizes:
                    sizes[width] = build(at(width), task).size
                return sizes[width]
            except InputError as refusal:
                refusals.append(refusal)
        raise refusals[0]

    top = 2
    while size_from(top) < parameters and top < parameters:
        top *= 2
    bisect_left(range(top + 1), parameters, lo=1, key=size_from)
    return at(min(sorted(sizes), key=lambda width: abs(sizes[width] - parameters)))


class _Builder:
    def __init__(self, architecture: Architecture, task: Task) -> None:
        self.architecture, self.options, self.task = architecture, architecture.options, task
        self.backwards = (False, True) if self.options.bidirectional else (self.options.reverse,)
        self.blocks: list[RecurrentBlock] = []

    def build(self) -> Network:
        options, task = self.options, self.task
        widths, dropouts = _per_layer(options)
        kinds = self.architecture.kinds
        if len(widths) % len(kinds):
            raise InputError(
                f"a hybrid of {len(kinds)} kinds of layer needs a multiple of {len(kinds)} layers,"
                f" not {len(widths)}"
            )
        _refuse_idle_options(options, task, widths)
        encoder = Encoder(task.inputs, options, widths[0])
        layers: list[Mixer | Block] = []
        size = encoder.size
        for depth, width in enumerate(widths, 1):
            kind = kinds[(depth - 1) % len(kinds)]
            input_size = width if options.block else size
            made = [self._core(kind, input_size, width) for _ in self.backwards]
            summarise = depth == len(widths) and any(self.backwards) and answers_at_end(task)
            mixer = Mixer([core for core, _ in made], self.backwards, summarise=summarise)
            mixed = sum(output_size for _, output_size in made)
            if options.block:
                layers.append(Block(mixer, size, width, mixed, options.convolution))
            else:
                layers.append(mixer)
            size = width if options.block else mixed
        readout = nn.Linear(size, task.outputs.size)
        nn.init.xavier_uniform_(readout.weight)
        nn.init.zeros_(readout.bias)
        network = Network(encoder, layers, dropouts, readout, options, (task.inputs, task.outputs))
        initialise(network, options, self.blocks)
        if options.recurrent_dropout:
            self._mark_recurrent(network)
        cores = network.mixers[0].cores
        own = getattr(getattr(cores[0], "cell", cores[0]), "initialisation", Core.initialisation)
        network.initialisation = DESCRIPTIONS.get(options.init, own)
        if options.init_scale != 1:
            network.initialisation += f", scaled by {options.init_scale:g}"
        return network.train()

    def _core(self, kind: LayerKind, input_size: int, width: int) -> tuple[nn.Module, int]:
        """A cell or layer that has been tried on an input, and the width of its output."""
        options, name = self.options, kind.name
        offered = {"horizon": self.task.horizon, "output_size": self.task.outputs.size}
        wanted = inspect.signature(kind.make).parameters
        arguments = {key: value for key, value in offered.items() if key in wanted}
        core = kind.make(input_size, width, **{**arguments, **kind.parameters})
        x = torch.randn(3, input_size)
        if isinstance(core, Layer):
            if options.learn_state:
                raise InputError(f"learn_state: {name} is a whole-sequence layer, with no state")
            return core, _width(name, core.eval()(x.expand(2, -1, -1))[0])
        recurrence = Recurrence(core).eval()
        feedback = [torch.zeros(3, self.task.outputs.size)] * recurrence.feeds_back
        if feedback and any(self.backwards):
            raise InputError(f"{name} reads the network's last output, so it cannot run backwards")
        state = recurrence(x, None, *feedback)
        if (
            options.init in ("keras", "identity")
            or options.init_scale != 1
            or options.recurrent_dropout
        ):
            self.blocks += recurrent_blocks(recurrence, x, *feedback)
        if options.learn_state:
            recurrence.learn_first_state(x)
        output: Any = state[0] if isinstance(state, tuple | list) and state else state
        size = _width(name, output)
        _try_second_step(recurrence, x, state, feedback)
        return recurrence, size

    def _mark_recurrent(self, network: Network) -> None:
        if not self.blocks:
            raise InputError(
                "recurrent_dropout needs a recurrent matrix, and this architecture has none"
            )
        masks = {
            id(weight): torch.zeros_like(weight, dtype=torch.bool) for weight in network.trained
        }
        for block in self.blocks:
            masks[id(block.weight)][block.where] = True
        network.recurrent_weights = torch.cat([mask.flatten() for mask in masks.values()]).numpy()


def _width(name: str, output: Any) -> int:
    if not isinstance(output, Tensor) or output.ndim != 2 or len(output) != 3:
        found = tuple(output.shape) if isinstance(output, Tensor) else type(output).__name__
        raise InputError(
            f"{name} must return its state: a tensor of shape (batch, width), or a tuple that"
            f" starts with one. For a batch of 3 it gave {found}"
        )
    return output.shape[1]


def _try_second_step(recurrence: Recurrence, x: Tensor, state: Any, feedback: list[Tensor]) -> None:
    cell, name = recurrence.cell, type(recurrence.cell).__name__
    if isinstance(cell, Cell) and (first := cell.initial_state(x)) is not None:
        given, returned = (len(pytree.tree_leaves(each)) for each in (first, state))
        if given != returned:
            raise InputError(
                f"{name} got a state of {given} tensor(s) and returned {returned}: return the new"
                " state alone, not (output, state), and define `initial_state` if it has more parts"
            )
    # States are kept for every step, so one that is changed later would be a wrong result.
    tensors = [
        leaf for leaf in pytree.tree_leaves((x, state, feedback)) if isinstance(leaf, Tensor)
    ]
    versions = [tensor._version for tensor in tensors]
    with torch.no_grad():
        recurrence(x, state, *feedback)
    if versions != [tensor._version for tensor in tensors]:
        raise InputError(
            f"{name} changes its input or state in place: write `h = h + ...` for `h += ...`, and"
            " clone before assigning to a slice"
        )


def _per_layer(options: Options) -> tuple[tuple[int, ...], tuple[float, ...]]:
    widths, dropout = options.widths, options.dropout
    dropouts = dropout if isinstance(dropout, tuple) else (dropout,) * len(widths)
    if not widths or options.layers not in (1, len(widths)):
        raise InputError(f"layers={options.layers}, but hidden gives {len(widths)} widths")
    if len(dropouts) != len(widths):
        raise InputError(f"dropout gives {len(dropouts)} values for {len(widths)} layers")
    return widths, dropouts


def _refuse_idle_options(options: Options, task: Task, widths: tuple[int, ...]) -> None:
    """An option has an effect, or it is refused."""
    plain = Options()
    refusals = {
        "bidirectional already reads both ways: leave out reverse": (
            options.bidirectional and options.reverse
        ),
        "residual needs two or more layers of one width": (
            options.residual and (len(widths) < 2 or len(set(widths)) > 1)
        ),
        "a block has its own residual paths: leave out residual": options.residual
        and options.block,
        "convolution is part of the block: add block=true": (
            options.convolution not in (0, plain.convolution) and not options.block
        ),
        "embedding needs tokens, and this task's inputs are real numbers": (
            options.embedding and not isinstance(task.inputs, Symbols)
        ),
        "embedding_scale needs embedding": (
            options.embedding_scale != plain.embedding_scale and not options.embedding
        ),
    }
    for reason, applies in refusals.items():
        if applies:
            raise InputError(reason)


def answers_at_end(task: Task) -> bool:
    """Whether the only answer is about the whole sequence, and comes at its last step."""
    batch = check_batch(task, task.sample(np.random.default_rng(0), 64))
    last = len(batch.scored) - 1 if batch.lengths is None else batch.lengths - 1
    return bool((batch.scored == (np.arange(len(batch.scored))[:, None] == last)).all())
