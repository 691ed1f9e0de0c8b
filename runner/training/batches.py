"""Training data, made for many updates at a time and cut into the slices that they read."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

import numpy as np

from runner.contracts.errors import InputError
from runner.contracts.task import Batch, Stream, Task
from runner.network import check_batch
from runner.optimizers import Truncation
from runner.settings import Settings
from runner.training.holdout import draw, excerpt, generator, held_out, training_stream, unseen

_BLOCK_STEPS = 100_000
"""Steps of all sequences together: enough to spread numpy's overhead, few enough for the cache."""


class UpdateSlice(NamedTuple):
    """A rectangle of a block: one update, or with nothing scored only a move of the state."""

    row: int
    rows: int
    start: int
    stop: int
    first_scored_step: int
    """Steps after `start` that go by before any is scored."""
    scored: int
    resume: bool
    """Start from the kept state."""
    keep: bool
    """Keep the last state."""


@dataclass(frozen=True)
class BatchBlock:
    batch: Batch
    slices: list[UpdateSlice]


def budget(task: Task, settings: Settings, epochs: int | None = None) -> int:
    """The most updates that a run makes, where `--epochs` may limit them too."""
    if epochs is None:
        return settings.steps or task.steps
    per_epoch = epoch_steps(task, settings)
    if per_epoch is None:
        raise InputError("epochs need a fixed set: give its size with --examples")
    return min(epochs * per_epoch, settings.steps or epochs * per_epoch)


def epoch_steps(task: Task, settings: Settings) -> int | None:
    """Updates in one pass over a stream or a fixed set."""
    if isinstance(task, Stream):
        truncation = _truncation(task, settings)
        stride = 1 if truncation.style == "sliding" else truncation.window
        return max(1, len(_stream(task, settings).scored) // (settings.batch * stride))
    if settings.examples is None:
        return None
    slices = _cut(_fixed_set(task, settings), settings.batch, Truncation.parse(settings.truncate))
    return sum(update_slice.scored > 0 for update_slice in slices)


def batch_blocks(task: Task, settings: Settings) -> Iterator[BatchBlock]:
    """Blocks without end. They depend on the task and the settings, never on the network."""
    if isinstance(task, Stream):
        yield from _stream_blocks(task, settings)
    batches = _epochs(task, settings) if settings.examples else _fresh(task, settings)
    for batch in batches:
        yield BatchBlock(
            batch, list(_cut(batch, settings.batch, Truncation.parse(settings.truncate)))
        )


def seen_examples(task: Task, settings: Settings, most: int) -> Batch:
    """Examples that training reads first; for a stream, all of it."""
    if isinstance(task, Stream):
        return _stream(task, settings)
    if settings.examples:
        return _fixed_set(task, settings).take(slice(most))
    return next(_fresh(task, settings)).take(slice(most))


def _fresh(task: Task, settings: Settings) -> Iterator[Batch]:
    rng, size = generator("train", settings.seed), settings.batch
    sample = next(iter(held_out(task, "validation", 1)))
    wanted = size * min(max(2, _BLOCK_STEPS // (sample.inputs[:, 0].size * size)), 256)
    while True:
        batch = unseen(task, draw(task, rng, wanted))
        if batch.size >= size:
            yield batch.take(slice(batch.size - batch.size % size))


def _fixed_set(task: Task, settings: Settings) -> Batch:
    assert settings.examples
    rng, size = generator("train", settings.seed), settings.examples
    while True:
        batch = unseen(task, draw(task, rng, size := size + size // 4 + 16))
        if batch.size >= settings.examples:
            return batch.take(slice(settings.examples))


def _epochs(task: Task, settings: Settings) -> Iterator[Batch]:
    examples, rng = _fixed_set(task, settings), generator("train", settings.seed, 1)
    while True:
        yield examples.take(rng.permutation(examples.size))


def _cut(batch: Batch, size: int, truncation: Truncation | None) -> Iterator[UpdateSlice]:
    firsts = np.arange(0, batch.size, size)
    counts = np.add.reduceat(batch.scored, firsts, axis=1, dtype=np.int32).T
    if not counts.any():
        raise InputError("the task scores no step of its training examples")
    lengths = np.full(batch.size, len(batch.scored)) if batch.lengths is None else batch.lengths
    first_scored_steps, stops = (counts > 0).argmax(1), np.maximum.reduceat(lengths, firsts)
    columns = (
        firsts,
        np.minimum(size, batch.size - firsts),
        stops,
        first_scored_steps,
        counts.sum(1),
    )
    for index, (row, rows, stop, first_scored_step, total) in enumerate(
        zip(*(c.tolist() for c in columns), strict=True)
    ):
        if truncation:
            yield from _windows(row, rows, counts[index, :stop].tolist(), truncation)
        elif total:
            yield UpdateSlice(row, rows, 0, stop, first_scored_step, total, False, False)


def _windows(
    row: int, rows: int, counts: list[int], truncation: Truncation, history: int | None = None
) -> Iterator[UpdateSlice]:
    """Truncated slices. A stream's later blocks go on from `history` steps, already learned."""
    window, resumed = truncation.window, history is not None
    if truncation.style == "sliding":
        # The kept state trails a window behind, so that each error goes back the whole window.
        for step in range(history or 0, len(counts)):
            start = max(0, step + 1 - window)
            if start:
                yield UpdateSlice(row, rows, start - 1, start, 0, 0, resumed or start > 1, True)
            if counts[step]:
                yield UpdateSlice(
                    row, rows, start, step + 1, step - start, counts[step], start > 0, False
                )
        return
    carry = truncation.style == "carry"
    for start in range(0, len(counts), window):
        part = counts[start : start + window]
        first_scored_step = next(
            (step for step, scored in enumerate(part) if scored), len(part) - 1
        )
        if carry or any(part):
            resume = carry and (resumed or start > 0)
            yield UpdateSlice(
                row, rows, start, start + len(part), first_scored_step, sum(part), resume, carry
            )


def _truncation(task: Stream, settings: Settings) -> Truncation:
    return Truncation.parse(settings.truncate) or Truncation("carry", task.window)


def _stream(task: Stream, settings: Settings) -> Batch:
    stream = training_stream(task, settings.seed)
    end = settings.examples
    return Batch(stream.inputs[:end], stream.targets[:end], stream.scored[:end])


def _stream_blocks(task: Stream, settings: Settings) -> Iterator[BatchBlock]:
    stream, truncation, rows = _stream(task, settings), _truncation(task, settings), settings.batch
    total, window = len(stream.scored), truncation.window
    if not stream.scored.any():
        raise InputError("the task scores no step of its training stream")
    offsets = np.arange(rows) * max(1, total // rows)
    span = window * max(1, _BLOCK_STEPS // (4 * rows * window))
    for position in count(0, span):
        history = window if position and truncation.style == "sliding" else 0
        places = (np.arange(position - history, position + span)[:, None] + offsets) % total
        batch = check_batch(task, excerpt(stream, places))
        counts = batch.scored.sum(1).tolist()
        yield BatchBlock(
            batch, list(_windows(0, rows, counts, truncation, history if position else None))
        )
