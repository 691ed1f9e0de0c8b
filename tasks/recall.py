"""Long-term recall: remember one key across a stretch of distractors.

    input   C 5 0 7 2 ?
    target  . . . . . C

The distractors come from an alphabet of their own. After Bengio, Simard and Frasconi (1994).
"""

import numpy as np
from pydantic import NonNegativeInt, PositiveInt

from runner import Batch, Symbols, Task

DISTRACTORS = 8


class Recall(Task):
    """Give the first symbol after `delay` distractors."""

    capability = "memory span"
    difficulty = "delay"
    ladder = (5, 10, 25, 50, 100, 200, 400, 800)

    def __init__(self, delay: NonNegativeInt = 50, symbols: PositiveInt = 8) -> None:
        self.delay, self.symbols = delay, symbols
        keys = [chr(ord("A") + key) if symbols <= 26 else f"K{key}" for key in range(symbols)]
        names = [*keys, *map(str, range(DISTRACTORS)), "?"]
        self.inputs = Symbols(len(names), names)
        self.outputs = Symbols(symbols, keys)
        self.baseline = 1 / symbols
        self.horizon = delay + 1

    def sample(self, rng: np.random.Generator, size: int) -> Batch:
        query = self.symbols + DISTRACTORS
        inputs = rng.integers(self.symbols, query, (self.delay + 2, size))
        inputs[0] = rng.integers(self.symbols, size=size)
        inputs[-1] = query
        targets, scored = np.zeros_like(inputs), np.zeros(inputs.shape, bool)
        targets[-1], scored[-1] = inputs[0], True
        return Batch(inputs, targets, scored)
