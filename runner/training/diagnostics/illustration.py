"""A trained network at work: its answers to test examples, and its states and gates over one."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils import _pytree as pytree

from runner.contracts.stages import run_stages
from runner.contracts.task import Array, Batch, Space, Symbols, Task
from runner.network import Network, sequences
from runner.network.recurrence import Recurrence
from runner.records import Example
from runner.training.data import data_of
from runner.training.diagnostics.probes import first_direction, is_real, spare_copy
from runner.training.evaluation import Predictor

EXAMPLES = 3
CANDIDATES = 64
"""Test examples that are searched for a mistake to show."""
MOST_MAPS, MOST_UNITS = 12, 64


def illustrate(predictor: Predictor, seed: int) -> tuple[tuple[Example, ...], dict[str, Array]]:
    """The first test examples, among them a mistake if one is near, and seed 0's activity."""
    task = predictor.task
    batch = _test_batch(task)
    batch = batch.take(np.flatnonzero(batch.scored.any(0))[:CANDIDATES])
    outputs, _ = predictor.predict(batch, None, 0 if batch.free is not None else _first_due(batch))
    correct = task.correct(batch, outputs)
    wrong = np.zeros_like(batch.scored) if correct is None else batch.scored & ~correct
    answers = outputs.argmax(-1) if isinstance(task.outputs, Symbols) else outputs
    batch = _as_read(batch, answers)

    rows = list(range(min(EXAMPLES, batch.size)))
    if wrong.any() and not wrong[:, rows].any():
        rows[-1] = int(wrong.any(0).argmax())
    examples = tuple(_in_words(task, batch, answers, wrong, row) for row in rows)
    return examples, {} if seed else activity(predictor.engine.network, batch.take(slice(1)))


def _test_batch(task: Task) -> Batch:
    if task.scored_beyond:
        return data_of(task).at_length("test", min(task.test_lengths))
    return next(batch for batch in data_of(task).held_out("test", CANDIDATES) if batch.scored.any())


def _first_due(batch: Batch) -> int:
    return int(batch.scored.any(1).argmax())


def _as_read(batch: Batch, answers: Array) -> Batch:
    """With the network's own answers in place of the inputs that give way to them."""
    if batch.free is None:
        return batch
    inputs = batch.inputs.copy()
    inputs[batch.free] = np.roll(answers, 1, axis=0)[batch.free]
    return replace(batch, inputs=inputs, free=None)


def _in_words(task: Task, batch: Batch, answers: Array, wrong: Array, row: int) -> Example:
    steps = len(batch.scored) if batch.lengths is None else int(batch.lengths[row])
    due = batch.scored[:steps, row]

    def words(space: Space, values: Array, shown: Array) -> tuple[str, ...]:
        return tuple(space.name(values[step, row]) if shown[step] else "" for step in range(steps))

    return Example(
        words(task.inputs, batch.inputs, np.ones(steps, bool)),
        words(task.outputs, batch.targets, due),
        words(task.outputs, answers, due),
        tuple(wrong[:steps, row].tolist()),
    )


def activity(network: Network, batch: Batch) -> dict[str, Array]:
    """Each state and gate over one sequence, (time, units); without a cell, the last layer."""
    network = spare_copy(network, torch.float32)
    layers = [_watch(cell) for cell in first_direction(network)]
    values, _ = run_stages(network.stages(), network.tensors(sequences(batch)), fuse=False)
    maps = {} if layers else {"last layer": values["top"].detach()[:, 0].numpy()}
    for depth, steps in enumerate(layers, 1):
        prefix = f"layer {depth} " * (len(layers) > 1)
        for name in steps[-1]:
            rows = [step.get(name) for step in steps[:: -1 if network.options.reverse else 1]]
            if len({None if row is None else len(row) for row in rows}) == 1:
                maps[prefix + name] = np.array(rows)
    return {name: values[:, :MOST_UNITS].copy() for name, values in islice(maps.items(), MOST_MAPS)}


def _watch(recurrence: Recurrence) -> list[dict[str, Array]]:
    """Record each step's parts of the state, and its gates: whatever went through a sigmoid."""
    steps: list[dict[str, Array]] = []
    cell = recurrence.cell

    def isolate(_: nn.Module, arguments: Any) -> Any:
        """So that the graph behind the new state holds this step of this cell alone."""
        return pytree.tree_map_only(is_real, lambda x: x.detach().requires_grad_(), arguments)

    def record(_: nn.Module, __: Any, state: Any) -> None:
        parts = list(filter(is_real, pytree.tree_leaves(state)))
        width = parts[0].shape[-1]
        gates = [
            gate
            for result in _sigmoids(parts)
            for gate in (result.split(width, -1) if result.shape[1:2] >= (width,) else [result])
        ]
        steps.append(dict([*_named(cell, "state", parts), *_named(cell, "gate", gates)]))

    recurrence.register_forward_pre_hook(isolate)
    recurrence.register_forward_hook(record)
    return steps


def _sigmoids(parts: Sequence[Tensor]) -> list[Tensor]:
    """The results of all sigmoids behind `parts`, in the order of their computation.

    Autograd keeps them, even those inside a built-in such as `torch.nn.GRUCell`.
    """
    pending: list[Any] = [part.grad_fn for part in parts]
    nodes: set[Any] = set()
    while pending:
        if (node := pending.pop()) is not None and node not in nodes:
            nodes.add(node)
            pending += [parent for parent, _ in node.next_functions]
    sigmoids = [node for node in nodes if node.name() == "SigmoidBackward0"]
    return [node._saved_result for node in sorted(sigmoids, key=lambda node: node._sequence_nr())]


def _named(cell: nn.Module, kind: str, values: Sequence[Tensor]) -> Iterator[tuple[str, Array]]:
    """By the cell's `state_names` or `gate_names` if they fit, and otherwise by number."""
    names = getattr(cell, f"{kind}_names", ())
    for index, value in enumerate(values):
        numbered = f"{kind} {index + 1}" if len(values) > 1 else kind
        name = f"{names[index]} {kind}" if len(names) == len(values) else numbered
        yield name, value.detach().flatten().numpy()
