"""A trigger comes once among random symbols, and again at the end: say what followed it.

    input   4 0 ! 7 2 4 1 !
    target  . . . . . . . 7

Induction Heads of Gu and Dao (2023).
"""

from typing import Annotated

import numpy as np
from pydantic import Field

from runner import Alphabet, Batch, Symbols, Task, answer_at_end, draw, pick


class Induction(Task):
    """Give the symbol that followed the trigger, somewhere in `length` steps."""

    capability = "retrieval"
    difficulty = "length"
    ladder = (8, 16, 32, 64, 128, 256, 512)
    steps = 3000

    def __init__(
        self, length: Annotated[int, Field(ge=3, le=100_000)] = 64, symbols: Alphabet = 16
    ) -> None:
        self.length, self.symbols = length, symbols
        self.inputs = Symbols(symbols + 1, [*map(str, range(symbols)), "!"])
        self.outputs = Symbols(symbols)
        self.baseline = 1 / symbols
        self.horizon = length - 1

    def sample(self, rng: np.random.Generator, size: int) -> Batch:
        inputs = draw(rng, self.symbols, self.length, size)
        place = rng.integers(self.length - 2, size=size)
        inputs[place, np.arange(size)] = inputs[-1] = self.symbols
        return answer_at_end(inputs, pick(inputs, place + 1))
