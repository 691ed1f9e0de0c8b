"""Code for a group of statements: one nest of loops, with its values in registers."""

import math
from collections.abc import Callable, Sequence

from runner.compiler.graph.layout import Layout
from runner.compiler.graph.nodes import ELEMENTWISE, Node
from runner.compiler.loops.schedule import Group, Statement, is_filled_exactly
from runner.compiler.machine_code import attention, products
from runner.compiler.machine_code.code import Index, Value, vector
from runner.compiler.machine_code.frame import Frame, place
from runner.compiler.machine_code.functions import FUNCTIONS


def _empty_value(node: Node) -> float:
    """The maximum or the sum of no values, which a max or a scatter starts from."""
    return -math.inf if node.op == "max" else 0.0


_UNFUSED: dict[str, Callable[[Frame, Node], None]] = {
    "product": products.product,
    "delay": lambda frame, node: None,  # its readers find it on the tape
    "attention": attention.attention,
    "attention_grad": attention.attention_grad,
    "lookup": products.lookup,
    "embedding_grad": products.embedding_grad,
}


def emit_group(frame: Frame, group: Group) -> None:
    """Write the code of one group, at the frame's time step."""
    code, node, shape = frame.code, group[0].node, group[0].shape
    if node.op in _UNFUSED:
        _UNFUSED[node.op](frame, node)
        return
    if shape is None:
        frame.clear(node, value=_empty_value(node))
        return
    lanes = frame.lanes if node.loop else 1
    *outer_shape, inner_size = shape or (1,)
    for outer in code.each(outer_shape):
        # A sum or maximum along the innermost axis stays in a register until that loop ends.
        registers = {
            statement: code.variable(code.constant(_empty_value(statement.node), vector(lanes)))
            for statement in group
            if statement.part is not None
            and statement.node.detail[statement.part].strides[-1:] == (0,)
        }
        for (inner,) in code.each([inner_size]):
            _emit_element(frame, group, [*outer, inner] if shape else [], lanes, registers)
        for statement, register in registers.items():
            target = _target(frame, statement, [*outer, 0])
            _combine(statement.node, target, register.load(vector(lanes)))


def _emit_element(
    frame: Frame, group: Group, indices: list[Index], lanes: int, registers: dict[Statement, Value]
) -> None:
    """Write the work of all the statements on the element at `indices`."""
    values: dict[Node, Value] = {}
    for statement in group:
        node = statement.node
        for arg in statement.reads:
            if arg not in values:
                values[arg] = frame.read(arg, indices, lanes)
        args = [values[arg] for arg in statement.reads]
        if node.op == "index":
            index, size = args
            valid = index.compare(">=", 0.0) & (index < size)
            frame.pointer(frame.plan.bad_indices).increase(valid.select(index.lift(0.0), 1.0))
        if node.op in ELEMENTWISE:
            values[node] = FUNCTIONS[node.op](*args)
            if node in frame.plan.buffers:
                frame.address(node, indices).store(values[node])
        elif node.op == "batch_sum":
            sums = frame.pointer(frame.plan.lane_sums[node])
            (sums + place(Layout.dense(node.shape), indices) * lanes).increase(args[0])
        elif is_filled_exactly(node):
            _target(frame, statement, indices).store(args[0])
        else:
            _combine(node, registers.get(statement) or _target(frame, statement, indices), args[0])


def _target(frame: Frame, statement: Statement, indices: Sequence[Index]) -> Value:
    """The address in a scatter or max that this element of one of its parts goes to."""
    return frame.address(statement.node, indices, statement.node.detail[statement.part])


def _combine(node: Node, target: Value, value: Value) -> None:
    """Add `value` to what is at `target`, or for a max keep the larger of the two."""
    combine = FUNCTIONS["maximum" if node.op == "max" else "add"]
    target.store(combine(target.load(value.type), value))
