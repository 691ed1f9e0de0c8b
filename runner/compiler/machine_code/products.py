"""Code for products with weights, embeddings, and their gradients. Most time is spent here.

A product is computed in *tiles*: blocks of the result that are small enough to stay in registers
while all their terms are added up.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial

from llvmlite import ir

from runner.compiler.graph.nodes import Node
from runner.compiler.loops.vectors import tile_size
from runner.compiler.machine_code.code import INDEX, POINTER, Code, Index, Value, vector
from runner.compiler.machine_code.frame import Elements, Frame, matrix_index


def _runs(size: int, lanes: int) -> list[tuple[int, int]]:
    """The start and the length of each vector that it takes to cover `size` elements."""
    return [(start, min(lanes, size - start)) for start in range(0, size, lanes)]


def _panels(frame: Frame, node: Node) -> Iterator[tuple[Index, int, Value, int]]:
    """Write a loop over a product's tiles, each of which has a *panel* of packed weights.

    Yields a tile's first column, its number of columns, its panel, and the floats that the panel
    has for each term of the sum.
    """
    (_, n, k), vectors = node.detail, frame.vectors
    packed = frame.pointer(frame.plan.packed[node])
    for first, columns in frame.code.tiles(n, frame.plan.tile(node).columns):
        padding = -columns % vectors.width if vectors.across == "units" else 0
        yield first, columns, packed + first * k, columns + padding


def pack(frame: Frame, node: Node) -> None:
    """Copy a product's weights into the order in which its tiles read them."""
    (_, n, k), weight, code, width = node.detail, node.args[1], frame.code, frame.vectors.width
    by_rows = min(n, k) > 1 and weight.layout.strides[1] == 1
    in_blocks = k - k % width if by_rows else 0

    for first, columns, panel, pitch in _panels(frame, node):
        for start, lanes in code.tiles(columns, width):
            stored = width if pitch % width == 0 else lanes
            for term, _ in code.tiles(in_blocks, width):
                source = frame.address(weight, [first + start, term])
                strides = map(code.index, (weight.layout.strides[0], pitch))
                name = _transposing(code.function.module, lanes, width, stored)
                code.call(name, ir.VoidType(), source, panel + term * pitch + start, *strides)
            if in_blocks < k:
                with code.loop(in_blocks, k) as term:
                    indices = [0, *matrix_index((n, k), first + start, term)]
                    values = frame.load(weight, Elements(indices, 1 if n > 1 else 0, lanes))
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


def _multiply_add(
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
            _product_tile(frame, node, [frame.step], item, *panel)


def _product_tile(
    frame: Frame,
    node: Node,
    steps: Sequence[Index],
    item: Index,
    first: Index,
    columns: int,
    panel: Value,
    pitch: int,
) -> None:
    (m, n, k), (x, _, start), code, vectors = node.detail, node.args, frame.code, frame.vectors
    across_examples = vectors.across == "examples"
    example_lanes, column_lanes = (frame.lanes, 1) if across_examples else (1, vectors.width)
    rows = [(step, example) for step in steps for example in range(0, frame.lanes, example_lanes)]
    runs = _runs(columns, column_lanes)

    def result(i: int, j: int) -> Elements:
        """The elements that sums[i][j] stands for. Also moves the frame to their time step."""
        (frame.step, example), (column, lanes) = rows[i], runs[j]
        indices = [example, *matrix_index((m, n), item, first + column)]
        return (
            Elements(indices, 0, example_lanes) if across_examples else Elements(indices, -1, lanes)
        )

    def factor(i: int) -> Value:
        frame.step, example = rows[i]
        indices = [example, *matrix_index((m, k), item, term)]
        return frame.load(x, Elements(indices, 0, example_lanes))

    def weights(j: int) -> Value:
        return (panel + term * pitch + runs[j][0]).load(vector(column_lanes)).resized(runs[j][1])

    sums = [
        [code.variable(frame.load(start, result(i, j))) for j in range(len(runs))]
        for i in range(len(rows))
    ]
    with code.loop(0, k) as term:
        _multiply_add(sums, factor, weights)
    for i, row in enumerate(sums):
        for j, total in enumerate(row):
            frame.store(node, result(i, j), total.held())


def product_ahead(frame: Frame, node: Node, first_step: Value, end_step: Value) -> None:
    """Compute a product for a range of time steps. A last tile that is short repeats a step."""
    count = frame.plan.tile(node).steps
    for (item,) in frame.code.each(node.detail[:1]):
        for panel in _panels(frame, node):
            with frame.code.loop(first_step, end_step, count) as step:
                steps = [(step + later).at_most(end_step - 1) for later in range(count)]
                _product_tile(frame, node, steps, item, *panel)


def weight_grad(frame: Frame, node: Node, first_step: Value, end_step: Value) -> None:
    """Add to a weight's gradient the share of the time steps from `first_step` to `end_step`."""
    if frame.vectors.across == "examples":
        _weight_grad_across_examples(frame, node, first_step, end_step)
        return
    (_, n, k), vectors = node.detail, frame.vectors
    in_a_row = tile_size(math.ceil(k / vectors.width), vectors.registers // 8 + 1)
    most_rows = min(12, vectors.most_sums // in_a_row)
    for columns in frame.code.tiles(k, in_a_row * vectors.width):
        for rows in frame.code.tiles(n, tile_size(n, most_rows)):
            _weight_grad_tile(frame, node, (first_step, end_step), rows, columns)


def _weight_grad_tile(
    frame: Frame,
    node: Node,
    steps: tuple[Value, Value],
    rows: tuple[Index, int],
    columns: tuple[Index, int],
) -> None:
    """Across units, a tile's vectors lie along the gradient's rows, as they do in memory."""
    (m, n, k), (left, right), code = node.detail, node.args, frame.code
    (first_row, row_count), (first_column, column_count) = rows, columns
    runs = _runs(column_count, frame.vectors.width)

    def of_left(at: Sequence[Index], i: int) -> Value:
        example, item = at
        return frame.load(left, Elements([example, *matrix_index((m, n), item, first_row + i)]))

    def of_right(at: Sequence[Index], j: int) -> Value:
        example, item = at
        indices = matrix_index((m, k), item, first_column + runs[j][0])
        return frame.load(right, Elements([example, *indices], -1, runs[j][1]))

    zeros = [code.constant(0.0, vector(lanes)) for _, lanes in runs]
    sums = [[code.variable(zero) for zero in zeros] for _ in range(row_count)]
    with code.loop(*steps) as frame.step:
        for at in code.each([frame.lanes, m]):
            _multiply_add(sums, partial(of_left, at), partial(of_right, at))
    corner = frame.start_of(node) + first_row * k + first_column
    for i, row in enumerate(sums):
        for (column, _), total in zip(runs, row, strict=True):
            (corner + (i * k + column)).increase(total.held())


def _weight_grad_across_examples(
    frame: Frame, node: Node, first_step: Value, end_step: Value
) -> None:
    """Each element of a tile is summed lane by lane over the steps, and then across the lanes."""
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
