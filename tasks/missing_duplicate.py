"""A string is written twice, with one bit hidden: which?

    input   1 0 0 1 ? 0
    target  . . . . . 0

An odd length is rounded down. Missing Duplicate of Delétang et al. (2023): context-sensitive.
"""

import numpy as np

from runner import Array, Batch, FormalTask, Symbols, answer_at_end, draw, pick, positions

HIDDEN = 2


class MissingDuplicate(FormalTask):
    """Give the hidden bit of a string that is written twice."""

    capability = "retrieval"
    inputs = Symbols(3, "01?")
    outputs = Symbols(2)
    baseline = 0.5
    shortest = 2

    def strings(self, rng: np.random.Generator, lengths: Array) -> Batch:
        half = lengths // 2
        step, place = positions(2 * half), rng.integers(2 * half)
        twice = pick(draw(rng, 2, half, len(half)), step - half * (step >= half))
        return answer_at_end(np.where(step == place, HIDDEN, twice), pick(twice, place), 2 * half)
