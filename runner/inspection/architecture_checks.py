"""The contract of an architecture, as checks on a network built around it for some task."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils import _pytree as pytree

from runner.architecture import Architecture
from runner.contracts.cell import Core
from runner.contracts.errors import InputError
from runner.contracts.stages import run_stages
from runner.contracts.task import Array, Batch, Space, Symbols, Task
from runner.inspection.checking import Checked, explain, require, run_checks
from runner.network import Network, build, sequences
from runner.settings import Settings
from runner.training.engines import choose

STEPS, EXAMPLES = 8, 5


@dataclass(frozen=True)
class Trial:
    architecture: Architecture
    task: Task

    def network(self) -> Network:
        return build(self.architecture, self.task)

    def batch(self, seed: int = 0) -> Batch:
        """Noise in the task's spaces, so that every step and example differs and is scored."""
        rng, shape = np.random.default_rng(seed), (STEPS, EXAMPLES)

        def noise(space: Space) -> Array:
            if isinstance(space, Symbols):
                return rng.integers(space.size, size=shape)
            return rng.standard_normal((*shape, space.size), np.float32)

        return Batch(noise(self.task.inputs), noise(self.task.outputs), np.ones(shape, bool))


def check_architecture(architecture: Architecture, task: Task) -> Iterator[Checked]:
    checks = (shapes, repeatability, causality, independence, gradients, fused_layer, engine)
    return run_checks(checks, Trial(architecture, task), architecture.kinds[0].make)


def _run(network: Network, batch: Batch, name: str = "outputs", *, fuse: bool = False) -> Tensor:
    """One of the network's sequences, with the same random masks at every call."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        return run_stages(network.stages(), network.tensors(sequences(batch)), fuse=fuse)[0][name]


def _same(one: Tensor, other: Tensor) -> bool:
    return torch.allclose(one, other, rtol=1e-4, atol=1e-5, equal_nan=True)


def state_shapes(network: Network, batch: Batch) -> list[list[list[tuple[int, ...]]]]:
    """For each cell and each step, the shapes of the parts of its state."""
    with network.record_states() as states:
        _run(network, batch)
    return [
        [[tuple(np.shape(part)) for part in pytree.tree_leaves(state)] for state in steps]
        for steps in states.values()
    ]


def _built(trial: Trial) -> Network:
    """Building takes the first step, where a plain module must make its own state."""
    core = trial.architecture.kinds[0].make
    try:
        return trial.network()
    except (TypeError, AttributeError) as error:
        if (isinstance(core, type) and issubclass(core, Core)) or "None" not in str(error):
            raise
        raise InputError(
            f"{explain(error, core)}\nthe state is None at the first step: make zeros then, or"
            " subclass runner.Cell, which does"
        ) from None


def shapes(trial: Trial) -> str:
    network, batch = _built(trial), trial.batch()
    for steps in state_shapes(network, batch):
        for shape in steps[0]:
            require(
                shape[:1] == (EXAMPLES,),
                f"for a batch of {EXAMPLES}, a part of the state has shape {shape}: make each part"
                " a tensor with the batch as its first axis",
            )
        require(
            all(step == steps[0] for step in steps),
            f"the state went from {steps[0]} to {steps[-1]}: keep its shapes the same throughout",
        )
    for size in (EXAMPLES, 1):
        found = tuple(_run(trial.network().eval(), batch.take(slice(size)), "top").shape)
        require(
            found[:2] == (STEPS, size) and len(found) == 3,
            f"for {STEPS} steps of {size} example(s) the outputs have shape {found}: keep the time"
            " and batch axes, and do not squeeze",
        )
    return f"{network.size:,} parameters; batches of 1 and of {EXAMPLES} keep their shape"


def repeatability(trial: Trial) -> str:
    network, batch = trial.network().eval(), trial.batch()
    require(
        all(map(torch.equal, network.parameters(), trial.network().parameters())),
        "one seed gave different weights: draw them with torch, not from a generator of your own",
    )
    first = _run(network, batch)
    _run(network, trial.batch(1))
    require(
        _same(first, _run(network, batch)),
        "the same inputs gave different outputs: return all that changes as part of the state,"
        " keep none of it on `self`, and draw noise with torch",
    )
    return "the same seed and inputs give the same weights and outputs"


def _unaffected(trial: Trial, kept: tuple[slice, slice]) -> bool:
    """Whether the outputs at `kept` stay as they are when all other inputs change."""
    batch, other = trial.batch(), trial.batch(1).inputs
    other[kept] = batch.inputs[kept]
    outputs = [_run(trial.network(), each)[kept] for each in (batch, replace(batch, inputs=other))]
    return _same(*outputs)


def causality(trial: Trial) -> str:
    options = trial.architecture.options
    if options.bidirectional or options.reverse:
        return "it reads later inputs by design, so tasks that reveal targets are not applicable"
    require(
        _unaffected(trial, np.s_[: STEPS // 2, :]),
        "a later input changed an earlier output: pad convolutions on the left, mask attention,"
        " and take no statistics over time",
    )
    return "later inputs leave earlier outputs unchanged"


def independence(trial: Trial) -> str:
    require(
        _unaffected(trial, np.s_[:, 2:3]),
        "one example's inputs changed another's outputs: reduce and normalise over features"
        " (dim=-1), never over the batch; use LayerNorm for BatchNorm",
    )
    return "the examples of a batch do not affect each other"


def gradients(trial: Trial) -> str:
    network = trial.network()
    batch = trial.task.sample(np.random.default_rng(0), EXAMPLES)
    loss = _run(network, batch, "loss").sum()
    require(
        loss.isfinite(),
        f"the loss over {len(batch.scored)} steps is {loss.item()} before any training: bound the"
        " state, and keep divisions, roots and logarithms away from 0",
    )
    loss.backward()
    trained = {name: w.grad for name, w in network.named_parameters() if w.requires_grad}
    for name, gradient in trained.items():
        name = name.split(".cores.")[-1].split(".", 1)[-1].removeprefix("cell.")
        require(gradient is not None, f"no gradient reaches `{name}`: use it, or remove it")
        require(
            gradient is not None and gradient.isfinite().all(),
            f"the gradient of `{name}` is not finite: a root, norm or logarithm at 0 has none, and"
            " the first state is 0, so add a small number inside it",
        )
    found = f"finite for all {len(trained)} weights, over {len(batch.scored)} steps"
    loose = {
        f"`{name}`": None
        for module in network.modules()
        if any(type(module) is kind.make for kind in trial.architecture.kinds)
        for name, value in vars(module).items()
        if _is_unregistered(value)
    }
    if loose:  # it may be meant to stay fixed, so this is no failure
        found += (
            f"\nnot trained: {', '.join(loose)}. Use nn.Parameter or nn.ModuleList to train, or"
            " register_buffer to keep fixed"
        )
    return found


def _is_unregistered(attribute: object) -> bool:
    items = attribute if isinstance(attribute, list | tuple) else [attribute]
    return any(isinstance(item, Tensor | nn.Module) for item in items)


def fused_layer(trial: Trial) -> str:
    network, batch = trial.network().eval(), trial.batch()
    require(
        _same(_run(network, batch), _run(network, batch, fuse=True)),
        "`fused` gives other outputs than `forward` does step by step: mend it, or remove it",
    )
    return "whole sequences give the same outputs as single steps"


def engine(trial: Trial) -> str:
    """Running on torch is slower, but no fault."""
    chosen = choose(trial.network(), Settings())
    if chosen.name == "compiled":
        return "compiled: it passed the comparison with torch, in outputs and gradients"
    return f"torch: {chosen.reason}"
