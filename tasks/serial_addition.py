"""Add two binary numbers a column at a time, lowest bit first, remembering the carry.

    input   1,1  1,0  0,0  0,1        3 + 9 = 12
    target  0    0    1    1

With `length=1` this is XOR: one input, one output and nothing to remember. After Hinton's lectures
on neural networks (2012).
"""

import numpy as np

from runner import Batch, Length, Reals, Symbols, Task, answer_throughout, draw


class SerialAddition(Task):
    """Read two bits and give the bit of their sum, for `length` steps."""

    capability = "state tracking"
    difficulty = "length"
    ladder = (4, 8, 16, 32, 64, 128)

    def __init__(self, length: Length = 16) -> None:
        self.length = length
        self.inputs = Reals(2, ("a", "b"))
        self.outputs = Symbols(2)
        self.baseline = 0.5
        self.horizon = max(1, length - 1)

    def sample(self, rng: np.random.Generator, size: int) -> Batch:
        bits = draw(rng, 2, self.length, 2 * size).reshape(self.length, size, 2)
        totals = bits[..., 0] + bits[..., 1]
        for step in range(1, self.length):
            totals[step] += totals[step - 1] >> 1
        return answer_throughout(bits.astype(np.float32), totals & 1)
