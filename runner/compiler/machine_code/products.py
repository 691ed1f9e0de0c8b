"""Code for products with weights, where most time is spent, and for embeddings.

A product is computed in *tiles*: blocks of the result that are small enough to stay in registers
while all their terms are added up.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from llvmlite import ir

from runner.compiler.graph.nodes import Node
from runner.compiler.machine_code.code import INDEX, POINTER, Code, Index, Value, vector
from runner.compiler.machine_code.frame import Elements, Frame, matrix_index


def vector_runs(size: int, lanes: int) -> list[tuple[int, int]]:
    """The start and the length of each vector that it takes to cover `size` elements."""
    return [(start, min(lanes, size - start)) for start in range(0, size, lanes)]


class _Panel(NamedTuple):
    """The packed weights of one tile, which has `columns` columns from `first` on."""

    first: Index
    columns: int
    weights: Value
    pitch: int
    """The floats that it has for each term of the sum."""
    terms: int = 1
    """How many terms of a column lie side by side."""


def _panels(frame: Frame, node: Node) -> Iterator[_Panel]:
    """Write a loop over a product's tiles."""
    (_, n, k), width, tile = node.detail, frame.vectors.width, frame.plan.tile(node)
    packed, usual = frame.pointer(frame.plan.packed[node]), n - tile.left_over
    for first, columns in frame.code.tiles(usual, tile.columns):
        padding = -columns % width if frame.vectors.across == "units" else 0
        yield _Panel(first, columns, packed + first * k, columns + padding)
    if tile.left_over:
        yield _Panel(usual, tile.left_over, packed + usual * k, width // tile.terms, tile.terms)


def pack(frame: Frame, node: Node) -> None:
    """Copy a product's weights into the order in which its tiles read them."""
    (_, n, k), weight, code, width = node.detail, node.args[1], frame.code, frame.vectors.width
    by_rows = min(n, k) > 1 and weight.op != "const" and weight.layout.strides[1] == 1
    in_blocks = k - k % width if by_rows else 0

    def load(column: Index, term: Index, axis: int, lanes: int) -> Value:
        return frame.load(weight, Elements([0, *matrix_index((n, k), column, term)], axis, lanes))

    for first, columns, panel, pitch, terms in _panels(frame, node):
        if terms > 1:
            with code.loop(0, k, terms) as term, code.loop(0, columns) as column:
                (panel + term * pitch + column * terms).store(load(first + column, term, -1, terms))
            continue
        for start, lanes in code.tiles(columns, width):
            stored = width if pitch % width == 0 else lanes
            for block, _ in code.tiles(in_blocks, width):
                source = frame.address(weight, [first + start, block])
                strides = map(code.index, (weight.layout.strides[0], pitch))
                name = _transposing(code.function.module, lanes, width, stored)
                code.call(name, ir.VoidType(), source, panel + block * pitch + start, *strides)
            if in_blocks < k:
                with code.loop(in_blocks, k) as term:
                    values = load(first + start, term, 1 if n > 1 else 0, lanes)
                    (panel + term * pitch + start).store(values.resized(stored))


def _transposing(module: ir.Module, rows: int, width: int, stored: int) -> str:
    """The name of a function that transposes a block of `rows` × `width`, written on first use.

    It takes the source, the target and the distance between rows in each. Each row of the target
    is filled up with zeros to `stored` floats.
    """
    if (name := f"transpose.{rows}.{stored}") in module.globals:
        return name
    code, half = Code(module, name, [POINTER, POINTER, INDEX, INDEX]), width // 2
    source, target, source_stride, target_stride = code.arguments
    block = [(source + source_stride * row).load(vector(width)) for row in range(rows)]
    block += [block[0].lift(0.0)] * (width - rows)
    zipped = [lane // 2 + lane % 2 * width for lane in range(2 * width)]
    for _ in range(half.bit_length()):  # zip each row of the top half with one of the bottom half
        pairs = zip(block[:half], block[half:], strict=True)
        block = [a.shuffle(b, zipped[at : at + width]) for a, b in pairs for at in (0, width)]
    for row, values in enumerate(block):
        (target + target_stride * row).store(values.resized(stored))
    code.builder.ret_void()
    return name


def multiply_add(
    sums: Sequence[Sequence[Value]], left: Callable[[int], Value], right: Callable[[int], Value]
) -> None:
    """Add left(i) × right(j) to each sums[i][j], where a scalar factor counts for every lane.

    Each factor is loaded once, and as late as possible, so that registers suffice.
    """
    right, spread = cache(right), cache(Value.splat)
    for i, row in enumerate(sums):
        factor = left(i)
        for j, total in enumerate(row):
            lanes = max(factor.lanes, right(j).lanes)
            a, b = (x if x.lanes == lanes else spread(x, lanes) for x in (factor, right(j)))
            total.increase(a * b)


def product(frame: Frame, node: Node) -> None:
    """Compute a product at the frame's time step.

    Across examples, each weight is broadcast and multiplies a vector of examples. Across units,
    each example's x is broadcast and multiplies a vector of weights.
    """
    for (item,) in frame.code.each(node.detail[:1]):
        for panel in _panels(frame, node):
            _product_tile(frame, node, [frame.step], item, panel)


def _product_tile(
    frame: Frame, node: Node, steps: Sequence[Index], item: Index, panel: _Panel
) -> None:
    """Write one tile. Its sums are a table, with a row for each step and vector of examples."""
    (m, n, k), (x, _, start), code, width = node.detail, node.args, frame.code, frame.vectors.width
    across_examples, terms = frame.vectors.across == "examples", panel.terms
    example_lanes, column_lanes = (frame.lanes, 1) if across_examples else (1, width)
    rows = [(step, example) for step in steps for example in range(0, frame.lanes, example_lanes)]
    runs = vector_runs(panel.columns, column_lanes)

    def result(i: int, j: int) -> Elements:
        """The elements that sums[i][j] stands for. Also moves the frame to their time step."""
        (frame.step, example), (column, lanes) = rows[i], runs[j]
        indices = [example, *matrix_index((m, n), item, panel.first + column)]
        return Elements(indices, 0 if across_examples else -1, example_lanes * lanes)

    def first_sum(i: int, j: int) -> Value:
        return frame.load(start, result(i, j)) if terms == 1 else code.constant(0.0, vector(width))

    def factor(i: int) -> Value:
        frame.step, example = rows[i]
        indices = [example, *matrix_index((m, k), item, term)]
        if terms == 1:
            return frame.load(x, Elements(indices, 0, example_lanes))
        values = frame.load(x, Elements(indices, -1, terms))
        return values.shuffle(values, [lane % terms for lane in range(width)])

    def weights(j: int) -> Value:
        values = (panel.weights + term * panel.pitch + runs[j][0]).load(vector(column_lanes))
        return values.resized(runs[j][1]) if terms == 1 else values

    sums = [[code.variable(first_sum(i, j)) for j in range(len(runs))] for i in range(len(rows))]
    with code.loop(0, k, terms) as term:
        multiply_add(sums, factor, weights)
    for i, row in enumerate(sums):
        for j, variable in enumerate(row):
            total, at = variable.held(), result(i, j)
            if terms > 1:
                parts = [total.shuffle(total, range(lane, width, terms)) for lane in range(terms)]
                total = sum(parts[1:], parts[0]).resized(at.lanes) + frame.load(start, at)
            frame.store(node, at, total)


def product_ahead(frame: Frame, node: Node, first_step: Value, end_step: Value) -> None:
    """Compute a product for a range of time steps. A last tile that is short repeats a step."""
    count = frame.plan.tile(node).steps
    for (item,) in frame.code.each(node.detail[:1]):
        for panel in _panels(frame, node):
            with frame.code.loop(first_step, end_step, count) as step:
                steps = [(step + later).at_most(end_step - 1) for later in range(count)]
                _product_tile(frame, node, steps, item, panel)


def _row_looked_up(frame: Frame, node: Node, example: Value) -> Value:
    """An example's row number, held within the table whatever the float was."""
    row = frame.address(node.args[0], [], example).load()
    safe = (row > 0.0).select(row, 0.0).at_most(float(node.detail[0] - 1))
    return safe.cast("fptosi", example.type)


def lookup(frame: Frame, node: Node) -> None:
    """Copy each example's row of an embedding table."""
    with frame.code.loop(0, frame.lanes) as example:
        row = _row_looked_up(frame, node, example)
        for (column,) in frame.code.each(node.detail[1:]):
            value = frame.read(node.args[1], matrix_index(node.detail, row, column), 1)
            frame.address(node, matrix_index(node.detail[1:], column), example).store(value)


def embedding_grad(frame: Frame, node: Node) -> None:
    """Add each real example's gradient to the row of the table that it looked up."""
    width = node.detail[1]
    with frame.code.loop(0, frame.args["rows"]) as example:
        target = frame.start_of(node) + _row_looked_up(frame, node, example) * width
        for (column,) in frame.code.each([width]):
            source = frame.address(node.args[1], matrix_index([width], column), example)
            (target + column).increase(source.load())
