"""Where each value is kept, and for how many steps. All sizes count floats.

A varying value of n elements is n vectors, with one example in each lane. It lives

- in a register, if only its own group reads it;
- in scratch memory, if only its own step does;
- in a ring of 2 steps if the next step does, or of `chunk` steps if a weight gradient does;
- on the tape, with a place for every step, if another loop does.
"""

from collections import defaultdict
from dataclasses import dataclass
from typing import Literal

from runner.compiler.graph.derivatives import Results
from runner.compiler.graph.nodes import ELEMENTWISE, SUMS, Graph, Node
from runner.compiler.loops.schedule import Schedule

Region = Literal["shared", "scratch", "tape"]
_FOREVER = 2**31
_LINE = 16


@dataclass(frozen=True)
class Buffer:
    """The value at step t starts at offset + (t mod period) × stride in its region."""

    region: Region
    offset: int
    period: int = 1
    stride: int = 0


def _padded(size: int) -> int:
    """An odd number of 512 bytes, so that consecutive steps fall in different cache sets."""
    return size if size < 512 else size + (128 - size) % 256


class Plan:
    def __init__(self, graph: Graph, results: Results, order: Schedule, lanes: int, chunk: int):
        self.graph, self.results, self.order = graph, results, order
        self.lanes, self.chunk = lanes, chunk
        self.sizes: dict[Region, int] = {"shared": 0, "scratch": 0, "tape": 0}
        """For the tape, of one step."""
        carries = [c for loop in graph.loops for c in loop.carries if c.next in order.nodes]
        self.following = {c.previous: c.next for c in carries}
        self.buffers: dict[Node, Buffer] = {}
        self.lane_sums: dict[Node, Buffer] = {}
        """For each total, its sum so far, lane by lane."""
        self.packed: dict[Node, Buffer] = {}
        """For each product, its weights in the order in which it reads them."""
        self.read_before_scoring: set[Node] = set()
        """Values of late loops that other loops read at every step."""
        periods = self._periods()
        for node in order.nodes:
            self._place(node, periods[node])
        self.sizes["tape"] = _padded(self.sizes["tape"])

    def _periods(self) -> dict[Node, int]:
        """How many steps of each value are needed at once; 0 for a register."""
        periods: dict[Node, int] = defaultdict(int)

        def keep(node: Node, period: int) -> None:
            if node in self.following:
                node, period = self.following[node], 2 if period == 1 else _FOREVER
            periods[node] = max(periods[node], period)

        order, results = self.order, self.results
        groups = [*order.before, *order.after, *(g for each in order.steps.values() for g in each)]
        group_of = {statement.node: id(group) for group in groups for statement in group}
        for group in groups:
            for statement in group:
                loop = statement.node.loop
                for arg in statement.reads:
                    if arg.op not in ELEMENTWISE or group_of[arg] != id(group):
                        keep(arg.base, 1 if arg.base.loop is loop else _FOREVER)
                    if loop and not loop.scored_steps_only:
                        self.read_before_scoring.add(arg.base)
        for loop, outers in order.deferred.items():
            for arg in (arg.base for outer in outers for arg in outer.args):
                keep(arg, self.chunk if arg.loop is loop else _FOREVER)
                if not loop.scored_steps_only:
                    self.read_before_scoring.add(arg)
        for previous in self.following:
            keep(previous, 1)
        for node, _ in (*results.outputs, *results.input_gradients, *results.sums):
            keep(node.base, _FOREVER)
        return periods

    def _place(self, node: Node, period: int) -> None:
        if node.op in ("view", "const", "weight", "live", "previous"):
            return
        if node.op == "product":
            self.packed[node] = self._reserve("shared", node.detail[1] * node.detail[2])
        if node.op == "total":
            self.lane_sums[node] = self._reserve("shared", node.size * self.lanes)
        size = node.size * self.lanes
        if not node.varying:
            if period or node.op in SUMS:
                self.buffers[node] = self._reserve("shared", node.size)
        elif period == _FOREVER:
            self.buffers[node] = self._reserve("tape", size)
        elif period:
            offset = self._reserve("scratch", _padded(size) * period).offset
            self.buffers[node] = Buffer("scratch", offset, period, _padded(size))

    def _reserve(self, region: Region, size: int) -> Buffer:
        offset = self.sizes[region]
        self.sizes[region] += size + -size % _LINE
        return Buffer(region, offset)
