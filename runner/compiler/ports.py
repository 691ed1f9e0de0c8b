"""Moving values between outside arrays, one row per example, and the lanes."""

from runner.compiler.code import INDEX, Index, Value, vector
from runner.compiler.frame import Frame, place
from runner.compiler.graph import Node
from runner.compiler.layout import Layout
from runner.compiler.loops import Port


def _row(frame: Frame, port: Port, step: Index, row: Value) -> Value:
    address, step_stride, row_stride = frame.array(port.array)
    return address + step_stride * step + row_stride * (frame.given["row"] + row) + port.column


def is_bound(frame: Frame, port: Port) -> Value:
    return frame.array(port.array)[0].cast("ptrtoint", INDEX).compare("!=", 0)


def load(frame: Frame, node: Node, port: Port, *, gradient: bool, shifted: bool = False) -> None:
    """Fill the lanes at the frame's step. `shifted` arrays hold more than the piece at hand.

    Spare lanes repeat the last example, so that they are as finite as it is; their gradient is 0.
    """
    code, given, target = frame.code, frame.given, frame.start_of(node)
    step, first = (frame.step + given["start"], given["first_row"]) if shifted else (frame.step, 0)
    if gradient:
        frame.fill(target, node.size * frame.lanes)
    with code.loop(0, given["rows"] if gradient else frame.lanes) as lane:
        source = _row(frame, port, step, lane.at_most(given["rows"] - 1) + first)
        for (element,) in code.each([node.size]):
            (target + element * frame.lanes + lane).store((source + element).load())


def store(frame: Frame, node: Node, port: Port) -> None:
    """Copy out the real examples at the frame's step."""
    with frame.code.loop(0, frame.given["rows"]) as lane:
        target = _row(frame, port, frame.step, lane)
        for indices in frame.code.each(node.shape):
            value = (
                (frame.address(node, indices) + lane).load()
                if node.varying
                else frame.read(node, indices, 1)
            )
            (target + place(Layout.dense(node.shape), indices)).store(value)


def store_sum(frame: Frame, node: Node, port: Port, scale: Value) -> None:
    """Copy out a uniform node, times `scale`."""
    target = frame.array(port.array)[0] + port.column
    if node.op != "const" and node.layout.is_dense:
        source = frame.start_of(node.base) + node.layout.offset
        for start, size in frame.code.tiles(node.size, frame.machine.width):
            (target + start).store((source + start).load(vector(size)) * scale.splat(size))
        return
    for indices in frame.code.each(node.shape):
        (target + place(Layout.dense(node.shape), indices)).store(
            frame.read(node, indices, 1) * scale
        )
