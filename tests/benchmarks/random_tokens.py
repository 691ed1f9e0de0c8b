"""The benchmarks' tasks: random tokens in, and a random token scored at every step.

A worker that loads them times its training in CPU time, which other programs disturb less.
"""

import time

import numpy as np

from runner import Batch, Stream, Symbols, Task
from runner.training import run

run.perf_counter = time.process_time


class RandomTokens(Task):
    def __init__(self, length: int = 20, symbols: int = 10) -> None:
        self.inputs = self.outputs = Symbols(symbols)
        self.baseline, self.horizon = 1 / symbols, length

    def sample(self, rng, size):
        inputs, targets = rng.integers(
            self.inputs.size, size=(2, self.horizon, size), dtype=np.int16
        )
        return Batch(inputs, targets, np.ones(inputs.shape, bool))


class RandomStream(Stream, RandomTokens):
    def read(self, split, rng):
        size = 200_000 if split == "train" else 2000
        inputs, targets = rng.integers(self.inputs.size, size=(2, size, 1))
        return Batch(inputs, targets, np.ones(inputs.shape, bool))
