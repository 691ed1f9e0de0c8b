"""A planned graph → an LLVM module, whose one entry point runs forward, backward or both."""

from collections.abc import Callable, Iterator, Sequence
from enum import IntEnum
from functools import partial

from llvmlite import ir

from runner.compiler import ports, products
from runner.compiler.buffers import Plan
from runner.compiler.code import FLOAT, INDEX, POINTER, Code, Value, vector
from runner.compiler.derivatives import gradient_of
from runner.compiler.frame import ARGUMENTS, Frame
from runner.compiler.graph import SUMS, Loop, Node
from runner.compiler.groups import emit_group
from runner.compiler.loops import Port
from runner.compiler.machine import Machine

FIRST_STATE, LAST_STATE = "first state", "last state"
ENTRY = "run"
"""run(table, shared, arena, arena stride, first row, rows, start, steps, skip, mode, count)

Sums are divided by `count`. With an arena stride of 0, all groups of lanes share one tape.
"""


class Mode(IntEnum):
    FORWARD = 1
    BACKWARD = 2
    RESUME = 4
    """Read the first state, or else start from zeros."""
    KEEP = 8
    """Write the last state."""


def emit(plan: Plan, machine: Machine, shifted: Sequence[str]) -> tuple[ir.Module, dict[str, int]]:
    """The module, and the row of the table that each outside array has."""
    return _Emitter(plan, machine, shifted).module()


class _Emitter:
    def __init__(self, plan: Plan, machine: Machine, shifted: Sequence[str]) -> None:
        self.plan, self.machine, self.shifted = plan, machine, shifted
        self.order, self.ir = plan.order, ir.Module()
        self.slots: dict[str, int] = {}

    def module(self) -> tuple[ir.Module, dict[str, int]]:
        code = Code(self.ir, ENTRY, [POINTER] * 3 + [INDEX] * 8)
        table, shared, arena, stride, first_row, rows, start, steps, skip, mode, count = (
            code.arguments
        )
        given = dict(
            zip(
                ARGUMENTS,
                [table, shared, arena, first_row, start, rows, rows, steps, skip, mode],
                strict=True,
            )
        )

        def call(flag: Mode, *parts: Callable[[Frame], None], **changed: Value) -> None:
            with code.when((mode & int(flag)) > 0):
                for part in parts:
                    frame = Frame(self.ir, self.plan, self.machine, self.slots)
                    part(frame)
                    frame.code.builder.ret_void()
                    code.call(
                        frame.code.function.name, ir.VoidType(), *{**given, **changed}.values()
                    )

        call(Mode.FORWARD, partial(self._prepare, backward=False))
        call(Mode.BACKWARD, partial(self._prepare, backward=True))
        with code.loop(0, rows, self.plan.lanes) as row:
            group = {
                "arena": arena + row / self.plan.lanes * stride,
                "row": row,
                "rows": (rows - row).at_most(self.plan.lanes),
            }
            for flag, backward in ((Mode.FORWARD, False), (Mode.BACKWARD, True)):
                loops = [loop for loop in self.order.steps if loop.backward == backward]
                sweeps = [partial(self._sweep, loop=loop) for loop in loops]
                load, store = (partial(f, backward=backward) for f in (self._load, self._store))
                call(flag, load, *sweeps, store, **group)
        call(Mode.BACKWARD, self._finish, rows=count)
        code.builder.ret_void()
        return self.ir, self.slots

    def _prepare(self, frame: Frame, backward: bool) -> None:
        for group in [] if backward else self.order.before:
            emit_group(frame, group)
        for node in self.order.nodes:
            if node.loop and node.loop.backward == backward:
                if node.op == "product":
                    products.pack(frame, node)
                elif node.op == "total":
                    frame.fill(frame.pointer(self.plan.lane_sums[node]), node.size * frame.lanes)
                elif node.op in SUMS:
                    frame.fill(frame.start_of(node), node.size)

    def _finish(self, frame: Frame) -> None:
        for node, sums in self.plan.lane_sums.items():
            for (element,) in frame.code.each([node.size]):
                lanes = (frame.pointer(sums) + element * frame.lanes).load(vector(frame.lanes))
                (frame.start_of(node) + element).store(lanes.sum())
        for group in self.order.after:
            emit_group(frame, group)
        scale = 1.0 / frame.given["rows"].cast("sitofp", FLOAT)
        for node, port in self.plan.results.sums:
            ports.store_sum(frame, node, port, scale)

    def _load(self, frame: Frame, backward: bool) -> None:
        seeds = {gradient_of(port.array) for _, port in self.plan.results.outputs}
        for node in self.order.nodes:
            if node.op == "input" and (node.detail.array in seeds) == backward:
                first = 0 if node in self.plan.read_early or backward else frame.given["skip"]
                with frame.code.loop(first, frame.given["steps"]) as frame.step:
                    shifted = node.detail.array in self.shifted
                    ports.load(frame, node, node.detail, gradient=backward, shifted=shifted)

    def _store(self, frame: Frame, backward: bool) -> None:
        results, given = self.plan.results, frame.given
        for node, port in results.input_gradients if backward else results.outputs:
            with frame.code.when(ports.is_bound(frame, port)):
                with frame.code.loop(given["skip"], given["steps"]) as frame.step:
                    ports.store(frame, node, port)

    def _sweep(self, frame: Frame, loop: Loop) -> None:
        code, steps = frame.code, frame.given["steps"]
        first = frame.given["skip"] if loop.late else code.index(0)
        if loop.late:
            for node in self.order.nodes:
                if node.loop is loop and node.varying and node in self.plan.read_early:
                    with code.loop(0, first) as step:
                        frame.fill(frame.start_of(node, step), node.size * frame.lanes)
        frame.step = steps if loop.reverse else code.index(-1)
        self._first_state(frame, loop)
        for low, high in self._chunks(code, loop, first, steps):
            with code.loop(
                *((high - 1, low - 1, -1) if loop.reverse else (low, high, 1))
            ) as frame.step:
                for group in self.order.steps[loop]:
                    emit_group(frame, group)
            for node in self.order.deferred[loop]:
                products.outer(frame, node, low, high)
        frame.step = code.index(0) if loop.reverse else steps - 1
        array = gradient_of(FIRST_STATE) if loop.backward else LAST_STATE
        for node, column in self._carried(loop):
            if column is not None:
                with code.when(frame.has(Mode.RESUME if loop.backward else Mode.KEEP)):
                    ports.store(frame, node, Port(array, column))

    def _carried(self, loop: Loop) -> list[tuple[Node, int | None]]:
        return [(c.next, c.column) for c in loop.carries if c.next in self.plan.buffers]

    def _first_state(self, frame: Frame, loop: Loop) -> None:
        array = gradient_of(LAST_STATE) if loop.backward else FIRST_STATE
        for node, column in self._carried(loop):
            frame.fill(frame.start_of(node), node.size * frame.lanes)
            if column is not None:
                with frame.code.when(frame.has(Mode.KEEP if loop.backward else Mode.RESUME)):
                    ports.load(frame, node, Port(array, column), gradient=loop.backward)

    def _chunks(
        self, code: Code, loop: Loop, first: Value, steps: Value
    ) -> Iterator[tuple[Value, Value]]:
        """The ranges of steps after which weight gradients are summed, in the loop's direction."""
        chunk = self.plan.chunk
        if not self.order.deferred[loop]:
            yield first, steps
        elif loop.reverse:
            with code.loop(steps, first, -chunk) as high:
                yield (high - chunk).at_least(first), high
        else:
            with code.loop(first, steps, chunk) as low:
                yield low, (low + chunk).at_most(steps)
