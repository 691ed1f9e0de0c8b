"""Backpropagation through time, as more loops in the same graph."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, TypeAlias

from runner.compiler.graph.layout import Layout
from runner.compiler.graph.nodes import Graph, Loop, Node
from runner.compiler.graph.trace import Port, Trace, carry, weight_name

Map: TypeAlias = Callable[..., Node]


def gradient_of(name: str) -> str:
    """The name of the array that holds the gradient of this one."""
    return f"d({name})"


def _tie_share(m: Map, mine: Node, other: Node) -> Node:
    return m("add", m("less", other, mine), m("mul", m("equal", mine, other), 0.5))


def _power_slope(m: Map, y: Node, a: Node, b: Node) -> Node:
    return m("where", m("equal", b, 0), 0, m("mul", b, m("pow", a, m("sub", b, 1))))


_SLOPES: dict[str, tuple[Callable[..., Node], ...]] = {
    # (m, the result, the arguments) → the factor on the gradient, for each argument
    "mul": (lambda m, y, a, b: b, lambda m, y, a, b: a),
    "abs": (lambda m, y, a: m("sub", m("less", 0, a), m("less", a, 0)),),
    "maximum": (lambda m, y, a, b: _tie_share(m, a, b), lambda m, y, a, b: _tie_share(m, b, a)),
    "pow": (
        _power_slope,
        lambda m, y, a, b: m("where", m("equal", a, 0), 0, m("mul", y, m("log", a))),
    ),
    "sqrt": (lambda m, y, a: m("div", 0.5, y),),
    "exp": (lambda m, y, a: y,),
    "expm1": (lambda m, y, a: m("add", y, 1),),
    "tanh": (lambda m, y, a: m("sub", 1, m("mul", y, y)),),
    "sigmoid": (lambda m, y, a: m("mul", y, m("sub", 1, y)),),
    "erf": (lambda m, y, a: m("mul", m("exp", m("neg", m("mul", a, a))), 2 / math.sqrt(math.pi)),),
    "sin": (lambda m, y, a: m("cos", a),),
    "cos": (lambda m, y, a: m("neg", m("sin", a)),),
}
_GRADIENTS: dict[str, tuple[Callable[..., Node] | None, ...]] = {
    # (m, the result's gradient, the result, the arguments) → the gradient, for each argument
    "copy": (lambda m, g, *_: g,),
    "add": (lambda m, g, *_: g, lambda m, g, *_: g),
    "sub": (lambda m, g, *_: g, lambda m, g, *_: m("neg", g)),
    "neg": (lambda m, g, *_: m("neg", g),),
    "div": (
        lambda m, g, y, a, b: m("div", g, b),
        lambda m, g, y, a, b: m("neg", m("mul", m("div", g, b), y)),
    ),
    "log": (lambda m, g, y, a: m("div", g, a),),
    "log1p": (lambda m, g, y, a: m("div", g, m("add", a, 1)),),
    "where": (
        None,
        lambda m, g, y, flag, *_: m("where", flag, g, 0),
        lambda m, g, y, flag, *_: m("where", flag, 0, g),
    ),
}


@dataclass(frozen=True)
class Results:
    """What a graph gives to the outside."""

    outputs: list[tuple[Node, Port]]
    input_gradients: list[tuple[Node, Port]]
    sums: list[tuple[Node, Port]]
    """Uniform: the gradient of each weight, and the total of each objective."""


def differentiate(trace: Trace) -> Results:
    """Add the backward loops to a trace's graph."""
    graph, interface = trace.graph, trace.interface
    outputs = trace.outputs
    sweep, sums = _Sweep(graph, exposed=not interface.objectives), []
    if sweep.exposed:
        for node, port in outputs:
            seed = graph.source(
                "input", node.shape, Port(gradient_of(port.array)), differentiable=False
            )
            sweep.contribute(node, seed)
    live = graph.source("live", (), None, differentiable=False)
    forward = list(graph.nodes)
    for index, name in enumerate(interface.objectives):
        sweep.contribute(node := trace.sequences[name], live)
        sums.append((graph.total(graph.map("mul", node, live)), Port("totals", index)))
    for loop in graph.loops[::-1]:
        if not loop.backward:
            sweep.open(loop)
        sweep.run([node for node in forward if node.loop is loop])
        sweep.close()
    inputs = [
        (sweep.gradient(trace.sequences[n]), Port(gradient_of(n))) for n in interface.sensitive
    ]
    sweep.run([node for node in forward if not node.varying])
    for index, weight in enumerate(trace.weights):
        if weight.requires_grad:
            node = graph.source("weight", tuple(weight.shape), index, differentiable=True)
            sums.append((sweep.gradient(node), Port(gradient_of(weight_name(index)))))
    return Results(outputs, inputs, sums)


class _Sweep:
    def __init__(self, graph: Graph, *, exposed: bool) -> None:
        self.graph, self.exposed = graph, exposed
        self.parts: dict[Node, list[tuple[Node, Layout]]] = defaultdict(list)
        """For each node, the gradients that have reached some of its elements."""
        self.early: set[Node] = set()
        """Nodes with a gradient before step `first_scored_step`."""
        self.cycles: list[tuple[Any, Node]] = []

    def open(self, forward: Loop) -> None:
        """Start the backward loop of `forward`, carrying only the gradients that can flow."""
        graph = self.graph
        seeded = [node for node in self.parts if node.loop is forward]
        reached = _reached(forward, seeded)
        flowing = [
            each
            for each in forward.carries
            if each.previous in reached or (self.exposed and each.previous.differentiable)
        ]
        scored_steps_only = forward.scored_steps_only or not (
            flowing or self.early.intersection(seeded)
        )
        graph.loops.append(Loop(not forward.reverse, scored_steps_only, backward=True))
        self.cycles = []
        for index, each in enumerate(flowing):
            later = graph.source("previous", each.next.shape, index, differentiable=False)
            self.contribute(each.next, later)
            self.cycles.append((each, later))

    def close(self) -> None:
        for each, later in self.cycles:
            carry(
                self.graph,
                later,
                self.gradient(each.previous),
                each.column if self.exposed else None,
            )

    def contribute(self, node: Node, gradient: Node) -> None:
        if not node.differentiable:
            return
        loop = self.graph.loops[-1]
        if gradient.varying and not node.varying:
            gradient = self.graph.total(gradient)
        elif (
            loop.backward and loop.scored_steps_only and node.varying and gradient.base.loop is None
        ):
            gradient = self.graph.own(
                gradient
            )  # a late loop's own values are 0 before `first_scored_step`
        if not (loop.backward and loop.scored_steps_only):
            self.early.add(node.base)
        self.parts[node.base].append((gradient, node.layout))

    def gradient(self, node: Node) -> Node:
        whole = Layout.dense(node.shape)
        terms = [part for part, layout in self.parts[node] if layout == whole]
        pieces = self.graph.scatter(node.shape, [p for p in self.parts[node] if p[1] != whole])
        return reduce(lambda a, b: self.graph.map("add", a, b), terms, pieces)

    def run(self, nodes: Sequence[Node]) -> None:
        for node in reversed(nodes):
            if node.args and self.parts.get(node):
                for arg, gradient in self._pull_back(node, self.gradient(node)):
                    self.contribute(arg, gradient)

    def _pull_back(self, node: Node, g: Node) -> Iterator[tuple[Node, Node]]:
        graph, m = self.graph, self.graph.map
        for index, arg in enumerate(node.args):
            if not arg.differentiable:
                continue
            if node.op in _SLOPES:
                yield arg, m("mul", g, _SLOPES[node.op][index](m, node, *node.args))
            elif node.op in _GRADIENTS:
                if rule := _GRADIENTS[node.op][index]:
                    yield arg, rule(m, g, node, *node.args)
            elif node.op == "scatter":
                yield arg, graph.view(g, node.detail[index])
            elif node.op == "max":
                (layout,) = node.detail
                winners = m("equal", arg, graph.view(node, layout))
                share = m("div", g, graph.scatter(node.shape, [(winners, layout)]))
                yield arg, m("mul", winners, graph.view(share, layout))
            elif node.op == "lookup":
                yield arg, graph.tally(node.args[0], g, node.detail)
            else:
                yield arg, self._of_product(node, g, index)

    def _of_product(self, node: Node, g: Node, index: int) -> Node:
        (x, weight, _), (m, n, k), graph = node.args, node.detail, self.graph
        if index == 0:
            return graph.product(
                g, graph.transposed(weight, n, k), graph.const(0, (m, k)), (m, k, n)
            )
        return graph.outer(g, x, (m, n, k)) if index == 1 else g


def _reached(loop: Loop, seeds: Sequence[Node]) -> set[Node]:
    """The nodes of a loop that a gradient reaches from these, through time too."""
    following = {each.previous: each.next for each in loop.carries}
    reached, waiting = set(), list(seeds)
    while waiting:
        node = waiting.pop()
        if node.differentiable and node.loop is loop and node not in reached:
            reached.add(node)
            waiting += [following[node]] if node in following else [arg.base for arg in node.args]
    return reached
