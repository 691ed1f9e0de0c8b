"""Saving a run between two updates, and putting it back."""

import pickle
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils import _pytree as pytree

from runner import archive, rng
from runner.records import Checkpoint, Level, Probe
from runner.training.updates import Updater
from runner.training.weights import get_weights, set_weights


@dataclass
class History:
    """What a run has recorded so far."""

    losses: list[float] = field(default_factory=list)
    grad_norms: list[float] = field(default_factory=list)
    validations: list[tuple[int, float, float]] = field(default_factory=list)
    """Updates done, main metric, loss."""
    probes: list[Probe] = field(default_factory=list)
    seconds: float = 0.0
    solved: tuple[int, float] | None = None
    """Updates and seconds until validation first met the threshold."""
    best: dict[str, Any] = field(default_factory=dict)
    """The weights that did best on validation, for real data."""
    fault: str | None = None
    """Why it diverged, if it did."""
    abandoned: bool = False
    levels: list[Level] = field(default_factory=list)
    """The levels of a curriculum that it has left."""
    plateaued: bool = False


class Checkpointer:
    """Makes a run's checkpoints. Each holds only the losses and norms that the last one lacks."""

    def __init__(self, updater: Updater, device: str) -> None:
        self._updater, self._engine, self._device = updater, updater.engine, device
        self._saved_updates = 0
        self._first_generators = rng.get_states(device)

    def save(self, history: History) -> Checkpoint:
        first, self._saved_updates = self._saved_updates, len(history.losses)
        series = {
            "losses": np.array(history.losses[first:]),
            "grad_norms": np.array(history.grad_norms[first:]),
        }
        weights = archive.pack(history.best or get_weights(self._engine.network))
        level = history.levels[-1].level if history.levels else None
        return Checkpoint(self.state(history), weights, (archive.pack(series),), first > 0, level)

    def state(self, history: History) -> bytes:
        """All of a checkpoint but the series and the weights to test, which a result has too."""
        engine = self._engine
        # Most cells draw from none of the global generators, whose states take 15 KB.
        generators = [
            None if pickle.dumps(now) == pickle.dumps(first) else now
            for now, first in zip(rng.get_states(self._device), self._first_generators, strict=True)
        ]
        state = {
            "engine": engine.name,
            "history": vars(history) | {"losses": [], "grad_norms": [], "best": {}},
            "latest_weights": get_weights(engine.network) if history.best else None,
            "optimizer": self._updater.rule.snapshot(),
            "carried": pytree.tree_map_only(Tensor, _array, pytree.tree_leaves(engine.kept)),
            "noise": engine.noise.bit_generator.state,
            "generators": generators,
        }
        return archive.pack(state)

    def read(self, checkpoint: Checkpoint) -> History | None:
        """A checkpoint's history. None if the other engine made it, as on another kind of CPU."""
        state = archive.unpack(checkpoint.state)
        if state["engine"] != self._engine.name:
            return None
        history = History(**state["history"])
        history.probes = [Probe(**probe) for probe in state["history"]["probes"]]
        history.levels = [Level(**level) for level in state["history"]["levels"]]
        for part in map(archive.unpack, checkpoint.series):
            history.losses += part["losses"].tolist()
            history.grad_norms += part["grad_norms"].tolist()
        if state["latest_weights"]:
            history.best = archive.unpack(checkpoint.weights)
        return history

    def restore(self, checkpoint: Checkpoint) -> None:
        """Restore the weights, the optimizer, the random generators and the carried state.

        If the run carries a state, the engine must already hold one of the same structure.
        """
        engine, state = self._engine, archive.unpack(checkpoint.state)
        set_weights(engine.network, state["latest_weights"] or archive.unpack(checkpoint.weights))
        self._updater.rule.restore(state["optimizer"])
        engine.noise.bit_generator.state = state["noise"]
        generators = zip(state["generators"], self._first_generators, strict=True)
        states = [first if saved is None else saved for saved, first in generators]
        rng.set_states(states, self._device)
        leaves, layout = pytree.tree_flatten(engine.kept)
        carried = [
            torch.tensor(value).to(leaf) if isinstance(leaf, Tensor) else value
            for leaf, value in zip(leaves, state["carried"], strict=True)
        ]
        engine.kept = pytree.tree_unflatten(carried, layout)


def _array(tensor: Tensor) -> Any:
    return tensor.numpy(force=True)
