"""What the code of one generated function can reach: its arguments, and every node's memory."""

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
    "table": POINTER,  # for each of the caller's arrays: its address, step stride and row stride
    "shared": POINTER,  # the memory of the uniform values
    "arena": POINTER,  # scratch memory, followed by the tape
    "first_row": INDEX,  # the example of the inputs at which this call starts
    "first_step": INDEX,  # the time step of the inputs at which this call starts
    "row": INDEX,  # the example in the first lane, counted from first_row
    "rows": INDEX,  # the number of real examples
    "steps": INDEX,
    "first_scored_step": INDEX,
    "mode": INDEX,
    "count": INDEX,  # what sums are divided by
}
"""Every generated function takes these. The entry point gets a whole batch, and calls the others
for as many examples at a time as there are lanes."""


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
class ArrayUse:
    """How the code uses one of the caller's arrays, so that it can be checked before a call."""

    slot: int
    """Its row in the table of arrays."""
    mode: int
    """A call uses the array only if its mode has all of these bits."""
    width: int = 0
    """Features of each example; 0 for an array that has no examples."""
    timed: bool = False
    """It has a value for every time step, unlike a state."""


def place(layout: Layout, indices: Sequence[Index]) -> Index:
    """Where the element at `indices` lies in its buffer."""
    terms = zip(indices, layout.strides, strict=True)
    return sum((index * stride for index, stride in terms if stride), layout.offset)


def matrix_index(sizes: Sequence[int], *indices: Index) -> list[Index]:
    """The indices of a node that stands for a matrix of these sizes, less its axes of size 1."""
    return [index for index, size in zip(indices, sizes, strict=True) if size != 1]


class Frame:
    """One function under construction, which runs in the calls that have the bits of `mode`."""

    def __init__(
        self, module: ir.Module, plan: Plan, machine: Machine, uses: dict[str, ArrayUse], mode: int
    ):
        self.code = Code(module, module.get_unique_name("part"), list(ARGUMENTS.values()))
        self.plan, self.machine, self.lanes = plan, machine, plan.lanes
        self.args = dict(zip(ARGUMENTS, self.code.arguments, strict=True))
        self.step: Index = 0
        """The time step that reads and writes refer to."""
        self._uses, self.mode = uses, mode
        self._arrays: dict[str, list[Value]] = {}

    @contextmanager
    def only(self, flag: int) -> Iterator[None]:
        """The code written inside runs only in calls whose mode has this bit."""
        outer, self.mode = self.mode, self.mode | flag
        with self.code.when((self.args["mode"] & flag).compare("==", flag)):
            yield
        self.mode = outer

    def array(self, name: str, width: int = 0, *, timed: bool = False) -> list[Value]:
        """The address, step stride and row stride of one of the caller's arrays. Notes its use."""
        use = self._uses.setdefault(name, ArrayUse(len(self._uses), self.mode, timed=timed))
        use.mode, use.width = use.mode & self.mode, max(use.width, width)
        if name not in self._arrays:
            with self.code.builder.goto_entry_block():
                # Pointers count in floats, and a row of the table has three 64-bit entries.
                entry = self.args["table"] + 6 * use.slot
                kinds = enumerate([POINTER, INDEX, INDEX])
                self._arrays[name] = [(entry + 2 * index).load(kind) for index, kind in kinds]
        return self._arrays[name]

    def pointer(self, buffer: Buffer, step: Index = 0) -> Value:
        """The address of a buffer's value at a time step."""
        if buffer.region == "shared":
            return self.args["shared"] + buffer.offset
        if buffer.region == "scratch":
            turn = (step & (buffer.period - 1)) * buffer.stride if buffer.period > 1 else 0
            return self.args["arena"] + turn + buffer.offset
        # The tape has a place before step 0, for the first state.
        scratch, stride = self.plan.sizes["scratch"], self.plan.sizes["tape"]
        return self.args["arena"] + step * stride + (scratch + stride + buffer.offset)

    def start_of(self, node: Node, step: Index | None = None) -> Value:
        """The address of a stored node's first element."""
        step = self.step if step is None else step
        if node.op == "weight":
            return self.array(weight_name(node.detail))[0]
        if node.loop and node.op == "delay":
            return self._if_any(node.args[0], step + node.detail * (1 if node.loop.reverse else -1))
        if node.loop and node.op == "previous":
            step += 1 if node.loop.reverse else -1
            node = self.plan.carried[node]
        return self.pointer(self.plan.buffers[node], step)

    def _if_any(self, node: Node, step: Index) -> Value:
        """The address of a node at a time step, or of zeros if there is no such step.

        It is chosen by arithmetic, which LLVM moves out of inner loops, unlike a comparison.
        """
        step = self.code.index(step)
        exists = ((step - self.args["steps"]) & (-1 - step)) >> 63  # all bits set, or none
        zeros = self.pointer(self.plan.zeros)
        distance = self.start_of(node, step).cast("ptrtoint", INDEX) - zeros.cast("ptrtoint", INDEX)
        return zeros + ((distance & exists) >> 2)

    def address(self, node: Node, indices: Sequence[Index], layout: Layout | None = None) -> Value:
        """The address of one element of a node, in its own layout unless another is given."""
        spacing = self.lanes if node.varying else 1
        return self.start_of(node.base) + place(layout or node.layout, indices) * spacing

    def read(self, node: Node, indices: Sequence[Index], lanes: int) -> Value:
        """One element: of a varying node in all lanes, of a uniform one repeated `lanes` times."""
        if node.op == "const":
            return self.code.constant(node.detail, vector(lanes))
        if node.base.op == "is_real":
            numbers = Value(self.code, ir.Constant(vector(lanes), list(map(float, range(lanes)))))
            real = numbers < self.args["rows"].cast("sitofp", FLOAT).splat(lanes)
            return real.select(numbers.lift(1.0), 0.0)
        address = self.address(node, indices)
        return address.load(vector(lanes)) if node.varying else address.load().splat(lanes)

    def fill(self, pointer: Value, size: int, value: float = 0.0) -> None:
        for start, count in self.code.tiles(size, 16):
            (pointer + start).store(self.code.constant(value, vector(count)))

    def clear(self, node: Node, step: Index | None = None, value: float = 0.0) -> None:
        """Set all of a node's elements to `value`."""
        size = node.size * self.lanes if node.varying else node.size
        self.fill(self.start_of(node, step), size, value)
