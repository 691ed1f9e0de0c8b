"""Walk round a cycle of five places, from place 0, and say where the walk ends.

    input   +1 0 -1 -1 -1
    target  .  . .  .  3

Cycle Navigation of Delétang et al. (2023): a regular language.
"""

import numpy as np

from runner import Array, Batch, FormalTask, Symbols, answer_at_end, draw, positions

PLACES = 5


class CycleNavigation(FormalTask):
    """Give the place on a cycle of five that a string of moves leads to."""

    capability = "state tracking"
    inputs = Symbols(3, ("-1", "0", "+1"))
    outputs = Symbols(PLACES)

    def strings(self, rng: np.random.Generator, lengths: Array) -> Batch:
        moves = draw(rng, 3, lengths, len(lengths)) * (positions(lengths) < lengths)
        places = (moves.sum(0) - lengths) % PLACES
        return answer_at_end(moves, places.astype(moves.dtype), lengths)

    def blind(self, length: int) -> float:
        one_move = sum(np.roll(np.eye(PLACES), move, axis=1) for move in (-1, 0, 1)) / 3
        return float(np.linalg.matrix_power(one_move, length).max())
