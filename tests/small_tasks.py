"""Tasks with known contents, for testing the framework."""

import numpy as np

from runner import Batch, Reals, Stream, Symbols, Task


class Fixed(Task):
    """Repeats the columns of one batch."""

    baseline, horizon = 0.5, 1

    def __init__(self, batch, inputs, outputs):
        self.batch, self.inputs, self.outputs = batch, inputs, outputs

    def sample(self, rng, size):
        return self.batch.take(np.arange(size) % self.batch.size)


class Counting(Stream):
    """The numbers in order; the target is the next one."""

    baseline, horizon, window, metric = 1.0, 1, 3, "loss"

    def __init__(self, size=12):
        self.inputs = self.outputs = Symbols(size)

    def read(self, split, rng):
        numbers = np.arange(self.inputs.size)[:, None]
        return Batch(numbers, np.roll(numbers, -1), np.ones(numbers.shape, bool))


def real_sequence(values, lengths=None):
    """One number a step, and one answer at each example's end."""
    inputs = np.array(values, np.float32).T[..., None]
    ends = np.array(lengths or [len(inputs)] * inputs.shape[1])
    scored = np.arange(len(inputs))[:, None] == ends - 1
    return Fixed(Batch(inputs, np.zeros_like(inputs), scored, ends), Reals(1), Reals(1))
