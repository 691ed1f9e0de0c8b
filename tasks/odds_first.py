"""Give the first, third, fifth... symbols of a string, and then the second, fourth...

    input   0 1 1 0 0 _ _ _ _ _
    target  . . . . . 0 1 0 1 0

Odds First of Delétang et al. (2023): context-sensitive.
"""

import numpy as np

from runner import Array, Batch, FormalTask, Symbols, answer_after, draw, pick, positions


class OddsFirst(FormalTask):
    """Read a string of bits and give those at odd places, then those at even places."""

    capability = "memory capacity"
    inputs = Symbols(3, "01_")
    outputs = Symbols(2)
    baseline = 0.5
    answer_steps = 1

    def strings(self, rng: np.random.Generator, lengths: Array) -> Batch:
        bits, step = draw(rng, 2, lengths, len(lengths)), positions(lengths)
        odds = (lengths + 1) // 2
        source = 2 * step - (2 * odds - 1) * (step >= odds)
        return answer_after(bits, pick(bits, source), 2, lengths, lengths)
