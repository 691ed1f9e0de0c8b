"""The number of ones, mod 2.

    input   1 0 1 1 0
    target  . . . . odd

Parity Check of Delétang et al. (2023): a regular language.
"""

import numpy as np

from runner import Array, Batch, FormalTask, Symbols, answer_at_end, draw, positions


class Parity(FormalTask):
    """Say whether a string of bits has an even or an odd number of ones."""

    capability = "state tracking"
    inputs = Symbols(2)
    outputs = Symbols(2, ("even", "odd"))
    baseline = 0.5
    steps = 16_000

    def strings(self, rng: np.random.Generator, lengths: Array) -> Batch:
        bits = draw(rng, 2, lengths, len(lengths)) * (positions(lengths) < lengths)
        return answer_at_end(bits, np.bitwise_xor.reduce(bits), lengths)
