"""The order of the work in each loop, with elementwise work of one shape fused into groups."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from runner.compiler.graph.derivatives import Results
from runner.compiler.graph.layout import Shape, coverage
from runner.compiler.graph.nodes import ELEMENTWISE, SUMS, Graph, Loop, Node


class Statement(NamedTuple):
    """Computing a node; for a scatter, adding one `part` of it, or with no part clearing it."""

    node: Node
    part: int | None = None

    @property
    def reads(self) -> Sequence[Node]:
        if self.node.op in ("scatter", "max"):
            return () if self.part is None else [self.node.args[self.part]]
        return self.node.args

    @property
    def shape(self) -> Shape | None:
        """The elements that it goes over, if it can share a loop over them."""
        if self.part is not None or self.node.op in ELEMENTWISE or self.node.op == "total":
            return self.reads[0].shape
        return None


Group = list[Statement]


@dataclass(frozen=True)
class Schedule:
    nodes: list[Node]
    """All that the results need."""
    before: list[Group]
    """Work on the weights, before any step."""
    steps: dict[Loop, list[Group]]
    deferred: dict[Loop, list[Node]]
    """Weight gradients, summed over several steps at a time."""
    after: list[Group]
    """Work on the weights' gradients, after all steps."""


def schedule(graph: Graph, results: Results) -> Schedule:
    nodes = _needed(graph, results)
    computed = [node for node in nodes if node.args and node.op != "view"]
    gradients: set[Node] = set()
    for node in nodes:
        if node.op in SUMS or gradients.intersection(node.args):
            gradients.add(node)
    outside = [node for node in computed if node.loop is None]
    inside = {loop: [node for node in computed if node.loop is loop] for loop in graph.loops}
    return Schedule(
        nodes,
        _grouped(node for node in outside if node not in gradients),
        {
            loop: _grouped(n for n in inside[loop] if n.op != "outer")
            for loop in inside
            if inside[loop]
        },
        {loop: [node for node in inside[loop] if node.op == "outer"] for loop in inside},
        _grouped(node for node in outside if node in gradients),
    )


def _needed(graph: Graph, results: Results) -> list[Node]:
    carries = [carry for loop in graph.loops for carry in loop.carries]
    following = {carry.previous: carry.next for carry in carries}
    waiting = [node for node, _ in (*results.outputs, *results.input_gradients, *results.sums)]
    waiting += [carry.next for carry in carries if carry.column is not None]
    needed = set()
    while waiting:
        if (node := waiting.pop()) not in needed:
            needed.add(node)
            waiting += [following[node]] if node in following else node.args
    return [node for node in graph.nodes if node in needed]


def is_tiled(node: Node) -> bool:
    """Whether the parts of a scatter fill it exactly, so that each can simply be stored."""
    parts_size = sum(arg.size for arg in node.args)
    return parts_size == node.size and bool(coverage(node.detail, node.size).all())


def _statements(node: Node) -> list[Statement]:
    if node.op not in ("scatter", "max"):
        return [Statement(node)]
    parts = [Statement(node, part) for part in range(len(node.args))]
    return parts if is_tiled(node) else [Statement(node), *parts]


def _grouped(nodes: Iterable[Node]) -> list[Group]:
    """Greedy: first all that cannot be fused, then the largest group of the first shape ready."""
    waiting = [statement for node in nodes for statement in _statements(node)]
    groups: list[Group] = []
    while waiting:
        unfinished = {statement.node for statement in waiting}
        ready = [s for s in waiting if not any(arg.base in unfinished for arg in s.reads)]
        alone = [[statement] for statement in ready if statement.shape is None]
        new = alone or [_grow(ready[0].shape, waiting, unfinished)]
        groups += new
        done = {statement for group in new for statement in group}
        waiting = [statement for statement in waiting if statement not in done]
    return groups


def _grow(shape: Shape | None, waiting: Sequence[Statement], unfinished: set[Node]) -> Group:
    """A statement may join if what it reads is finished, or is the same element in the group."""
    group, at_hand = [], set()
    for statement in waiting:
        if statement.shape == shape and all(
            arg in at_hand or arg.base not in unfinished for arg in statement.reads
        ):
            group.append(statement)
            if statement.node.op in ELEMENTWISE:
                at_hand.add(statement.node)
    return group
