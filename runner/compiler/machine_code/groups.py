"""Code for a group of statements: one nest of loops, with its values in registers."""

import math
from collections.abc import Callable, Iterator

from runner.compiler.graph.layout import Layout
from runner.compiler.graph.nodes import ELEMENTWISE, Node
from runner.compiler.loops.nests import Nest, nest_of, target_of
from runner.compiler.loops.schedule import Group, Statement, is_filled_exactly
from runner.compiler.machine_code import attention, products
from runner.compiler.machine_code.code import Code, Value, vector
from runner.compiler.machine_code.frame import Elements, Frame, place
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
    nest = nest_of(group, frame.vectors)
    innermost = len(nest.sizes) - 1
    for outer in _loops(code, nest, Elements([]), until=innermost):
        # A sum or maximum along the innermost axis stays in a register until that loop ends.
        kind = vector(nest.lanes if nest.axis == innermost else outer.lanes)
        registers = {
            statement: code.variable(code.constant(_empty_value(statement.node), kind))
            for statement in group
            if statement.part is not None and target_of(statement).strides[-1:] == (0,)
        }
        for at in _loops(code, nest, outer, until=innermost + 1):
            _emit_elements(frame, group, at, registers)
        for statement, register in registers.items():
            total = register.held()
            _combine(frame, statement, Elements([*outer.indices, 0], nest.axis, total.lanes), total)


def _loops(code: Code, nest: Nest, outer: Elements, until: int) -> Iterator[Elements]:
    """Write the loops of a nest that come after those of `outer`, and before the axis `until`."""
    if (axis := len(outer.indices)) == until:
        yield outer
        return
    is_vector_axis = axis == nest.axis
    for start, count in code.tiles(nest.sizes[axis], nest.lanes if is_vector_axis else 1):
        at = Elements([*outer.indices, start], nest.axis, count if is_vector_axis else outer.lanes)
        yield from _loops(code, nest, at, until)


def _emit_elements(
    frame: Frame, group: Group, at: Elements, registers: dict[Statement, Value]
) -> None:
    """Write the work of all the statements on one vector of elements."""
    values: dict[Node, Value] = {}
    for statement in group:
        node = statement.node
        for arg in statement.reads:
            if arg not in values:
                values[arg] = frame.load(arg, at)
        args = [values[arg] for arg in statement.reads]
        if node.op == "index":
            index, size = args
            valid = index.compare(">=", 0.0) & (index < size)
            frame.pointer(frame.plan.bad_indices).increase(valid.select(index.lift(0.0), 1.0))
        if node.op in ELEMENTWISE:
            values[node] = FUNCTIONS[node.op](*args)
            if node in frame.plan.buffers:
                frame.store(node, at, values[node])
        elif node in frame.plan.lane_sums:
            element = place(Layout.dense(node.shape), at.indices[1:])
            (frame.pointer(frame.plan.lane_sums[node]) + element * at.lanes).increase(args[0])
        elif statement.part is not None and is_filled_exactly(node):
            frame.store(node, at, args[0], target_of(statement))
        elif register := registers.get(statement):
            so_far = register.held()
            register.store(
                _joining(node)(so_far, args[0].resized(so_far.lanes, _empty_value(node)))
            )
        else:
            _combine(frame, statement, at, args[0])


def _joining(node: Node) -> Callable[[Value, Value], Value]:
    """What becomes of two values that meet in one element: the larger in a max, else the sum."""
    return FUNCTIONS["maximum" if node.op == "max" else "add"]


def _combine(frame: Frame, statement: Statement, at: Elements, value: Value) -> None:
    """Join `value` with the elements of a sum or a max that it goes to."""
    node = statement.node
    target, stride = frame.locate(node, at, target_of(statement))
    if stride == 0:  # all lanes go to one element
        value = value.reduce(_joining(node), _empty_value(node))
    target.scatter(stride, _joining(node)(target.gather(stride, value.lanes), value))
