"""Sort a string over five symbols.

    input   4 0 3 0 1 _ _ _ _ _
    target  . . . . . 0 0 1 3 4

A long sorted string is nearly the same every time, so the baseline is high. Bucket Sort of
Delétang et al. (2023): context-sensitive, but five counters are enough.
"""

import numpy as np
from scipy.special import bdtrc

from runner import Array, Batch, FormalTask, Symbols, answer_after, draw, positions

SYMBOLS = 5


class BucketSort(FormalTask):
    """Read a string over five symbols and give it sorted."""

    capability = "counting and nesting"
    inputs = Symbols(SYMBOLS + 1, "01234_")
    outputs = Symbols(SYMBOLS)
    answer_steps = 1

    def strings(self, rng: np.random.Generator, lengths: Array) -> Batch:
        string, step = draw(rng, SYMBOLS, lengths, len(lengths)), positions(lengths)
        inside, ordered = step < lengths, np.zeros_like(string)
        for symbol in range(1, SYMBOLS):
            ordered += step >= ((string < symbol) & inside).sum(0, dtype=np.int32)
        return answer_after(string, ordered, SYMBOLS, lengths, lengths)

    def blind(self, length: int) -> float:
        # The answer at step t is below s when more than t of the symbols are: a binomial tail.
        below = bdtrc(positions(length), length, np.linspace(0, 1, SYMBOLS + 1))
        return float(np.diff(below).max(1).mean())
