"""What tasks build with. Arrays of tokens are (time, batch); lengths are (batch,)."""

from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Annotated, TypeAlias

import numpy as np
from pydantic import Field

from runner.contracts.errors import InputError
from runner.contracts.task import Array, Batch, Task

TOKEN = np.int16
TEST_LENGTHS = 20
LONGEST = 10_000
BLIND_STEPS = 2**17
"""About how many symbols go into each half of the estimate of a baseline at one length."""

Length: TypeAlias = Annotated[int, Field(ge=1, le=100_000)]
Alphabet: TypeAlias = Annotated[int, Field(ge=2, le=10_000)]
Beyond: TypeAlias = Annotated[int, Field(ge=0, le=LONGEST)]


def draw(rng: np.random.Generator, symbols: int, steps: int | Array, size: int) -> Array:
    """Uniform tokens below `symbols`, for `steps` steps or for the longest of them."""
    return rng.integers(symbols, size=(int(np.max(steps)), size), dtype=TOKEN)


def positions(steps: int | Array) -> Array:
    """0, 1, ... up to `steps` or the longest of them, as a column to compare with lengths."""
    return np.arange(np.max(steps), dtype=np.int32)[:, None]


def pick(tokens: Array, steps: Array) -> Array:
    """Each sequence's tokens at its own `steps`. A step out of range gives an arbitrary token."""
    size = tokens.shape[1]
    return tokens.take(steps * np.intp(size) + np.arange(size), mode="clip")


def pack(tokens: Array, keep: Array) -> Array:
    """The tokens where `keep` holds, moved to the front in their order, with zeros after them."""
    packed = np.zeros(tokens.shape[::-1], tokens.dtype)
    packed[(positions(len(tokens)) < keep.sum(0)).T] = tokens.T[keep.T]
    return packed.T


def answer_throughout(
    inputs: Array, targets: Array, scored: Array | bool = True, lengths: Array | None = None
) -> Batch:
    """A batch with an answer at every step, or where `scored`, which is broadcast, says so."""
    due = np.broadcast_to(scored, inputs.shape[:2]).copy()
    if lengths is None or (lengths == len(inputs)).all():
        return Batch(inputs, targets, due)
    inside = positions(len(inputs)) < lengths
    unpadded = inputs * (inside if inputs.ndim == 2 else inside[..., None])
    return Batch(unpadded, targets, due & inside, lengths).take(slice(None))


def answer_at_end(inputs: Array, answers: Array, lengths: Array | None = None) -> Batch:
    """A batch with one answer per sequence, due at its last step."""
    last = len(inputs) - 1 if lengths is None else lengths - 1
    targets = np.zeros((len(inputs), *answers.shape), answers.dtype)
    targets[last, np.arange(len(answers))] = answers
    return answer_throughout(inputs, targets, positions(len(inputs)) == last, lengths)


def answer_after(
    prompts: Array,
    answers: Array,
    blank: int,
    lengths: Array | None = None,
    answer_lengths: Array | None = None,
    blanks: Array | None = None,
) -> Batch:
    """A batch whose answers follow its prompts, over steps at which the input is `blank`.

    `blanks` is the number of those steps, where the length of an answer must not give it away.
    """
    size = prompts.shape[1]
    start = np.full(size, len(prompts)) if lengths is None else lengths
    due = np.full(size, len(answers)) if answer_lengths is None else answer_lengths
    end = start + (due if blanks is None else blanks)
    step = positions(end) - start.astype(np.int32)  # 0 at the first answer
    inputs = np.zeros(step.shape, TOKEN)
    inputs[: len(prompts)] = prompts[: len(inputs)]
    inputs[step >= 0] = blank
    scored = (step >= 0) & (step < due)
    return answer_throughout(inputs, pick(answers, step) * scored, scored, end)


def from_bits(bits: Array) -> Array:
    """Python integers of any size, (batch,), from their bits, lowest first."""
    rows = np.ascontiguousarray(np.packbits(bits.T.astype(bool), axis=1, bitorder="little"))
    words = rows.view(f"V{rows.shape[1]}").ravel().tolist()
    return np.array([int.from_bytes(word, "little") for word in words], object)


def to_bits(numbers: Array, width: int) -> Array:
    """The inverse of `from_bits`, for numbers below 2**width."""
    span = width // 8 + 1
    packed = b"".join([number.to_bytes(span, "little") for number in numbers.tolist()])
    rows = np.frombuffer(packed, np.uint8).reshape(-1, span)
    return np.unpackbits(rows, axis=1, count=width, bitorder="little").T.astype(TOKEN, order="C")


def binary_operation(
    rng: np.random.Generator, lengths: Array, operate: Callable[[Array, Array], Array]
) -> Batch:
    """Two binary numbers around a sign (token 2), then over blanks (3) the result and an end (2).

    Numbers are written lowest bit first, and the result has no leading zeros.
    """
    step, sign = positions(lengths), rng.integers(1, lengths - 1, dtype=np.int32)
    string = draw(rng, 2, lengths, len(lengths)) * (step < lengths)
    first, second = from_bits(string * (step < sign)), from_bits(string) >> (sign + 1)
    result = to_bits(operate(first, second), len(string) + 1)
    end = (result * positions(len(result))).max(0) + 1
    columns = np.arange(len(lengths))
    string[sign, columns] = result[end, columns] = 2
    return answer_after(string, result, 3, lengths, end + 1, blanks=lengths + 1)


def bracketed_expressions(
    rng: np.random.Generator, lengths: Array, modulus: int, operators: int
) -> tuple[Array, Array]:
    """Random expressions and their values, over the tokens: the digits, then `+-*()`.

    Lengths 1 to 4 are d, -d, (d) and (-d). A longer one is two shorter ones in brackets, split
    evenly at random and joined by one of the first `operators` operators.
    """
    plus, minus, _, opening, closing = range(modulus, modulus + 5)
    tokens = np.zeros((len(lengths), int(lengths.max())), TOKEN)
    flat = tokens.ravel()

    def write(start: Array, length: Array) -> Array:
        """All subexpressions of one depth at once."""
        wrapped = np.flatnonzero(length > 2)
        flat[start[wrapped]], flat[(start + length - 1)[wrapped]] = opening, closing
        values = np.empty(len(start), np.int64)

        leaf = np.flatnonzero(length < 5)
        digit, negated = rng.integers(modulus, size=len(leaf)), 1 - (length[leaf] & 1)
        first = start[leaf] + (length[leaf] > 2)
        flat[first] = minus
        flat[first + negated] = digit
        values[leaf] = digit * (1 - 2 * negated)

        node = np.flatnonzero(length >= 5)
        if len(node):
            start, inner = start[node] + 1, length[node] - 3
            left, operator = rng.integers(1, inner), rng.integers(operators, size=len(node))
            flat[start + left] = plus + operator
            parts = write(np.append(start, start + left + 1), np.append(left, inner - left))
            a, b = parts.reshape(2, -1)
            values[node] = np.choose(operator, [a + b, a - b, a * b])
        return values % modulus

    values = write(np.arange(len(lengths)) * tokens.shape[1], lengths)
    return np.ascontiguousarray(tokens.T), values.astype(TOKEN)


class FormalTask(Task):
    """A rule for strings of any length, in the protocol of Delétang et al. (2023).

    It trains on lengths up to `length` and is scored on longer ones, up to `beyond`. With
    `beyond=0`, every string has exactly `length` symbols.
    """

    steps = 8000
    difficulty = "length"
    ladder: tuple[int, ...] = (5, 10, 20, 40, 80)
    shortest = 1
    """The least length for which the rule makes sense."""
    answer_steps: float = 0
    """The steps after the string, per symbol of it."""

    def __init__(
        self, length: Annotated[int, Field(ge=1, le=LONGEST)] = 40, beyond: Beyond = 500
    ) -> None:
        if length < self.shortest:
            raise InputError(f"length must be at least {self.shortest}, not {length}")
        if 0 < beyond <= length:
            raise InputError(f"beyond={beyond} must be above length={length}, or 0 for no test")
        self.length = length
        self.horizon = max(1, round(length * (1 + self.answer_steps)) - 1)
        if beyond:
            spread = np.linspace(length + 1, beyond, TEST_LENGTHS).round().astype(int)
            self.test_lengths, self.scored_beyond = tuple(np.unique(spread).tolist()), True

    @abstractmethod
    def strings(self, rng: np.random.Generator, lengths: Array) -> Batch:
        """One example for each of `lengths`."""

    def sample(self, rng: np.random.Generator, size: int) -> Batch:
        shortest = self.shortest if self.scored_beyond else self.length
        return self.strings(rng, rng.integers(shortest, self.length + 1, size, dtype=np.int32))

    def sample_at(self, rng: np.random.Generator, size: int, length: int) -> Batch:
        return self.strings(rng, np.full(size, length, np.int32))

    @cached_property
    def baseline(self) -> float:  # type: ignore[override]
        return float(np.mean([self.blind(n) for n in self.test_lengths or [self.length]]))

    def blind(self, length: int) -> float:
        """The best accuracy at `length` from knowing only the length and the step.

        This estimates it: the commonest answer at each step is found on one sample and scored on
        another. Override it where there is a formula.
        """
        size = min(max(BLIND_STEPS // length, 64), 4096)
        batch = self.sample_at(np.random.default_rng(length), 2 * size, length)
        hits = [(batch.targets == answer) & batch.scored for answer in range(self.outputs.size)]
        seen, unseen = np.reshape(hits, (len(hits), -1, 2, size)).sum(-1).transpose(2, 1, 0)
        return float(unseen[np.arange(len(seen)), seen.argmax(1)].sum() / unseen.sum())
