"""A planned graph → an LLVM module, whose one entry point runs forward, backward or both."""

from collections.abc import Callable, Collection, Iterator
from functools import partial

from llvmlite import ir

from runner.compiler.graph.derivatives import gradient_of
from runner.compiler.graph.nodes import SUMS, Loop, Node
from runner.compiler.graph.trace import Port
from runner.compiler.loops.buffers import Plan
from runner.compiler.machine_code import ports, products
from runner.compiler.machine_code.code import FLOAT, INDEX, POINTER, Code, Value, vector
from runner.compiler.machine_code.frame import ARGUMENTS, Frame, Mode, Use
from runner.compiler.machine_code.groups import emit_group
from runner.compiler.machine_code.machine import Machine

FIRST_STATE, LAST_STATE = "first state", "last state"
ENTRY = "run"
_ENTRY_ARGUMENTS = (
    "table",
    "shared",
    "arena",
    "first_row",
    "rows",
    "start",
    "steps",
    "first_scored_step",
    "mode",
    "count",
)
_SHOW = Mode.FORWARD | Mode.OUTPUT


def _mode_of(loop: Loop) -> int:
    return Mode.BACKWARD if loop.backward else _SHOW if loop.optional else Mode.FORWARD


class Emitter:
    """`inputs` names the arrays that hold more than the piece at hand."""

    def __init__(self, plan: Plan, machine: Machine, inputs: Collection[str]) -> None:
        self.plan, self.order, self.machine, self.inputs = plan, plan.order, machine, inputs
        self.module = ir.Module()
        self.uses: dict[str, Use] = {}
        self._code = code = Code(self.module, ENTRY, [POINTER] * 3 + [INDEX] * 7)
        given = dict(zip(_ENTRY_ARGUMENTS, code.arguments, strict=True)) | {"row": code.index(0)}
        for mode in (Mode.FORWARD, _SHOW, Mode.BACKWARD):
            self._call(mode, given, self._prepare)
        group_size = (given["steps"] + 2) * plan.sizes["tape"] + plan.sizes["scratch"]
        stride = ((given["mode"] & Mode.TAPE) > 0).select(group_size, 0)
        with code.loop(0, given["rows"], plan.lanes) as row:
            rows = (given["rows"] - row).at_most(plan.lanes)
            group = given | {
                "arena": given["arena"] + row / plan.lanes * stride,
                "row": row,
                "rows": rows,
            }
            for mode in (Mode.FORWARD, Mode.BACKWARD):
                self._call(mode, group, self._load)
                for loop in self.order.steps:
                    if _mode_of(loop) & mode:
                        self._call(_mode_of(loop), group, partial(self._sweep, loop=loop))
                self._call(mode if mode == Mode.BACKWARD else _SHOW, group, self._store)
        self._call(Mode.BACKWARD, given, self._finish)
        code.builder.ret_void()

    def _call(self, mode: int, given: dict[str, Value], part: Callable[[Frame], None]) -> None:
        """Make a part a function of its own, since LLVM is slow on large ones."""
        frame = Frame(self.module, self.plan, self.machine, self.uses, mode)
        part(frame)
        frame.code.builder.ret_void()
        with self._code.when((given["mode"] & mode).compare("==", mode)):
            arguments = (given[name] for name in ARGUMENTS)
            self._code.call(frame.code.function.name, ir.VoidType(), *arguments)

    def _prepare(self, frame: Frame) -> None:
        for group in self.order.before if frame.mode == Mode.FORWARD else []:
            emit_group(frame, group)
        for node in self.order.nodes:
            if node.loop and _mode_of(node.loop) == frame.mode:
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
        scale = 1.0 / frame.given["count"].cast("sitofp", FLOAT)
        for node, port in self.plan.results.sums:
            ports.store_sum(frame, node, port, scale)

    def _load(self, frame: Frame) -> None:
        given, backward = frame.given, frame.mode == Mode.BACKWARD
        seeds = {gradient_of(port.array) for _, port in self.plan.results.outputs}
        for node in self.order.nodes:
            if node.op == "input" and (node.detail.array in seeds) == backward:
                first = 0 if node in self.plan.read_before_scoring else given["first_scored_step"]
                inside = node.detail.array in self.inputs
                start, row = (given["start"], given["first_row"]) if inside else (0, 0)
                with frame.code.loop(first, given["steps"]) as frame.step:
                    ports.load(frame, node, node.detail, frame.step + start, row, gradient=backward)

    def _store(self, frame: Frame) -> None:
        results, given = self.plan.results, frame.given
        for node, port in results.outputs if frame.mode == _SHOW else results.input_gradients:
            with frame.code.loop(given["first_scored_step"], given["steps"]) as frame.step:
                ports.store(frame, node, port, frame.step)

    def _sweep(self, frame: Frame, loop: Loop) -> None:
        code, steps = frame.code, frame.given["steps"]
        first = frame.given["first_scored_step"] if loop.scored_steps_only else code.index(0)
        for node in self.order.nodes if loop.scored_steps_only else []:
            if node.loop is loop and node.varying and node in self.plan.read_before_scoring:
                with code.loop(0, first) as step:
                    frame.fill(frame.start_of(node, step), node.size * frame.lanes)
        frame.step = steps if loop.reverse else code.index(-1)
        self._load_state(frame, loop)
        for low, high in self._chunks(code, loop, first, steps):
            direction = (high - 1, low - 1, -1) if loop.reverse else (low, high, 1)
            with code.loop(*direction) as frame.step:
                for group in self.order.steps[loop]:
                    emit_group(frame, group)
            for node in self.order.deferred[loop]:
                products.outer(frame, node, low, high)
        frame.step = code.index(0) if loop.reverse else steps - 1
        self._store_state(frame, loop)

    def _carried(self, loop: Loop) -> list[tuple[Node, int | None]]:
        return [(c.next, c.column) for c in loop.carries if c.previous in self.plan.following]

    def _load_state(self, frame: Frame, loop: Loop) -> None:
        array, flag = (
            (gradient_of(LAST_STATE), Mode.KEEP) if loop.backward else (FIRST_STATE, Mode.RESUME)
        )
        for node, column in self._carried(loop):
            frame.fill(frame.start_of(node), node.size * frame.lanes)
            if column is not None:
                with frame.only(flag):
                    ports.load(frame, node, Port(array, column), None, gradient=loop.backward)

    def _store_state(self, frame: Frame, loop: Loop) -> None:
        array, flag = (
            (gradient_of(FIRST_STATE), Mode.RESUME) if loop.backward else (LAST_STATE, Mode.KEEP)
        )
        for node, column in self._carried(loop):
            if column is not None:
                with frame.only(flag):
                    ports.store(frame, node, Port(array, column), None)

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
