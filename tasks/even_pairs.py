"""Is the number of 01 and 10 pairs even? It is when the first and the last bit agree.

    input   0 1 1 0 1
    target  . . . . odd

Even Pairs of Delétang et al. (2023): a regular language.
"""

import numpy as np

from runner import Array, Batch, FormalTask, Symbols, answer_at_end, draw, pick


class EvenPairs(FormalTask):
    """Say whether a string of bits changes value an even or an odd number of times."""

    capability = "length generalisation"
    inputs = Symbols(2)
    outputs = Symbols(2, ("even", "odd"))

    def strings(self, rng: np.random.Generator, lengths: Array) -> Batch:
        bits = draw(rng, 2, lengths, len(lengths))
        return answer_at_end(bits, bits[0] ^ pick(bits, lengths - 1), lengths)

    def blind(self, length: int) -> float:
        return 1.0 if length == 1 else 0.5
