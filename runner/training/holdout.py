"""Validation and test examples, and keeping them out of training.

They are the same for every seed and architecture, and are drawn once for each task object.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache, wraps
from typing import Concatenate, ParamSpec, TypeVar

import numpy as np

from runner.contracts.errors import InputError
from runner.contracts.task import Array, Batch, Split, Stream, Task
from runner.network import check_batch

EXAMPLES = 1000
"""In each of the validation and test sets."""
PER_LENGTH = 128
"""Examples at each length beyond the training lengths."""
PART = 256
"""Examples drawn and evaluated at a time."""
FEWEST_DISTINCT = 160
"""With fewer distinct inputs than this, none are held out."""
SHARES = 16
"""Where inputs repeat, validation and test each draw from one such share of them."""
_SURVEY = 4096
_SPLITS: tuple[Split, ...] = ("train", "validation", "test")

_P = ParamSpec("_P")
_R = TypeVar("_R")


def _per_task(function: Callable[Concatenate[Task, _P], _R]) -> Callable[Concatenate[Task, _P], _R]:
    """Keep results on the task, so that they go when it does."""

    @wraps(function)
    def cached(task: Task, /, *args: _P.args, **kwargs: _P.kwargs) -> _R:
        kept: dict[object, _R] = vars(task).setdefault("_held_out", {})
        key = (function.__name__, args, *kwargs.items())
        if key not in kept:
            kept[key] = function(task, *args, **kwargs)
        return kept[key]

    return cached


def generator(split: Split, *keys: int) -> np.random.Generator:
    return np.random.default_rng([_SPLITS.index(split), len(keys), *keys])


def draw(task: Task, rng: np.random.Generator, size: int) -> Batch:
    batch = check_batch(task, task.sample(rng, size))
    if batch.size != size:
        raise InputError(
            f"asked for {size} examples, the task gave arrays of shape {batch.scored.shape}: put"
            " time first and the batch second"
        )
    return batch


@lru_cache(maxsize=8)
def _multipliers(bits: int) -> Array:
    return np.asarray(np.random.default_rng(0).integers(2**64, size=2**bits, dtype=np.uint64) | 1)


def fingerprints(batch: Batch) -> Array:
    """A 64-bit hash of each example's inputs, whatever its padding."""
    inputs = batch.inputs
    if inputs.ndim == 3:
        inputs = (inputs.astype(np.float32) + np.float32(0)).view(np.uint32)  # -0 becomes 0
    codes = inputs.astype(np.uint64).reshape(*batch.scored.shape, -1)
    steps, _, features = codes.shape
    codes += np.uint64(1)
    if batch.lengths is not None:
        codes *= (np.arange(steps)[:, None] < batch.lengths)[..., None]
    factors = _multipliers((steps * features).bit_length())[: steps * features]
    return np.asarray(np.einsum("tbf,tf->b", codes, factors.reshape(steps, features)))


@dataclass(frozen=True)
class _Drawn:
    sets: dict[Split, list[Batch]]
    reserved: Array
    """The sorted fingerprints that training must avoid; empty if the inputs are too few."""


@_per_task
def _drawn(task: Task) -> _Drawn:
    rng = generator("test")
    survey = np.concatenate([fingerprints(draw(task, rng, PART)) for _ in range(_SURVEY // PART)])
    distinct, index, counts = np.unique(survey, return_inverse=True, return_counts=True)
    # Inputs far more frequent than the usual one, such as the shortest strings, stay in training.
    common = distinct[counts >= 8 * np.median(counts[index])]
    separable = len(distinct) - len(common) >= FEWEST_DISTINCT
    shares = 2 if len(distinct) == len(survey) else SHARES
    sets: dict[Split, list[Batch]] = {}
    for share, split in enumerate(_SPLITS[1:]):
        sets[split], missing = [], EXAMPLES
        while missing:
            batch = draw(task, rng, PART * shares)
            marks = fingerprints(batch)
            fits = ((marks >> np.uint64(48)) % np.uint64(shares) == share) & ~np.isin(marks, common)
            rows = np.flatnonzero(fits | (not separable))[: min(missing, PART)]
            sets[split] += [batch.take(rows)] if len(rows) else []
            missing -= len(rows)
    reserved = [fingerprints(batch) for batches in sets.values() for batch in batches]
    return _Drawn(sets, np.unique(np.concatenate(reserved))[: None if separable else 0])


@_per_task
def _brings_own(task: Task) -> bool:
    return isinstance(task, Stream) or task.examples("validation", 1) is not None


def is_held_out(task: Task) -> bool:
    return _brings_own(task) or bool(len(_drawn(task).reserved))


def unseen(task: Task, batch: Batch) -> Batch:
    """The batch without any validation or test input."""
    if _brings_own(task) or not len(reserved := _drawn(task).reserved):
        return batch
    marks = fingerprints(batch)
    clash = reserved.take(reserved.searchsorted(marks), mode="clip") == marks
    return batch.take(np.flatnonzero(~clash)) if clash.any() else batch


def held_out(task: Task, split: Split, most: int | None = None) -> Iterable[Batch]:
    """A split's examples, or about `most` of them. A stream's batches follow on from each other."""
    if isinstance(task, Stream):
        return windows(task, _stream(task, split), most)
    if (own := task.examples(split, most)) is not None:
        return (check_batch(task, batch) for batch in own)
    return _drawn(task).sets[split][: most and -(-most // PART)]


@_per_task
def _stream(task: Task, split: Split) -> Batch:
    assert isinstance(task, Stream)
    return task.read(split, generator(split))


def training_stream(task: Stream, seed: int) -> Batch:
    """Only the last seed's is kept, since a stream can be long."""
    if vars(task).get("_training", (None,))[0] != seed:
        vars(task)["_training"] = seed, task.read("train", generator("train", seed))
    stream: Batch = vars(task)["_training"][1]
    return stream


@_per_task
def at_length(task: Task, split: Split, length: int) -> Batch:
    return check_batch(task, task.sample_at(generator(split, 0, length), PER_LENGTH, length))


def windows(task: Stream, stream: Batch, most: int | None) -> Iterator[Batch]:
    """A stream in rows that score each step once. Rows overlap, so that each warms up unscored."""
    window = task.window
    total = min(len(stream.scored), most * window) if most else len(stream.scored)
    warm_up = max(window, task.horizon)
    rows = max(1, min(32, total // (4 * warm_up)))
    stride = -(-(total - warm_up) // rows)
    for start in range(0, stride + warm_up, window):
        steps = np.arange(start, min(start + window, stride + warm_up))[:, None]
        places = steps + stride * np.arange(rows)
        counted = (places < total) & ((steps >= warm_up) | (np.arange(rows) == 0))
        part = excerpt(stream, np.minimum(places, total - 1))
        yield check_batch(task, Batch(part.inputs, part.targets, part.scored & counted))


def excerpt(stream: Batch, places: Array) -> Batch:
    """The steps of a stream at `places`, (time, batch)."""
    return Batch(*(part[:, 0][places] for part in (stream.inputs, stream.targets, stream.scored)))
