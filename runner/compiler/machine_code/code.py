"""A thin layer over llvmlite, so that LLVM IR can be written as Python arithmetic and loops.

Nothing here computes anything. `a + b` on two `Value`s appends an addition to the function that
is being built, and the body of `with code.loop(...)` runs once, to write the body of a loop.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeAlias

from llvmlite import ir

FLOAT, DOUBLE, INDEX, WORD = ir.FloatType(), ir.DoubleType(), ir.IntType(64), ir.IntType(32)
POINTER = ir.PointerType()
Number: TypeAlias = "Value | float"


def vector(lanes: int, element: Any = FLOAT) -> Any:
    """The LLVM type of `lanes` elements side by side. One lane is a plain scalar."""
    return element if lanes == 1 else ir.VectorType(element, lanes)


class Value:
    """A scalar or a vector, of floats or integers, or a pointer to floats."""

    def __init__(self, code: "Code", raw: Any) -> None:
        self.code, self.raw, self.type = code, raw, raw.type
        self.lanes: int = getattr(raw.type, "count", 1)
        self.element = getattr(raw.type, "element", raw.type)

    def lift(self, other: Number) -> "Value":
        """A Python number as a constant of this value's type. A `Value` is returned as it is."""
        return other if isinstance(other, Value) else self.code.constant(other, self.type)

    def _binary(self, other: Number, integer: str, real: str = "") -> "Value":
        """Append the instruction `integer` or `real`, whichever suits this value's type."""
        if isinstance(self.element, ir.IntType):
            return self.code.do(integer, self, self.lift(other))
        return self.code.do(real, self, self.lift(other), flags=["contract"])

    def __add__(self, other: Number) -> "Value":
        if isinstance(other, int) and not other:
            return self
        if self.type == POINTER:
            offset = other if isinstance(other, Value) else self.code.constant(other, INDEX)
            return self.code.do("gep", self, [offset.raw], source_etype=FLOAT)
        return self._binary(other, "add", "fadd")

    def __mul__(self, other: Number) -> "Value":
        return self if isinstance(other, int) and other == 1 else self._binary(other, "mul", "fmul")

    __radd__, __rmul__ = __add__, __mul__

    def __sub__(self, other: Number) -> "Value":
        return self._binary(other, "sub", "fsub")

    def __rsub__(self, other: float) -> "Value":
        return self.lift(other) - self

    def __truediv__(self, other: Number) -> "Value":
        return self._binary(other, "sdiv", "fdiv")

    def __rtruediv__(self, other: float) -> "Value":
        return self.lift(other) / self

    def __neg__(self) -> "Value":
        return self.code.do("fneg", self)

    def __and__(self, other: Number) -> "Value":
        return self._binary(other, "and_")

    def __lshift__(self, other: Number) -> "Value":
        return self._binary(other, "shl")

    def __rshift__(self, other: Number) -> "Value":
        return self._binary(other, "ashr")

    def compare(self, relation: str, other: Number) -> "Value":
        """False for NaN, except that NaN is unequal to everything."""
        real = "fcmp_unordered" if relation == "!=" else "fcmp_ordered"
        method = "icmp_signed" if isinstance(self.element, ir.IntType) else real
        return self.code.do(method, relation, self, self.lift(other))

    def __lt__(self, other: Number) -> "Value":
        return self.compare("<", other)

    def __gt__(self, other: Number) -> "Value":
        return self.compare(">", other)

    def select(self, yes: Number, no: Number) -> "Value":
        """`yes` in the lanes where this condition holds, and `no` in the others."""
        typed = yes if isinstance(yes, Value) else no
        assert isinstance(typed, Value)
        return self.code.do("select", self, typed.lift(yes), typed.lift(no))

    def at_least(self, low: Number) -> "Value":
        return (self < low).select(low, self)

    def at_most(self, high: Number) -> "Value":
        return (self > high).select(high, self)

    def cast(self, how: str, element: Any) -> "Value":
        return self.code.do(how, self, vector(self.lanes, element))

    def shuffle(self, other: "Value", picks: Sequence[int]) -> "Value":
        """The lanes numbered `picks`, of this vector followed by `other`."""
        mask = ir.Constant(ir.VectorType(WORD, len(picks)), list(picks))
        return self.code.do("shuffle_vector", self, other, mask)

    def splat(self, lanes: int) -> "Value":
        """A vector with this scalar in every lane."""
        if lanes == 1:
            return self
        empty = ir.Constant(ir.VectorType(self.type, 1), ir.Undefined)
        one = self.code.do("insert_element", empty, self, WORD(0))
        return one.shuffle(one, [0] * lanes)

    def intrinsic(self, name: str, *others: "Value") -> "Value":
        """Call one of LLVM's built-in functions, such as sqrt."""
        suffix = (f"v{self.lanes}" if self.lanes > 1 else "") + self.element.intrinsic_name
        return self.code.call(f"llvm.{name}.{suffix}", self.type, self, *others)

    def sum(self) -> "Value":
        """The sum of all lanes, added in pairs."""
        if self.lanes == 1:
            return self
        if (half := self.lanes // 2) == 1:
            first, second = (self.code.do("extract_element", self, WORD(lane)) for lane in (0, 1))
            return first + second
        return (self.shuffle(self, range(half)) + self.shuffle(self, range(half, 2 * half))).sum()

    def load(self, kind: Any = FLOAT) -> "Value":
        return self.code.do("load", self, align=4, typ=kind)

    def store(self, value: "Value") -> None:
        self.code.builder.store(value.raw, self.raw, align=4)

    def increase(self, value: "Value") -> None:
        """Add `value` to what this pointer points at."""
        self.store(self.load(value.type) + value)


Index: TypeAlias = Value | int


class _Splat(ir.Constant):  # type: ignore[misc]
    """A constant vector that is printed as `splat (x)`, which is shorter for LLVM to parse."""

    def _get_reference(self) -> str:
        return f"splat ({self.constant[0]})"


class Code:
    """One function under construction."""

    def __init__(self, module: ir.Module, name: str, arguments: Sequence[Any], result: Any = None):
        kind = ir.FunctionType(result or ir.VoidType(), arguments)
        self.function = ir.Function(module, kind, name)
        self.builder = ir.IRBuilder(self.function.append_basic_block())
        self.arguments = [Value(self, argument) for argument in self.function.args]
        body = self.function.append_basic_block()
        self.builder.branch(body)
        self.builder.position_at_end(body)

    def do(self, method: str, *operands: Any, **options: Any) -> Value:
        """Append an instruction, by the name of the `IRBuilder` method that makes it."""
        raw = (each.raw if isinstance(each, Value) else each for each in operands)
        return Value(self, getattr(self.builder, method)(*raw, **options))

    def constant(self, number: float, kind: Any) -> Value:
        if not isinstance(kind, ir.VectorType):
            return Value(self, kind(number))
        raw = ir.Constant(kind, ir.Undefined)
        raw.__class__, raw.constant = _Splat, [kind.element(number)]
        return Value(self, raw)

    def index(self, number: Index) -> Value:
        return number if isinstance(number, Value) else self.constant(number, INDEX)

    def call(self, name: str, result: Any, *arguments: Value) -> Value:
        module = self.function.module
        kind = ir.FunctionType(result, [argument.type for argument in arguments])
        function = module.globals.get(name) or ir.Function(module, kind, name)
        return self.do("call", function, [argument.raw for argument in arguments])

    def variable(self, first: Value) -> Value:
        """A pointer to a value that LLVM will keep in a register."""
        with self.builder.goto_entry_block():
            slot = self.do("alloca", first.type)
        slot.store(first)
        return slot

    @contextmanager
    def when(self, condition: Value) -> Iterator[None]:
        with self.builder.if_then(condition.raw):
            yield

    @contextmanager
    def loop(self, start: Index, stop: Index, step: int = 1) -> Iterator[Value]:
        """A loop like `for counter in range(start, stop, step)`. Yields the counter."""
        builder, first, end = self.builder, self.index(start), self.index(stop)
        relation, before = "<" if step > 0 else ">", builder.block
        body, after = builder.append_basic_block(), builder.append_basic_block()
        builder.cbranch(first.compare(relation, end).raw, body, after)
        builder.position_at_end(body)
        counter = self.do("phi", INDEX)
        yield counter
        following = counter + step
        counter.raw.add_incoming(first.raw, before)
        counter.raw.add_incoming(following.raw, builder.block)
        builder.cbranch(following.compare(relation, end).raw, body, after)
        builder.position_at_end(after)

    def tiles(self, size: int, tile: int) -> Iterator[tuple[Index, int]]:
        """Start and size of the tiles that cover `size`: the full ones in a loop, then the rest."""
        whole = size - size % tile
        if whole == tile:
            yield 0, tile
        elif whole:
            with self.loop(0, whole, tile) as start:
                yield start, tile
        if size % tile:
            yield whole, size % tile

    def each(self, shape: Sequence[int]) -> Iterator[list[Index]]:
        """Write nested loops over `shape`. Yields their counters once, for the innermost body."""
        if not shape:
            yield []
            return
        for first, _ in self.tiles(shape[0], 1):
            for rest in self.each(shape[1:]):
                yield [first, *rest]
