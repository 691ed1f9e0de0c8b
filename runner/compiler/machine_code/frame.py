"""One generated function's view of its arguments, the outside arrays and the planned buffers."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Final

from llvmlite import ir

from runner.compiler.graph.layout import Layout
from runner.compiler.graph.nodes import Node
from runner.compiler.graph.trace import weight_name
from runner.compiler.loops.buffers import Buffer, Plan
from runner.compiler.machine_code.code import FLOAT, INDEX, POINTER, Code, Index, Value, vector
from runner.compiler.machine_code.machine import Machine

ARGUMENTS = {
    "table": POINTER,  # for each outside array: its address, step stride and row stride
    "shared": POINTER,
    "arena": POINTER,  # this group's scratch memory, then its tape
    "first_row": INDEX,  # where the piece starts in the input arrays
    "start": INDEX,
    "row": INDEX,  # where this group starts in the piece
    "rows": INDEX,  # real examples in this group
    "steps": INDEX,
    "first_scored_step": INDEX,
    "mode": INDEX,
    "count": INDEX,  # what sums are divided by
}


class Mode:
    """What a call does, as bits. Plain integers: an enum's arithmetic would show in a profile."""

    FORWARD: Final = 1
    BACKWARD: Final = 2
    RESUME: Final = 4
    """Read the first state, or else start from zeros."""
    KEEP: Final = 8
    """Write the last state."""
    OUTPUT: Final = 16
    """Write the output sequences."""
    TAPE: Final = 32
    """Give each group of lanes its own tape, for a backward call to come."""


@dataclass
class Use:
    """How the code uses an outside array, so that the array can be checked before a call."""

    slot: int
    mode: int
    """The bits of the calls that touch it."""
    width: int = 0
    """Features of each example; 0 for an array that has no examples."""
    timed: bool = False


def place(layout: Layout, indices: Sequence[Index]) -> Index:
    terms = zip(indices, layout.strides, strict=True)
    return sum((index * stride for index, stride in terms if stride), layout.offset)


def matrix_index(sizes: Sequence[int], *indices: Index) -> list[Index]:
    """The indices of a node that stands for a matrix of these sizes, less its axes of size 1."""
    return [index for index, size in zip(indices, sizes, strict=True) if size != 1]


class Frame:
    def __init__(
        self, module: ir.Module, plan: Plan, machine: Machine, uses: dict[str, Use], mode: int
    ):
        self.code = Code(module, module.get_unique_name("part"), list(ARGUMENTS.values()))
        self.plan, self.machine, self.lanes = plan, machine, plan.lanes
        self.given = dict(zip(ARGUMENTS, self.code.arguments, strict=True))
        self.step: Index = 0
        """The time step that reads and writes refer to."""
        self._uses, self.mode = uses, mode
        self._arrays: dict[str, list[Value]] = {}

    @contextmanager
    def only(self, flag: int) -> Iterator[None]:
        """Code for the calls whose mode has this bit."""
        outer, self.mode = self.mode, self.mode | flag
        with self.code.when((self.given["mode"] & flag).compare("==", flag)):
            yield
        self.mode = outer

    def array(self, name: str, width: int = 0, *, timed: bool = False) -> list[Value]:
        """An outside array's address, step stride and row stride."""
        use = self._uses.setdefault(name, Use(len(self._uses), self.mode, timed=timed))
        use.mode, use.width = use.mode & self.mode, max(use.width, width)
        if name not in self._arrays:
            with self.code.builder.goto_entry_block():
                entry = self.given["table"] + 6 * use.slot
                kinds = enumerate([POINTER, INDEX, INDEX])
                self._arrays[name] = [(entry + 2 * index).load(kind) for index, kind in kinds]
        return self._arrays[name]

    def pointer(self, buffer: Buffer, step: Index = 0) -> Value:
        if buffer.region == "shared":
            return self.given["shared"] + buffer.offset
        if buffer.region == "scratch":
            turn = (step & buffer.period - 1) * buffer.stride if buffer.period > 1 else 0
            return self.given["arena"] + turn + buffer.offset
        # The tape has a place before step 0, for the first state.
        scratch, stride = self.plan.sizes["scratch"], self.plan.sizes["tape"]
        return self.given["arena"] + step * stride + (scratch + stride + buffer.offset)

    def start_of(self, node: Node, step: Index | None = None) -> Value:
        """The address of a stored node's first element."""
        step = self.step if step is None else step
        if node.op == "weight":
            return self.array(weight_name(node.detail))[0]
        if node.loop and node.op == "previous":
            step += 1 if node.loop.reverse else -1
            node = self.plan.following[node]
        return self.pointer(self.plan.buffers[node], step)

    def address(self, node: Node, indices: Sequence[Index], layout: Layout | None = None) -> Value:
        spacing = self.lanes if node.varying else 1
        return self.start_of(node.base) + place(layout or node.layout, indices) * spacing

    def read(self, node: Node, indices: Sequence[Index], lanes: int) -> Value:
        """One element: of a varying node in all lanes, of a uniform one repeated `lanes` times."""
        if node.op == "const":
            return self.code.constant(node.detail, vector(lanes))
        if node.base.op == "live":
            numbers = Value(self.code, ir.Constant(vector(lanes), list(map(float, range(lanes)))))
            real = numbers < self.given["rows"].cast("sitofp", FLOAT).splat(lanes)
            return real.select(numbers.lift(1.0), 0.0)
        address = self.address(node, indices)
        return address.load(vector(lanes)) if node.varying else address.load().splat(lanes)

    def fill(self, pointer: Value, size: int, value: float = 0.0) -> None:
        for start, count in self.code.tiles(size, 16):
            (pointer + start).store(self.code.constant(value, vector(count)))
