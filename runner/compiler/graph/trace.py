"""Stages → one graph, with a loop over time for each stage and ports to the outside."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any, NamedTuple

import torch
from torch import Tensor

from runner.compiler.errors import UnsupportedError
from runner.compiler.graph.memory import Memory
from runner.compiler.graph.nodes import Carry, Graph, Loop, Node
from runner.compiler.graph.tracer import Tracer, tree_flatten, tree_unflatten
from runner.contracts.stages import LENGTHS, Stage


class Port(NamedTuple):
    """Columns of an outside array of (time, batch, features), from `column` on."""

    array: str
    column: int = 0


def weight_name(index: int) -> str:
    """The name of the outside array that holds this one of a trace's weights."""
    return f"weight {index}"


@dataclass(frozen=True)
class Interface:
    """What goes in and out of compiled stages, and which gradients are wanted."""

    inputs: Mapping[str, Tensor]
    """A valid example of each, (time, batch, ...), with several different examples."""
    outputs: tuple[str, ...]
    objectives: tuple[str, ...] = ()
    """Late sequences whose sum is differentiated. Without any, the caller gives the gradients of
    the outputs and the last state, and also gets those of the first state and of `sensitive`."""
    sensitive: tuple[str, ...] = ()

    @property
    def size(self) -> tuple[int, int]:
        """Steps and rows of the example."""
        steps, rows = next(iter(self.inputs.values())).shape[:2]
        return steps, rows


class Trace:
    """The forward graph of some stages."""

    def __init__(self, stages: Sequence[Stage], weights: Sequence[Tensor], interface: Interface):
        self.graph, self.interface = Graph(), interface
        self._memory = Memory(self.graph, weights)
        self._tracer = Tracer(self._memory, self._noise)
        self.weights, self.operations = self._memory.weights, self._tracer.operations
        self._stage_number = self.state_size = 0
        self.state_forms: list[Any] = []
        """For each stage whose state goes in and out, that state for one example."""
        self.noises: dict[Hashable, tuple[str, int, int]] = {}
        """Kind, column and size of each draw of random numbers."""
        self.samples = {name: example[0, :1] for name, example in interface.inputs.items()}
        self.sequences = {
            name: self.graph.source(
                "input", tuple(sample.shape), Port(name), differentiable=name in interface.sensitive
            )
            for name, sample in self.samples.items()
        }
        head = [stage for stage in stages if stage.scored_steps_only and interface.objectives]
        for stage in stages[: len(stages) - len(head)]:
            self._add(Loop(stage.reverse, stage.scored_steps_only), [stage])
        # The late stages go once into a loop for the outputs, and once into the first backward
        # loop. There each step's gradient follows at once, so that a wide readout needs no tape.
        shown = [stage for stage in head if not set(stage.writes) <= set(interface.objectives)]
        self._add(Loop(scored_steps_only=True, optional=True), shown)
        self.outputs = [(self.sequences[name], Port(name)) for name in interface.outputs]
        self._add(Loop(scored_steps_only=True, backward=True), head)

    def signature(self) -> Hashable:
        named = tuple((name, node.number) for name, node in self.sequences.items())
        outputs = tuple((node.number, port) for node, port in self.outputs)
        weights = tuple((weight.shape, weight.requires_grad) for weight in self.weights)
        return self.graph.signature(), named, outputs, self.interface.objectives, weights

    def _noise(self, kind: str, shape: tuple[int, ...]) -> Node:
        key = (self._stage_number, kind, shape, self._draws[kind, shape])
        self._draws[kind, shape] += 1
        column = sum(size for other, _, size in self.noises.values() if other == kind)
        _, column, _ = self.noises.setdefault(key, (kind, column, prod(shape)))
        return self.graph.source("input", shape, Port(kind, column), differentiable=False)

    def _step(
        self, stage: Stage, reads: Sequence[Node], state: Any
    ) -> tuple[list[Node], list[Tensor], Any]:
        """The nodes and tensors of a step's outputs followed by its state's, and that state."""
        assert stage.step
        tracer = self._tracer
        self._draws: Counter[Hashable] = Counter()
        inputs = tuple(map(tracer.tensor, reads, (self.samples[name] for name in stage.reads)))
        outputs, state = tracer.run(stage.step, inputs, state)
        tensors = [*outputs, *(tree_flatten(state)[0] if stage.stateful else [])]
        if not all(isinstance(part, Tensor) and part.dtype == torch.float32 for part in tensors):
            raise UnsupportedError("its state holds something other than float32 tensors")
        return (
            [tracer.read(part) if part.numel() else self.graph.const(0, ()) for part in tensors],
            tensors,
            state,
        )

    def _add(self, loop: Loop, stages: Sequence[Stage]) -> None:
        self.graph.loops += [loop] if stages else []
        for stage in stages:
            if stage.step is None:
                raise UnsupportedError("it is a whole-sequence layer")
            self._stage_number += 1
            nodes, tensors, state = self._step(
                stage, [self.sequences[n] for n in stage.reads], None
            )
            if stage.stateful:
                nodes = self._recur(stage, nodes, tensors, state)
            self.sequences.update(zip(stage.writes, nodes, strict=False))
            self.samples.update(zip(stage.writes, tensors, strict=False))

    def _recur(
        self, stage: Stage, first: list[Node], tensors: list[Tensor], form: Any
    ) -> list[Node]:
        """Add the steps after the first. In machine code every state starts as zeros, so a step
        that starts otherwise also carries a flag, which is 1 once it has started."""
        graph, split = self.graph, len(stage.writes)
        likes, layout = tree_flatten(form)
        reads = [self.sequences[name] for name in stage.reads]

        def step(parts: Sequence[Node] | None, inputs: Sequence[Node] = reads) -> list[Node]:
            state = parts and tree_unflatten(map(self._tracer.tensor, parts, likes), layout)
            nodes, again, _ = self._step(stage, inputs, state)
            if [part.shape for part in again] != [part.shape for part in tensors]:
                raise UnsupportedError("its state changes shape from step to step")
            return nodes

        shapes = [node.shape for node in first[split:]]
        previous = [
            graph.source("previous", shape, index, differentiable=True)
            for index, shape in enumerate(shapes)
        ]
        nodes = step(previous)
        start = _first_state(graph, nodes, first, previous)
        if not (all(node.is_const(0) for node in start) and step(start) == first):
            # What serves the first step is computed at every step, and a NaN in the branch not
            # taken would spoil the gradient. So later on it gets an input that is known to work.
            started = graph.source("previous", (), "started", differentiable=False)
            known = [self._memory.read(self.samples[n].detach().clone()) for n in stage.reads]
            safe = self._choose(started, known, reads)
            first = step(None, safe)
            start = _first_state(graph, step(previous, safe), first, previous)
            if step(start, safe) == first:
                nodes = step(self._choose(started, previous, start))
            else:  # the first step is of another kind: do both
                real = [graph.map("detach", node) for node in first[split:]]
                nodes = self._choose(started, step(self._choose(started, previous, real)), first)
            nodes.append(graph.const(1, ()))
            previous.append(started)
        following = nodes[split:]
        if stage.reverse:
            following = self._choose(self.sequences[LENGTHS], following, previous)
        else:
            self.state_forms.append(form)
        for before, after in zip(previous, following, strict=True):
            carry(graph, before, after, None if stage.reverse else self.state_size)
            self.state_size += 0 if stage.reverse else before.size
        return nodes

    def _choose(self, flag: Node, these: Sequence[Node], those: Sequence[Node]) -> list[Node]:
        return [
            self.graph.map("where", self.graph.spread(flag, this.shape), this, that)
            for this, that in zip(these, those, strict=True)
        ]


def _first_state(
    graph: Graph, later: Sequence[Node], first: Sequence[Node], previous: Sequence[Node]
) -> list[Node]:
    """A guess: what the first step has where later steps have `previous`, or else zeros."""
    matched: dict[Node, Node] = {}
    waiting = list(zip(later, first, strict=True))
    while waiting:
        mine, theirs = waiting.pop()
        if mine not in matched and mine.shape == theirs.shape:
            if mine.op == "previous":
                matched[mine] = theirs
            elif (mine.op, mine.detail) == (theirs.op, theirs.detail):
                matched[mine] = theirs
                waiting += zip(mine.args, theirs.args, strict=True)
    return [matched.get(node) or graph.const(0, node.shape) for node in previous]


def carry(graph: Graph, previous: Node, following: Node, column: int | None) -> None:
    """Close a cycle in the current loop. Each carried value needs a buffer of its own."""
    loop = graph.loops[-1]
    taken = any(other.next is following for other in loop.carries)
    if taken or following.loop is not loop or following.op == "previous":
        following = graph.own(following)
    loop.carries.append(Carry(previous, following, column))
