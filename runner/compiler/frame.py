"""One generated function's view of its arguments and of the planned buffers."""

from collections.abc import Sequence
from typing import Any

from llvmlite import ir

from runner.compiler.buffers import Buffer, Plan
from runner.compiler.code import FLOAT, INDEX, POINTER, Code, Index, Value, vector
from runner.compiler.graph import Node
from runner.compiler.layout import Layout
from runner.compiler.machine import Machine

ARGUMENTS = {
    "table": POINTER,  # for each outside array: its address, step stride and row stride
    "shared": POINTER,
    "arena": POINTER,  # this group's scratch memory, then its tape
    "first_row": INDEX,  # where the piece starts in the input arrays
    "start": INDEX,
    "row": INDEX,  # where this group starts in the piece
    "rows": INDEX,  # real examples in this group
    "steps": INDEX,
    "skip": INDEX,
    "mode": INDEX,
}


def place(layout: Layout, indices: Sequence[Index]) -> Index:
    terms = zip(indices, layout.strides, strict=True)
    return sum((index * stride for index, stride in terms if stride), layout.offset)


class Frame:
    def __init__(self, module: ir.Module, plan: Plan, machine: Machine, slots: dict[str, int]):
        self.code = Code(module, module.get_unique_name("part"), list(ARGUMENTS.values()))
        self.plan, self.machine, self.slots = plan, machine, slots
        self.given = dict(zip(ARGUMENTS, self.code.arguments, strict=True))
        self.lanes = plan.lanes
        self.step: Index = 0
        """The time step that reads and writes refer to."""
        self._arrays: dict[str, tuple[Value, Value, Value]] = {}

    def array(self, name: str) -> tuple[Value, Value, Value]:
        """An outside array's address, step stride and row stride."""
        if name not in self._arrays:
            entry = 6 * self.slots.setdefault(name, len(self.slots))
            with self.code.builder.goto_entry_block():
                table = self.given["table"] + entry
                self._arrays[name] = (
                    table.load(POINTER),
                    (table + 2).load(INDEX),
                    (table + 4).load(INDEX),
                )
        return self._arrays[name]

    def pointer(self, buffer: Buffer, step: Index = 0) -> Value:
        if buffer.region == "shared":
            return self.given["shared"] + buffer.offset
        if buffer.region == "scratch":
            turn = (step & buffer.period - 1) * buffer.stride if buffer.period > 1 else 0
            return self.given["arena"] + turn + buffer.offset
        sizes = self.plan.sizes  # the tape has a step before the first, for the first state
        return (
            self.given["arena"]
            + step * sizes["tape"]
            + (sizes["scratch"] + sizes["tape"] + buffer.offset)
        )

    def start_of(self, node: Node, step: Index | None = None) -> Value:
        """The address of a stored node's first element."""
        step = self.step if step is None else step
        if node.op == "weight":
            return self.array(f"weight {node.detail}")[0]
        if node.op == "previous":
            assert node.loop
            node, step = self.plan.following[node], step + (1 if node.loop.reverse else -1)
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
        """Set `size` floats, and the rest of their last cache line."""
        for start, _ in self.code.tiles(size + -size % 16, 16):
            (pointer + start).store(self.code.constant(value, vector(16)))

    def has(self, flag: Any) -> Value:
        return (self.given["mode"] & int(flag)) > 0


def matrix_index(sizes: Sequence[int], *indices: Index) -> list[Index]:
    """The indices of a node that stands for a matrix of these sizes, less its axes of size 1."""
    return [index for index, size in zip(indices, sizes, strict=True) if size != 1]
