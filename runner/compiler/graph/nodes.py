"""The compiler's one representation: a graph of what happens to one example in one step.

A node is *varying*, with a value for each example and step, or *uniform*, made from weights alone.
Shapes have no batch axis and no axis of size 1. Every value is a float; truth is 1 or 0.

    const, weight            uniform sources
    input, previous, live    varying sources: a port, the last step's value, 1 for a real example
    add, mul, tanh, ...      elementwise, on arguments of one shape (`ELEMENTWISE`)
    view                     some of a node's elements: slices, transposes, broadcasts
    scatter, max             the reverse of a view, which adds or keeps the largest: cat, sum, amax
    product, lookup          start + x·Wᵀ, and row x of W, for a uniform W
    total, outer, tally      their gradients: uniform sums over all examples and steps
"""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from math import prod
from typing import Any

from runner.compiler.graph.layout import Layout, Shape, squeezed

FLAT = frozenset(["less", "less_equal", "equal", "floor", "trunc", "round", "detach"])
"""Elementwise operations through which no gradient passes."""
ELEMENTWISE = FLAT | {
    *("copy", "add", "sub", "mul", "div", "neg", "abs", "maximum", "where", "pow", "sqrt"),
    *("exp", "expm1", "log", "log1p", "tanh", "sigmoid", "erf", "sin", "cos"),
}
SUMS = frozenset(["total", "outer", "tally"])


@dataclass(eq=False)
class Loop:
    """One sweep over time."""

    reverse: bool = False
    scored_steps_only: bool = False
    """It leaves out the first `first_scored_step` steps."""
    backward: bool = False
    """It computes gradients."""
    optional: bool = False
    """It serves only the outputs, and is left out of a call that wants none."""
    carries: list["Carry"] = field(default_factory=list)


@dataclass(eq=False, repr=False)
class Node:
    number: int
    op: str
    args: tuple["Node", ...]
    shape: Shape
    detail: Any
    """A constant's value, a view's layout, a product's sizes and so on."""
    varying: bool
    differentiable: bool
    loop: Loop | None
    """Where it is computed; None for a view, a port or a node outside time."""

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def base(self) -> "Node":
        return self.args[0] if self.op == "view" else self

    @property
    def layout(self) -> Layout:
        """Where its elements lie in `base`."""
        return self.detail if self.op == "view" else Layout.dense(self.shape)

    def is_const(self, value: float) -> bool:
        return self.op == "const" and self.detail == value


@dataclass
class Carry:
    """`previous` is what `next` was one step of the loop earlier."""

    previous: Node
    next: Node
    column: int | None
    """Its place in the flat state that goes in and out; None if it starts at 0 and ends unread."""


class Graph:
    """Makes nodes, each distinct one once."""

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.loops: list[Loop] = []
        self._known: dict[Hashable, Node] = {}

    def _node(
        self, op: str, args: Sequence[Node], shape: Shape, detail: Hashable = None, **fixed: Any
    ) -> Node:
        in_time = any(arg.varying for arg in args)
        loop = self.loops[-1] if op == "previous" or (in_time and op != "view") else None
        key = (op, tuple(args), shape, repr(detail) if op == "const" else detail, loop)
        if key not in self._known:
            facts = {
                "varying": in_time and op not in SUMS,
                "differentiable": op not in FLAT and any(arg.differentiable for arg in args),
            }
            node = Node(len(self.nodes), op, tuple(args), shape, detail, loop=loop, **facts | fixed)
            self.nodes.append(node)
            self._known[key] = node
        return self._known[key]

    def source(self, op: str, shape: Shape, detail: Hashable, *, differentiable: bool) -> Node:
        facts = {"varying": op != "weight", "differentiable": differentiable}
        return self._node(op, (), squeezed(shape), detail, **facts)

    def const(self, value: float, shape: Shape) -> Node:
        return self._node("const", (), squeezed(shape), float(value))

    def map(self, op: str, *operands: Node | float) -> Node:
        shape = next(operand.shape for operand in operands if isinstance(operand, Node))
        args = [x if isinstance(x, Node) else self.const(x, shape) for x in operands]
        assert op in ELEMENTWISE
        assert all(arg.shape == shape for arg in args)
        neutral = {"add": 0, "sub": 0, "mul": 1, "div": 1}.get(op)
        if neutral is not None and args[1].is_const(neutral):
            return args[0]
        if neutral is not None and op in ("add", "mul") and args[0].is_const(neutral):
            return args[1]
        if op == "detach" and not args[0].differentiable:
            return args[0]
        return self._node(op, args, shape)

    def own(self, node: Node) -> Node:
        """A copy that is computed in the current loop and is no other node."""
        facts = {"varying": True, "differentiable": node.differentiable, "loop": self.loops[-1]}
        self.nodes.append(Node(len(self.nodes), "copy", (node,), node.shape, None, **facts))  # type: ignore[arg-type]
        return self.nodes[-1]

    def view(self, node: Node, layout: Layout) -> Node:
        if node.op == "const":
            return self.const(node.detail, layout.shape)
        if layout == Layout.dense(node.shape):
            return node
        if node.op != "view":
            return self._node("view", (node,), layout.shape, layout)
        if joined := layout.within(node.detail):
            return self.view(node.base, joined)
        return self.view(self.map("copy", node), layout)

    def spread(self, scalar: Node, shape: Shape) -> Node:
        return self.view(scalar, Layout(shape, (0,) * len(shape)))

    def transposed(self, node: Node, rows: int, columns: int) -> Node:
        return self.view(node, Layout.of((columns, rows), (1, columns)))

    def scatter(
        self, shape: Shape, parts: Iterable[tuple[Node, Layout]], op: str = "scatter"
    ) -> Node:
        """Zeros, with each part added at its layout."""
        shape = squeezed(shape)
        kept = [part for part in parts if op == "max" or not part[0].is_const(0)]
        if not kept:
            return self.const(0, shape)
        nodes, layouts = zip(*kept, strict=True)
        if layouts == (Layout.dense(nodes[0].shape),) and nodes[0].size == prod(shape):
            return self.view(nodes[0], Layout.dense(shape))
        return self._node(op, nodes, shape, layouts)

    def product(self, x: Node, weight: Node, start: Node, sizes: tuple[int, int, int]) -> Node:
        """start (m, n) + x (m, k) · weight (n, k)ᵀ, where `sizes` is (m, n, k)."""
        return self._node("product", (x, weight, start), start.shape, sizes)

    def outer(self, left: Node, right: Node, sizes: tuple[int, int, int]) -> Node:
        """The sum over examples and steps of left (m, n)ᵀ · right (m, k)."""
        return self._node("outer", (left, right), squeezed(sizes[1:]), sizes)

    def lookup(self, row: Node, table: Node, sizes: tuple[int, int]) -> Node:
        return self._node("lookup", (row, table), squeezed(sizes[1:]), sizes)

    def tally(self, row: Node, values: Node, sizes: tuple[int, int]) -> Node:
        """The sum over examples and steps of `values`, each in its `row` of a table."""
        return self._node("tally", (row, values), squeezed(sizes), sizes)

    def total(self, node: Node) -> Node:
        return self._node("total", (node,), node.shape)

    def signature(self) -> Hashable:
        """Equal for graphs that compute the same."""
        place = {loop: index for index, loop in enumerate(self.loops)}
        nodes = tuple(
            (
                n.op,
                tuple(a.number for a in n.args),
                n.shape,
                repr(n.detail),
                n.differentiable,
                n.loop and place[n.loop],
            )
            for n in self.nodes
        )
        loops = tuple(
            (
                loop.reverse,
                loop.scored_steps_only,
                *((c.previous.number, c.next.number, c.column) for c in loop.carries),
            )
            for loop in self.loops
        )
        return nodes, loops
