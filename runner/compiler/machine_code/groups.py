"""Code for a group of statements: one nest of loops, with its values in registers."""

import math
from collections.abc import Callable, Sequence

from runner.compiler.graph.layout import Layout
from runner.compiler.graph.nodes import ELEMENTWISE, Node
from runner.compiler.loops.schedule import Group, Statement, is_tiled
from runner.compiler.machine_code import products
from runner.compiler.machine_code.code import Index, Value, vector
from runner.compiler.machine_code.frame import Frame, place
from runner.compiler.machine_code.functions import FUNCTIONS


def _clear(frame: Frame, node: Node) -> None:
    size = node.size * (frame.lanes if node.varying else 1)
    frame.fill(frame.start_of(node), size, -math.inf if node.op == "max" else 0.0)


_ALONE: dict[str, Callable[[Frame, Node], None]] = {
    "product": products.product,
    "lookup": products.lookup,
    "tally": products.tally,
    "scatter": _clear,
    "max": _clear,
}


def emit_group(frame: Frame, group: Group) -> None:
    first = group[0]
    if first.shape is None:
        _ALONE[first.node.op](frame, first.node)
        return
    lanes = frame.lanes if first.node.loop else 1
    *outer_shape, inner = first.shape or (1,)
    for outer in frame.code.each(outer_shape):
        # What the innermost loop only reduces stays in a register until that loop ends.
        reductions = {
            statement: (
                _target(frame, statement, [*outer, 0]),
                frame.code.variable(
                    frame.code.constant(
                        -math.inf if statement.node.op == "max" else 0.0, vector(lanes)
                    )
                ),
            )
            for statement in group
            if statement.part is not None
            and statement.node.detail[statement.part].strides[-1:] == (0,)
        }
        for (last,) in frame.code.each([inner]):
            indices = [*outer, last][: len(first.shape)]
            _emit_element(frame, group, indices, lanes, {s: r for s, (_, r) in reductions.items()})
        for statement, (target, register) in reductions.items():
            _combine(statement.node, target, register.load(vector(lanes)))


def _emit_element(
    frame: Frame,
    group: Group,
    indices: Sequence[Index],
    lanes: int,
    registers: dict[Statement, Value],
) -> None:
    values: dict[Node, Value] = {}
    for statement in group:
        node = statement.node
        for arg in statement.reads:
            if arg not in values:
                values[arg] = frame.read(arg, indices, lanes)
        args = [values[arg] for arg in statement.reads]
        if node.op in ELEMENTWISE:
            values[node] = FUNCTIONS[node.op](*args)
            if node in frame.plan.buffers:
                frame.address(node, indices).store(values[node])
        elif node.op == "total":
            sums = frame.pointer(frame.plan.lane_sums[node])
            (sums + place(Layout.dense(node.shape), indices) * lanes).increase(args[0])
        elif is_tiled(node):
            _target(frame, statement, indices).store(args[0])
        else:
            _combine(node, registers.get(statement) or _target(frame, statement, indices), args[0])


def _target(frame: Frame, statement: Statement, indices: Sequence[Index]) -> Value:
    return frame.address(statement.node, indices, statement.node.detail[statement.part])


def _combine(node: Node, target: Value, value: Value) -> None:
    target.store(
        FUNCTIONS["maximum" if node.op == "max" else "add"](target.load(value.type), value)
    )
