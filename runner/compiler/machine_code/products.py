"""Code for products with weights, embeddings, and their gradients. Most time is spent here.

A product is computed in *tiles*: blocks of the result that are small enough to stay in registers
while all their terms are added up.
"""

import math
from collections.abc import Sequence

from runner.compiler.graph.nodes import Node
from runner.compiler.machine_code.code import FLOAT, Index, Value, vector
from runner.compiler.machine_code.frame import Frame, matrix_index


def _tile_size(size: int, most: int) -> int:
    """A tile size near `most`. One that divides `size` is best, as a remainder needs more code."""
    exact = [tile for tile in range(most, most * 2 // 3 - 1, -1) if tile and size % tile == 0]
    return exact[0] if exact else math.ceil(size / math.ceil(size / most))


def _rows_at_once(frame: Frame, node: Node) -> int:
    """The rows of a product's tile, whose sums may fill three quarters of the registers."""
    machine = frame.machine
    most = min(16, machine.registers * 3 // 4 // (frame.lanes // machine.width))
    return _tile_size(node.detail[1], most)


def pack(frame: Frame, node: Node) -> None:
    """Copy a product's weights into the order in which its tiles read them."""
    (_, n, k), weight, code = node.detail, node.args[1], frame.code
    packed = frame.pointer(frame.plan.packed[node])
    for first, rows in code.tiles(n, _rows_at_once(frame, node)):
        with code.loop(0, k) as inner:
            target = packed + first * k + inner * rows
            if rows > 1 and weight.op != "const" and weight.layout.strides[0] == 1:
                adjacent = frame.address(weight, matrix_index((n, k), first, inner))
                target.store(adjacent.load(vector(rows)))
                continue
            for row in range(rows):
                indices = matrix_index((n, k), first + row, inner)
                (target + row).store(frame.read(weight, indices, 1))


def product(frame: Frame, node: Node) -> None:
    """A tile is a few rows of the result for all lanes; each weight is broadcast to the lanes."""
    (m, n, k), (x, _, start), code, lanes = node.detail, node.args, frame.code, frame.lanes
    packed = frame.pointer(frame.plan.packed[node])
    for (item,) in code.each([m]):
        for first, rows in code.tiles(n, _rows_at_once(frame, node)):
            places = [matrix_index((m, n), item, first + row) for row in range(rows)]
            sums = [code.variable(frame.read(start, where, lanes)) for where in places]
            tile = packed + first * k
            with code.loop(0, k) as inner:
                factor = frame.read(x, matrix_index((m, k), item, inner), lanes)
                weights = tile + inner * rows
                for row, total in enumerate(sums):
                    total.increase((weights + row).load().splat(lanes) * factor)
            for where, total in zip(places, sums, strict=True):
                frame.address(node, where).store(total.load(vector(lanes)))


def weight_grad(frame: Frame, node: Node, first_step: Value, end_step: Value) -> None:
    """Add to a weight's gradient the share of the time steps from `first_step` to `end_step`.

    A tile is a block of the gradient. Each of its elements is summed lane by lane over these
    time steps, and only then across the lanes.
    """
    (m, n, k), (left, right), code = node.detail, node.args, frame.code
    width = frame.machine.width
    kind, result = vector(width), frame.start_of(node)
    most_rows = 4 if frame.machine.registers >= 32 else 2
    for first_row, rows in code.tiles(n, most_rows):
        for first_column, columns in code.tiles(k, 4):
            zero = code.constant(0.0, kind)
            sums = [[code.variable(zero) for _ in range(columns)] for _ in range(rows)]
            with code.loop(first_step, end_step) as frame.step:
                for (item,) in code.each([m]):
                    lefts = _addresses(frame, left, (m, n), item, first_row, rows)
                    rights = _addresses(frame, right, (m, k), item, first_column, columns)
                    for lane in range(0, frame.lanes, width):
                        factors = [(address + lane).load(kind) for address in rights]
                        for address, row in zip(lefts, sums, strict=True):
                            value = (address + lane).load(kind)
                            for total, factor in zip(row, factors, strict=True):
                                total.increase(value * factor)
            totals = _across_lanes([[total.load(kind) for total in row] for row in sums])
            for row_number, values in enumerate(totals):
                (result + (first_row + row_number) * k + first_column).increase(values)


def _addresses(
    frame: Frame, node: Node, sizes: tuple[int, int], item: Index, first: Index, count: int
) -> list[Value]:
    """The addresses of `count` neighbouring elements in row `item` of a matrix."""
    address = frame.address(node, matrix_index(sizes, item, first))
    spacing = node.layout.strides[-1] * frame.lanes if count > 1 else 0
    return [address + number * spacing for number in range(count)]


def _across_lanes(rows: Sequence[Sequence[Value]]) -> list[Value]:
    """Sum each vector's lanes. Returns one short vector of sums for each row of up to 4 vectors.

    Summing the vectors together takes far fewer shuffles and additions than one at a time.
    """
    zero, width = rows[0][0].lift(0.0), rows[0][0].lanes
    packs = []
    for row in rows:
        a, b, c, d = (*row, *[zero] * (4 - len(row)))
        packs.append(_fold(_fold(a, b, 1), _fold(c, d, 1), 2))  # each four lanes: a, b, c, d
    if width == 16 and len(packs) == 4:
        whole = _fold(_fold(packs[0], packs[1], 4), _fold(packs[2], packs[3], 4), 8)
        return [whole.shuffle(whole, range(4 * row, 4 * row + len(rows[0]))) for row in range(4)]
    results = []
    for pack_ in packs:
        parts = [pack_.shuffle(pack_, range(at, at + len(rows[0]))) for at in range(0, width, 4)]
        results.append(sum(parts[1:], parts[0]))
    return results


def _fold(a: Value, b: Value, run: int) -> Value:
    """Add neighbouring runs of lanes, and interleave the sums of `a` with those of `b`."""
    width = a.lanes
    low = [lane if lane & run == 0 else width + lane - run for lane in range(width)]
    high = [lane + run if lane & run == 0 else width + lane for lane in range(width)]
    return a.shuffle(b, low) + a.shuffle(b, high)


def _rows_looked_up(frame: Frame, node: Node, lane: Value) -> Value:
    """A lane's row number, held within the table whatever the float was."""
    row = (frame.address(node.args[0], []) + lane).load()
    safe = (row > 0.0).select(row, 0.0).at_most(float(node.detail[0] - 1))
    return safe.cast("fptosi", lane.type)


def lookup(frame: Frame, node: Node) -> None:
    """Copy each lane's row of an embedding table."""
    with frame.code.loop(0, frame.lanes) as lane:
        row = _rows_looked_up(frame, node, lane)
        for (column,) in frame.code.each(node.detail[1:]):
            value = frame.read(node.args[1], matrix_index(node.detail, row, column), 1)
            (frame.start_of(node) + column * frame.lanes + lane).store(value)


def embedding_grad(frame: Frame, node: Node) -> None:
    """Add each real example's gradient to the row of the table that it looked up."""
    width = node.detail[1]
    with frame.code.loop(0, frame.args["rows"]) as lane:
        target = frame.start_of(node) + _rows_looked_up(frame, node, lane) * width
        for (column,) in frame.code.each([width]):
            source = frame.address(node.args[1], matrix_index([width], column)) + lane
            (target + column).increase(source.load(FLOAT))
