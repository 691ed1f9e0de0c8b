"""Give a string twice.

    input   1 0 0 _ _ _ _ _ _
    target  . . . 1 0 0 1 0 0

Duplicate String of Delétang et al. (2023): context-sensitive.
"""

import numpy as np

from runner import Array, Batch, FormalTask, Symbols, answer_after, draw, pick, positions


class Duplicate(FormalTask):
    """Read a string of bits and give it twice."""

    capability = "memory capacity"
    inputs = Symbols(3, "01_")
    outputs = Symbols(2)
    baseline = 0.5
    answer_steps = 2

    def strings(self, rng: np.random.Generator, lengths: Array) -> Batch:
        bits, step = draw(rng, 2, lengths, len(lengths)), positions(2 * lengths)
        twice = pick(bits, step - lengths * (step >= lengths))
        return answer_after(bits, twice, 2, lengths, 2 * lengths)
